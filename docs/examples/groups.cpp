// Grouped reductions and pooling.

#include <doctest/doctest.h>
#include <mt/mt.hpp>

using mt::MaskedTensor;
using mt::na;

TEST_CASE("means by season") {
  const MaskedTensor<double> rain = {{1, 10}, {2, na}, {5, 30}, {4, na}, {9, 90}};  // five times at two stations
  const MaskedTensor<int> season = {0, 1, 0, 1, na};
  CHECK(identical(mean_by(rain, 0, season, 3), MaskedTensor<double>{{3, 20}, {3, na}, {na, na}}));
  CHECK(identical(count_by(rain, 0, season, 3), mt::Indices{{2, 2}, {2, 0}, {0, 0}}));
  CHECK(identical(quantile_by(rain, 0.25, 0, season, 3), MaskedTensor<double>{{2, 15}, {2.5, na}, {na, na}}));
}

TEST_CASE("pooling an image") {
  const MaskedTensor<int> image = {{{1, 2, na, 8, na, na}, {3, 6, na, na, na, na}}};  // one channel of 2 by 6
  CHECK(identical(avg_pool(image, {.kernel = {2, 2}}), MaskedTensor<double>{{{3, 8, na}}}));
  CHECK(identical(max_pool(image, {.kernel = {2, 2}}, {.min_count = 2}), MaskedTensor<int>{{{6, na, na}}}));
}
