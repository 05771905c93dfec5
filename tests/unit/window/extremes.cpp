// Windows of doubles at the ends of their range, and of integers that a double cannot hold.
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <limits>

#include "support/unit.hpp"

namespace mt::test {
namespace {

constexpr double largest = std::numeric_limits<double>::max();
constexpr std::int64_t timestamp = 1'700'000'000'000'000'000;

/// Whole numbers from 0 to 100 in no order, with every seventh a gap.
MaskedTensor<std::int64_t> small_numbers(const Shape& shape) {
  const auto positions = counting<std::int64_t>(shape);
  return keep_where(positions * positions % 101, positions % 7 != 3);
}

/// Windows of 40 along the first axis, which overlap enough to be rolled.
template <class T>
MaskedTensor<T> windows(const MaskedTensor<T>& x) {
  return unfold_axis(x, 0, 40);
}

/// Windows of 8 by 8, which are reduced in stages.
template <class T>
MaskedTensor<T> squares(const MaskedTensor<T>& x) {
  return unfold_axis(unfold_axis(x, 0, 8), 1, 8);
}

/// The same values and gaps in memory of their own, so that each window is reduced by itself, in small numbers.
MaskedTensor<double> apart(const MaskedTensor<std::int64_t>& view) { return contiguous(cast<double>(view)); }

/// 2^62 + 1 and -2^62 in turn along each axis: any two neighbours add up to 1, but to 0 as doubles.
MaskedTensor<std::int64_t> opposites(index_t rows, index_t columns) {
  const auto parity = (counting<std::int64_t>({rows, 1}) + counting<std::int64_t>({columns})) % 2;
  return where(parity == 0, tensor<std::int64_t>({(std::int64_t{1} << 62) + 1}), -(std::int64_t{1} << 62));
}

bool is_near(const MaskedTensor<double>& got, const MaskedTensor<double>& expected) {
  return allclose(got, expected, 1e-13, 0);
}

}  // namespace

TEST_SUITE("windows") {
  TEST_CASE("rolling statistics follow their values to both ends of the range") {
    const auto numbers = small_numbers({200, 9});
    const auto x = cast<double>(numbers);
    const auto plain = apart(windows(numbers));
    CHECK(is_near(mean(windows(x * 0x1p1017), -1), mean(plain, -1) * 0x1p1017));
    CHECK(is_near(var(windows(x * 0x1p506), -1), var(plain, -1) * 0x1p1012));
    CHECK(is_near(stddev(windows(x * 0x1p1017), -1), stddev(plain, -1) * 0x1p1017));
    CHECK(is_near(stddev(windows(x * 0x1p-1020), -1), stddev(plain, -1) * 0x1p-1020));
    CHECK(all(isinf(var(windows(x * 0x1p1017), -1))).item());
    CHECK(is_near(mean(windows(full<double>({200, 9}, largest, device())), -1) / largest,
                  ones<double>({161, 9}, device())));

    const auto swings = where(counting<index_t>({200, 1}) % 40 < 20, tensor({0x1p1023}), -0x1p1023);
    CHECK(all(sum(windows(contiguous(broadcast_to(swings, {200, 9}))), -1) == 0).item());
  }

  TEST_CASE("huge, ordinary and tiny windows of one line are each right, and NaN stays in its own") {
    const auto numbers = small_numbers({400, 9});
    const auto powers =
        index_select(tensor({0x1p1000, 1, 0x1p-1000, not_a_number}), 0, floor_divide(counting<index_t>({400}), 100));
    const auto spreads = stddev(windows(cast<double>(numbers) * unsqueeze(powers, 1)), -1);
    const auto plain = stddev(apart(windows(numbers)), -1);
    for (const index_t first : {0, 100, 200}) {
      const Slice within = range(first, first + 61);
      CHECK(is_near(slice(spreads, {within}), slice(plain, {within}) * powers.at(first)));
    }
    CHECK(all(isnan(slice(spreads, {range(262, {})}))).item());
  }

  TEST_CASE("windows over two axes neither overflow nor round integers") {
    const auto numbers = small_numbers({60, 60});
    const auto means = mean(apart(squares(numbers)), {2, 3});
    CHECK(is_near(mean(squares(cast<double>(numbers) * 0x1p1017), {2, 3}), means * 0x1p1017));
    CHECK(all(mean(squares(opposites(60, 60)), {2, 3}) == 0.5).item());
    CHECK(is_near(mean(squares(cast<std::uint64_t>(numbers) + (std::uint64_t{1} << 63U)), {2, 3}), means + 0x1p63));
    CHECK(is_near(var(squares(numbers + timestamp), {2, 3}), var(apart(squares(numbers)), {2, 3})));

    const auto stripes = where(counting<index_t>({60, 1}) % 2 == 0, tensor({0x1p1023}), -0x1p1023);
    const auto striped = contiguous(broadcast_to(stripes, {60, 60}));
    for (const auto& image : {striped, transpose(striped), contiguous(transpose(striped))})
      CHECK(all(sum(squares(image), {2, 3}) == 0).item());
  }

  TEST_CASE("rolling statistics do not round 64-bit integers") {
    const auto numbers = small_numbers({200, 9});
    const auto variances = var(apart(windows(numbers)), -1);
    CHECK(is_near(var(windows(numbers + timestamp), -1), variances));
    CHECK(is_near(var(windows(-numbers - timestamp), -1), variances));
    CHECK(is_near(var(windows(cast<std::uint64_t>(-numbers - 1)), -1), variances));
    CHECK(all(mean(windows(opposites(200, 9)), -1) == 0.5).item());
    CHECK(all(median(unfold_axis(opposites(2000, 1), 0, 100), -1) == 0.5).item());
  }

  TEST_CASE("an outlier costs a rolling variance no digits, wherever in the window it is") {
    constexpr index_t length = 3000;
    // One value that is 1 from n - 1 others gives (n - 1) / n^2.
    const auto line = where(counting<index_t>({3 * length, 1}) % length == 1000, tensor({1.1}), 0.1);
    const double distance = 1.1 - 0.1;
    const auto variances = var(unfold_axis(line, 0, length), -1);
    CHECK(amax(abs(variances / (distance * distance * (length - 1) / length / length) - 1)).item() < 5e-14);
  }

  TEST_CASE("avg_pool neither overflows nor rounds integers") {
    const Window pair{.kernel = {2}};
    CHECK(identical(avg_pool(tensor({{1e308, 1e308, largest, largest, 1e-310, na, infinity, -1e308, na, na}}), pair),
                    tensor({{1e308, largest, 1e-310, infinity, na}})));
    CHECK(all(avg_pool(unsqueeze(opposites(6, 70), 0), {.kernel = {2, 2}}) == 0.5).item());
    CHECK(all(avg_pool(reshape(opposites(400, 4), {100, 4, 4}), {.kernel = {2, 2}}) == 0.5).item());
    constexpr auto most = std::numeric_limits<std::uint64_t>::max();
    CHECK(avg_pool(tensor<std::uint64_t>({{most, most, 0, 1}}), pair).at(0, 0) == 0x1p64);
  }

  TEST_CASE("fold neither overflows nor rounds integers, in any mode") {
    // The middle cell has the slots on the rising diagonal.
    const auto middle = [](const auto& slots, FoldMode mode) {
      const auto cell = fold_axis(slots, 0, 5, 1, mode).at(2);
      CHECK(fold(transpose(slots), {5}, {.kernel = {3}}, mode).at(0, 2) == cell);
      return cell;
    };
    const auto huge = tensor({{0, 0, 1e308}, {0, 1e308, 0}, {-1e308, 0, 0}});
    const auto reversed = flip(huge, {0, 1});
    for (const auto& slots : {huge, reversed}) {
      for (const FoldMode mode : {FoldMode::sum, FoldMode::strict, FoldMode::rescale})
        CHECK(middle(slots, mode) == 1e308);
      CHECK(middle(slots, FoldMode::mean) == 1e308 / 3);
    }
    CHECK(middle(tensor({{0, 0, 1e308}, {0, na, 0}, {1e308, 0, 0}}), FoldMode::mean) == 1e308);

    const auto integers = tensor<std::int64_t>({{0, 0, timestamp + 1}, {0, na, 0}, {-timestamp, 0, 0}});
    CHECK(middle(integers, FoldMode::sum) == 1);
    CHECK(middle(integers, FoldMode::mean) == 0.5);
    CHECK(middle(integers, FoldMode::rescale) == 1.5);
  }

  TEST_CASE("an overflow that the caller's thread has flagged stays flagged") {
    std::feclearexcept(FE_ALL_EXCEPT);
    std::feraiseexcept(FE_OVERFLOW);
    CHECK(avg_pool(tensor({{1, 2, 3, 4}}), {.kernel = {2}}).at(0, 1) == 3.5);
    CHECK(std::fetestexcept(FE_OVERFLOW) != 0);
    std::feclearexcept(FE_ALL_EXCEPT);
  }

  TEST_CASE("many small images are pooled as each would be by itself") {
    const auto images = cast<float>(small_numbers({10, 7, 5, 6}));
    for (const Window& window : {Window{.kernel = {2, 3}}, Window{.kernel = {3, 3}, .stride = {1}, .padding = {1}},
                                 Window{.kernel = {5, 6}}}) {
      Window of_unfold = window;
      if (window.stride.empty()) of_unfold.stride = window.kernel;
      const auto slots = reshape(unfold(images, of_unfold), {10, 7, window.kernel[0] * window.kernel[1], -1});
      CHECK(identical(reshape(avg_pool(images, window), {10, 7, -1}), mean(slots, 2)));
      CHECK(identical(reshape(max_pool(images, window), {10, 7, -1}), amax(slots, 2)));
    }
  }
}

}  // namespace mt::test
