// The paths that matmul and attention take for padding and for transposed operands, against the plain reference.
#include <algorithm>
#include <limits>

#include "reference/products.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

constexpr float inf = std::numeric_limits<float>::infinity();

/// Whole numbers from -3 to 3, with a period that no extent here shares.
template <class T = float>
MaskedTensor<T> numbers(const Shape& shape) {
  return cast<T>(counting<int>(shape) * 37 % 1009 % 7 - 3);
}

/// Flags of `[batch, rows, 1]` for sequences of those lengths.
Mask tails(std::initializer_list<Indices::Literal> lengths, index_t rows) {
  return unsqueeze(sequence_mask(tensor<index_t>(lengths), rows), -1);
}

/// Flags of that shape, of which about `percent` in 100 are true.
Mask scattered(const Shape& shape, int percent) { return counting<int>(shape) * 61 % 101 < percent; }

/// The largest value of the type lies under each gap.
template <class T>
MaskedTensor<T> only(const MaskedTensor<T>& x, const Mask& specified) {
  return keep_where(where(specified, x, full_like(x, std::numeric_limits<T>::max())), specified);
}

/// The same with a flag in memory for each element.
template <class T>
MaskedTensor<T> densely(const MaskedTensor<T>& x, const Mask& specified) {
  return only(x, contiguous(broadcast_to(specified, x.shape())));
}

template <class T>
MaskedTensor<T> column_major(const MaskedTensor<T>& x) {
  return transpose(contiguous(transpose(x, -1, -2)), -1, -2);
}

template <class T>
Array array_of(const MaskedTensor<T>& x) {
  return Snapshot(detail::unwrap(x)).array();
}

/// Compares `compute()` with `expected`, and its gaps with zeros, though its memory has just held other values.
template <class Compute>
Snapshot check_result(const Array& expected, const Compute& compute) {
  using Result = decltype(compute());
  static_cast<void>(contiguous(full_like(Result(compute()), 77)));
  const Snapshot result(detail::unwrap(compute()));
  CHECK(difference(result, expected) == "");
  index_t left_over = 0;
  for (std::size_t i = 0; i < result.bits.size(); ++i)
    left_over += result.specified[i] == 0 && result.bits[i] != 0 ? 1 : 0;
  CHECK(left_over == 0);
  return result;
}

template <class T>
void check_product(const MaskedTensor<T>& a, const MaskedTensor<T>& b) {
  INFO(a.shape(), " times ", b.shape());
  Array expected = plain::matmul(array_of(a), array_of(b));
  expected.slack.assign(expected.size(), 0);  // whole numbers are summed exactly
  for (const int threads : {1, 3}) {
    const ThreadScope scope(threads);
    check_result(expected, [&] { return matmul(a, b); });
    if (device().is_cuda()) break;
  }
}

void check_attention(const MaskedTensor<float>& query, const MaskedTensor<float>& key, Causal causal = Causal::none) {
  const auto value = flip(key, -1);
  check_result(plain::attention(array_of(query), array_of(key), array_of(value),
                                {.mask = {}, .bias = {}, .causal = causal, .scale = {}}),
               [&] { return scaled_dot_product_attention(query, key, value, {.causal = causal}); });
}

bool is_cpu() { return !device().is_cuda(); }

}  // namespace

TEST_CASE_TEMPLATE("matmul skips padded rows", T, float, double, float16, bfloat16, std::int8_t, std::uint16_t, int,
                   std::int64_t) {
  const auto a = numbers<T>({3, 70, 19});
  const auto b = numbers<T>({19, 21});
  check_product(only(a, tails({5, 0, 61}, 70)), b);
  check_product(densely(a, scattered({3, 70, 1}, 30)), b);
}

TEST_CASE("kernel paths: matmul skips padded rows in any layout") {
  const auto a = numbers({3, 70, 19});
  const auto b = numbers({19, 21});
  const Mask rows = scattered({3, 70, 1}, 30);
  check_product(only(a, rows), numbers({3, 19, 21}));   // a right matrix for each batch
  check_product(only(a, scattered({70, 1}, 60)), b);    // the same padding in each
  check_product(column_major(densely(a, rows)), b);     // strided rows
  check_product(flip(only(a, rows), 1), b);             // backwards
  check_product(only(a, tails({1, 0, 1}, 1)), b);       // whole batches
  check_product(only(a, scattered({3, 70, 1}, 0)), b);  // nothing but padding
  check_product(only(a, rows & scattered(a.shape(), 50)), only(b, scattered(b.shape(), 20)));  // other gaps too
}

TEST_CASE("matmul packs rows across panels and blocks" * doctest::skip(!is_cpu())) {
  check_product(only(numbers({2, 110, 270}), scattered({2, 110, 1}, 55)), numbers({270, 35}));
  check_product(densely(numbers({3, 420, 9}), tails({420, 3, 200}, 420)), numbers({9, 70}));
  check_product(only(numbers({300, 300}), scattered({300, 1}, 40)), numbers({300, 1}));
  check_product(only(numbers({128, 40}), unsqueeze(counting<int>({128}) == 77, 1)), numbers({40, 300}));
}

