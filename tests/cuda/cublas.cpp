// When products use cuBLAS, and what they do without it.
#include <cuda_runtime_api.h>

#include "cublas_stand_in.hpp"
#include "simt/control.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

/// The smallest square matrices that go to cuBLAS.
constexpr index_t side = 81;

template <class T>
MaskedTensor<T> lower_ones() {
  return tril(ones<T>({side, side}, device()));
}

template <class T>
int cublas_products(const MaskedTensor<T>& a) {
  const int before = cublas_stand_in().products;
  // Row i of the lower triangle has i + 1 ones.
  CHECK(matmul(a, ones<T>(a.shape(), device())).at(a.shape()[0] - 1, 0) == static_cast<T>(a.shape()[0]));
  return cublas_stand_in().products - before;
}

}  // namespace

TEST_SUITE("runtime") {
  TEST_CASE("cuBLAS takes large floating products, and our own kernel the rest") {
    CHECK(cublas_products(lower_ones<float>()) == 1);
    CHECK(cublas_products(lower_ones<int>()) == 0);
    CHECK(cublas_products(ones<float>({20, 20}, device())) == 0);
    cublas_stand_in().is_installed = false;
    CHECK(cublas_products(lower_ones<float>()) == 0);
    cublas_stand_in().is_installed = true;
  }

  // These are the extents of "large batches of products are exact", which on a GPU cannot see who multiplies.
  TEST_CASE("cuBLAS takes a large batch in one call") {
    const int before = cublas_stand_in().products;
    CHECK(matmul(ones<float>({6, 44, 45}, device()), ones<float>({6, 45, 46}, device())).at(5, 43, 45) == 45);
    CHECK(cublas_stand_in().products - before == 1);
  }

  TEST_CASE("build_info ends with the state of cuBLAS") {
    CHECK(build_info().ends_with("SIMT simulator 1; cuBLAS: stand-in"));
    cublas_stand_in().is_installed = false;
    CHECK(build_info().ends_with("; cuBLAS: not loaded"));
    cublas_stand_in().is_installed = true;
  }

  TEST_CASE("cuBLAS works on the scope's stream, and nothing waits for it") {
    const auto a = lower_ones<double>();
    cudaStream_t stream = nullptr;
    REQUIRE(cudaSetDevice(device().ordinal()) == cudaSuccess);
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    REQUIRE(cudaSetDevice(0) == cudaSuccess);
    const simt::Counters before = simt::counters();
    {
      const StreamScope scope(stream);
      static_cast<void>(matmul(a, a));
    }
    CHECK(simt::launches_on(stream) == simt::counters().launches - before.launches);
    CHECK(simt::counters().synchronisations == before.synchronisations);
    CHECK(cudaStreamDestroy(stream) == cudaSuccess);
  }

  TEST_CASE("a failure of cuBLAS is thrown, and leaks nothing") {
    const auto a = lower_ones<float>();
    const index_t before = live_bytes();
    cublas_stand_in().fails = true;
    CHECK_ERROR(matmul(a, a), DeviceError, "mt::matmul", "CUBLAS_STATUS_EXECUTION_FAILED");
    CHECK(live_bytes() == before);
  }
}

}  // namespace mt::test
