// Positions past 2^32 and very long lines, where the device has room for them. Elsewhere the same checks run on a small
// tensor.
#include <cuda_runtime_api.h>

#include <cstdint>

#include "support/unit.hpp"

namespace mt::test {
namespace {

using Bytes = MaskedTensor<std::uint8_t>;

/// The large square takes 4 GiB for each plane, and the checks hold up to four planes at once.
bool is_roomy() {
  constexpr std::size_t roomy = std::size_t{30} << 30U;
  cudaDeviceProp properties{};
  if (device().is_cuda()) REQUIRE(cudaGetDeviceProperties(&properties, device().ordinal()) == cudaSuccess);
  return large_cases() && properties.totalGlobalMem >= roomy;
}

}  // namespace

TEST_CASE("positions do not wrap at 32 bits") {
  const index_t side = is_roomy() ? (1 << 16) + 3 : 67;
  const index_t size = side * side;
  const index_t last = side - 1;
  Bytes x = zeros<std::uint8_t>({side, side}, device());
  x.set({last, last - 1}, 7);

  CHECK(sum(x + 1).item() == static_cast<std::uint64_t>(size + 7));
  CHECK(count(keep_where(x, x == 0)).item() == size - 1);
  CHECK(argmax(x).item() == size - 2);
  CHECK(argmax(x, 0).at(last - 1) == last);
  CHECK(argmax(x, 1).at(last) == last - 1);
  CHECK(cast<std::int8_t>(x).at(last, last - 1) == 7);
  CHECK(contiguous(flip(x, {0, 1})).at(0, 1) == 7);
  CHECK(contiguous(transpose(x)).at(last - 1, last) == 7);
  CHECK(stack({x, x}).at(1, last, last - 1) == 7);
  CHECK(unfold(reshape(x, {1, side, side}), {.kernel = {1, 1}}, 0).at(0, size - 2) == 7);
  CHECK(to_vector(flatten(nonzero(x)), 0) == std::vector<index_t>{last, last - 1});
  CHECK(masked_select(x, x < 9).at(size - 2) == 7);
  CHECK(masked_scatter(x, x > 0, tensor<std::uint8_t>({9})).at(last, last - 1) == 9);
  release_cached_memory();
}

TEST_CASE_TEMPLATE("a line of millions is sorted", T, float, double) {
  // Past the length from which 8-byte elements get the radix sort. 7919 · 17679 is 1 modulo either size.
  const index_t size = is_roomy() ? 10'000'000 : 1000;
  const index_t values = size / 10 * 7;
  const auto ramp = arange<index_t>(size, device());
  const auto ranks = ramp * 7919 % size;
  const auto x = keep_where(cast<T>(ranks - values / 2) / 3, ranks < values);
  CHECK(identical(sort(x), keep_where(cast<T>(ramp - values / 2) / 3, ramp < values)));
  CHECK(identical(argsort(x), keep_where(ramp * 17679 % size, ramp < values)));
}

}  // namespace mt::test
