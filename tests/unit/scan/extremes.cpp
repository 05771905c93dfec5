// What grouping the terms of a scan may not change, and softmax beside very small terms and very large integers.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "support/random.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

/// Lines along axis 0: one that is cut into chunks, columns that are, many rows, and short columns.
std::vector<Shape> shapes_of_lines() {
  if (device().is_cuda()) return {{17'000, 1}, {1'100, 9}, {300, 3}, {7, 40}};
  return {{262'145, 1}, {5'000, 16}, {300, 3}, {7, 40}};
}

/// A term at three places in ten. The others are `neutral`, or gaps.
template <class Term>
MaskedTensor<double> sparse_terms(const Shape& shape, double neutral, const Term& term) {
  Random random(1);
  std::vector<double> values(shape[0] * shape[1]);
  std::vector<std::uint8_t> specified(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = random.chance(0.3) ? term(random.uniform()) : neutral;
    specified[i] = values[i] != neutral || random.chance(0.8) ? 1 : 0;
  }
  return from_range(shape, values, specified).to(device());
}

/// Whether each total differs from the last in the direction of its term, if at all.
bool follows_terms(const MaskedTensor<double>& totals, const MaskedTensor<double>& terms, double neutral) {
  const auto steps = diff(fill_forward(totals, 0), 0);
  const auto directions = sign(slice(terms, {range(1, {})}) - neutral);
  return all((steps == 0) | (sign(steps) == directions)).item();
}

}  // namespace

TEST_SUITE("scans") {
  TEST_CASE("a running total moves only as its terms do") {
    for (const Shape& shape : shapes_of_lines()) {
      CAPTURE(shape);
      // Most terms are too small to change the total, which a regrouped sum would then change at random.
      const auto terms = sparse_terms(shape, 0, [](double u) { return std::pow(u, 30); });
      CHECK(follows_terms(cumsum(terms, 0), terms, 0));
      CHECK(follows_terms(cumsum(-terms, 0), -terms, 0));
      const auto factors = sparse_terms(shape, 1, [](double u) { return 1 + std::pow(u, 30) / 100; });
      CHECK(follows_terms(cumprod(factors, 0), factors, 1));

      const auto mixed = sparse_terms(shape, 0, [](double u) { return u - 0.5; });
      CHECK(follows_terms(cumsum(mixed, 0), mixed, 0));
    }
  }

  TEST_CASE("a cumsum of tenths and zeros never falls" * doctest::skip(!large_cases())) {
    const index_t length = shapes_of_lines()[0][0];
    const auto terms = cast<double>(arange<index_t>(length, device()) % 4 == 1) * 0.1;
    CHECK(follows_terms(cumsum(terms, 0), terms, 0));
  }

  TEST_CASE("a cumsum comes back from beyond the range of its type") {
    CHECK(identical(cumsum(tensor({1e308, 1e308, na, -1e308, -1e308, 1}), 0),
                    tensor({1e308, infinity, na, 1e308, 0, 1})));
    CHECK(shown(cumsum(tensor({1, infinity, 1, -infinity, 1}), 0)) == "[1, inf, inf, nan, nan]");
    for (const Shape& shape : shapes_of_lines()) {
      // Two steps in a row the same way are more than a double holds.
      const auto phase = reshape(arange<index_t>(shape[0], device()), {-1, 1}) % 4;
      const auto steps = broadcast_to(where((phase == 1) | (phase == 2), tensor({0x1p1023}), -0x1p1023), shape);
      const auto heights = cast<double>(1 - abs(phase - 2)) * 0x1p1023;
      const auto kept = contiguous(steps);
      CHECK(all(cumsum(kept, 0) == heights).item());
      CHECK(all(cumsum(kept * 1, 0) == heights).item());

      // In the memory of its input, the scan has written results by the time that it meets these.
      auto late = ones<double>(shape, device());
      late.assign({range(-5, -1)}, tensor({{0x1p1023}, {0x1p1023}, {-0x1p1023}, {-0x1p1023}}));
      CHECK(cumsum(std::move(late), 0).at(-1, -1) == static_cast<double>(shape[0] - 4));
    }
  }

  TEST_CASE_TEMPLATE("log_softmax keeps terms that are small beside the largest", T, float, double) {
    const double tolerance = 20 * std::numeric_limits<T>::epsilon();
    const auto is_near = [&](double got, double expected) { return std::abs(got / expected - 1) < tolerance; };
    CHECK(is_near(log_softmax(tensor<T>({0, na, -20}), 0).at(0), -std::log1p(std::exp(-20.0))));
    CHECK(is_near(log_softmax(tensor<T>({-60, 0, 0}), 0).at(1), -std::log(2.0)));
    for (const Shape& shape : shapes_of_lines()) {
      const auto positions = reshape(arange<index_t>(shape[0], device()), {-1, 1});
      for (const index_t top : {index_t{0}, shape[0] / 2, shape[0] - 1}) {
        CAPTURE(shape);
        CAPTURE(top);
        const auto logits = contiguous(broadcast_to(cast<T>(positions == top) * 60, shape));
        const double others = static_cast<double>(shape[0] - 1) * std::exp(-60.0);
        CHECK(is_near(log_softmax(logits, 0).at(top, -1), -others));
      }
    }
  }

  TEST_CASE("softmax subtracts 64-bit integers before it rounds them") {
    const auto x = tensor<std::int64_t>({0, na, 1});
    const double share = 1 / (1 + std::exp(1.0));
    CHECK(allclose(softmax(x + 1'700'000'000'000'000'000, 0), tensor({share, na, 1 - share}), 1e-15, 0));
    constexpr auto most = std::numeric_limits<std::int64_t>::max();
    CHECK(identical(log_softmax(tensor<std::int64_t>({most, -most - 1}), 0), tensor({0, -0x1p64})));
  }
}

}  // namespace mt::test
