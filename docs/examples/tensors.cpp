// Making, reading, writing and rearranging tensors.

#include <cmath>
#include <sstream>
#include <vector>

#include <doctest/doctest.h>
#include <mt/mt.hpp>

using mt::MaskedTensor;
using mt::na;

TEST_CASE("making tensors") {
  const MaskedTensor<int> x = {{1, na, 3}, {4, 5, na}};
  CHECK(x.shape() == mt::Shape{2, 3});

  const std::vector<int> readings = {1, -999, 3, 4, 5, -999};
  const std::vector<bool> valid = {true, false, true, true, true, false};
  CHECK(identical(mt::from_range({2, 3}, readings, valid), x));
  CHECK(identical(hide_equal(mt::from_range({2, 3}, readings), -999), x));
}

TEST_CASE("reading elements") {
  const MaskedTensor<double> x = {{1.5, na}, {30, 4}};
  CHECK(x.at(-1, 0) == 30);
  CHECK_FALSE(x.is_specified(0, 1));
  CHECK_THROWS_AS((void)x.at(0, 1), mt::GapError);
  CHECK(slice(x, {0, 1}).item_or(-1) == -1);
  CHECK(to_vector(x, 0) == std::vector<double>{1.5, 0, 30, 4});
}

TEST_CASE("printing") {
  std::ostringstream text;
  text << MaskedTensor<int>{{1, na, 300}, {40, 5, na}};
  CHECK(text.str() ==
        "[[  1  -- 300]\n"
        " [ 40   5  --]]");
}

TEST_CASE("a write shows only in its own tensor") {
  MaskedTensor<int> x = {{1, 2, 3}, {4, 5, 6}};
  const MaskedTensor<int> first_row = slice(x, {0});

  x.set({0, 0}, na);
  x.assign({mt::range(), 2}, 0);
  x += 10;
  CHECK(identical(x, MaskedTensor<int>{{na, 12, 10}, {14, 15, 10}}));
  CHECK(identical(first_row, MaskedTensor<int>{1, 2, 3}));
}

TEST_CASE("making and filling gaps") {
  const MaskedTensor<float> x = {1, NAN, na, -4};
  const MaskedTensor<float> finite = hide_invalid(x);
  CHECK(identical(finite, MaskedTensor<float>{1, na, na, -4}));
  CHECK(identical(keep_where(finite, finite > 0), MaskedTensor<float>{1, na, na, na}));
  CHECK(identical(filled(finite, 0), MaskedTensor<float>{1, 0, 0, -4}));
  CHECK(identical(where(finite < 0, 0, finite), MaskedTensor<float>{1, na, na, 0}));
}

TEST_CASE("slicing") {
  const MaskedTensor<int> x = {{1, na, 3}, {4, 5, 6}};
  CHECK(identical(slice(x, {0, mt::range(1, {})}), MaskedTensor<int>{na, 3}));       // x[0, 1:]
  CHECK(identical(slice(x, {mt::range({}, {}, -1), 1}), MaskedTensor<int>{5, na}));  // x[::-1, 1]
  CHECK(identical(slice(x, {mt::ellipsis, -1}), MaskedTensor<int>{3, 6}));           // x[..., -1]
  CHECK(identical(flatten(transpose(x)), MaskedTensor<int>{1, 4, na, 5, 3, 6}));
  CHECK(moveaxis(mt::zeros<int>({2, 3, 4}), 0, -1).shape() == mt::Shape{3, 4, 2});
}

TEST_CASE("stacking") {
  const MaskedTensor<int> a = {1, na, 3};
  const MaskedTensor<int> b = {4, 5};
  CHECK(identical(mt::cat({a, b}), MaskedTensor<int>{1, na, 3, 4, 5}));
  CHECK(identical(mt::stack_padded({a, b}), MaskedTensor<int>{{1, na, 3}, {4, 5, na}}));
  CHECK(identical(pad(b, {1}, {2}), MaskedTensor<int>{na, 4, 5, na, na}));
}

TEST_CASE("repeating") {
  const MaskedTensor<int> x = {1, na, 3};
  CHECK(identical(tile(x, {2}), MaskedTensor<int>{1, na, 3, 1, na, 3}));
  CHECK(identical(repeat(x, 2, 0), MaskedTensor<int>{1, 1, na, na, 3, 3}));
  CHECK(identical(repeat(x, mt::Indices{0, 2, 1}, 0), MaskedTensor<int>{na, na, 3}));
}
