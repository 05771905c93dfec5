// Views and stacking.
#include "support/unit.hpp"

namespace mt::test {
namespace {

std::string each_shown(const std::vector<MaskedTensor<double>>& parts) {
  std::string all;
  for (const auto& part : parts) all += (all.empty() ? "" : " ") + shown(part);
  return all;
}

}  // namespace

TEST_SUITE("views") {
  TEST_CASE("slice follows Python") {
    const auto x = tensor({0, na, 2, 3, 4});
    CHECK(shown(slice(x, {-2})) == "3");
    CHECK(shown(slice(x, {range(1, -1)})) == "[--, 2, 3]");
    CHECK(shown(slice(x, {range({}, {}, -2)})) == "[4, 2, 0]");
    CHECK(shown(slice(x, {range(3, -100, -1)})) == "[3, 2, --, 0]");
    CHECK(shown(slice(x, {range(-100, 100, 3)})) == "[0, 3]");
    CHECK(shown(slice(x, {range(4, 2)})) == "[]");
    CHECK(shown(slice(x, {range(INT64_MIN, INT64_MAX, INT64_MAX)})) == "[0]");
    CHECK(shown(slice(x, {range({}, {}, INT64_MIN)})) == "[4]");
    CHECK(shown(slice(counting({2, 3}), {range(), 1})) == "[1, 4]");
    CHECK_ERROR(slice(x, {5}), IndexError, "slice", "5");
    CHECK_ERROR(slice(x, {0, 0}), Error, "slice", "(5");
    CHECK_ERROR(slice(x, {range(0, 2, 0)}), ValueError, "slice", "step");
  }

  TEST_CASE("an ellipsis stands for the axes that the other slices leave") {
    auto x = counting({2, 2, 3});
    CHECK(shown(slice(x, {ellipsis, 0})) == "[[0, 3], [6, 9]]");
    CHECK(shown(slice(x, {1, ellipsis, range(1, {})})) == "[[7, 8], [10, 11]]");
    CHECK(shown(slice(x, {1, 0, ellipsis, -1})) == "8");
    CHECK(shown(slice(sum(x), {ellipsis})) == "66");
    CHECK_ERROR(slice(x, {ellipsis, 3}), IndexError, "slice", "3", "axis 2");
    CHECK_ERROR(slice(x, {ellipsis, 0, 0, 0, 0}), IndexError, "slice", "4 slices", "(2, 2, 3)");
    CHECK_ERROR(x.assign({ellipsis, 0, ellipsis}, 0), IndexError, "assign", "0 and 2", "ellipsis");
    x.assign({ellipsis, 1}, na);
    CHECK(shown(slice(x, {1})) == "[[6, --, 8], [9, --, 11]]");
  }

  TEST_CASE("reshape keeps the row-major order, whatever the strides") {
    const auto x = tensor({{1, na, 3}, {4, 5, 6}});
    CHECK(shown(reshape(x, {-1, 2})) == "[[1, --], [3, 4], [5, 6]]");
    CHECK(shown(flatten(transpose(x))) == "[1, 4, --, 5, 3, 6]");
    CHECK(shown(flatten(sum(x))) == "[19]");
    CHECK_ERROR(reshape(x, {4, 2}), ShapeError, "reshape", "(2, 3)", "(4, 2)");
    CHECK_ERROR(reshape(x, {4, -1}), ShapeError, "reshape", "(4, -1)");
    CHECK_ERROR(reshape(x, {-1, -1}), ShapeError, "reshape", "(-1, -1)");
    CHECK_ERROR(reshape(x, {-2, -3}), ShapeError, "reshape", "(-2, -3)");
    CHECK_ERROR(reshape(zeros<int>({0}, device()), {0, -1}), ShapeError, "reshape", "(0, -1)");
  }

  TEST_CASE("axes can be reordered, added, dropped, repeated and reversed") {
    const auto x = tensor({{1, na, 3}});
    CHECK(permute(counting({2, 3, 4}), {2, 0, -2}).shape() == Shape{4, 2, 3});
    CHECK(shown(transpose(x)) == "[[1], [--], [3]]");
    CHECK(unsqueeze(x, -1).shape() == Shape{1, 3, 1});
    CHECK(shown(squeeze(x, 0)) == "[1, --, 3]");
    CHECK(shown(broadcast_to(x, {2, 3})) == "[[1, --, 3], [1, --, 3]]");
    CHECK(shown(flip(x, all_axes)) == "[[3, --, 1]]");
    CHECK_ERROR(permute(x, {0, -2}), ValueError, "permute");
    CHECK_ERROR(permute(x, 0), Error, "permute");
    CHECK_ERROR(transpose(x, 0, 2), IndexError, "transpose", "2");
    CHECK_ERROR(unsqueeze(x, -4), IndexError, "unsqueeze", "-4");
    CHECK_ERROR(unsqueeze(ones<int>(Extents(16, 1), device()), 0), ShapeError, "unsqueeze", "16");
    CHECK_ERROR(squeeze(x, 1), ShapeError, "squeeze", "(1, 3)");
    CHECK_ERROR(broadcast_to(x, {3}), ShapeError, "broadcast_to", "(1, 3)", "(3");
    CHECK_ERROR(broadcast_to(x, {1LL << 62, 1LL << 62, 3}), ShapeError, "broadcast_to");
    CHECK_ERROR(flip(x, {1, 1}), ValueError, "flip", "1");
  }

  TEST_CASE("contiguous makes data and mask row-major") {
    const auto x = contiguous(keep_where(transpose(counting({3, 2})), tensor<bool>({true, false, true})));
    CHECK(shown(x) == "[[0, --, 4], [1, --, 5]]");
    CHECK(x.raw_data().strides == Shape{3, 1});
    CHECK(x.raw_mask().strides == Shape{3, 1});
  }

  TEST_CASE("unbind, chunk and split cut a tensor into views") {
    const auto x = tensor({0, na, 2, 3, 4});
    CHECK(each_shown(unbind(tensor({{1, na}, {3, 4}}), 1)) == "[1, 3] [--, 4]");
    CHECK(each_shown(chunk(x, 4)) == "[0, --] [2] [3] [4]");
    CHECK(each_shown(chunk(tensor({1}), 2)) == "[1] []");
    CHECK(each_shown(split(x, {1, 0, 4})) == "[0] [] [--, 2, 3, 4]");
    CHECK(unbind(MaskedTensor<double>()).empty());
    CHECK_ERROR(chunk(x, 0), ValueError, "chunk", "0");
    CHECK_ERROR(chunk(x, INT64_MAX), ValueError, "mt::chunk", "9223372036854775807");
    CHECK_ERROR(unbind(broadcast_to(tensor({1}), {index_t{1} << 58})), ShapeError, "mt::unbind", "288230376151711744");
    CHECK_ERROR(split(x, {2, 2}), ShapeError, "split", "(2, 2)", "5");
    CHECK_ERROR(split(x, {6, -1}), ShapeError, "split", "(6, -1)");
  }

  TEST_CASE("stack and cat keep gaps") {
    const auto a = tensor({1, na});
    const auto b = tensor({3, 4});
    CHECK(shown(stack({a, b})) == "[[1, --], [3, 4]]");
    CHECK(shown(stack({a, b}, -1)) == "[[1, 3], [--, 4]]");
    CHECK(shown(cat({a, b, unspecified<double>({1}, device())})) == "[1, --, 3, 4, --]");
    CHECK(shown(hstack({a, sum(b)})) == "[1, --, 7]");
    CHECK(shown(vstack({a, stack({b, a})})) == "[[1, --], [3, 4], [1, --]]");
    CHECK_ERROR(stack({a, tensor({1, 2, 3})}), ShapeError, "stack", "(2", "(3");
    CHECK_ERROR(cat({counting({2, 3}), counting({2, 4})}), ShapeError, "cat", "(2, 3)", "(2, 4)");
    CHECK_ERROR(cat({a, counting({2, 1})}), ShapeError, "cat", "(2, 1)");
    CHECK_ERROR(cat({a, b}, 1), IndexError, "cat", "1");
    CHECK_ERROR(stack(std::vector<Mask>()), Error, "stack");
  }

  TEST_CASE("many tensors stack at once") {
    const auto x = hide_equal(counting({700, 3}), 1000);
    CHECK(shown(stack(unbind(x))) == shown(x));
    CHECK(shown(stack(unbind(x), 1)) == shown(transpose(x)));
  }

  TEST_CASE("stack_padded turns raggedness into gaps") {
    CHECK(shown(stack_padded({tensor({1}), tensor({2, na, 3})})) == "[[1, --, --], [2, --, 3]]");
    CHECK(shown(stack_padded({tensor({{1, 2}}), tensor({{3}, {4}})})) == "[[[1, 2], [--, --]], [[3, --], [4, --]]]");
    CHECK_ERROR(stack_padded({tensor({1}), counting({2, 2})}), ShapeError, "stack_padded", "(2, 2)");
  }

  TEST_CASE("pad adds gaps unless it is given a value") {
    const auto x = tensor<int>({1, na});
    CHECK(shown(pad(x, {1}, {2})) == "[--, 1, --, --, --]");
    CHECK(shown(pad(x, {1}, {0}, 0)) == "[0, 1, --]");
    CHECK(shown(pad(counting({1, 1}), {0}, {1}, 9)) == "[[0, 9], [9, 9]]");
    CHECK_ERROR(pad(x, {-1}, {0}), ValueError, "pad", "-1");
    CHECK_ERROR(pad(x, {1, 1}, {0}), Error, "pad", "(1, 1)");
    CHECK_ERROR(pad(x, {INT64_MAX}, {INT64_MAX}), ShapeError, "pad");
    CHECK_ERROR(pad(x, {1}, {1}, 0.5), ValueError, "pad", "0.5");
  }

  TEST_CASE("roll moves gaps with the values") {
    const auto x = tensor({1, na, 3});
    CHECK(shown(roll(x, 1, 0)) == "[3, 1, --]");
    CHECK(shown(roll(x, -4, -1)) == "[--, 3, 1]");
    CHECK(shown(roll(x, INT64_MIN, 0)) == "[3, 1, --]");
    CHECK_ERROR(roll(x, 1, 1), IndexError, "roll", "1");
  }

  TEST_CASE("moveaxis pairs its axes, and keeps the others in order") {
    const auto x = counting({2, 3, 4, 5});
    CHECK(moveaxis(x, {0, 1}, {-1, 0}).shape() == Shape{3, 4, 5, 2});
    CHECK_ERROR(moveaxis(x, {0, 1}, 2), ValueError, "moveaxis", "(0, 1)", "(2)");
    CHECK_ERROR(moveaxis(x, {0, 1}, {3, -1}), ValueError, "moveaxis", "twice");
    CHECK_ERROR(moveaxis(x, 4, 0), IndexError, "moveaxis", "4");
  }

  TEST_CASE("tile and repeat work at the limits of rank and size") {
    CHECK(shown(tile(counting({}), {1, 2})) == "[[0, 0]]");
    CHECK(shown(repeat(counting({}), 2, -1)) == "[0, 0]");
    const Shape twos(std::vector(max_rank, 2));
    const auto one = counting<std::int8_t>({});
    CHECK(tile(broadcast_to(one, twos), {2, 2}).size() == 1 << 18);
    CHECK(repeat(broadcast_to(one, twos), tensor<int>({0, 3}), 7).size() == 3 << 15);
    CHECK(tile(counting({2, 0}), {0, INT64_MAX}).shape() == Shape{0, 0});
    CHECK(repeat(counting({2, 0}), tensor<index_t>({1LL << 58, 1}), 0).shape() == Shape{(1LL << 58) + 1, 0});

    const auto x = tensor({1, na, 3});
    CHECK_ERROR(tile(x, std::vector(max_rank + 1, 1)), ShapeError, "tile", "17 axes");
    CHECK_ERROR(tile(x, {INT64_MAX}), ShapeError, "tile", "too large");
    CHECK_ERROR(tile(x, {1LL << 40, 1LL << 40}), ShapeError, "tile", "too large");
    CHECK_ERROR(repeat(x, UINT64_MAX, 0), ShapeError, "repeat", "too large");
    CHECK_ERROR(repeat(x, tensor<std::uint64_t>({UINT64_MAX, 1, 1}), 0), ShapeError, "repeat", "too large");
  }

  TEST_CASE("tile and repeat refuse what is not a count") {
    const auto x = tensor({1, na, 3});
    CHECK_ERROR(tile(x, {2, -1}), ValueError, "tile", "(2, -1)");
    CHECK_ERROR(repeat(x, -2, 0), ValueError, "repeat", "-2");
    CHECK_ERROR(repeat(x, tensor<int>({4, -3, 1}), 0), ValueError, "repeat", "-3");
    CHECK_ERROR(repeat(x, tensor<int>({0, 1, na}), 0), ValueError, "repeat", "count 2 is a gap");
    CHECK_ERROR(repeat(x, tensor<int>({na}), 0), ValueError, "repeat", "gap");
    CHECK_ERROR(repeat(x, tensor<int>({1, 2}), 0), ShapeError, "repeat", "(2)", "(3)");
    CHECK_ERROR(repeat(x, counting<int>({1, 3}), 0), ShapeError, "repeat", "(1, 3)");
    CHECK_ERROR(repeat(x, 2, 1), IndexError, "repeat", "(3)");
    CHECK_ERROR(detail::repeat(detail::unwrap(x), detail::Value(1.5), 0), ValueError, "repeat", "1.5");
    CHECK_ERROR(detail::repeat(detail::unwrap(x), detail::Tensor(detail::unwrap(x)), 0), ValueError, "float64");
    CHECK_ERROR(detail::repeat(detail::unwrap(x), na, 0), ValueError, "repeat", "gap");
  }
}

}  // namespace mt::test
