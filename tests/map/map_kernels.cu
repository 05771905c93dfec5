// `map` in a file that nvcc compiles, with the tensors on the test device: a GPU, the simulator's, or the CPU.
#include <cuda_runtime.h>

#include <cstdint>
#include <functional>

#include "map/map_checks.hpp"
#include "mt/map.hpp"
#include "support/unit.hpp"

#ifdef MT_HAS_DLPACK
#include "mt/dlpack.hpp"
#endif

namespace mt::test::kernels {

template <class T>
void check_type() {
  using Argument = detail::argument_t<T>;
  check_map_of<T, T, bool>([] __host__ __device__(Argument x, bool keep) { return keep ? x : Argument{1}; });
}

template <class... T>
void check_each_type() {
  (check_type<T>(), ...);
}

MaskedTensor<float> energy(const MaskedTensor<float>& east, const MaskedTensor<float>& north, float density) {
  return mt::map([=] __host__ __device__(float a, float b) { return density * (a * a + b * b); }, east, north);
}

TEST_SUITE("map kernels") {
  TEST_CASE("a kernel agrees with a plain loop for every element type") {
    check_each_type<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t,
                    std::int64_t, std::uint64_t, float16, bfloat16, float, double>();
  }

  TEST_CASE("a kernel takes any number of tensors of different types") {
    check_map_of<void, double>([] __host__ __device__(double x) { return x > 4; });
    check_map_of<void, std::uint8_t, double, float16, std::int64_t, bool, float, std::int16_t>(
        [] __host__ __device__(int a, double b, float c, std::int64_t d, bool e, float f, int g) {
          return a + 10 * b + 100 * c + 1e3 * static_cast<double>(d) + (e ? 1e4 : 0) + 1e5 * f + 1e6 * g;
        });
  }

  TEST_CASE("a kernel has its captures") {
    CHECK(shown(energy(tensor<float>({{3, na}, {5, 8}}), tensor<float>({4, 6}), 2)) == "[[50, --], [82, 200]]");
  }

  TEST_CASE("a kernel is not called on hidden values") {
    // A hidden position would be far outside the table.
    const auto table = tensor<int>({10, 20, 30});
    const int* entries = table.raw_data().pointer;
    const auto positions = hiding<index_t>({2, index_t{1} << 40, 0}, {true, false, true});
    CHECK(shown(map([=] __host__ __device__(index_t i) { return entries[i]; }, positions)) == "[30, --, 10]");
  }

  TEST_CASE("a kernel reads planes that take no memory") {
    const auto x = tensor({1, na});
    const auto add = [] __host__ __device__(double a, bool b) { return b ? a + 1 : a; };
    CHECK(shown(map(add, x, ones<double>({2}, device()).mask())) == "[2, --]");
    CHECK(shown(map(add, x, unspecified<double>({2}, device()).mask())) == "[1, --]");
  }

  TEST_CASE("a kernel runs in the order of the scope's stream" * doctest::skip(!device().is_cuda())) {
    cudaStream_t stream = nullptr;
    REQUIRE(cudaSetDevice(device().ordinal()) == cudaSuccess);
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    REQUIRE(cudaSetDevice(0) == cudaSuccess);
    {
      const StreamScope scope(stream);
      const auto x = counting<float>({10}) + 1;
      CHECK(sum(energy(x, x, 1)).item() == 2 * 385);
    }
    int current = -1;
    CHECK(cudaGetDevice(&current) == cudaSuccess);
    CHECK(current == 0);
    CHECK(cudaStreamDestroy(stream) == cudaSuccess);
  }

#ifdef MT_HAS_DLPACK
  TEST_CASE("a kernel reads what has come through DLPack") {
    const auto x = from_dlpack<float>(to_dlpack(flip(tensor<float>({1, na, 3}), 0)));
    CHECK(shown(energy(x, x, 1)) == "[18, --, 2]");
  }
#endif

#ifdef __NVCC__
  TEST_CASE("a function that is for one side works there, and says so on the other") {
    const auto x = tensor({1, na});
    const auto on_host = [](double a) { return a + 1; };
    const auto on_device = [] __device__(double a) -> double { return a + 1; };
    if (device().is_cuda()) {
      CHECK(shown(map(on_device, x)) == "[2, --]");
      CHECK_ERROR(map(on_host, x), DeviceError, "mt::map", "__host__ __device__");
    } else {
      CHECK(shown(map(on_host, x)) == "[2, --]");
      CHECK(shown(map(std::plus<>(), x, x)) == "[2, --]");
      CHECK_ERROR(map(on_device, x), DeviceError, "mt::map", "cpu", "add __host__");
    }
  }
#endif
}

}  // namespace mt::test::kernels
