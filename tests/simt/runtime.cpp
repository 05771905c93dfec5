// The runtime's beginning and end, and what control.hpp lets a test do to it.
#include "simt/runtime.hpp"

#include <utility>

#include "simt/report.hpp"

namespace mt::simt {
namespace {

/// Runs after static destructors, which may still free memory.
[[gnu::destructor]] void check_leaks_at_exit() {
  if (arena.bytes != nullptr) check_leaks();
}

}  // namespace

Runtime& runtime() {
  static Runtime* const state = [] {
    create_arena();
    return new Runtime;
  }();
  return *state;
}

Counters counters() {
  const std::lock_guard lock(runtime().mutex);
  return runtime().counters;
}

std::int64_t launches_on(const void* stream) {
  const std::lock_guard lock(runtime().mutex);
  return runtime().launches[stream];
}

LiveMemory live_memory(int device) {
  const std::lock_guard lock(runtime().mutex);
  return runtime().devices.at(device).live;
}

std::size_t set_capacity(int device, std::size_t bytes) {
  const std::lock_guard lock(runtime().mutex);
  return std::exchange(runtime().devices.at(device).capacity, bytes);
}

void fail_call(std::int64_t n, int status) {
  Runtime& state = runtime();
  const std::lock_guard lock(state.mutex);
  state.failing_call = state.counters.calls + n;
  if (n == 0) return;
  state.failure = static_cast<cudaError_t>(status);
  state.failed_call = {};
}

void fail_every_call() {
  const std::lock_guard lock(runtime().mutex);
  runtime().fails_every_call = true;
  runtime().failure = cudaErrorIllegalAddress;
}

std::string_view failed_call() {
  const std::lock_guard lock(runtime().mutex);
  return runtime().failed_call;
}

void finish_work() {
  const std::lock_guard lock(runtime().mutex);
  for (int device = 0; device < device_count; ++device) finish_device(device);
}

void check_leaks() {
  finish_work();
  for (int device = 0; device < device_count; ++device) {
    const LiveMemory live = live_memory(device);
    if (live.allocations == 0) continue;
    report("leak: %zu bytes in %zu pool allocations are live on device %d", live.bytes, live.allocations, device);
  }
}

}  // namespace mt::simt
