// Whole jobs inside `fuse`.

#include <utility>

#include <doctest/doctest.h>
#include <mt/mt.hpp>

using mt::na;
using Tensor = mt::MaskedTensor<float>;

TEST_CASE("wrapping ordinary code") {
  const auto standardise = [](const Tensor& x) { return (x - mean(x, 0)) / stddev(x, 0); };
  const Tensor forecast = {{1, 5}, {3, na}, {na, 9}};
  const Tensor observed = {{2, 5}, {2, 7}, {2, 6}};

  CHECK(identical(mt::fuse([&] { return standardise(forecast); }), Tensor{{-1, -1}, {1, na}, {na, 1}}));

  const auto [bias, worst] = mt::fuse([&] {
    const Tensor error = forecast - observed;               // never stored
    return std::pair(mean(error, 0), amax(abs(error), 0));  // both in one pass
  });
  CHECK(identical(bias, Tensor{0, 1.5}));
  CHECK(identical(worst, Tensor{1, 3}));
}
