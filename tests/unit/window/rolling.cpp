// Rolling statistics where the table's reference would be too slow: long windows, and what may not cross between them.
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <vector>

#include "support/unit.hpp"

namespace mt::test {
namespace {

/// Values of about 1 in no order, with every seventh a gap.
template <class T>
MaskedTensor<T> noise(const Shape& shape) {
  const auto positions = counting<index_t>(shape);
  return keep_where(cast<T>(positions * positions % 1009) / 500, positions % 7 != 3);
}

template <class T>
std::vector<MaskedTensor<T>> statistics_of(const MaskedTensor<T>& windows) {
  std::vector<MaskedTensor<T>> all = {sum(windows, -1), mean(windows, -1), stddev(windows, -1), amin(windows, -1)};
  if (!device().is_cuda()) all.push_back(median(windows, -1));  // which a GPU takes window by window
  return all;
}

}  // namespace

TEST_SUITE("rolling") {
  TEST_CASE("rolling: each position sees the elements up to it, or those around it") {
    const auto x = tensor<int>({1, 2, na, 4});
    CHECK(shown(rolling(x, 0, 2)) == "[[--, 1], [1, 2], [2, --], [--, 4]]");
    CHECK(shown(rolling(x, -1, 3, {.center = true})) == "[[--, 1, 2], [1, 2, --], [2, --, 4], [--, 4, --]]");
    CHECK(shown(sum(rolling(x, 0, 4, {.center = true}), -1)) == "[3, 3, 7, 6]");
    CHECK(shown(count(rolling(x, 0, 9), -1)) == "[1, 2, 2, 3]");
    CHECK(rolling(counting({2, 0}), 1, 5).shape() == Shape{2, 0, 5});
  }

  TEST_CASE("rolling checks its arguments") {
    const auto x = counting({4, 5});
    CHECK_ERROR(rolling(x, 0, 0), ValueError, "mt::rolling", "length 0");
    CHECK_ERROR(rolling(x, 2, 3), IndexError, "mt::rolling", "2");
    CHECK_ERROR(rolling(x, 0, INT64_MAX), ShapeError, "mt::rolling", "too large");
    CHECK_ERROR(rolling(counting(std::vector<index_t>(max_rank, 1)), 0, 1), ShapeError, "mt::rolling", "17");
  }

  TEST_CASE_TEMPLATE("rolling: a NaN, an infinity or an outlier changes no bit of another window", T, float, double) {
    constexpr index_t length = 70;
    for (const Shape& shape : {Shape{600, 1}, Shape{150, 17}}) {
      const auto x = noise<T>(shape);
      const auto usual = statistics_of(rolling(x, 0, length));
      const auto row = broadcast_to(counting<index_t>({shape[0], 1}), shape);
      // At the start of a block, where it becomes an origin.
      constexpr index_t place = length + 1;
      const Mask is_apart = (row < place) | (row >= place + length);
      for (const double odd : {not_a_number, infinity, -1e30}) {
        CAPTURE(odd);
        const auto changed = statistics_of(rolling(where(row == place, odd, x), 0, length));
        for (std::size_t i = 0; i < usual.size(); ++i) {
          CHECK(identical(keep_where(changed[i], is_apart), keep_where(usual[i], is_apart)));
          if (std::isnan(odd)) CHECK(identical(isnan(changed[i]), keep_where(!is_apart, changed[i].mask())));
        }
        if (!std::isnan(odd)) CHECK(all((abs(changed[0]) > 1e29) | is_apart).item());
      }
    }
  }

  // Reducing each window afresh would take minutes.
  TEST_CASE("rolling: windows of a ramp that are far too long to reduce one by one" * doctest::skip(!large_cases())) {
    const index_t length = device().is_cuda() ? 20'001 : 300'001;
    const auto first = counting({length + 50});
    const auto windows = unfold_axis(counting({2 * length + 49}), 0, length);
    const auto middle = first + length / 2;
    CHECK(identical(mean(windows, -1), middle));
    CHECK(identical(amin(windows, -1), first));
    CHECK(allclose(var(windows, -1),
                   full<double>(first.shape(), static_cast<double>(length * length - 1) / 12, device()), 1e-13));
    if (!device().is_cuda()) CHECK(identical(median(windows, -1), middle));
  }

  TEST_CASE("rolling: a median that leaps between two clusters" * doctest::skip(device().is_cuda())) {
    // Even positions count down from 0 and odd ones up, so most ranks between the two halves of a window are not in it.
    constexpr index_t length = 9001;
    const auto positions = counting({4 * length});
    const auto x = where(positions % 2 == 0, -positions, positions);
    const auto first = slice(x, {range(0, 3 * length + 1)});
    CHECK(identical(median(unfold_axis(x, 0, length), -1), first));
  }

  TEST_CASE("rolling: variances keep their digits far from zero, and next to an outlier") {
    constexpr index_t length = 400;
    const auto signs = counting<float>({3 * length}) % 2 * 2 - 1;
    CHECK(all(var(unfold_axis(signs + 1e6F, 0, length), -1) == 1).item());
    CHECK(all(var(unfold_axis(full<double>({3 * length}, 0.1, device()) * abs(signs), 0, length), -1) == 0).item());

    // One value of 1 among n - 1 zeros has the variance (n - 1) / n².
    const auto spikes = cast<double>(counting<int>({3 * length}) % length == 0) / 3;
    const auto variances = var(unfold_axis(spikes, 0, length), -1);
    CHECK(all(abs(variances * (9 * length * length) / (length - 1) - 1) < 1e-13).item());
    CHECK(all(var(unfold_axis(spikes * 1e200, 0, length), -1) == infinity).item());
  }

  TEST_CASE("rolling: the largest floats do not overflow, and empty windows raise nothing") {
    const ThreadScope alone(1);
    const auto positions = counting<int>({2000});
    const auto x = keep_where(cast<float>(positions % 2 * 2 - 1) * 0x1p127F, (positions < 800) | (positions >= 1200));
    const auto windows = unfold_axis(x, 0, 100, 2);
    const auto magnitudes = unfold_axis(abs(x), 0, 100, 2);
    std::feclearexcept(FE_ALL_EXCEPT);
    const auto means = mean(magnitudes, -1);
    const auto deviations = stddev(windows, -1);
    CHECK(std::fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW) == 0);
    CHECK(count(means).item() == 800);
    CHECK(all(means == 0x1p127F).item());
    CHECK(identical(deviations, means));
    // Nor do variances underflow before their roots are taken.
    CHECK(all(stddev(unfold_axis(x * 0x1p-127F * 0x1p-100F, 0, 100, 2), -1) == 0x1p-100F).item());
  }

