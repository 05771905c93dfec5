// Sliding windows.

#include <doctest/doctest.h>
#include <mt/mt.hpp>

using mt::MaskedTensor;
using mt::na;

TEST_CASE("unfolding an image") {
  const MaskedTensor<int> image = {{{1, 2, 3}, {4, na, 6}}};  // one channel of 2 by 3
  const MaskedTensor<int> patches = unfold(image, {.kernel = {2, 2}});
  CHECK(identical(transpose(patches), MaskedTensor<int>{{1, 2, 4, na}, {2, 3, na, 6}}));  // a patch in each row
  CHECK(identical(fold(patches, {2, 3}, {.kernel = {2, 2}}), MaskedTensor<double>{{{1, 4, 3}, {4, na, 6}}}));
}

TEST_CASE("the four fold modes") {
  // Three windows of 3 over 5 cells, so L is 1, 2, 3, 2, 1.
  const MaskedTensor<double> windows = {{1, 2, 4}, {3, na, 7}, {6, na, na}};
  const auto folded = [&](mt::FoldMode mode) { return fold_axis(windows, 0, 5, 1, mode); };
  CHECK(identical(folded(mt::FoldMode::rescale), MaskedTensor<double>{1, 5, 15, 14, na}));
  CHECK(identical(folded(mt::FoldMode::sum), MaskedTensor<double>{1, 5, 10, 7, na}));
  CHECK(identical(folded(mt::FoldMode::mean), MaskedTensor<double>{1, 2.5, 5, 7, na}));
  CHECK(identical(folded(mt::FoldMode::strict), MaskedTensor<double>{1, 5, na, na, na}));
}

TEST_CASE("a moving average") {
  const MaskedTensor<double> x = {1, 3, na, na, 8};
  CHECK(identical(mean(unfold_axis(x, 0, 2), -1), MaskedTensor<double>{2, 3, na, 8}));
}

TEST_CASE("rolling statistics") {
  const MaskedTensor<double> x = {1, 3, 8, na, 4};
  CHECK(identical(mean(rolling(x, 0, 2), -1), MaskedTensor<double>{1, 2, 5.5, 8, 4}));
  CHECK(identical(sum(rolling(x, 0, 2), -1, {.min_count = 2}), MaskedTensor<double>{na, 4, 11, na, na}));
  CHECK(identical(median(rolling(x, 0, 3, {.center = true}), -1), MaskedTensor<double>{2, 3, 5.5, 6, 4}));
}
