// Gradients of rolling statistics: ties and NaN, which differences cannot show, and their memory.
#include <functional>

#include "support/peak.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

using Reals = MaskedTensor<double>;
using Statistic = std::function<Reals(const Reals&, const Axes&)>;

std::vector<Statistic> statistics() {
  return {[](const Reals& x, const Axes& axes) { return mean(x, axes, {.min_count = 3}); },
          [](const Reals& x, const Axes& axes) { return stddev(x, axes, {.ddof = 1}); },
          [](const Reals& x, const Axes& axes) { return amin(x, axes); },
          [](const Reals& x, const Axes& axes) { return amax(x, axes); },
          [](const Reals& x, const Axes& axes) { return quantiles(x, {0.3, 0.5}, axes); }};
}

}  // namespace

TEST_SUITE("window") {
  TEST_CASE("a rolling statistic has the gradient of the same statistic of a copy of its windows") {
    const auto draw = [](std::uint64_t seed) { return uniform<double>({3, 30, 14}, seed, device()); };
    const Reals x = keep_where(where(draw(1) < 0.01, NAN, floor(draw(2) * 9)), draw(3) < 0.8);
    const std::vector<std::pair<std::function<Reals(const Reals&)>, Axes>> views = {
        {[](const Reals& t) { return rolling(t, 1, 11, {.center = true}); }, -1},
        {[](const Reals& t) { return slice(rolling(t, 1, 23), {1, range(1, {}, 2), range(0, 9, 4), range(2, {})}); },
         -1},
        {[](const Reals& t) { return unfold_axis(t, 1, 13); }, {0, 3}},
        {[](const Reals& t) { return unfold_axis(unfold_axis(t, 1, 7, 2), 2, 5); }, {-1, -2}}};
    for (const Statistic& statistic : statistics()) {
      for (const auto& view : views) {
        const auto [y, pull] = vjp([&](const Reals& t) { return statistic(view.first(t), view.second); }, x);
        const auto copied = vjp([&](const Reals& t) { return statistic(contiguous(view.first(t)), view.second); }, x);
        const Reals dy =
            keep_where(normal<double>(y.shape(), 4, device()), uniform<double>(y.shape(), 5, device()) < 0.7);
        CHECK(allclose(hide_invalid(pull(dy)), hide_invalid(copied.second(dy)), 1e-9, 1e-9));
      }
    }
  }

  TEST_CASE("windows that a rule had to copy have second derivatives") {
    const auto curvature = [](const Reals& x) {
      const auto f = [](const Reals& t) {
        const Reals windows = unfold_axis(slice(t, {range(0, 6)}), 0, 3);
        return sum(scaled_dot_product_attention(windows, windows, windows));
      };
      return slice(grad([&](const Reals& t) { return sum(grad(f, t)); }, x), {range(0, 6)});
    };
    // Only a small part of a large tensor is copied.
    CHECK(allclose(curvature(sin(counting({200}))), curvature(sin(counting({6})))));
  }

  TEST_CASE("the memory for the gradient of a rolling statistic does not grow with the window" *
            doctest::skip(!large_cases() || device().is_cuda())) {
    if (!is_new_counted) return;
    const Reals x = keep_where(normal<double>({20'000}, 1), uniform<double>({20'000}, 2) < 0.8);
    for (const Statistic& statistic : statistics()) {
      const auto bytes = [&](index_t length) {
        const auto f = [&](const Reals& t) {
          return sum(statistic(slice(rolling(t, 0, length), {range(10, {})}), -1));
        };
        return peak_bytes([&] { static_cast<void>(grad(f, x)); });
      };
      CHECK(bytes(2000) <= 3 * bytes(100));
    }
  }
}

}  // namespace mt::test
