// The stated accuracy of reductions, against long double.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>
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

  TEST_CASE_TEMPLATE("nor does that of 64-bit types, wherever the lanes fall", T, double, std::int64_t) {
    // One value at a distance d from n - 1 equal ones gives d^2 (n - 1) / n^2.
    const auto rest = static_cast<T>(0.1);
    const auto outlier = static_cast<T>(1000.3 * (std::is_integral_v<T> ? 1e12 : 1));
    const Real distance = static_cast<Real>(outlier) - rest;
    for (const Shape& shape : {Shape{30'000, 1}, Shape{4096, 3}, Shape{4000, 19}}) {
      for (const index_t hidden : {0, 1001}) {
        INFO("lines of ", shape[0], " in ", shape[1], " columns, after ", hidden, " gaps");
        auto x = contiguous(full<T>(shape, rest, device()));
        x.assign({range(0, hidden)}, na);
        x.assign({hidden}, outlier);
        const auto n = static_cast<Real>(shape[0] - hidden);
        const auto expected =
            full<double>({shape[1]}, static_cast<double>(distance / n * distance / n * (n - 1)), device());
        const auto rows = contiguous(transpose(x));
        const auto labels = zeros<int>({shape[0]}, device());
        Accumulator<T> accumulator(0, device());
        accumulator.add(x);
        for (const auto& found :
             {var(x, 0), var(rows, 1), var_by(x, 0, labels, 1), var_by(rows, 1, labels, 1), accumulator.var()}) {
          CHECK(amax(abs(reshape(found, {-1}) / expected - 1)).item() < 1e-13);
        }
      }
    }
  }

  TEST_CASE("the variance of doubles and of integers survives a large offset") {
    CHECK(var(tensor({1e15 + 1, na, 1e15 + 2, 1e15 + 3, 1e15 + 6})).item() == doctest::Approx(3.5).epsilon(1e-12));
    CHECK(var(tensor<int>({INT32_MAX, INT32_MAX - 2})).item() == 1);
  }
}

}  // namespace mt::test
