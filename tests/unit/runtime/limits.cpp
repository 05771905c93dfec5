// Sizes that would overflow, too many axes, and options that are no enumerator: each is refused before any work.
#include <limits>

#include "support/unit.hpp"

namespace mt::test {
namespace {

constexpr index_t most = std::numeric_limits<index_t>::max();
constexpr index_t least = std::numeric_limits<index_t>::min();

/// Its square overflows.
constexpr index_t wide = index_t{1} << 32;

/// A tensor may have this many elements, but not four times as many.
constexpr index_t vast = index_t{1} << 58;

/// A view, which takes no memory. Working through it would take years.
MaskedTensor<float> ones_of(const Shape& shape) { return broadcast_to(ones<float>({}, device()), shape); }

}  // namespace

TEST_SUITE("limits") {
  TEST_CASE("a new tensor whose size would overflow is refused") {
    CHECK_ERROR(zeros<float>({wide, wide}, device()), ShapeError, "mt::zeros", "4294967296");
    CHECK_ERROR(ones<double>({most}, device()), ShapeError, "mt::ones", "9223372036854775807");
    CHECK_ERROR(unspecified<bool>({wide, 0, wide}, device()), ShapeError, "mt::unspecified", "4294967296");
    CHECK_ERROR(arange<double>(most, device()), ShapeError, "mt::arange");
    CHECK_ERROR(linspace<double>(0, 1, most, device()), ShapeError, "mt::linspace");
    CHECK_ERROR(eye<float>(wide, device()), ShapeError, "mt::eye");
    CHECK_ERROR(from_range({wide, wide}, std::vector<int>()), ShapeError, "mt::from_range");
    const float value = 1;
    CHECK_ERROR(borrow<float>({wide, wide}, {&value, {0, 0}}), ShapeError, "mt::borrow");
  }

  TEST_CASE("a view or a join whose size would overflow is refused") {
    const auto x = ones_of({vast});
    CHECK_ERROR(ones_of({wide, wide}), ShapeError, "mt::broadcast_to");
    // Modulo 2^64 these two shapes have as many elements as the tensor.
    CHECK_ERROR(reshape(ones_of({0}), {wide, wide}), ShapeError, "mt::reshape");
    CHECK_ERROR(split(ones_of({0}), {most, most, 2}), ShapeError, "mt::split");
    CHECK_ERROR(reshape(x, {wide, wide, -1}), ShapeError, "mt::reshape");
    CHECK_ERROR(unfold_axis(x, 0, wide), ShapeError, "mt::unfold_axis");
    CHECK_ERROR(stack(std::vector(64, x)), ShapeError, "mt::stack");
    CHECK_ERROR(cat(std::vector(64, x)), ShapeError, "mt::cat");
    CHECK_ERROR(stack_padded({ones_of({wide, 1}), ones_of({1, wide})}), ShapeError, "mt::stack_padded");
    CHECK_ERROR(pad(ones_of({2}), {most}, {most}), ShapeError, "mt::pad");
    CHECK_ERROR(pad(ones_of({1, 1}), {wide}, {0}), ShapeError, "mt::pad");
  }

  TEST_CASE("a result whose size would overflow is refused") {
    const auto column = ones_of({wide, 1});
    const auto row = ones_of({1, wide});
    const auto zero_indices = broadcast_to(zeros<int>({}, device()), {wide});
    CHECK_ERROR(column + row, ShapeError, "mt::operator+");
    CHECK_ERROR(where(column.mask(), row, 0), ShapeError, "mt::where");
    CHECK_ERROR(keep_where(column, row.mask()), ShapeError, "mt::keep_where");
    CHECK_ERROR(matmul(column, row), ShapeError, "mt::matmul");
    CHECK_ERROR(outer(column, row), ShapeError, "mt::outer");
    CHECK_ERROR(scaled_dot_product_attention(column, ones_of({1, 1}), row), ShapeError, "attention");
    CHECK_ERROR(cov(column), ShapeError, "mt::cov");
    CHECK_ERROR(index_select(row, 0, zero_indices), ShapeError, "mt::index_select");
    CHECK_ERROR(sequence_mask(zero_indices, wide), ShapeError, "mt::sequence_mask");
    CHECK_ERROR(sum_by(row, 0, tensor<int>({0}), wide), ShapeError, "mt::sum_by");
  }

  TEST_CASE("a window whose arithmetic would overflow is refused") {
    const auto image = ones_of({1, 4, 4});
    CHECK_ERROR(unfold(image, {.kernel = {1, 1}, .padding = {most}}), ShapeError, "mt::unfold");
    CHECK_ERROR(unfold(image, {.kernel = {1, 1}, .padding = {wide}}), ShapeError, "mt::unfold");
    CHECK_ERROR(unfold(image, {.kernel = {3, 3}, .dilation = {most}}), ShapeError, "mt::unfold");
    CHECK_ERROR(unfold(image, {.kernel = {wide, wide}, .padding = {wide}}), ShapeError, "mt::unfold");
    CHECK_ERROR(max_pool(image, {.kernel = {1, 1}, .padding = {wide}}), ShapeError, "mt::max_pool");
    CHECK_ERROR(fold(ones_of({1, 1}), {wide, wide}, {.kernel = {1, 1}, .stride = {wide}}), ShapeError, "mt::fold");
    CHECK_ERROR(fold_axis(ones_of({1, 1}), 0, most, most), ShapeError, "mt::fold_axis");
    CHECK_ERROR(partial_conv(image, ones_of({1, 1, 1, 1}), {.kernel = {}, .padding = {wide}}), ShapeError,
                "mt::partial_conv");
  }

  TEST_CASE("the ends of the range are sound as steps, shifts and bounds") {
    const auto x = tensor({1, na, 3});
    CHECK(shown(slice(x, {range(least, most, most)})) == "[1]");
    CHECK(shown(slice(x, {range(most, least, least)})) == "[3]");
    CHECK(shown(roll(x, most, 0)) == "[3, 1, --]");   // 2^63 - 1 is 1 modulo 3
    CHECK(shown(roll(x, least, 0)) == "[3, 1, --]");  // and so is -2^63
    CHECK(shown(tril(unsqueeze(x, 0), most)) == "[[1, --, 3]]");
    CHECK(shown(triu(unsqueeze(x, 0), least)) == "[[1, --, 3]]");
    CHECK(shown(unfold_axis(x, 0, 2, most)) == "[[1, --]]");
    CHECK(shown(var(x, 0, {.ddof = most})) == "--");
    CHECK_ERROR(x.at(least), IndexError, "-9223372036854775808");
  }

  TEST_CASE("a seventeenth axis is refused") {
    const auto x = ones_of(Extents(max_rank, 1));
    const Extents too_many(max_rank + 1, 1);
    CHECK_ERROR(reshape(x, too_many), ShapeError, "mt::reshape", "17");
    CHECK_ERROR(broadcast_to(x, too_many), ShapeError, "mt::broadcast_to", "17");
    CHECK_ERROR(unsqueeze(x, 0), ShapeError, "mt::unsqueeze", "17");
    CHECK_ERROR(unfold_axis(x, 0, 1), ShapeError, "mt::unfold_axis", "17");
    CHECK_ERROR(stack({x, x}), ShapeError, "mt::stack", "17");
    CHECK_ERROR(stack_padded({x, x}), ShapeError, "mt::stack_padded", "17");
    CHECK_ERROR(sequence_mask(cast<int>(x), 1), ShapeError, "mt::sequence_mask", "17");
    CHECK_ERROR(from_range(too_many, std::vector{1}), ShapeError, "mt::from_range", "17");
  }

  TEST_CASE("a number that is no enumerator is refused, even for an empty tensor") {
    for (const auto& x : {ones_of({2, 2}), ones_of({0, 2})}) {
      CHECK_ERROR(add(x, x, static_cast<Join>(9)), ValueError, "mt::add", "9 is not a Join");
      CHECK_ERROR(sort(x, 1, static_cast<Order>(9)), ValueError, "mt::sort", "9 is not an Order");
      CHECK_ERROR(argsort(x, 1, static_cast<Order>(9)), ValueError, "mt::argsort", "9 is not an Order");
      CHECK_ERROR(topk(x, 1, 1, static_cast<Order>(9)), ValueError, "mt::topk", "9 is not an Order");
      CHECK_ERROR(searchsorted(flatten(x), x, static_cast<Side>(9)), ValueError, "mt::searchsorted", "9 is not a Side");
      CHECK_ERROR(fold_axis(unsqueeze(x, 1), 1, 2, 1, static_cast<FoldMode>(9)), ValueError, "9 is not a FoldMode");
      CHECK_ERROR(fold(unsqueeze(x, 1), {2}, {.kernel = {1}}, static_cast<FoldMode>(9)), ValueError, "mt::fold", "9");
      CHECK_ERROR(scaled_dot_product_attention(x, x, x, {.causal = static_cast<Causal>(9)}), ValueError,
                  "9 is not a Causal");
    }
  }
}

}  // namespace mt::test
