// Covariance and correlation at the ends of the range, of integers that a double cannot hold, and beside NaN.
#include <cmath>
#include <cstdint>
#include <vector>

#include "support/unit.hpp"

namespace mt::test {
namespace {

/// Whole numbers from 0 to 100 in no order, with every seventh a gap.
MaskedTensor<std::int64_t> small_numbers(const Shape& shape) {
  const auto positions = counting<std::int64_t>(shape);
  return keep_where(positions * positions % 101, positions % 7 != 3);
}

/// From the sums of each pair, which are exact for such numbers.
MaskedTensor<double> exact_covariance(const MaskedTensor<std::int64_t>& numbers) {
  const auto both = unsqueeze(numbers, 0) * 0 + unsqueeze(numbers, 1) * 0;
  const auto x = unsqueeze(numbers, 0) + both;
  const auto y = unsqueeze(numbers, 1) + both;
  const auto n = count(both, -1);
  return cast<double>(n * sum(x * y, -1) - sum(x, -1) * sum(y, -1)) / cast<double>(n * (n - 1));
}

}  // namespace

TEST_SUITE("covariance") {
  TEST_CASE("a correlation does not depend on the scale of either variable") {
    const double expected = 3 / std::sqrt(2 * 14.0 / 3);
    for (const double first : {3e-162, 5e-324, 1.0, 4e307}) {
      for (const double second : {3e-162, 1e200}) {
        const auto x = tensor({{1, 2, na, 3}, {1, 2, 3, 4}}) * tensor({{first}, {second}});
        CHECK(allclose(corrcoef(x), tensor({{1, expected}, {expected, 1}}), 1e-15, 0));
      }
    }
  }

  TEST_CASE("a covariance that fits is not lost to overflow") {
    const auto numbers = small_numbers({4, 1200});
    const auto powers = tensor({{0x1p506}, {0x1p1017}, {0x1p-1017}, {1}});
    const auto expected = exact_covariance(numbers) * (powers * transpose(powers));
    CHECK(allclose(cov(cast<double>(numbers) * powers), expected, 1e-12, 0));
    CHECK(identical(cov(tensor({{1e308, 1e308, 1e308}, {1, 2, 3}})), tensor({{0, 0}, {0, 1}})));
  }

  TEST_CASE("a huge value that its partner lacks does not drown tiny ones") {
    const auto x = tensor({{1e300, 1e-300, 2e-300, 3e-300}, {na, 1, 2, 4}});
    CHECK(corrcoef(x).at(0, 1) == doctest::Approx(3 / std::sqrt(2 * 14.0 / 3)).epsilon(1e-14));
  }

  TEST_CASE("64-bit integers are centred before they are rounded") {
    constexpr std::int64_t timestamp = 1'700'000'000'000'000'000;
    const auto numbers = small_numbers({3, 1200});
    const auto expected = exact_covariance(numbers);
    CHECK(allclose(cov(numbers + timestamp), expected, 0, 1e-11));
    CHECK(allclose(cov(-numbers - timestamp), expected, 0, 1e-11));
    CHECK(allclose(cov(cast<std::uint64_t>(-numbers - 1)), expected, 0, 1e-11));
    const auto x = tensor<std::int64_t>({{-timestamp, timestamp, timestamp + 1, timestamp + 2}, {na, 1, 2, 3}});
    CHECK(cov(x).at(0, 1) == 1);
  }

  TEST_CASE("an outlier that comes first costs no digits") {
    constexpr index_t length = 4000;
    // The first value, which only one variable has, leaves the other's own mean of no use to the pair.
    auto x = full<double>({2, length + 1}, 0.1, device());
    x.assign({range(), range(0, 2)}, tensor({{1e9, 1.1}, {na, 1.1}}));
    const double distance = 1.1 - 0.1;
    CHECK(std::abs(cov(x).at(0, 1) * length / (distance * distance) - 1) < 2e-14);
  }

  TEST_CASE_TEMPLATE("a NaN or an infinity spoils only the pairs that count it", T, float, double) {
    for (const double bad : {not_a_number, infinity}) {
      auto x = cast<T>(small_numbers({3, 1200}));
      x.assign({range(), 700}, tensor<T>({bad, na, 1}));
      const auto clean = cast<std::int64_t>(hide_invalid(x));
      const auto is_spoilt = tensor<bool>({{true, false, true}, {false, false, false}, {true, false, false}});
      const auto covariances = cast<double>(cov(x));
      CHECK(identical(isnan(covariances), is_spoilt));
      CHECK(all(is_spoilt | (abs(covariances - exact_covariance(clean)) < 1e-2)).item());
    }
  }

  TEST_CASE("ddof need not be whole") {
    const auto x = tensor({1, na, 2, 3});
    CHECK(cov(x, 0.5).item() == 2 / 2.5);
    CHECK(cov(x, 2.5).item() == 4);
    CHECK(shown(cov(x, 3.0)) == "--");
    CHECK_ERROR(cov(x, -0.5), ValueError, "mt::cov", "-0.5");
    CHECK_ERROR(cov(x, not_a_number), ValueError, "mt::cov", "NaN");
  }

  TEST_CASE("a quantile of 64-bit integers is rounded only at the end") {
    constexpr std::int64_t huge = std::int64_t{1} << 62;
    CHECK(median(tensor<std::int64_t>({huge + 1, na, -huge})).item() == 0.5);
    CHECK(quantile(tensor<std::int64_t>({-huge / 4, huge / 4 * 3 + 4}), 0.25).item() == 1);
    // By itself the first would round down and the second to 2^53 + 2, whose mean rounds down too.
    constexpr std::uint64_t edge = std::uint64_t{1} << 53U;
    CHECK(median(tensor<std::uint64_t>({edge + 1, edge + 2})).item() == 0x1p53 + 2);
  }
}

}  // namespace mt::test
