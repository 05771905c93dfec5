// Reductions at the ends of `double` and of the 64-bit integers. `laws/scale.cpp` moves all values together; these
// cases mix the huge with the tiny, and cancel.
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "support/unit.hpp"

namespace mt::test {
namespace {

constexpr double largest = std::numeric_limits<double>::max();

/// Whether every element is `expected`, to 14 digits if that is finite.
bool is_near(const MaskedTensor<double>& x, Real expected) {
  const Array found = Snapshot(detail::unwrap(x)).array();
  for (index_t i = 0; i < found.size(); ++i) {
    const Real value = found.values[i];
    const bool is_same = value == expected || (std::isnan(value) && std::isnan(expected));
    if (!found[i] || !(is_same || std::abs(value / expected - 1) < 1e-14)) return false;
  }
  return true;
}

/// `line` in each of several columns, with so many gaps after each of its elements.
template <class T>
MaskedTensor<T> spread_out(const MaskedTensor<T>& line, index_t gaps, index_t columns) {
  auto x = contiguous(unspecified<T>({line.size(), gaps + 1, columns}, device()));
  x.assign({range(), 0}, unsqueeze(line, 1));
  return reshape(x, {-1, columns});
}

/// Checks `reduce(axis, lines...)` with the elements of the lines in one run, in different lanes and in different
/// chunks, down columns and along rows, and fed by a chain.
template <class Reduce, class... Lines>
void check_everywhere(Real expected, const Reduce& reduce, const Lines&... lines) {
  std::vector<std::pair<index_t, index_t>> spreads = {{0, 1}, {0, 19}, {36, 19}, {63, 2}};
  if (large_cases()) spreads.emplace_back(device().is_cuda() ? 5000 : 50'000, 1);
  for (const auto& spread : spreads) {
    INFO(spread.first, " gaps after each element, in ", spread.second, " lines");
    const auto columns = [&](const auto& line) { return spread_out(line, spread.first, spread.second); };
    CHECK(is_near(reduce(0, columns(lines)...), expected));
    CHECK(is_near(reduce(1, contiguous(transpose(columns(lines)))...), expected));
    const SmallFusion small;
    CHECK(is_near(fuse([&] { return reduce(0, columns(lines) * 1 ...); }), expected));
  }
}

/// The reduction, its grouped form and its accumulated form, as one tensor.
template <class T, class Plain, class Grouped, class Accumulated>
MaskedTensor<double> in_all_forms(int axis, const MaskedTensor<T>& x, Plain plain, Grouped grouped,
                                  Accumulated accumulated) {
  Accumulator<T> first(axis, device());
  Accumulator<T> second = first;
  const index_t length = x.shape(axis);
  const auto part = [&](index_t begin, index_t end) {
    return axis == 0 ? slice(x, {range(begin, end)}) : slice(x, {range(), range(begin, end)});
  };
  first.add(part(0, 1));
  first.add(part(1, length * 2 / 3));
  second.add(part(length * 2 / 3, length));
  first.merge(second);
  return stack({plain(x), reshape(grouped(x, zeros<int>({length}, device())), {-1}), accumulated(first)});
}

constexpr auto sums = [](int axis, const auto& x) {
  return in_all_forms(
      axis, x, [=](const auto& y) { return sum(y, axis); },
      [=](const auto& y, const auto& labels) { return sum_by(y, axis, labels, 1); },
      [](const auto& whole) { return whole.sum(); });
};
constexpr auto means = [](int axis, const auto& x) {
  return in_all_forms(
      axis, x, [=](const auto& y) { return mean(y, axis); },
      [=](const auto& y, const auto& labels) { return mean_by(y, axis, labels, 1); },
      [](const auto& whole) { return whole.mean(); });
};
constexpr auto variances = [](int axis, const auto& x) {
  return in_all_forms(
      axis, x, [=](const auto& y) { return var(y, axis); },
      [=](const auto& y, const auto& labels) { return var_by(y, axis, labels, 1); },
      [](const auto& whole) { return whole.var(); });
};
constexpr auto deviations = [](int axis, const auto& x) { return stddev(x, axis); };
constexpr auto products = [](int axis, const auto& x) { return cast<double>(prod(x, axis)); };
constexpr auto averages = [](int axis, const auto& x, const auto& weights) { return average(x, weights, axis); };

}  // namespace

TEST_SUITE("extremes") {
  TEST_CASE("a sum may pass the largest double on the way") {
    check_everywhere(1e308, means, tensor({1e308, na, 1e308}));
    check_everywhere(largest, means, tensor({largest, largest, largest}));
    check_everywhere(1e308, sums, tensor({1e308, 1e308, -1e308}));
    check_everywhere(infinity, sums, tensor({1e308, 1e308, -1e307}));
    check_everywhere(-infinity, sums, tensor({1e308, 1e308, -infinity}));
    check_everywhere(not_a_number, means, tensor({1e308, 1e308, not_a_number}));
    check_everywhere(not_a_number, sums, tensor({infinity, 1e308, -infinity}));
  }

  TEST_CASE("squares may leave the range") {
    auto outlier = contiguous(zeros<double>({1000}, device()));
    outlier.set({0}, 5e153);
    CHECK(is_near(variances(0, unsqueeze(outlier, 1)), 2.4975e304));
    check_everywhere(1.5e308, variances, tensor({-1.5e154, 0, 1.5e154}));
    check_everywhere(0, variances, tensor({largest, largest, largest}));
    check_everywhere(infinity, variances, tensor({largest, -largest, 1}));
    check_everywhere(not_a_number, variances, tensor({1e300, infinity, 1e-300}));
    check_everywhere(largest, deviations, tensor({largest, -largest}));
    check_everywhere(std::sqrt(2.0L) * 1e-200, deviations, tensor({0, 0, 3e-200}));
    check_everywhere(0x1p-1074L, deviations, tensor({0x1p-1074, 0x3p-1074}));
    check_everywhere(std::sqrt(2.0L), deviations, tensor({1e-200, -1e-200, 3}));
    check_everywhere(std::sqrt(2.0L) * 1e200, deviations, tensor({1e-200, 1, 3e200}));
  }

  TEST_CASE("so may weights, and their products with the values") {
    check_everywhere(0.375, averages, tensor({0.25, 0.5}), tensor({1e308, 1e308}));
    check_everywhere(largest, averages, tensor({largest, largest}), tensor({0.3, 0.4}));
    check_everywhere(-largest, averages, tensor({-largest, -largest}), tensor({3e-100, 4e-100}));
    check_everywhere(0.4375, averages, tensor({0.25, 0.5}), tensor({0x1p-1074, 0x3p-1074}));
    check_everywhere(1.75e-200, averages, tensor({1e-200, 2e-200}), tensor({1e-200, 3e-200}));
    check_everywhere(1.75e300, averages, tensor({1e300, 2e300}), tensor({1e300, 3e300}));
    check_everywhere(2e-300, averages, tensor({1e300, 1e-300, 1e308}), tensor({1e-300, 1e300, 0}));
    check_everywhere(-infinity, averages, tensor({1e300, -infinity}), tensor({1e300, 1e-300}));
    check_everywhere(1.5, averages, tensor<std::int64_t>({1, 2}), tensor({1e308, 1e308}));
  }

  TEST_CASE("and so may a product") {
    check_everywhere(1e-100, products, tensor({1e300, 1e300, 1e-300, 1e-300, 1e-100}));
    check_everywhere(1e280, products, tensor({1e-160, 1e-160, 1e300, 1e300}));
    check_everywhere(0, products, tensor({1e300, 1e300, 0}));
    const auto floats = cat({full<float>({20}, 0x1p-120, device()), full<float>({21}, 0x1p120, device())});
    CHECK(is_near(products(0, spread_out(floats, 0, 19)), 0x1p120));
    CHECK(is_near(products(0, spread_out(floats, 63, 1)), 0x1p120));
  }

  TEST_CASE("64-bit integers are not rounded or wrapped before they are averaged or centred") {
    using std::int64_t;
    using std::uint64_t;
    constexpr int64_t time = 1'700'000'000'000'000'000;
    check_everywhere(20000.0L / 3, variances, tensor<int64_t>({time, time + 100, na, time + 200}));
    check_everywhere(2.0L / 3, variances, tensor<uint64_t>({UINT64_MAX, UINT64_MAX - 2, UINT64_MAX - 1}));
    check_everywhere(0x1p63L, deviations, tensor<int64_t>({INT64_MIN, INT64_MAX}));
    check_everywhere(0x1p63L, deviations, tensor<uint64_t>({UINT64_MAX, 0}));
    check_everywhere(-1.0L / 3, means, tensor<int64_t>({INT64_MAX, INT64_MIN, 0}));
    check_everywhere(-0x1p63L, means, tensor<int64_t>({INT64_MIN, INT64_MIN, INT64_MIN}));
    check_everywhere(0x1p64L, means, tensor<uint64_t>({UINT64_MAX, UINT64_MAX, UINT64_MAX}));
    check_everywhere(0.75, averages, tensor<int64_t>({time + 1, -3 * time}), tensor<int>({3, 1}));
    check_everywhere(1, averages, tensor<uint64_t>({UINT64_MAX, UINT64_MAX - 1, 0}), tensor<double>({1, -1, 1}));
  }

  TEST_CASE("logsumexp keeps terms that are tiny beside the largest") {
    const auto logs = [](int axis, const auto& x) { return cast<double>(logsumexp(x, axis)); };
    check_everywhere(std::exp(-50.0L), logs, tensor({0, na, -50}));
    check_everywhere(2 * std::exp(-600.0L), logs, tensor({-600, 0, -600}));
    check_everywhere(0, logs, tensor({-1000, 0, -infinity}));
    check_everywhere(std::log(3.0L), logs, tensor({0, 0, 0}));
    const auto floats = logs(0, spread_out(tensor<float>({-40, 0}), 0, 19));
    CHECK(amax(abs(floats / std::exp(-40) - 1)).item() < 1e-6);
  }

  TEST_CASE("the caller's floating-point flags change no result, and are kept") {
    const auto x = sin(counting({40, 1100}));
    std::feclearexcept(FE_ALL_EXCEPT);
    const auto before = var(x, 0);
    CHECK(std::fetestexcept(FE_OVERFLOW | FE_UNDERFLOW) == 0);
    std::feraiseexcept(FE_OVERFLOW | FE_UNDERFLOW);
    CHECK(identical(var(x, 0), before));
    CHECK(mean(tensor({1e308, 1e308})).item() == 1e308);
    CHECK(std::fetestexcept(FE_OVERFLOW | FE_UNDERFLOW) == (FE_OVERFLOW | FE_UNDERFLOW));
    std::feclearexcept(FE_ALL_EXCEPT);
  }

  TEST_CASE("an overflow counts on whichever thread meets it" * doctest::skip(!large_cases())) {
    const ThreadScope threads(4);
    const index_t rows = device().is_cuda() ? 2 : 64;
    for (index_t row = 0; row < rows; row += 3) {
      auto x = contiguous(zeros<double>({rows, 8192}, device()));
      x.assign({row}, 0x1p1020);
      CHECK(mean(x, 1).at(row) == 0x1p1020);
    }
  }
}

}  // namespace mt::test
