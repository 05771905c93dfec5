// Turns the status that a CUDA call returns into a DeviceError, which names the user's call and the step that failed:
//
//   check(cudaMemcpyAsync(...), "a copy to the host", ordinal);
//   // mt::to: a copy to the host failed on cuda:0: unknown error (cudaErrorUnknown)
//
// Destructors cannot throw, so they use `check_later`, and the library's next call throws for them.
#pragma once

#include <cuda_runtime_api.h>

#include <string>

namespace mt::cuda {

/// The name of the public function that this thread is running, such as "matmul", for error messages.
const char* current_call();
void set_current_call(const char* call);

/// The description of `status`, and its name.
std::string explained(cudaError_t status);

/// Whether `status` is a failure. If so it clears CUDA's last error, which the next launch would otherwise report.
bool failed(cudaError_t status) noexcept;

/// Throws a DeviceError unless `status` is success. `step` is what was being done, as "a copy to the host".
void check(cudaError_t status, const char* step, int ordinal);

/// For code that must not throw: keeps the first failure, which the next call on any device then throws.
void check_later(cudaError_t status) noexcept;

/// Throws the failure that `check_later` has kept, if there is one, and forgets it.
void throw_pending_failure();

/// Makes a device current until the end of a scope, and then restores the device that was current before.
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
