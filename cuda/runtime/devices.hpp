// The machine's devices.
#pragma once

namespace mt::cuda {

/// Starts `call`, or throws a DeviceError that says why there is no device.
void require_any_device(const char* call);

}  // namespace mt::cuda
