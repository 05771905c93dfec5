// From a device to its back end.
#pragma once

#include "backend/backend.hpp"
#include "mt/runtime.hpp"

namespace mt::detail {

/// Throws a DeviceError that says why, if there is no such device.
Backend& backend_of(const char* call, Device device);

/// Throws a DeviceError that names both, if they differ.
void check_same_device(const char* call, Device a, Device b);

}  // namespace mt::detail
