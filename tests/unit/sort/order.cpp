// Quantiles and sorting: the cases that other libraries get wrong, errors, and inputs that are hard for an algorithm.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include "reference/order.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

template <class T>
MaskedTensor<T> on_device(const std::vector<T>& values) {
  return from_range({std::ssize(values)}, values).to(device());
}

std::vector<std::uint32_t> bits_of(const MaskedTensor<float>& x) {
  std::vector<std::uint32_t> bits;
  for (const float value : to_vector(x, 0)) bits.push_back(std::bit_cast<std::uint32_t>(value));
  return bits;
}

}  // namespace

TEST_SUITE("order") {
  TEST_CASE("order: a median drops hidden values, and no sentinel meets data") {
    CHECK(median(hiding({1, 50, 3, 60, 70}, {true, false, true, false, false})).item() == 2);
    const auto bytes = hiding<std::uint8_t>({9, 255, 1}, {false, true, true});
    CHECK(shown(sort(bytes)) == "[1, 255, --]");
    CHECK(shown(sort(bytes, 0, Order::descending)) == "[255, 1, --]");
    const auto words = tensor<std::uint32_t>({na, 0xffffffffU, 0, na, 0xffffffffU, 0});
    CHECK(shown(argsort(words)) == "[2, 5, 1, 4, --, --]");
    CHECK(shown(argsort(words, 0, Order::descending)) == "[1, 4, 2, 5, --, --]");
    CHECK(median(words).item() == 2147483647.5);
  }

  TEST_CASE_TEMPLATE("order: quantiles of whole vectors of short columns", T, float, double) {
    const auto check = [](const MaskedTensor<T>& x, double q) {
      const Array expected = plain::quantile(Snapshot(detail::unwrap(x)).array(), q, {.axes = {0}});
      CHECK(difference(Snapshot(detail::unwrap(quantile(x, q, 0))), expected) == "");
    };
    constexpr index_t columns = 64;
    constexpr T nan = std::numeric_limits<T>::quiet_NaN();
    for (const index_t rows : {2, 3, 4, 5, 8, 9, 15, 16, 17, 31, 32, 33}) {
      const auto positions = counting<index_t>({rows, columns});
      const auto mixed = positions * positions * positions % 1013;
      // The first column has only gaps, and the last has none.
      const Mask specified = mixed % (columns - 1) < positions % columns;
      const auto values = cast<T>(where(specified, cast<T>(mixed % 101 - 50), -nan));
      for (const double q : {0.0, 0.3, 0.5, 1.0}) check(keep_where(values, specified), q);
      for (const T odd : {nan, -nan, -std::numeric_limits<T>::infinity()}) {
        check(keep_where(cast<T>(where(positions == 2 * columns - 1, odd, values)), specified), 0.5);
      }
    }
  }

  TEST_CASE("order: NaN is the largest value, and wins in a quantile") {
    const auto x = tensor({1, -not_a_number, na, infinity, not_a_number});
    CHECK(shown(argsort(x)) == "[0, 3, 1, 4, --]");
    CHECK(shown(topk(x, 3).indices) == "[1, 4, 3]");
    CHECK(std::isnan(quantile(x, 0).item()));
  }

  TEST_CASE("order: zeros and NaNs keep their order and their bits, in lines of any length") {
    const std::vector<std::uint32_t> cycle = {0x80000000, 0xffc00001, 0, 0x3f800000, 0x7f800123, 0xbf800000};
    for (const std::size_t length : {12, 300, 2400}) {
      std::vector<float> values(length);
      for (std::size_t i = 0; i < length; ++i) values[i] = std::bit_cast<float>(cycle[i % cycle.size()]);
      std::vector<std::uint32_t> expected(length / 6, 0xbf800000);
      for (std::size_t i = 0; i < length / 6; ++i) expected.insert(expected.end(), {0x80000000, 0});
      expected.insert(expected.end(), length / 6, 0x3f800000);
      for (std::size_t i = 0; i < length / 6; ++i) expected.insert(expected.end(), {0xffc00001, 0x7f800123});
      CHECK((bits_of(sort(on_device(values))) == expected));
      expected.resize(length / 4);
      CHECK((bits_of(topk(on_device(values), std::ssize(expected), 0, Order::ascending).values) == expected));
    }
  }

  TEST_CASE("order: huge and infinite neighbours give no overflow and no NaN") {
    constexpr double largest = std::numeric_limits<double>::max();
    CHECK(median(tensor({largest, largest})).item() == largest);
    CHECK(median(tensor({0x1p1023, 0x1.8p1023})).item() == 0x1.4p1023);
    CHECK(median(tensor({-largest, largest})).item() == 0);
    CHECK(quantile(tensor({-0x1p1023, 0x1p1023}), 0.75).item() == 0x1p1022);
    CHECK(median(tensor<float>({0x1p127, 0x1.8p127})).item() == 0x1.4p127F);
    CHECK(median(tensor({infinity, infinity})).item() == infinity);
    CHECK(median(tensor({1, 2, infinity})).item() == 2);
    CHECK(quantile(tensor({1, infinity}), 0.1).item() == infinity);
    CHECK(quantile(tensor({-infinity, 1}), 0.9).item() == -infinity);
    CHECK(quantile(tensor({-infinity, infinity}), 0.4).item() == -infinity);
    CHECK(median(tensor({-infinity, infinity})).item() == 0);
    CHECK(std::signbit(median(tensor({-0.0})).item()));
  }

  TEST_CASE("order: 64-bit integers are compared exactly") {
    constexpr std::int64_t large = std::int64_t{1} << 62;
    CHECK(shown(argsort(tensor<std::int64_t>({large + 1, large, -large, -large - 1}))) == "[3, 2, 1, 0]");
    CHECK(shown(topk(large + counting<std::int64_t>({3000}), 2).indices) == "[2999, 2998]");
  }

  TEST_CASE("order: bad arguments are named") {
    const auto x = counting({2, 3});
    CHECK_ERROR(quantile(x, 1.5), ValueError, "mt::quantile", "1.5");
    CHECK_ERROR(quantile(x, -0.25), ValueError, "-0.25");
    CHECK_ERROR(quantile(x, not_a_number), ValueError, "from 0 to 1");
    CHECK_ERROR(median(x, 0, {.min_count = -1}), ValueError, "mt::median", "-1");
    CHECK_ERROR(median(x, {0, -2}), Error, "mt::median");
    CHECK_ERROR(topk(x, 4), ValueError, "mt::topk", "k is 4", "(2, 3)");
    CHECK_ERROR(topk(x, -1), ValueError, "k is -1");
    CHECK_ERROR(sort(x, 2), Error, "mt::sort", "2");
    CHECK_ERROR(argsort(sum(x)), Error, "mt::argsort");
  }

  TEST_CASE("order: a rolling median does not materialise its windows") {
    for (const auto& [count, width] : {std::pair<index_t, index_t>{4000, 31}, {200, 501}}) {
      const auto windows = unfold_axis(counting<float>({count + width - 1}), 0, width);
      CHECK(bytes_needed([&] { return median(windows, -1); }) < windows.size());
      CHECK(identical(median(windows, -1), counting<float>({count}) + width / 2));
    }
  }

  TEST_CASE("order: inputs that defeat a pivot") {
    constexpr index_t size = 1201;
    const auto ramp = counting<index_t>({size});
    CHECK(median(ramp).item() == 600);
    CHECK(median(-ramp).item() == -600);
    CHECK(median(ramp * 0 + 7).item() == 7);
    CHECK(median(abs(ramp - 600)).item() == 300);
    // Each round's sample is made the smallest of the keys that are left.
    std::vector<index_t> values(size);
    std::vector<index_t> left = to_vector(ramp, 0);
    for (index_t next = 0; !left.empty();) {
      for (const std::size_t place : {left.size() / 2, left.size() / 6}) {
        if (place >= left.size()) continue;
        values[left[place]] = next++;
        left.erase(left.begin() + static_cast<std::ptrdiff_t>(place));
      }
    }
    CHECK(median(on_device(values)).item() == 600);
    CHECK(quantile(on_device(values), 0.25).item() == 300);
  }

  TEST_CASE("kernel paths: a selection and a sort over several blocks") {
    // 7919 is prime, so this is a permutation.
    constexpr index_t size = 9000;
    const auto ramp = counting<index_t>({size});
    const auto x = cast<int>(ramp * 7919 % size);
    CHECK(median(x).item() == 4499.5);
    CHECK(median(x * 256).item() == 4499.5 * 256);
    CHECK(identical(sort(x), cast<int>(ramp)));
    CHECK(shown(topk(x, 3).values) == "[8999, 8998, 8997]");
    CHECK(shown(topk(x * 0, 3).indices) == "[0, 1, 2]");
    CHECK(shown(topk(keep_where(x, x < 2), 3).values) == "[1, 0, --]");
  }

  TEST_CASE("kernel paths: a long line of narrow elements is sorted stably, with gaps after the largest value") {
    // 7919 · 17679 is 1 modulo the size, so each permutation undoes the other.
    constexpr index_t size = 20'000;
    const auto ramp = counting<index_t>({size});
    const auto ranks = ramp * 7919 % size;
    const auto x = keep_where(cast<std::uint16_t>(65'535 - ranks), ranks < 15'000);
    CHECK(identical(argsort(x), keep_where((14'999 - ramp) * 17679 % size, ramp < 15'000)));
    CHECK(identical(sort(x), keep_where(cast<std::uint16_t>(65'535 - 14'999 + ramp), ramp < 15'000)));
    const auto rows = reshape(cast<std::uint8_t>(255 - ramp % 2), {2, -1});
    const auto rank = counting<index_t>({size / 2});
    CHECK(identical(argsort(rows),
                    broadcast_to(where(rank < size / 4, 2 * rank + 1, 2 * rank - size / 2), {2, size / 2})));
  }

  TEST_CASE_TEMPLATE("order: a long line is sorted stably however its keys are spread" * doctest::skip(!large_cases()),
                     T, std::uint8_t, std::int16_t, std::uint32_t, std::int64_t) {
    constexpr index_t size = 300'000;
    constexpr T highest = std::numeric_limits<T>::max();
    using Draw = std::uint64_t (*)(std::uint64_t);
    const Draw draws[] = {
        [](std::uint64_t bits) { return bits; },
        [](std::uint64_t bits) { return bits % 12 - 6; },
        [](std::uint64_t bits) { return bits >> (bits % 64); },  // most keys share each leading digit
        [](std::uint64_t bits) -> std::uint64_t { return highest - bits % 257; },
        [](std::uint64_t bits) -> std::uint64_t { return bits % 3 == 0 ? highest : bits % 1000; },
    };
    std::mt19937_64 random(1);
    for (const Draw draw : draws) {
      std::vector<T> values(size);
      for (T& value : values) value = static_cast<T>(draw(random()));
      const MaskedTensor<T> x = on_device(values);
      std::vector<index_t> order(size);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {}, [&](index_t i) { return values[i]; });
      CHECK(identical(argsort(x), on_device(order)));
      std::ranges::sort(values);
      CHECK(identical(sort(x), on_device(values)));
    }
  }

  TEST_CASE("order: one line is sorted on several threads" * doctest::skip(!large_cases())) {
    constexpr index_t size = 100'000;
    const auto ramp = counting<index_t>({size});
    // 7919 · 17679 is 1 modulo the size, so each permutation undoes the other.
    const auto x = keep_where(cast<float>(ramp * 7919 % size), ramp * 7919 % size < 70'000);
    CHECK(identical(sort(x), keep_where(cast<float>(ramp), ramp < 70'000)));
    CHECK(identical(argsort(x), keep_where(ramp * 17679 % size, ramp < 70'000)));
    CHECK(identical(topk(x, 40'000).values, cast<float>(69'999 - counting<index_t>({40'000}))));
    CHECK(median(x).item() == 34'999.5);
  }

  TEST_CASE("order: searchsorted puts NaN after the numbers and before the gaps") {
    const auto line = tensor<float>({-0.0, 2, INFINITY, NAN, NAN, na});
    const auto values = tensor({0, 2.0000000001, INFINITY, NAN, na});
    CHECK(shown(searchsorted(line, values)) == "[0, 2, 2, 3, --]");
    CHECK(shown(searchsorted(line, values, Side::right)) == "[1, 2, 3, 5, --]");
    CHECK(shown(searchsorted(tensor<std::uint8_t>({0, 255, na}), values)) == "[0, 1, 2, 2, --]");
    CHECK(shown(searchsorted(counting({0}), values)) == "[0, 0, 0, 0, --]");
    CHECK_ERROR(searchsorted(counting({2, 2}), values), ShapeError, "searchsorted", "(2, 2)");
    CHECK_ERROR(searchsorted(counting({}), values), ShapeError, "searchsorted", "()");
  }
}

}  // namespace mt::test
