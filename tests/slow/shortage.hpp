// Running a call out of memory, at each of its allocations in turn.
#pragma once

#include <cstdint>
#include <functional>

#include "mt/element.hpp"

namespace mt::test {

/// Runs a call while memory is short. False if it threw what it should; anything else that it throws passes on.
using Attempt = std::function<bool(const std::function<void()>& call)>;

enum class Allocations : std::uint8_t {
  of_new,             ///< and the device's
  of_new_and_malloc,  ///< for calls on one thread, since OpenMP ends the program when its own memory runs out
  of_device_only      ///< and never one alone, for calls that take the simulator long
};

/// Runs `scenario` with the first allocation of its attempt failing, then the second, until none is left. It does so
/// with that one failing alone and with all after it too, on the host and on a simulated device. Throws if a run leaks.
void fail_each_allocation(const std::function<void(const Attempt&)>& scenario, Allocations which = Allocations::of_new);

/// Since the program began.
struct Failures {
  index_t on_host;
  index_t in_threads;  ///< of those, inside a parallel region
  index_t on_device;
};

Failures failures();

}  // namespace mt::test
