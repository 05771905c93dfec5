// How often some work makes one kind of call to the simulated runtime.
#pragma once

#include <cstdint>
#include <functional>

#include "simt/control.hpp"

namespace mt::test {

using Counter = std::int64_t simt::Counters::*;

inline std::int64_t counted(Counter counter, const std::function<void()>& work) {
  const std::int64_t before = simt::counters().*counter;
  work();
  return simt::counters().*counter - before;
}

}  // namespace mt::test
