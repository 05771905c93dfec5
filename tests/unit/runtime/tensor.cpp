// Literals, reading, writing and comparing.
#include "support/unit.hpp"

namespace mt::test {

TEST_SUITE("tensor") {
  TEST_CASE("a literal has the shape of its braces") {
    const MaskedTensor<float> vector = {1, na, 3};
    const MaskedTensor<float> column = {{1}, {2}};
    const MaskedTensor<int> cube = {{{1, na}}, {{na, 4}}};
    CHECK(shown(vector) == "[1, --, 3]");
    CHECK(column.shape() == Shape{2, 1});
    CHECK(shown(cube) == "[[[1, --]], [[--, 4]]]");
    CHECK(cube.rank() == 3);
    CHECK(cube.size() == 4);
    CHECK(cube.shape(-2) == 1);
    CHECK_ERROR(cube.shape(3), IndexError, "3");
  }

  TEST_CASE("a literal is rectangular, and its numbers fit") {
    CHECK_ERROR(tensor({{1, 2}, {3}}), ShapeError, "MaskedTensor");
    CHECK_ERROR(tensor({{1, 2}, 3}), ShapeError, "MaskedTensor");
    CHECK_ERROR(tensor<std::uint8_t>({1, 256}), ValueError, "256", "uint8");
  }

  TEST_CASE("a default tensor and a moved-from one have shape (0)") {
    CHECK(MaskedTensor<float>().shape() == Shape{0});
    auto x = tensor({1, na});
    auto y = std::move(x);
    CHECK(x.shape() == Shape{0});  // NOLINT(bugprone-use-after-move)
    x = std::move(y);
    CHECK(shown(count(y)) == "0");  // NOLINT(bugprone-use-after-move)
    CHECK(shown(x) == "[1, --]");
  }

  TEST_CASE("at and item give a value, and refuse a gap") {
    const auto x = tensor<int>({{1, na}, {3, 4}});
    CHECK(x.at(1, 0) == 3);
    CHECK(x.at(-1, -1) == 4);
    CHECK(transpose(x).at(0, 1) == 3);
    CHECK(x.is_specified(0, 0));
    CHECK_FALSE(x.is_specified(0, -1));
    CHECK(sum(x).at() == 8);
    CHECK(slice(x, {range(1, 2), 0}).item() == 3);
    CHECK(slice(x, {0, 1}).item_or(-1) == -1);
    CHECK(slice(x, {0, 0}).item_or(-1) == 1);
    CHECK_ERROR(x.at(0, 1), GapError, "at", "(0, 1)");
    CHECK_ERROR(slice(x, {0, 1}).item(), GapError, "item");
    CHECK_ERROR(x.item(), ShapeError, "item", "(2, 2)");
    CHECK_ERROR(x.at(2, 0), IndexError, "at", "2");
    CHECK_ERROR(x.is_specified(0, -3), IndexError, "is_specified", "-3");
    CHECK_ERROR(x.at(~0ULL, 0), IndexError, "at");
    CHECK_ERROR(x.at(0), Error, "at");
  }

  TEST_CASE("mask is true where there is a value, and has no gaps") {
    CHECK(shown(tensor({1, na, not_a_number}).mask()) == "[true, false, true]");
    CHECK(shown(ones<int>({2}, device()).mask()) == "[true, true]");
    CHECK(shown(unspecified<int>({2}, device()).mask()) == "[false, false]");
  }

  TEST_CASE("the raw views have strides in elements, and never a null mask") {
    const auto x = flip(transpose(counting<float>({2, 3})), 0);
    CHECK(x.raw_data().strides == Shape{-1, 3});
    CHECK(x.raw_mask().strides == Shape{0, 0});
    CHECK(mask_address(x) != nullptr);
    const auto host = x.to(Device::cpu());
    CHECK(*host.raw_data().pointer == 2);
    CHECK(*host.raw_mask().pointer);
  }

  TEST_CASE("set writes a value or a gap") {
    auto x = unspecified<int>({2, 2}, device());
    x.set({0, -1}, 5);
    x.set({1, 0}, 6);
    x.set({1, 0}, na);
    CHECK(shown(x) == "[[--, 5], [--, --]]");
  }

  TEST_CASE("assign writes a region, gaps included, and broadcasts") {
    auto x = zeros<int>({3, 3}, device());
    x.assign({range(0, 2)}, tensor<int>({1, na, 3}));
    x.assign({range(), 0}, 7);
    x.assign({-1, range(1, {})}, na);
    CHECK(shown(x) == "[[7, --, 3], [7, --, 3], [7, --, --]]");
  }

  TEST_CASE("assign reads an overlapping view as it was") {
    auto x = tensor({1, na, 3, 4});
    x.assign({range(1, {})}, slice(x, {range(0, -1)}));
    CHECK(shown(x) == "[1, 1, --, 3]");
    x.assign({}, flip(x, 0));
    CHECK(shown(x) == "[3, --, 1, 1]");
  }

  TEST_CASE("a compound assignment keeps the type and the shape") {
    auto x = tensor<float>({{1, 2}, {3, na}});
    x += tensor<double>({10, na});
    x *= 2;
    x -= tensor<std::int8_t>({{2}, {6}});
    x /= 8;
    CHECK(shown(x) == "[[2.5, --], [2.5, --]]");
    auto narrow = tensor<std::int8_t>({100, 1});
    narrow += tensor<int>({100, 1000});
    CHECK(shown(narrow) == "[-56, -23]");
    narrow += narrow;
    CHECK(shown(narrow) == "[-112, -46]");
  }

  TEST_CASE("a write that throws has changed nothing") {
    auto x = tensor<std::uint8_t>({1, na, 3});
    CHECK_ERROR(x.set({3}, 0), IndexError, "set", "3");
    CHECK_ERROR(x.set({1}, -1), ValueError, "set", "-1");
    CHECK_ERROR(x.assign({range()}, 256), ValueError, "assign", "256");
    CHECK_ERROR(x.assign({range()}, tensor<std::uint8_t>({1, 2})), ShapeError, "assign", "(2", "(3");
    CHECK_ERROR(x += tensor<std::uint8_t>({{1}, {2}}), ShapeError, "operator+=", "(2, 1)", "(3");
    CHECK_ERROR(x -= 300, ValueError, "operator-=", "300");
    CHECK(shown(x) == "[1, --, 3]");
  }

  TEST_CASE("identical compares shapes, masks and specified values") {
    const auto x = hiding({1, 50, not_a_number}, {true, false, true});
    CHECK(identical(x, hiding({1, 60, not_a_number}, {true, false, true})));
    CHECK(identical(x, flip(tensor({not_a_number, na, 1}), 0)));
    CHECK(identical(MaskedTensor<int>(), MaskedTensor<int>()));
    CHECK_FALSE(identical(x, tensor({1, 50, not_a_number})));
    CHECK_FALSE(identical(x, tensor({2, na, not_a_number})));
    CHECK_FALSE(identical(x, tensor({1, na, 3})));
    CHECK_FALSE(identical(x, unsqueeze(x, 0)));
    CHECK_FALSE(identical(tensor<std::int64_t>({1LL << 60}), tensor<std::int64_t>({(1LL << 60) + 1})));
  }

  TEST_CASE("allclose allows a tolerance in the values, and none in the mask") {
    CHECK(allclose(tensor({1, na, infinity}), tensor<float>({1.000001, na, infinity})));
    CHECK(allclose(tensor<std::uint8_t>({1}), tensor<std::uint8_t>({2}), 0, 1));
    CHECK(allclose(tensor({1}), tensor({2}), 0.5, 0));
    CHECK_FALSE(allclose(tensor({2}), tensor({1}), 0.5, 0));
    CHECK_FALSE(allclose(tensor({1}), tensor({1.001})));
    CHECK_FALSE(allclose(tensor({1, na}), tensor({1, 0})));
    CHECK_FALSE(allclose(tensor({1, 1}), tensor({1})));
    CHECK_FALSE(allclose(tensor({1}), tensor({infinity})));
    CHECK_FALSE(allclose(tensor({not_a_number}), tensor({not_a_number})));
  }
}

}  // namespace mt::test
