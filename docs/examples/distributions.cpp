// Bins, distinct values, ranks and outliers.

#include <doctest/doctest.h>
#include <mt/mt.hpp>

using mt::na;
using Tensor = mt::MaskedTensor<double>;

TEST_CASE("binning") {
  const Tensor depth = {5, 40, na, 100, 10, 250};
  const Tensor edges = {0, 10, 100};
  CHECK(identical(histogram(depth, edges), mt::Indices{1, 3}));

  const mt::Indices layer = bin_labels(depth, edges);
  CHECK(identical(layer, mt::Indices{0, 1, na, 1, 1, na}));
  const Tensor temperature = {20, 15, 14, 12, 18, 6};
  CHECK(identical(mean_by(temperature, 0, layer, 2), Tensor{20, 15}));
}

TEST_CASE("distinct values and ranks") {
  const Tensor x = {7, na, 2, 7, 9};
  const auto [values, counts] = unique(x);
  CHECK(identical(values, Tensor{2, 7, 9}));
  CHECK(identical(counts, mt::Indices{1, 2, 1}));
  CHECK(identical(rankdata(x, 0), Tensor{2.5, na, 1, 2.5, 4}));
}

TEST_CASE("clipping outliers") {
  const Tensor x = {10, 11, na, 9, 10, 500};
  CHECK(identical(sigma_clip(x), x));  // among so few values, the outlier inflates stddev enough to stay
  CHECK(identical(sigma_clip(x, 0, {.robust = true}), Tensor{10, 11, na, 9, 10, na}));
}