// Over a megabyte of padding, in rows that do not start on cache lines.
TEST_CASE("matmul clears much padding while it multiplies, or without multiplying" * doctest::skip(!is_cpu())) {
  const auto a = numbers<double>({700, 9});
  check_product(only(a, scattered({700, 1}, 20)), numbers<double>({9, 259}));
  check_product(only(a, unsqueeze(counting<int>({700}) == 300, 1)), numbers<double>({9, 259}));
}

TEST_CASE("a packed row's gap still leaves out an infinity") {
  const auto a = only(numbers({200, 19}), scattered({200, 1}, 30) & scattered({200, 19}, 70));
  auto b = numbers({19, 21});
  b.assign({4}, inf);
  check_product(a, b);
}

TEST_CASE("matmul leaves out the padding that ends the right operand") {
  const auto b = numbers({3, 40, 45});
  const Mask kept = tails({33, 0, 7}, 40);
  for (const auto& padded : {only(b, kept), densely(b, kept)}) {
    check_product(numbers({3, 9, 40}), padded);
    check_product(numbers({3, 9, 45}), transpose(padded, 1, 2));
  }
}

TEST_CASE_TEMPLATE("matmul takes transposed operands", T, float, double, float16, std::int8_t, std::int64_t) {
  const auto b = numbers<T>({141, 39});
  for (const index_t rows : {7, 19}) {  // dot products, and then panels
    if (rows > 7 && !is_cpu() && !large_cases()) break;
    const auto a = numbers<T>({rows, 141});
    check_product(a, column_major(b));
    check_product(column_major(only(a, scattered(a.shape(), 70))), column_major(only(b, scattered(b.shape(), 70))));
  }
}

TEST_CASE("a few rows times a transposed matrix" * doctest::skip(!is_cpu())) {
  auto b = numbers({2100, 37});
  check_product(numbers({4, 2100}), only(column_major(b), scattered(b.shape(), 70)));  // the mask is not transposed
  b.assign({5}, inf);
  check_product(only(numbers({20, 2100}), scattered({20, 1}, 25) & scattered({20, 2100}, 70)), column_major(b));
}

// The rows that are left are enough for BLAS. The integer product, which the cases above check, gives the answer.
TEST_CASE_TEMPLATE("large products skip padded rows" * doctest::skip(!is_cpu()), T, float, double) {
  const auto a = numbers<int>({3, 300, 256});
  const auto b = numbers<int>({3, 256, 259});
  const auto check = [](const MaskedTensor<int>& left, const MaskedTensor<int>& right) {
    const auto floating = cast<T>(left);
    Array expected = array_of(cast<T>(matmul(left, right)));
    check_result(expected, [&] { return matmul(floating, cast<T>(right)); });
  };
  check(only(a, tails({290, 0, 11}, 300)), b);
  check(densely(a, scattered({3, 300, 1}, 35)), column_major(slice(b, {0})));

  // A row whose first element is a gap leaves out the infinite first row on the right.
  const auto left = only(a, scattered({3, 300, 1}, 35) & (counting<int>({256}) > 0));
  auto right = cast<T>(slice(b, {0}));
  right.assign({0}, inf);
  CHECK(identical(matmul(cast<T>(left), right), cast<T>(matmul(left, slice(b, {0})))));
}

TEST_CASE("kernel paths: attention leaves out the padding that ends queries and keys") {
  const auto tokens = numbers({3, 1, 110, 5}) / 4;
  const Mask kept = unsqueeze(tails({101, 0, 13}, 110), 1);
  check_attention(only(tokens, kept), only(tokens, kept));
  check_attention(densely(tokens, kept), densely(tokens, kept), Causal::top_left);
  check_attention(slice(tokens, {range(), range(), range(0, 1)}), only(tokens, kept));
  check_attention(only(tokens, kept), slice(tokens, {range(), range(), range(0, 20)}), Causal::bottom_right);
}

TEST_CASE("padding that is the same for every head stays one flag for each token") {
  const auto tokens = numbers({2, 4, 6, 3}) / 4;
  const auto padded = only(tokens, unsqueeze(tails({5, 2}, 6), 1));
  const auto two_heads = slice(padded, {range(), range(0, 2)});
  CHECK(detail::unwrap(scaled_dot_product_attention(padded, two_heads, two_heads)).mask.strides[1] == 0);
  check_attention(padded, two_heads);
  // Heads that differ within each group, and from group to group.
  check_attention(only(tokens, scattered({4, 6, 1}, 50)), two_heads);
  check_attention(padded, only(slice(tokens, {range(), range(0, 2)}), tails({0, 4}, 6)));
}

}  // namespace mt::test
