// matmul, outer, tensordot and partial_conv.
#include <cmath>
#include <limits>
#include <string>

#include "support/small_stack.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

constexpr double inf = std::numeric_limits<double>::infinity();

/// `[rows, columns]` with `(3 i + 5 j) % 7 - 3` at `(i, j)`, and a gap where `(i + j) % period` is 0.
template <class T>
MaskedTensor<T> patterned(index_t rows, index_t columns, index_t period) {
  const Indices i = counting<index_t>({rows, 1});
  const Indices j = counting<index_t>({columns});
  return keep_where(cast<T>((3 * i + 5 * j) % 7 - 3), (i + j) % period != 0);
}

/// Small whole numbers, which every type sums exactly; but the first row of `b` is infinite, and meets a gap in every
/// third row of `a`.
template <class T>
void check_beside_infinities(index_t rows, index_t depth, index_t columns) {
  const auto a = patterned<T>(rows, depth, 3);
  auto b = patterned<T>(depth, columns, 5);
  const auto finite = cast<T>(sum(unsqueeze(cast<double>(slice(a, {range(0, rows, 3)})), -1) * b, 1));
  b.assign({0}, inf);
  const auto transposed_b = transpose(contiguous(transpose(b)));
  for (const auto& product : {matmul(a, b), matmul(a, transposed_b)}) {
    CHECK(identical(slice(product, {range(0, rows, 3)}), finite));
    CHECK(product.at(2, 0) == static_cast<T>(inf));            // a[2, 0] is 3
    CHECK(product.at(5, 1) == static_cast<T>(-inf));           // a[5, 0] is -2
    CHECK(std::isnan(static_cast<double>(product.at(1, 0))));  // a[1, 0] is 0
  }
}

}  // namespace

TEST_CASE("known faults: a hidden value leaks into a product") {
  CHECK(shown(matmul(hiding({{1, 50}, {3, 4}}, {{true, false}, {true, true}}), ones<double>({2, 2}, device()))) ==
        "[[1, 1], [7, 7]]");
  CHECK(shown(matmul(tensor({1, na}), tensor({2, inf}))) == "2");
  CHECK(shown(matmul(tensor({1, -0.0}), tensor({2, inf}))) == "nan");
}

TEST_CASE("matmul is a gap where no product has both factors") {
  CHECK(shown(matmul(tensor({{1, na}, {na, 2}}), tensor({{3, na}, {na, 4}}))) == "[[3, --], [--, 8]]");
  CHECK(shown(matmul(ones<int>({1, 0}, device()), ones<int>({0, 2}, device()))) == "[[--, --]]");
}

TEST_CASE("matmul and outer promote, and integers wrap") {
  CHECK(shown(matmul(tensor<std::int8_t>({-100, 100}), tensor<std::uint8_t>({200, 1}))) == "-19900");
  CHECK(shown(matmul(tensor<std::int8_t>({100, 100}), tensor<std::int8_t>({1, 1}))) == "-56");
  CHECK(shown(matmul(tensor<int>({100000, na}), tensor<float16>({0.25, 1}))) == "24992");
  CHECK(shown(matmul(tensor<bool>({true, false, true}), tensor<float>({1, 2, 4}))) == "5");
  CHECK(shown(outer(tensor<int>({1, na}), tensor({0.5, 2}))) == "[[0.5, 2], [--, --]]");
}

TEST_CASE("the mask of a product of padded rows stays small") {
  const auto tokens = keep_where(ones<float>({2, 3, 4}, device()), reshape(tensor<bool>({true, false, true}), {3, 1}));
  const auto product = matmul(tokens, ones<float>({4, 5}, device()));
  CHECK(detail::unwrap(product).mask.strides == Shape{0, 1, 0});
  CHECK(sum(product).item() == 2 * 2 * 5 * 4);
}

TEST_CASE("kernel paths: products are exact beside infinities") {
  check_beside_infinities<float>(20, 40, 21);
  check_beside_infinities<float16>(70, 108, 70);
}

TEST_CASE("kernel paths: the one product with both factors may be the last of a long sum") {
  const Indices i = counting<index_t>({2100});
  const auto even = keep_where(i, i % 2 == 0);
  CHECK(shown(matmul(even, keep_where(i, i % 2 == 1))) == "--");
  CHECK(matmul(even, keep_where(i, (i % 2 == 1) | (i == 2098))).item() == 2098 * 2098);
}

TEST_CASE("large products are exact beside infinities" * doctest::skip(device().is_cuda())) {
  check_beside_infinities<float>(258, 257, 259);
  check_beside_infinities<double>(256, 260, 256);
  const auto a = filled(patterned<float>(256, 300, 3), 1);
  MaskedTensor<float> product;
  run_on_small_stack([&] { product = matmul(a, transpose(a)); });
  CHECK(identical(product, cast<float>(matmul(cast<int>(a), transpose(cast<int>(a))))));
}

TEST_CASE("cuBLAS is loaded, so the tests of large products do test it" * doctest::skip(!device().is_cuda())) {
  CHECK_MESSAGE(build_info().find("cuBLAS: not loaded") == std::string::npos, build_info());
}

