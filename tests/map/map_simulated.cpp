// Builds map_kernels.cu for the SIMT simulator, by standing in for what nvcc gives it.
#include "simt/control.hpp"
#include "simt/device.hpp"

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's.
#define __CUDACC_EXTENDED_LAMBDA__
#define __nv_is_extended_host_device_lambda_closure_type(F) true
#define __nv_is_extended_device_lambda_closure_type(F) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(F) false

/// More specialised than the toolkit's template, and so chosen before it.
template <class Task, class F>
cudaError_t cudaLaunchKernel(void (*kernel)(Task, F), dim3 grid, dim3 block, void** arguments,
                             std::size_t /*shared_bytes*/, cudaStream_t stream) {
  return mt::cuda::launch_kernel(kernel, grid, block, stream, *static_cast<const Task*>(arguments[0]),
                                 *static_cast<const F*>(arguments[1]));
}
// NOLINTEND(readability-identifier-naming)

#include "map/map_kernels.cu"  // NOLINT(bugprone-suspicious-include)

namespace mt::test::kernels {

TEST_SUITE("map kernels") {
  TEST_CASE("with one mask, map is one launch, and the host does not wait") {
    const auto x = tensor<float>({1, na});
    const simt::Counters before = simt::counters();
    const auto y = energy(x, x, 1);
    CHECK(simt::counters().launches - before.launches == 1);
    CHECK(simt::counters().synchronisations == before.synchronisations);
    CHECK(shown(y) == "[2, --]");
  }

  TEST_CASE("a launch that fails is a DeviceError") {
    const auto x = tensor<float>({1, na});
    REQUIRE(cudaSetDevice(device().ordinal()) == cudaSuccess);
    bool has_failed_launch = false;
    for (int call = 1; call < 10 && !has_failed_launch; ++call) {
      simt::fail_call(call);
      const auto attempt = [&] {
        static_cast<void>(energy(x, x, 1));
        synchronize(device());
      };
      CHECK_ERROR(attempt(), DeviceError, "mt::map", "cudaErrorUnknown");
      has_failed_launch = simt::failed_call() == "launch_kernel";
    }
    simt::fail_call(0);
    CHECK(has_failed_launch);
    CHECK(cudaSetDevice(0) == cudaSuccess);
  }
}

}  // namespace mt::test::kernels
