// Quantiles and sorting.

#include <doctest/doctest.h>
#include <mt/mt.hpp>

using mt::MaskedTensor;
using mt::na;

TEST_CASE("places in order") {
  const MaskedTensor<double> x = {{1, 5, 3}, {8, 4, na}, {na, na, na}};
  CHECK(identical(median(x, 1), MaskedTensor<double>{3, 6, na}));
  CHECK(quantile(x, 0.25).item() == 3);
  CHECK(identical(quantiles(x, {0, 1}, 1), MaskedTensor<double>{{1, 4, na}, {5, 8, na}}));

  const MaskedTensor<double> series = {1, 9, 2, na, 4};
  const auto medians = median(unfold_axis(series, 0, 3), -1);
  CHECK(identical(medians, MaskedTensor<double>{2, 5.5, 3}));
}

TEST_CASE("putting lines in order") {
  const MaskedTensor<int> x = {7, na, 2, 7};
  CHECK(identical(sort(x), MaskedTensor<int>{2, 7, 7, na}));
  CHECK(identical(argsort(x, 0, mt::Order::descending), mt::Indices{0, 3, 2, na}));

  const auto [values, indices] = topk(x, 2);
  CHECK(identical(values, MaskedTensor<int>{7, 7}));
  CHECK(identical(indices, mt::Indices{0, 3}));
}

TEST_CASE("searching a sorted vector") {
  const MaskedTensor<int> sorted = {2, 7, 7, na};
  const MaskedTensor<double> values = {7, na, 0.5, 9};
  CHECK(identical(searchsorted(sorted, values), mt::Indices{1, na, 0, 3}));
  CHECK(identical(searchsorted(sorted, values, mt::Side::right), mt::Indices{3, na, 0, 3}));
}
