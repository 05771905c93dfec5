// Finds the devices when one is first asked for: a program that stays on the CPU never loads the driver.
#include "cuda/runtime/devices.hpp"

#include <atomic>
#include <cstdlib>
#include <deque>
#include <memory>

#include "backend/cuda.hpp"
#include "core/fail.hpp"
#include "cuda/linalg/cublas_library.hpp"
#include "cuda/runtime/backend.hpp"
#include "cuda/runtime/status.hpp"
#include "cuda/runtime/streams.hpp"

namespace mt::cuda {
namespace {

/// How many GPUs there are, and the status that says why if there is none.
struct DeviceSearch {
  int count = 0;
  cudaError_t status = cudaSuccess;
};

const DeviceSearch& device_search() noexcept {
  static const DeviceSearch found = [] {
    DeviceSearch result;
    result.status = cudaGetDeviceCount(&result.count);
    if (failed(result.status)) result.count = 0;
    return result;
  }();
  return found;
}

std::string reason_for_absence() {
  const auto [count, status] = device_search();
  if (count > 0) return detail::text("this machine has ", count, count == 1 ? " device" : " devices");
  if (status == cudaErrorInsufficientDriver) {
    return detail::text("the NVIDIA driver is missing, or too old for CUDA ", CUDART_VERSION / 1000);
  }
  return explained(status == cudaSuccess ? cudaErrorNoDevice : status);
}

/// Whether any GPU has been used. Until then, calls that need none must not load the driver.
std::atomic<bool> is_in_use = false;

/// Never destroyed, so that static tensors may outlive `main`.
std::deque<CudaBackend>& backends() {
  static auto* const all = [] {
    auto made = std::make_unique<std::deque<CudaBackend>>();
    for (int ordinal = 0; ordinal < device_search().count; ++ordinal) made->emplace_back(ordinal);
    // So that leak checkers find nothing. Exit handlers run in reverse order, so the CUDA runtime still works then.
    static_cast<void>(std::atexit([] {
      for (CudaBackend& each : backends()) each.free_constants();
    }));
    return made.release();
  }();
  return *all;
}

void start_call(const char* call, int ordinal) {
  if (ordinal >= device_search().count) {
    detail::fail<DeviceError>(call, "there is no ", Device::cuda(ordinal), ": ", reason_for_absence());
  }
  set_current_call(call);
  throw_pending_failure();
}

}  // namespace

int device_count() noexcept { return device_search().count; }

std::string description() {
  std::string text = detail::text(CUDART_VERSION / 1000, ".", CUDART_VERSION % 1000 / 10);
  if (device_search().count == 0) return detail::text(text, ", but ", reason_for_absence());
  for (int ordinal = 0; ordinal < device_search().count; ++ordinal) {
    cudaDeviceProp properties{};
    const cudaError_t status = cudaGetDeviceProperties(&properties, ordinal);
    text += detail::text(", ", failed(status) ? explained(status) : properties.name);
  }
  return detail::text(text, "; cuBLAS: ", cublas_description());
}

void require_any_device(const char* call) { start_call(call, 0); }

detail::Backend& backend(const char* call, int ordinal) {
  start_call(call, ordinal);
  CudaBackend& chosen = backends()[ordinal];
  if (!is_in_use.load(std::memory_order_relaxed)) is_in_use = true;
  return chosen;
}

void release_cached_memory() {
  if (!is_in_use) return;
  require_any_device("release_cached_memory");
  for (CudaBackend& each : backends()) each.allocator().release_cached();
}

void check_reachable(const char* call, const char* what, const void* pointer, Device device) {
  if (!is_in_use) return;
  // On the CPU, a failure to find out must not stop a program that has no need of a device.
  cudaPointerAttributes attributes{};
  const cudaError_t status = cudaPointerGetAttributes(&attributes, pointer);
  if (!device.is_cuda() && failed(status)) return;
  check(status, "looking up a pointer", device.ordinal());

  // Managed and pinned memory are within reach of both sides.
  if (attributes.type == cudaMemoryTypeManaged || attributes.type == cudaMemoryTypeHost) return;
  const Device owner = attributes.type == cudaMemoryTypeDevice ? Device::cuda(attributes.device) : Device::cpu();
  if (owner != device) {
    detail::fail<DeviceError>(call, "the ", what, " pointer is to memory on ", owner, ", not on ", device);
  }
}

}  // namespace mt::cuda
