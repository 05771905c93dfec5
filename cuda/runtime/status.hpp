// From the runtime's statuses to errors.
#pragma once

#include <cuda_runtime_api.h>

#include <string>

namespace mt::cuda {

/// The public call that this thread is in, which errors name.
const char* current_call();
void set_current_call(const char* call);

/// The description of `status`, and its name.
std::string explained(cudaError_t status);

/// Whether `status` is a failure. It also clears the runtime's record of one, lest a later launch be blamed for it.
bool failed(cudaError_t status) noexcept;

/// Throws a DeviceError unless `status` is success. `step` is what was being done, as "a copy to the host".
void check(cudaError_t status, const char* step, int ordinal);

/// For code that must not throw: keeps the first failure, which the next call on any device then throws.
void check_later(cudaError_t status) noexcept;
void throw_pending_failure();

/// Makes a device current, and puts the user's own choice back afterwards.
class CurrentDevice {
 public:
  explicit CurrentDevice(int ordinal, bool may_throw = true);
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice();

 private:
  int to_restore_ = -1;
};

}  // namespace mt::cuda
