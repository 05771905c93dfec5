// To and from xtensor. One file, because each one that includes xtensor is slow to compile.
#include <doctest/doctest.h>

#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>
#include <xtensor/containers/xfixed.hpp>
#include <xtensor/containers/xtensor.hpp>
#include <xtensor/core/xmath.hpp>
#include <xtensor/generators/xbuilder.hpp>
#include <xtensor/misc/xmanipulation.hpp>
#include <xtensor/views/xview.hpp>

#include "mt/xtensor.hpp"
#include "support/settings.hpp"

namespace {

using namespace mt;
using Ints = MaskedTensor<int>;
using ColumnMajor = xt::xarray<int, xt::layout_type::column_major>;

xt::xarray<int> one_to_six() { return {{1, 2, 3}, {4, 5, 6}}; }

/// Views with every kind of stride, each with what it holds.
std::vector<std::pair<Ints, xt::xarray<int>>> layouts() {
  const Ints x = {{1, 2, 3}, {4, 5, 6}};
  return {{x, one_to_six()},
          {transpose(x), {{1, 4}, {2, 5}, {3, 6}}},
          {flip(x, {0, 1}), {{6, 5, 4}, {3, 2, 1}}},
          {slice(x, {range(), range({}, {}, -2)}), {{3, 1}, {6, 4}}},
          {slice(x, {range(1, 2)}), {{4, 5, 6}}},
          {broadcast_to(slice(x, {1}), {2, 3}), {{4, 5, 6}, {4, 5, 6}}},
          {unfold_axis(slice(x, {1}), 0, 2), {{4, 5}, {5, 6}}},
          {full<int>({2, 2}, 7), {{7, 7}, {7, 7}}},
          {slice(x, {1, 2}), xt::xarray<int>(6)},
          {slice(x, {range(0, 0)}), xt::xarray<int>::from_shape({0, 3})}};
}

}  // namespace

TEST_SUITE_BEGIN("xtensor");

TEST_CASE("a tensor copies any expression in row-major order") {
  const Ints expected = {{1, 2, 3}, {4, 5, 6}};
  const xt::xarray<int> array = one_to_six();
  CHECK(identical(Ints(array), expected));
  CHECK(identical(Ints(ColumnMajor(array)), expected));
  CHECK(identical(Ints(xt::xtensor<int, 2>(array)), expected));
  CHECK(identical(Ints(xt::xtensor_fixed<int, xt::xshape<2, 3>>{{1, 2, 3}, {4, 5, 6}}), expected));
  CHECK(identical(Ints(xt::transpose(array)), Ints{{1, 4}, {2, 5}, {3, 6}}));
  CHECK(identical(Ints(xt::view(array, 1, xt::range(2, 0, -1))), Ints{6, 5}));
  CHECK(identical(Ints(array * 10 + xt::arange(3)), Ints{{10, 21, 32}, {40, 51, 62}}));
  CHECK(identical(Ints(xt::sum(array, {1})), Ints{6, 15}));
  CHECK(identical(Ints(xt::xarray<int>(7)), full<int>({}, 7)));
  CHECK(Ints(xt::xarray<int>::from_shape({0, 3})).shape() == Shape{0, 3});
}

TEST_CASE("the mask of a copied expression broadcasts, and may be lazy or of integers") {
  const xt::xarray<int> array = one_to_six();
  CHECK(identical(Ints(array, array > 2), Ints{{na, na, 3}, {4, 5, 6}}));
  CHECK(identical(Ints(array, xt::xarray<int>{256, 0, -1}), Ints{{1, na, 3}, {4, na, 6}}));
  CHECK(identical(Ints(array, xt::xarray<bool>(false)), unspecified<int>({2, 3})));
  CHECK_THROWS_AS(Ints(array, xt::xarray<bool>{true, false}), ShapeError);
}

TEST_CASE("only the specified values of a copied expression must fit") {
  const xt::xarray<double> values = {1, -1, 2.5};
  CHECK_THROWS_AS(MaskedTensor<std::uint8_t>{values}, ValueError);
  CHECK(identical(MaskedTensor<std::uint8_t>(values, xt::xarray<bool>{true, false, false}),
                  MaskedTensor<std::uint8_t>{1, na, na}));
}

TEST_CASE("a tensor on any device comes to the host") {
  const Ints x = transpose(Ints{{1, na}, {3, 4}}.to(test::device()));
  CHECK(to_xarray(x, -1) == xt::xarray<int>{{1, 3}, {-1, 4}});
  CHECK(xdata(x)(0, 1) == 3);
  CHECK(xmask(x) == xt::xarray<bool>{{true, true}, {false, true}});
}

TEST_CASE("to_xarray fills the gaps") {
  CHECK(to_xarray(Ints{{1, na}, {na, 4}}, -1) == xt::xarray<int>{{1, -1}, {-1, 4}});
  CHECK(to_xarray(Mask{false, na}, true) == xt::xarray<bool>{false, true});
  CHECK(to_xarray(MaskedTensor<float16>{0.5, na}, 2)(1) == 2.0F);
  CHECK_THROWS_AS(std::ignore = to_xarray(Ints{1, na}, 0.5), ValueError);
}

