// Loops over elements.

#include <algorithm>
#include <optional>

#include <doctest/doctest.h>
#include <mt/mt.hpp>

using mt::index_t;
using mt::MaskedTensor;
using mt::na;

TEST_CASE("the longest run of gaps") {
  const MaskedTensor<double> series = {1, na, na, 4, na, 6};
  int run = 0;
  int longest = 0;
  for (const std::optional<double> value : elements(series)) {
    run = value ? 0 : run + 1;
    longest = std::max(longest, run);
  }
  CHECK(longest == 2);
}

TEST_CASE("reading by position") {
  const MaskedTensor<float> depth = {{3, na}, {5, 7}};
  const auto a = mt::accessor<2>(depth);
  CHECK(a(1, 0) == 5);
  CHECK(a(0, 1) == std::nullopt);
  CHECK(a(0, 1).value_or(0) == 0);
}

TEST_CASE("a bucket that overflows") {
  // Each day's rain becomes the level of a bucket that holds 10 and loses 1 a day. A gap leaves the level as it is.
  MaskedTensor<double> x = {{4, na, 9}, {0, 3, na}};
  mt::edit<2>(x, [&](auto e) {
    for (index_t station = 0; station < x.shape(0); ++station) {
      double level = 0;
      for (index_t day = 0; day < x.shape(1); ++day) {
        if (const std::optional<double> rain = e(station, day)) {
          level = std::clamp(level + *rain - 1, 0.0, 10.0);
          e(station, day) = level;
        }
      }
    }
  });
  CHECK(identical(x, MaskedTensor<double>{{3, na, 10}, {0, 2, na}}));
}
