// The worked examples of semantics.md and migrating.md.

#include <cmath>

#include <doctest/doctest.h>
#include <mt/mt.hpp>

using mt::MaskedTensor;
using mt::na;
using Tensor = MaskedTensor<double>;

TEST_CASE("three variances") {
  const Tensor x = {2, na, 4, 6};
  CHECK(var(x).item() == doctest::Approx(8.0 / 3));
  CHECK(var(filled(x, 0)).item() == doctest::Approx(5));               // sparse
  CHECK(var(compressed(x)).item() == doctest::Approx(var(x).item()));  // ragged

  const Tensor days = {{2, na, 4}, {4, 7, 8}};  // two stations on three days
  const Tensor closed_up = mt::stack_padded({compressed(slice(days, {0})), compressed(slice(days, {1}))});
  CHECK(allclose(var(days, 0), Tensor{1, 0, 4}));
  CHECK(allclose(var(closed_up, 0), Tensor{1, 2.25, 0}));  // the first station's third day has become its second
}

TEST_CASE("three softmaxes") {
  const Tensor x = log(Tensor{1, na, 3});
  CHECK(allclose(softmax(x, 0), Tensor{0.25, na, 0.75}));
  CHECK(allclose(softmax(filled(x, 0), 0), Tensor{0.2, 0.2, 0.6}));  // sparse
  CHECK(allclose(softmax(compressed(x), 0), Tensor{0.25, 0.75}));    // ragged

  const Tensor nothing = {na, na};
  CHECK(allclose(softmax(filled(x, -INFINITY), 0), Tensor{0.25, 0, 0.75}));
  CHECK(identical(softmax(filled(nothing, -INFINITY), 0), Tensor{NAN, NAN}));
  CHECK(identical(softmax(nothing, 0), nothing));
}

TEST_CASE("rescaling is unbiased") {
  const Tensor slots = {1, 2, 9};  // of the middle cell; the ordinary fold is 12
  const auto middle_cell = [&](const mt::Mask& kept) {
    const Tensor windows = flip(mt::eye<double>(3), 1) * unsqueeze(keep_where(slots, kept), 1);
    return fold_axis(windows, 0, 5).at(2);
  };
  CHECK(middle_cell({true, true, false}) == 4.5);
  CHECK(middle_cell({true, false, true}) == 15);
  CHECK(middle_cell({false, true, true}) == 16.5);  // and the mean of the three is 12
}

TEST_CASE("factors that fail") {
  const Tensor windows = {{1, 1, 1}, {1, na, 1}, {1, na, na}};  // from five ones, whose ordinary fold is 1, 2, 3, 2, 1
  const Tensor s = fold_axis(windows, 0, 5, 1, mt::FoldMode::sum);
  const Tensor n = fold_axis(windows.mask(), 0, 5, 1, mt::FoldMode::sum);
  CHECK(identical(fold_axis(windows, 0, 5), Tensor{1, 2, 3, 2, na}));
  CHECK(identical(s, Tensor{1, 2, 2, 1, na}));
  CHECK(identical(s * windows.size() / count(windows), Tensor{1.5, 3, 3, 1.5, na}));  // one factor for all cells
  CHECK(identical(s * 3 / n, Tensor{3, 3, 3, 3, na}));                                // the kernel's size for L
}

TEST_CASE("a mask from numpy.ma") {
  const Tensor data = {1, 50, 3};
  const mt::Mask missing = {false, true, false};  // as numpy.ma has it
  const Tensor x = hide_where(data, missing);
  CHECK(identical(x, Tensor{1, na, 3}));
  CHECK(identical(x.mask(), !missing));
}