  TEST_CASE("rolling: a mask that does not slide with the data is not taken for one that does") {
    const auto windows = unfold_axis(counting({759}), 0, 60);
    const auto first = counting({700});
    CHECK(identical(mean(keep_where(windows, counting<int>({60}) < 11), -1), first + 5));
    CHECK(identical(median(keep_where(windows, counting<int>({60}) < 11), -1), first + 5));
    const Mask is_even = counting<int>({700, 1}) % 2 == 0;
    CHECK(identical(amax(keep_where(windows, is_even), -1), keep_where(first + 59, flatten(is_even))));
  }

  TEST_CASE("rolling: a mask that is broadcast along the lines") {
    const auto x = keep_where(counting({400, 3}), tensor<bool>({true, false, true}));
    const auto windows = unfold_axis(x, 0, 60);
    CHECK(identical(count(windows, -1), broadcast_to(tensor<index_t>({60, 0, 60}), {341, 3})));
    CHECK(identical(amin(windows, -1), slice(x, {range(0, 341)})));
  }

  TEST_CASE("rolling: a step and a dilation together, over another axis too") {
    // Window i has the rows 2 * i + 3 * j for j below 121, whose mean is the row 2 * i + 180.
    const auto windows = slice(unfold_axis(counting({1500, 2}), 0, 361, 2), {range(), range(), range({}, {}, 3)});
    const auto middle = (counting({570}) * 2 + 180) * 2 + 0.5;
    CHECK(identical(mean(windows, {1, 2}), middle));
    CHECK(identical(amax(windows, {1, 2}), middle + 360.5));
    if (!device().is_cuda()) CHECK(identical(median(windows, {1, 2}), middle));
  }

  TEST_CASE("rolling: square windows that are far too large to reduce one by one" * doctest::skip(!large_cases())) {
    const auto x = counting<int>({400, 400});
    const auto squares = unfold_axis(unfold_axis(hide_equal(x, 0), 0, 201), 1, 201);
    const auto whole = [](const auto& corners) { return keep_where(corners, counting<int>({200, 200}) != 0); };
    const ReduceOptions full{.min_count = 201 * 201};
    CHECK(identical(mean(squares, {2, 3}, full), whole(cast<double>(slice(x, {range(100, 300), range(100, 300)})))));
    CHECK(identical(amin(squares, {2, 3}, full), whole(slice(x, {range(0, 200), range(0, 200)}))));
  }

  TEST_CASE("rolling: results that are written past the cache" * doctest::skip(!large_cases() || device().is_cuda())) {
    for (const index_t columns : {2048, 2063}) {
      const auto x = counting<float>({1030, columns});
      CHECK(identical(amax(rolling(x, 0, 40), -1, {.min_count = 40}), keep_where(x, x >= 39 * columns)));
    }
  }
}

}  // namespace mt::test
