// Filling, interpolating, smoothing and fitting series.

#include <doctest/doctest.h>
#include <mt/mt.hpp>

using mt::MaskedTensor;
using mt::na;
using Tensor = MaskedTensor<double>;

TEST_CASE("filling short gaps") {
  const Tensor x = {1, na, na, 4, na};
  CHECK(identical(fill_forward_at_most(x, 0, 1), Tensor{1, 1, na, 4, 4}));
  CHECK(identical(fill_backward_at_most(x, 0, 1), Tensor{1, na, 4, 4, na}));
}

TEST_CASE("drawing straight lines") {
  const Tensor x = {1, na, 3, na, na, 6, na};
  CHECK(identical(interpolate(x, 0), Tensor{1, 2, 3, 4, 5, 6, na}));
  CHECK(identical(interpolate(x, 0, {.max_gap = 1}), Tensor{1, 2, 3, na, na, 6, na}));

  const Tensor days = {0, 3, 4, 5, 9, 10, 11};
  CHECK(identical(interpolate(x, 0, {.coordinates = days}), Tensor{1, 2.5, 3, 3.5, 5.5, 6, na}));
}

TEST_CASE("smoothing exponentially") {
  const Tensor x = {5, na, 10};
  CHECK(allclose(ewm_mean(x, 0, 0.5), Tensor{5, na, (0.25 * 5 + 10) / (0.25 + 1)}));
}

TEST_CASE("fitting each station") {
  const Tensor year = {2000, 2001, 2002, 2003};
  const Tensor y = {{1, 9, na}, {3, na, 4}, {na, 7, na}, {7, 6, na}};  // [year, station]

  const Tensor line = polyfit(year, y, 1);  // the third station has too few values
  CHECK(allclose(line, Tensor{{2, -1, na}, {-3999, 2009, na}}));

  const Tensor design = mt::stack({year, ones_like(year)}, 1);
  CHECK(allclose(lstsq(design, y), line));
}