// Just over the 2^19 multiplications from which a GPU uses cuBLAS. The sums are whole, and rounded only once.
TEST_CASE_TEMPLATE("large batches of products are exact", T, float16, bfloat16, float, double) {
  const auto check = [](const MaskedTensor<T>& a, const MaskedTensor<T>& b) {
    const auto expected =
        sum(unsqueeze(cast<int>(a).to(Device::cpu()), -1) * unsqueeze(cast<int>(b).to(Device::cpu()), -3), -2);
    CHECK(identical(matmul(a, b).to(Device::cpu()), cast<T>(expected)));
  };
  const auto a = reshape(patterned<T>(6 * 44, 45, 3), {6, 44, 45});
  const auto b = reshape(patterned<T>(6 * 45, 46, 5), {6, 45, 46});
  check(a, b);
  // With no gaps cuBLAS reads the operands where they lie: by rows, by columns, and one matrix for the whole batch.
  const auto dense_a = filled(a, 1);
  const auto dense_b = filled(b, 1);
  check(dense_a, permute(contiguous(permute(dense_b, {0, 2, 1})), {0, 2, 1}));
  check(slice(dense_a, {1}), dense_b);
  check(reshape(dense_a, {2, 3, 44, 45}), slice(b, {range(0, 3)}));
}

TEST_CASE("matmul names the shapes that it refuses") {
  const auto x = ones<float>({2, 3}, device());
  CHECK_ERROR(matmul(x, x), ShapeError, "mt::matmul", "(2, 3)", "3 columns", "2 rows");
  CHECK_ERROR(matmul(x, sum(x)), ShapeError, "()", "axis");
  CHECK_ERROR(matmul(ones<float>({2, 1, 1}, device()), ones<float>({3, 1, 1}, device())), ShapeError, "mt::matmul",
              "(2, 1, 1)", "(3, 1, 1)");
  if (device().is_cuda()) CHECK_ERROR(matmul(x, ones<float>({3})), DeviceError, "mt::matmul");
}

TEST_CASE("partial_conv scales each sum by all its taps over those that are specified") {
  const auto x = tensor({{1, 2, na, na, na, 6}});
  CHECK(shown(partial_conv(x, tensor({{{1, 1, 1}}}), {.kernel = {3}, .padding = {1}})) ==
        "[[4.5, 4.5, 6, --, 18, 18]]");
  CHECK(shown(partial_conv(x, tensor({{{1, 10}}, {{na, 1}}}), {})) == "[[21, 4, --, --, 120], [4, --, --, --, 12]]");
  CHECK(shown(partial_conv(tensor({{1, 2}}), tensor({{{inf, 1}}}), {.kernel = {2}, .padding = {1}})) ==
        "[[2, inf, inf]]");
}

TEST_CASE("partial_conv does not unfold its input" * doctest::skip(device().is_cuda())) {
  const ThreadScope alone(1);
  const auto x = ones<float>({16, 128, 128}, device());
  const auto weight = ones<float>({1, 16, 5, 5}, device());
  CHECK(bytes_needed([&] { return partial_conv(x, weight, {.kernel = {5, 5}, .padding = {2}}); }) < x.size() * 4);
}

TEST_CASE("partial_conv names the shapes that it refuses") {
  const auto x = ones<float>({2, 5, 5}, device());
  CHECK_ERROR(partial_conv(x, ones<float>({1, 3, 2, 2}, device()), {}), ShapeError, "mt::partial_conv", "2 channels",
              "takes 3");
  CHECK_ERROR(partial_conv(x, ones<float>({1, 2, 2, 2}, device()), {.kernel = {3, 3}}), ShapeError, "(3, 3)",
              "(1, 2, 2, 2)");
  CHECK_ERROR(partial_conv(x, ones<float>({1, 2}, device()), {}), ShapeError, "(1, 2)");
  CHECK_ERROR(partial_conv(x, ones<float>({1, 2, 6, 6}, device()), {}), ShapeError, "does not fit");
  if (device().is_cuda()) CHECK_ERROR(partial_conv(x, ones<float>({1, 2, 2, 2}), {}), DeviceError, "mt::partial_conv");
}

TEST_CASE("tensordot checks its pairs of axes, and the shape of its result") {
  const auto a = counting({2, 3});
  const std::vector<int> none;
  CHECK(shown(tensordot(tensor<int>({2, na}), tensor({0.5}), none, none)) == "[[1], [--]]");
  CHECK(shown(tensordot(counting({0, 2}), counting({0}), 0, 0)) == "[--, --]");
  CHECK_ERROR(tensordot(a, a, {0, 1}, {1, 0}), ShapeError, "tensordot", "(2, 3) and (3, 2)");
  CHECK_ERROR(tensordot(a, a, {0, 1}, 0), ShapeError, "tensordot", "(2, 3) and (2)");
  CHECK_ERROR(tensordot(a, a, {0, -2}, {0, 1}), ValueError, "tensordot", "twice");
  CHECK_ERROR(tensordot(a, a, 0, 2), IndexError, "tensordot", "axis 2");
  const auto deep = counting(std::vector(9, 1));
  CHECK_ERROR(tensordot(deep, deep, none, none), ShapeError, "tensordot", "18 axes");
  const auto wide = broadcast_to(counting({}), {1LL << 40});
  CHECK_ERROR(tensordot(wide, wide, none, none), ShapeError, "tensordot", "too large");
}

}  // namespace mt::test
