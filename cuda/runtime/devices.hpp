// Checks that there is a GPU, for calls that are not given one.
#pragma once

namespace mt::cuda {

/// Throws a DeviceError that says why, if there is no GPU. Otherwise makes `call` the name in this thread's errors.
void require_any_device(const char* call);

}  // namespace mt::cuda
