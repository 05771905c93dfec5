// Positions past 2^32, where the device has room for them. Elsewhere the same checks run on a small tensor.
#include <cuda_runtime_api.h>

#include <cstdint>

#include "support/unit.hpp"

namespace mt::test {
namespace {

using Bytes = MaskedTensor<std::uint8_t>;

/// Of a square. The large one takes 4 GiB for each plane, and the checks hold up to four planes at once.
index_t side_that_fits() {
  constexpr std::size_t roomy = std::size_t{30} << 30U;
  cudaDeviceProp properties{};
  if (device().is_cuda()) REQUIRE(cudaGetDeviceProperties(&properties, device().ordinal()) == cudaSuccess);
  return large_cases() && properties.totalGlobalMem >= roomy ? (1 << 16) + 3 : 67;
}

}  // namespace

TEST_CASE("positions do not wrap at 32 bits") {
  const index_t side = side_that_fits();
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

}  // namespace mt::test
