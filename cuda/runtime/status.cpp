#include "cuda/runtime/status.hpp"

#include <atomic>

#include "core/fail.hpp"

namespace mt::cuda {
namespace {

thread_local const char* call_in_progress = "";

std::atomic<cudaError_t> pending_failure = cudaSuccess;

}  // namespace

const char* current_call() { return call_in_progress; }

void set_current_call(const char* call) { call_in_progress = call; }

std::string explained(cudaError_t status) {
  return detail::text(cudaGetErrorString(status), " (", cudaGetErrorName(status), ")");
}

bool failed(cudaError_t status) noexcept {
  if (status == cudaSuccess) return false;
  static_cast<void>(cudaGetLastError());
  return true;
}

void check(cudaError_t status, const char* step, int ordinal) {
  if (failed(status)) {
    detail::fail<DeviceError>(current_call(), step, " failed on ", Device::cuda(ordinal), ": ", explained(status));
  }
}

void check_later(cudaError_t status) noexcept {
  // A static tensor may outlive the runtime, which has then freed everything itself.
  if (!failed(status) || status == cudaErrorCudartUnloading) return;
  cudaError_t none = cudaSuccess;
  pending_failure.compare_exchange_strong(none, status);
}

void throw_pending_failure() {
  if (pending_failure.load(std::memory_order_relaxed) == cudaSuccess) return;
  if (const cudaError_t status = pending_failure.exchange(cudaSuccess); status != cudaSuccess) {
    detail::fail<DeviceError>(current_call(), "CUDA failed while an earlier call was tidying up: ", explained(status));
  }
}

CurrentDevice::CurrentDevice(int ordinal, bool may_throw) {
  int before = -1;
  const cudaError_t asked = cudaGetDevice(&before);
  may_throw ? check(asked, "choosing the device", ordinal) : check_later(asked);
  if (before == ordinal) return;
  const cudaError_t chosen = cudaSetDevice(ordinal);
  may_throw ? check(chosen, "choosing the device", ordinal) : check_later(chosen);
  to_restore_ = before;
}

CurrentDevice::~CurrentDevice() {
  if (to_restore_ >= 0) check_later(cudaSetDevice(to_restore_));
}

}  // namespace mt::cuda
