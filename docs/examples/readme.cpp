// The example on the first screen of the README.

#include <doctest/doctest.h>
#include <mt/mt.hpp>

TEST_CASE("a first look") {
  using mt::na;
  using Tensor = mt::MaskedTensor<float>;

  const Tensor x = {{1, na, 3}, {na, na, 6}};
  CHECK(identical(x * 2 + 1, Tensor{{3, na, 7}, {na, na, 13}}));  // gaps carry through arithmetic
  CHECK(identical(mean(x, 0), Tensor{1, na, 4.5}));               // reductions skip them
  CHECK(identical(coalesce(x, mean(x, 1, {.keepdims = true})), Tensor{{1, 2, 3}, {6, 6, 6}}));

  // Inside fuse, a whole job takes one pass over memory and no temporaries.
  const Tensor rms = mt::fuse([&] { return sqrt(mean(square(x - 2), 1)); });
  CHECK(identical(rms, Tensor{1, 4}));
}
