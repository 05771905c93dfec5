// The state behind the stand-in for libcudart, and the frame that each of its calls runs in.
//
// A misuse that CUDA answers with a status gets that status. One that it leaves undefined is reported.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <thread>
#include <unordered_map>
#include <vector>

#include "simt/control.hpp"
#include "simt/heap.hpp"
#include "simt/stream.hpp"

namespace mt::simt {

struct Pool {
  int device = 0;
  std::size_t max_bytes = 0;
  std::uint64_t release_threshold = 0;
  std::size_t reserved = 0;
  std::size_t used = 0;
  std::size_t freeing = 0;  ///< Freed on a stream that has not got that far.
};

struct Allocation {
  std::size_t bytes = 0;
  Pool* pool = nullptr;  ///< Null for cudaMalloc.
  bool begun = false;    ///< Its stream has reached the allocation.
  bool freed = false;    ///< The host has freed it; it is forgotten when the stream reaches that.
};

struct Event {
  int device = 0;
  Stream::Point point;
};

struct SimulatedDevice {
  explicit SimulatedDevice(int ordinal) : heap(ordinal), default_stream(std::make_shared<Stream>(ordinal, true)) {}

  [[nodiscard]] std::size_t free_bytes() const { return capacity > held ? capacity - held : 0; }

  Heap heap;
  std::size_t capacity = default_capacity;
  std::size_t held = 0;  ///< By cudaMalloc, and reserved by pools.
  LiveMemory live;
  std::shared_ptr<Stream> default_stream;
  std::unordered_map<std::thread::id, std::shared_ptr<Stream>> per_thread_streams;
  std::vector<std::shared_ptr<Stream>> streams;    ///< All in use but the default.
  std::vector<std::shared_ptr<Stream>> destroyed;  ///< Destroyed with work still to do, oldest first.
};

struct Runtime {
  /// Handles are numbers that are never used again, so that a stale one is always refused.
  template <class Handle>
  [[nodiscard]] Handle new_handle() {
    return reinterpret_cast<Handle>(++last_handle);  // NOLINT(performance-no-int-to-ptr)
  }

  std::mutex mutex;
  std::array<SimulatedDevice, device_count> devices{SimulatedDevice(0), SimulatedDevice(1)};
  std::map<const std::byte*, Allocation> allocations;
  std::unordered_map<cudaMemPool_t, Pool> pools;
  std::unordered_map<cudaStream_t, std::shared_ptr<Stream>> streams;
  std::unordered_map<cudaEvent_t, Event> events;
  std::uintptr_t last_handle = 0x1000;

  Counters counters;
  std::unordered_map<const void*, std::int64_t> launches;
  std::int64_t failing_call = 0;
  bool fails_every_call = false;
  cudaError_t failure = cudaSuccess;
  std::string_view failed_call;
};

/// Never destroyed, since static destructors may still free memory.
[[nodiscard]] Runtime& runtime();

inline constinit thread_local int current_device = 0;
inline constinit thread_local cudaError_t last_error = cudaSuccess;

/// Whether a call that a test has made to fail does its work all the same.
enum class OnFailure { skip, proceed };

/// Runs the body of a runtime call: locked, counted, open to `fail_call`, and with its error remembered.
template <class Body>
cudaError_t runtime_call(std::string_view name, Body body, OnFailure on_failure = OnFailure::skip) {
  Runtime& state = runtime();
  const std::lock_guard lock(state.mutex);
  const bool failing = ++state.counters.calls == state.failing_call || state.fails_every_call;
  cudaError_t status = cudaSuccess;
  is_in_runtime = true;
  if (!failing || on_failure == OnFailure::proceed) status = body(state);
  is_in_runtime = false;
  if (failing) {
    status = state.failure;
    state.failed_call = name;
  }
  if (status != cudaSuccess) last_error = status;
  return status;
}

[[nodiscard]] inline bool is_device(int ordinal) { return ordinal >= 0 && ordinal < device_count; }

/// Null if the handle is not a stream's.
[[nodiscard]] std::shared_ptr<Stream> find_stream(cudaStream_t handle);

/// Queues work, behind whatever the rules of the default stream put before it.
void submit(Stream& stream, std::function<void()> work);

/// The host waits for a stream.
void synchronise(Stream& stream);

/// Runs the work of all a device's streams.
void finish_device(int ordinal);

/// The allocation that holds all of the range, or null.
[[nodiscard]] const Allocation* find_allocation(const void* address, std::size_t bytes);

/// Lets a device's pools give back what they hold beyond their thresholds, as they do when the host waits.
void release_pool_memory(int device);

}  // namespace mt::simt
