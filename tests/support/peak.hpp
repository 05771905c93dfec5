// The most memory that some work holds at once: all that it takes with `new`, and from a simulated device.
#pragma once

#include <atomic>
#include <cstddef>

#include "mt/runtime.hpp"
#include "simt/control.hpp"

namespace mt::test {

/// Set by `counted_new.cpp`. A sanitized program goes without that file, since the sanitizer has a `new` of its own.
inline bool is_new_counted = false;

inline constinit std::atomic<bool> is_measuring_peak = false;
inline constinit std::atomic<std::ptrdiff_t> bytes_now = 0;
inline constinit std::atomic<std::ptrdiff_t> bytes_at_peak = 0;

inline void count_bytes(std::ptrdiff_t change) {
  const std::ptrdiff_t now = bytes_now += change;
  std::ptrdiff_t peak = bytes_at_peak;
  while (now > peak && !bytes_at_peak.compare_exchange_weak(peak, now)) {
  }
}

/// What a thread reserves at its first call counts too, so make one before.
template <class Work>
std::ptrdiff_t peak_bytes(const Work& work) {
  struct Scope {
    ~Scope() {
      is_measuring_peak = false;
      simt::on_pool_use = nullptr;
    }
  };
  release_cached_memory();
  bytes_now = bytes_at_peak = 0;
  const Scope scope;
  simt::on_pool_use = count_bytes;
  is_measuring_peak = true;
  work();
  return bytes_at_peak;
}

}  // namespace mt::test
