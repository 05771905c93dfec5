// Smoothing and stencils.

#include <doctest/doctest.h>
#include <mt/mt.hpp>

using mt::Boundary;
using mt::FoldMode;
using mt::MaskedTensor;
using mt::na;

TEST_CASE("smoothing across gaps") {
  const MaskedTensor<float> x = {20, 20, na, 20, na, na, na, na};
  const auto smooth = gaussian_filter(x, 0.5);  // reaches two positions each way
  CHECK(identical(smooth, MaskedTensor<float>{20, 20, 20, 20, 20, 20, na, na}));
  CHECK(identical(keep_where(smooth, x.mask()), x));
}

TEST_CASE("the modes of convolve") {
  const MaskedTensor<double> x = {3, 6, 9, na, 12};
  const MaskedTensor<int> bell = {1, 2, 1};  // W is 4, and N is 3, 4, 3, 2, 2
  CHECK(identical(convolve(x, bell, 0), MaskedTensor<double>{16, 24, 32, 42, 48}));
  CHECK(identical(convolve(x, bell, 0, FoldMode::mean), MaskedTensor<double>{4, 6, 8, 10.5, 12}));
  CHECK(identical(convolve(x, bell, 0, FoldMode::sum), MaskedTensor<double>{12, 24, 24, 21, 24}));

  const MaskedTensor<double> slope = {0.5, 0, -0.5};  // flipped, so the next value minus the one before
  CHECK(identical(convolve(x, slope, 0, FoldMode::strict), MaskedTensor<double>{na, 3, na, 1.5, na}));
}

TEST_CASE("the options of a filter") {
  const MaskedTensor<double> ring = {3, 6, na, na, 12};
  const auto smooth =
      convolve(ring, mt::ones<int>({3}), 0, FoldMode::mean, {.boundary = {Boundary::wrap}, .min_weight = 0.5});
  CHECK(identical(smooth, MaskedTensor<double>{7, 4.5, na, na, 7.5}));
}

TEST_CASE("weighing against counting") {
  const MaskedTensor<double> flat = {20, 20, na, 20, 20};
  const MaskedTensor<double> bell = {0.1, 0.8, 0.1};
  CHECK(allclose(convolve(flat, bell, 0), MaskedTensor<double>{20, 20, 20, 20, 20}));

  const auto counted = partial_conv(unsqueeze(flat, 0), reshape(bell, {1, 1, 3}), {.padding = {1}});
  CHECK(allclose(counted, MaskedTensor<double>{{27, 27, 6, 27, 27}}));
}
