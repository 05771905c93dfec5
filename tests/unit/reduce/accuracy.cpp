// The stated accuracy of reductions, against long double.
#include <algorithm>
#include <cmath>
#include <utility>

#include "reference/reductions.hpp"
#include "support/placement.hpp"
#include "support/random.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

/// Noise of variance 1 around `centre`, with a tenth hidden.
Array noise(DType type, index_t size, double centre) {
  Random random(seed());
  Array x(type, {size});
  for (index_t i = 0; i < size; ++i) {
    x.push(random.chance(0.1) ? gap : Cell(centre + std::sqrt(12.0) * (random.uniform() - 0.5)));
  }
  return x;
}

/// The largest error of `actual`, as a share of the exact value.
Real relative_error(const MaskedTensor<float>& actual, const Array& x, int axis, plain::Reducer reducer) {
  const Array exact = plain::reduce(x, DType::float64, {.axes = {axis}}, reducer);
  const Array found = Snapshot(detail::unwrap(actual)).array();
  REQUIRE(found.specified == exact.specified);
  Real worst = 0;
  for (index_t i = 0; i < exact.size(); ++i) {
    const Real error = std::abs(found.values[i] / exact.values[i] - 1);
    if (!(error <= worst)) worst = std::isnan(error) ? infinity : error;
  }
  return worst;
}

}  // namespace

TEST_SUITE("accuracy") {
  TEST_CASE("sum, mean and var of floats around 1e6 keep their accuracy along every axis") {
    const index_t size = large_cases() ? 600'000 : 30'000;
    Array x = noise(DType::float32, size, 1e6);
    const auto flat = detail::wrap<float>(place(x));
    const std::vector<std::pair<Extents, int>> cases = {
        {{size}, 0}, {{size / 3, 3}, 0}, {{3, size / 3}, 1}, {{size / 100, 100}, 0}, {{size / 100, 100}, 1}};
    for (const auto& [shape, along] : cases) {
      const int axis = along;
      x.shape = shape;
      INFO("shape ", text(x.shape), ", axis ", axis, ", MT_TEST_SEED=", seed());
      const auto values = reshape(flat, shape);
      CHECK(relative_error(sum(values, axis), x, axis, plain::sum) < 1e-6);
      CHECK(relative_error(mean(values, axis), x, axis, plain::mean) < 1e-6);
      CHECK(relative_error(var(values, axis), x, axis, plain::var) < 1e-5);
    }
  }

  TEST_CASE("the variance does not depend on the first value being typical") {
    Array x = noise(DType::float32, 20'000, 1e6);
    x.values[0] = 1e6 + 200;
    x.specified[0] = 1;
    CHECK(relative_error(var(detail::wrap<float>(place(x))), x, 0, plain::var) < 1e-5);
  }

  TEST_CASE("nor does that of doubles") {
    // One value at a distance d from n - 1 equal ones gives d^2 (n - 1) / n^2.
    constexpr index_t n = 4096;
    for (const auto& [first, rest] : {std::pair(1000.3, 0.1), std::pair(2.5e152, 0.0)}) {
      auto x = contiguous(full<double>({n}, rest, device()));
      x.set({0}, first);
      CHECK(var(x).item() == doctest::Approx((first - rest) / n * (first - rest) / n * (n - 1)).epsilon(1e-10));
    }
  }

  TEST_CASE("the variance of doubles and of integers survives a large offset") {
    CHECK(var(tensor({1e15 + 1, na, 1e15 + 2, 1e15 + 3, 1e15 + 6})).item() == doctest::Approx(3.5).epsilon(1e-12));
    CHECK(var(tensor<int>({INT32_MAX, INT32_MAX - 2})).item() == 1);
  }
}

}  // namespace mt::test