TEST_CASE("to_xarray and xdata read every layout") {
  for (const auto& [x, expected] : layouts()) {
    const Shape& shape = x.shape();
    CAPTURE(shape);
    CHECK(to_xarray(x, 0) == expected);
    CHECK(xdata(x) == expected);
    CHECK(xt::xarray<int>(xdata(x)) == expected);
    CHECK(xt::xarray<int>(xdata(x) + xdata(x)) == xt::xarray<int>(2 * expected));
    CHECK(xt::sum(xdata(x))() == xt::sum(expected)());
    CHECK(identical(Ints(xdata(x), xmask(x)), x));
    CHECK(identical(borrow(xdata(x), xmask(x)), x));
  }
}

TEST_CASE("xtensor broadcasts the axes of extent 1 of xdata") {
  const Ints row = slice(Ints{{1, 2, 3}, {4, 5, 6}}, {range(0, 1)});
  CHECK(xt::xarray<int>(xdata(row) + one_to_six()) == xt::xarray<int>{{2, 4, 6}, {5, 7, 9}});
}

TEST_CASE("xdata and xmask are read-only, take no copy, and keep the memory as it was") {
  Ints x = {1, na, 3};
  auto data = xdata(x);
  auto mask = xmask(x);
  static_assert(!std::is_assignable_v<decltype(data(0)), int>);
  static_assert(!std::is_assignable_v<decltype(mask(0)), bool>);
  CHECK(&data(0) == x.raw_data().pointer);
  CHECK(&mask(0) == x.raw_mask().pointer);

  x.set({0}, na);
  x.set({2}, 30);
  x = Ints{7, 8, 9};
  CHECK(data(2) == 3);
  CHECK(mask == xt::xarray<bool>{true, false, true});
}

TEST_CASE("borrow shows what the owner writes, and never writes back") {
  xt::xarray<int> data = one_to_six();
  xt::xarray<bool> mask = {true, false, true};
  Ints x = borrow(data, mask);
  CHECK(x.raw_data().pointer == data.data());
  CHECK(x.raw_mask().pointer == mask.data());

  data(0, 0) = 10;
  mask(2) = false;
  CHECK(identical(x, Ints{{10, na, na}, {4, na, na}}));

  x += 1;
  CHECK(data(0, 0) == 10);
}

TEST_CASE("borrow follows the strides of containers and views") {
  const xt::xarray<int> array = one_to_six();
  const ColumnMajor columns = array;
  CHECK(identical(borrow(columns), Ints{{1, 2, 3}, {4, 5, 6}}));
  CHECK(identical(borrow(xt::transpose(array)), Ints{{1, 4}, {2, 5}, {3, 6}}));
  CHECK(identical(borrow(xt::view(array, 1, xt::range(2, 0, -1))), Ints{6, 5}));
  CHECK(identical(borrow(xt::xarray<int>(7)), full<int>({}, 7)));
  CHECK(borrow(xt::xarray<int>::from_shape({0, 3})).shape() == Shape{0, 3});
  CHECK_THROWS_AS(std::ignore = borrow(array, xt::xarray<bool>{true, false}), ShapeError);
}

TEST_CASE("borrow moves temporaries in and keeps them") {
  xt::xarray<int> data = one_to_six();
  const int* const memory = data.data();
  const Ints x = borrow(std::move(data), xt::xtensor_fixed<bool, xt::xshape<2, 1>>{{false}, {true}});
  CHECK(x.raw_data().pointer == memory);
  CHECK(identical(x, Ints{{na, na, na}, {4, 5, 6}}));
}

TEST_CASE("to_xoptional has a missing value for each gap, and shows nothing hidden") {
  const auto optional = to_xoptional(hide_equal(Ints{{1, 50}, {3, 4}}, 50));
  CHECK(optional.has_value() == xt::xarray<bool>{{true, false}, {true, true}});
  CHECK(optional.value() == xt::xarray<int>{{1, 0}, {3, 4}});
  CHECK(identical(from_xoptional(optional), Ints{{1, na}, {3, 4}}));
}

TEST_CASE("from_xoptional never computes with a missing value") {
  const xt::xarray_optional<int> dividends = {8, 8, xtl::missing<int>()};
  xt::xarray_optional<int> divisors = {2, 0, 1};
  divisors(1).has_value() = false;
  CHECK(identical(from_xoptional(dividends), Ints{8, 8, na}));
  CHECK(identical(from_xoptional(dividends / divisors), Ints{4, na, na}));
}

TEST_CASE("from_masked_view keeps the mask") {
  xt::xarray<int> array = one_to_six();
  const xt::xarray<bool> visible = {{true, false, true}, {false, true, true}};
  CHECK(identical(from_masked_view(xt::masked_view(array, visible)), Ints{{1, na, 3}, {na, 5, 6}}));
}

TEST_CASE("an export of a tensor that depends on an argument of grad is refused") {
  const auto f = [](const MaskedTensor<double>& x) {
    CHECK_THROWS_WITH_AS(static_cast<void>(to_xarray(x, 0)), doctest::Contains("mt::to_xarray"), ValueError);
    CHECK_THROWS_WITH_AS(static_cast<void>(xdata(x)), doctest::Contains("mt::xdata"), ValueError);
    CHECK_THROWS_WITH_AS(static_cast<void>(to_xoptional(x)), doctest::Contains("mt::to_xoptional"), ValueError);
    CHECK(xmask(x)(0));
    return x;
  };
  CHECK(grad(f, MaskedTensor<double>{2}).item() == 1);
}

TEST_SUITE_END();
