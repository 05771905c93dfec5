// Lets a test watch and disturb the stand-in runtime. Needs no CUDA header.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace mt::simt {

constexpr int device_count = 2;
constexpr std::size_t default_capacity = std::size_t{2} << 30;

/// Whether the devices have memory pools. They do unless MT_SIMT_NO_POOLS is set.
[[nodiscard]] inline bool has_pools() { return std::getenv("MT_SIMT_NO_POOLS") == nullptr; }

/// Totals over both devices and all host threads since the program began. Take differences.
struct Counters {
  std::int64_t calls = 0;  ///< Launches, and runtime calls other than the three that read errors.
  std::int64_t launches = 0;
  std::int64_t synchronisations = 0;  ///< Calls in which the host waits for a device, copies to the host included.
  std::int64_t allocations = 0;
  std::int64_t uploads = 0;
  std::int64_t downloads = 0;
};

[[nodiscard]] Counters counters();

/// Launches so far on a `cudaStream_t`. Null stands for the default streams of both devices.
[[nodiscard]] std::int64_t launches_on(const void* stream);

struct LiveMemory {
  std::size_t bytes = 0;
  std::size_t allocations = 0;
};

/// What has been taken from the device's pools and not freed. Memory from cudaMalloc does not count.
[[nodiscard]] LiveMemory live_memory(int device);

/// Limits what cudaMalloc and the pools may hold together, and gives the previous limit.
std::size_t set_capacity(int device, std::size_t bytes);

/// Makes the `n`-th call from now return `status`, by default cudaErrorUnknown; 1 is the next, and 0 cancels.
/// That call does nothing, unless it frees or destroys: the caller could not avoid the leak.
void fail_call(std::int64_t n, int status = 999);

/// Makes every later call fail with cudaErrorIllegalAddress, as CUDA does once a kernel has faulted.
void fail_every_call();

/// Whether the calling thread is in the stand-in runtime, whose own use of the host's memory is not the library's.
inline constinit thread_local bool is_in_runtime = false;

/// If set, it is asked before each allocation from a pool, and false makes that one run out of memory.
inline bool (*allows_allocation)() = nullptr;

/// If set, it is told the bytes of each allocation from a pool, and those of each free as a negative number.
inline void (*on_pool_use)(std::ptrdiff_t change) = nullptr;

/// The name of the call that the last `fail_call` has hit, or nothing if it has hit none yet.
[[nodiscard]] std::string_view failed_call();

/// Runs all queued work, so that its faults show now. Counts as no call.
void finish_work();

/// Runs all queued work, and ends the program if pool memory is live. This also happens at exit.
void check_leaks();

}  // namespace mt::simt
