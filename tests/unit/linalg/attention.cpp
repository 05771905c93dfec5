// scaled_dot_product_attention.
#include <cmath>
#include <limits>

#include "support/unit.hpp"

namespace mt::test {
namespace {

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

using Doubles = MaskedTensor<double>;

/// `torch.sin(torch.arange(size, dtype=torch.float64) * frequency).reshape(shape)`
template <class T>
MaskedTensor<T> wave(const Shape& shape, double frequency) {
  return cast<T>(sin(counting(shape) * frequency));
}

/// The figures are those of `torch.nn.functional.scaled_dot_product_attention` in PyTorch 2.13, in double.
template <class T>
void check_against_pytorch(double tolerance) {
  const auto is_near = [&](const MaskedTensor<T>& x, const Doubles& expected) {
    return allclose(reshape(cast<double>(x), {-1}), expected, 0, tolerance);
  };
  const auto query = wave<T>({4, 3, 5}, 0.7);
  const auto key = wave<T>({2, 4, 5}, 1.1);
  const auto value = wave<T>({2, 4, 2}, 1.9);
  CHECK(is_near(scaled_dot_product_attention(query, key, value, {.causal = Causal::top_left}),
                tensor({0.00000000, 0.94630009,  -0.31384089, 0.17844972,  -0.03439902, 0.26210012,
                        0.00000000, 0.94630009,  -0.18572787, 0.49189399,  0.42054527,  -0.09357748,
                        0.48639869, -0.98406501, 0.37767934,  -0.37953275, -0.13388652, -0.06482170,
                        0.48639869, -0.98406501, 0.32853371,  -0.10625920, -0.26709581, -0.16025336})));
  CHECK(is_near(scaled_dot_product_attention(slice(query, {range(0, 2)}), key, value,
                                             {.bias = wave<T>({3, 4}, 0.3), .scale = 0.8}),
                tensor({-0.04349170, 0.06254550, -0.34409870, 0.37800014, -0.11693179, 0.48203520, 0.31927617,
                        -0.41241714, 0.35297297, -0.21762775, 0.42130510, -0.72301127})));
  const auto long_result =
      scaled_dot_product_attention(wave<T>({150, 40}, 0.7), wave<T>({150, 40}, 1.1), wave<T>({150, 3}, 0.05),
                                   {.causal = Causal::top_left, .scale = 2});
  CHECK(is_near(slice(long_result, {range(70, 150, 79)}),
                tensor({0.31911941, 0.32651720, 0.33309886, 0.29973551, 0.29807028, 0.29566004})));
}

/// The first result for equal queries and keys: alone, and among as many queries as take the tiled kernel.
std::string attended(const Doubles& value, const AttentionOptions<double>& options) {
  const auto first_of = [&](index_t queries) {
    const Doubles key = ones<double>({value.shape()[0], 1}, device());
    return shown(slice(scaled_dot_product_attention(ones<double>({queries, 1}, device()), key, value, options), {0}));
  };
  const std::string alone = first_of(1);
  return alone == first_of(9) ? alone : "the kernels differ";
}

}  // namespace

TEST_CASE("kernel paths: attention with no gaps is PyTorch's") {
  check_against_pytorch<double>(1e-8);
  check_against_pytorch<float>(2e-6);
  check_against_pytorch<float16>(2e-3);
  check_against_pytorch<bfloat16>(2e-2);
}

TEST_CASE("known faults: attention") {
  CHECK(attended(tensor({{3}, {nan}}), {.mask = tensor<bool>({true, false})}) == "[3]");
  CHECK(attended(tensor({{3}, {inf}}), {.bias = tensor({0, na})}) == "[3]");
  CHECK(attended(tensor({{3}, {5}}), {.mask = tensor<bool>({false, na})}) == "[--]");
  const auto causally = [](Causal causal) {
    return shown(
        scaled_dot_product_attention(tensor({{1}}), tensor({{1}, {1}}), tensor({{3}, {5}}), {.causal = causal}));
  };
  CHECK(causally(Causal::top_left) == "[[3]]");
  CHECK(causally(Causal::bottom_right) == "[[4]]");
}

TEST_CASE("a gap in a value drops its term and does not renormalise") {
  CHECK(attended(tensor({{4, na, na}, {8, 8, na}}), {}) == "[6, 4, --]");
  CHECK(attended(keep_where(tensor({{4}, {8}}), tensor<bool>({{false}, {true}})), {}) == "[4]");
}

TEST_CASE("scores of -infinity weigh nothing, even if they fill the first tiles, unless there are no others") {
  const Doubles values = counting({200, 1});
  CHECK(attended(values, {.bias = where(counting({200}) < 198, -inf, zeros<double>({200}, device()))}) == "[198.5]");
  CHECK(attended(values, {.bias = tensor({-inf})}) == "[nan]");
  CHECK(attended(values, {.bias = counting({200}) * 1e30}) == "[199]");
}

TEST_CASE_TEMPLATE("over many keys, a query's best may come late while its neighbour's comes first", T, float, double) {
  constexpr index_t queries = 20;
  constexpr index_t keys = 400;
  const auto slopes = (remainder(counting<T>({queries, 1}), 3) - 1) / 64;  // falling, flat and rising in turn
  const auto ramp = counting<T>({keys, 1});
  const auto attended = scaled_dot_product_attention(slopes, ramp, ramp);
  for (index_t query = 0; query < queries; ++query) {
    double total = 0;
    double weighted = 0;
    for (index_t key = 0; key < keys; ++key) {
      const double weight = std::exp(static_cast<double>((query % 3 - 1) * key) / 64);
      total += weight;
      weighted += weight * static_cast<double>(key);
    }
    CHECK(attended.at(query, 0) == doctest::Approx(weighted / total).epsilon(1e-5));
  }
}

TEST_CASE("attention needs no memory for its scores" * doctest::skip(device().is_cuda())) {
  const ThreadScope alone(1);
  const auto tokens = keep_where(ones<float>({2048, 4}), counting({2048, 4}) != 5);
  const auto attend = [&] {
    return scaled_dot_product_attention(tokens, tokens, tokens, {.causal = Causal::top_left});
  };
  CHECK(bytes_needed(attend) < 2048 * 2048 / 16);
}

TEST_CASE("attention names the shapes that it refuses") {
  const auto attend = [](const Shape& query, const Shape& key, const Shape& value,
                         const AttentionOptions<float>& options = {}) {
    return scaled_dot_product_attention(ones<float>(query, device()), ones<float>(key, device()),
                                        ones<float>(value, device()), options);
  };
  CHECK_ERROR(attend({4}, {3, 4}, {3, 4}), ShapeError, "mt::scaled_dot_product_attention", "(4)");
  CHECK_ERROR(attend({2, 4}, {3, 5}, {3, 4}), ShapeError, "(2, 4)", "(3, 5)", "width");
  CHECK_ERROR(attend({2, 4}, {3, 4}, {2, 4}), ShapeError, "(3, 4)", "(2, 4)", "tokens");
  CHECK_ERROR(attend({3, 2, 4}, {2, 3, 4}, {2, 3, 4}), ShapeError, "3 heads", "multiple of the 2");
  CHECK_ERROR(attend({2, 1, 2, 4}, {5, 1, 3, 4}, {3, 4}), ShapeError, "(2, 1, 2, 4)", "(5, 1, 3, 4)", "broadcast");
  CHECK_ERROR(attend({2, 4}, {2, 3, 4}, {5, 3, 4}), ShapeError, "(2, 3, 4)", "(5, 3, 4)", "broadcast");
  CHECK_ERROR(attend({2, 4}, {3, 4}, {3, 4}, {.mask = ones<bool>({3, 2}, device())}), ShapeError, "mask", "(3, 2)",
              "(2, 3)");
  CHECK_ERROR(attend({2, 4}, {3, 4}, {3, 4}, {.bias = ones<float>({2}, device())}), ShapeError, "bias", "(2)",
              "(2, 3)");
  if (device().is_cuda()) CHECK_ERROR(attend({2, 4}, {3, 4}, {3, 4}, {.mask = ones<bool>({3})}), DeviceError, "cpu");
}

}  // namespace mt::test
