// Reading and writing by index.

#include <doctest/doctest.h>
#include <mt/mt.hpp>

using mt::MaskedTensor;
using mt::na;

TEST_CASE("looking up rows and elements") {
  const MaskedTensor<float> table = {{1, 2}, {3, na}, {5, 6}};
  const mt::Indices tokens = {2, 1, na};  // the last is padding
  CHECK(identical(index_select(table, 0, tokens), MaskedTensor<float>{{5, 6}, {3, na}, {na, na}}));
  CHECK(identical(gather(table, 1, {{0}, {1}, {-1}}), MaskedTensor<float>{{1}, {na}, {6}}));
}

TEST_CASE("scattering by index") {
  const MaskedTensor<float> x = {10, 10, na};
  const mt::Indices places = {0, 0, 1, 2};
  const MaskedTensor<float> source = {1, 3, na, 4};
  CHECK(identical(scatter(x, 0, places, source), MaskedTensor<float>{3, na, 4}));
  CHECK(identical(scatter(x, 0, places, source, mt::ScatterMode::add), MaskedTensor<float>{14, 10, 4}));
  const auto means = scatter(x, 0, places, source, mt::ScatterMode::mean, {.include_self = false});
  CHECK(identical(means, MaskedTensor<float>{2, 10, 4}));
  CHECK(identical(scatter(x, 0, {1}, na), MaskedTensor<float>{10, na, na}));  // ban a token
}

TEST_CASE("labels to ignore") {
  const auto scores = reshape(mt::arange<float>(2 * 128), {2, 128});
  const mt::Indices labels = {{3}, {-100}};
  CHECK(identical(gather(scores, 1, labels), MaskedTensor<float>{{3}, {156}}));  // class 28 of the second row
  CHECK(identical(gather(scores, 1, hide_equal(labels, -100)), MaskedTensor<float>{{3}, {na}}));
}
