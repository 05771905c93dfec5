// Least squares. The values lie exactly on a known curve wherever they can, so that the answer is plain.
#include <cmath>
#include <limits>

#include "support/unit.hpp"

namespace mt::test {
namespace {

using Doubles = MaskedTensor<double>;

bool is_near(const Doubles& actual, const Doubles& expected, double tolerance = 1e-13) {
  return allclose(actual, expected, tolerance, 0);
}

/// 64 times a year from 1958 to 2001, so that `quadratic` is exact.
Doubles years() { return 1958 + counting({43 * 64}) / 64; }

Doubles quadratic(const Doubles& t) { return (t / 64 - 60) * t + 57000; }

}  // namespace

TEST_SUITE("fits") {
  TEST_CASE("each line is fitted to its own values, and a row of the design with a gap is left out") {
    const auto y = tensor<int>({{1, 3, na, 7, 99}, {na, 4, 3, na, 99}, {na, na, 5, na, 99}, {1, 2, 2, 5, 99}});
    const auto t = tensor<float>({0, 1, 2, 3, na});
    const auto expected = tensor({{2, 1}, {-1, 5}, {na, na}, {1.2, 0.7}});
    CHECK(is_near(polyfit(t, y, 1, -1), expected));
    CHECK(is_near(lstsq(stack({t, ones_like(t)}, 1), transpose(y, 0, 1)), transpose(expected, 0, 1)));
    CHECK(is_near(polyfit(t, y, 0, 1), tensor({{11.0 / 3}, {3.5}, {5}, {2.5}})));
    CHECK(shown(polyfit(t, slice(y, {0}), 5)) == "[--, --, --, --, --, --]");
    CHECK(lstsq(zeros<double>({5, 0}, device()), y, 1).shape() == Shape{4, 0});
  }

  TEST_CASE("a quadratic in years keeps its digits, however few of the years a line covers") {
    const auto t = years();
    const auto end = tensor({{2001}, {1991}, {1990.04}});
    const auto y = keep_where(quadratic(t), ((t >= 1990) | (end == 2001)) & (t < end));
    const auto expected = broadcast_to(tensor({1.0 / 64, -60, 57000}), {3, 3});
    CHECK(count(y, 1).at(2) == 3);
    // Rounding the values by one unit in the last place would change the third line's curvature by 2e-8.
    const auto error = [&](const Doubles& fitted) { return amax(abs(fitted / expected - 1), 1); };
    CHECK(all(error(polyfit(t, y, 2, 1)) < tensor({1e-13, 1e-10, 1e-7})).item());
    const auto design = stack({t * t, t, ones_like(t)}, 1);
    CHECK(count(lstsq(design, y, 1)).item() == 9);
    CHECK(all(error(lstsq(design, y, 1)) < tensor({1e-9, 1e-6, 1e-3})).item());
  }

  TEST_CASE("a polynomial needs more different values of t than its degree") {
    const auto t = tensor({1958.1, 2000.7, 1958.1, 2000.7, 1958.1, 1979.3});
    const auto y = tensor({{1, 2, 3, 4, 5, na}, {1, na, 3, na, 5, na}, {1, 2, na, na, na, 6}});
    CHECK(shown(count(polyfit(t, y, 2, 1), 1)) == "[0, 0, 3]");
    CHECK(shown(count(polyfit(t, y, 1, 1), 1)) == "[2, 0, 2]");
    const auto position = counting<int>({9001});
    const auto three = 1958.1 + 0.7 * cast<double>(position % 3);
    CHECK(count(polyfit(three, position, 3)).item() == 0);
    CHECK(count(polyfit(three, position, 2)).item() == 3);
  }

  TEST_CASE("columns that depend on each other but for rounding give gaps, whatever their scales") {
    const auto t = slice(years(), {range(0, 300)}) + 0.1;
    const auto one = ones_like(t);
    const auto y = sin(t);
    for (const double scale : {1.0, 1e-200, 1e250}) {
      // The last is far smaller than the two that it is made from.
      CHECK(count(lstsq(stack({one, t * scale, t - 1960.3}, 1), y)).item() == 0);
      CHECK(count(lstsq(stack({0.3 * y + 0.7 * t, y * scale, t}, 1), y)).item() == 0);
      CHECK(count(lstsq(stack({one * scale, 0 * t}, 1), y)).item() == 0);
      CHECK(is_near(lstsq(stack({one, t * scale, y / scale}, 1), 5000 + 2 * t + 300 * y),
                    tensor({5000, 2 / scale, 300 * scale}), 1e-11));
    }
  }

  TEST_CASE("a column need only be large or small on a line's own rows") {
    const auto t = counting({600});
    const auto design = stack({exp(-t), exp(-t) * sin(t)}, 1);
    const auto y = keep_where(matmul(design, tensor({2, 3})), t >= tensor({{0}, {300}, {590}}));
    CHECK(is_near(lstsq(design, y, 1), tensor({{2, 3}, {2, 3}, {2, 3}})));
    CHECK(is_near(polyfit(tensor({1e-150, 2e-150, 3e-150}), tensor({3, 7, 13}), 2), tensor({1e300, 1e150, 1})));
  }

  TEST_CASE("a NaN or an infinity makes NaN of the lines that use its row, and of no other") {
    const auto y = tensor({{1, 2, infinity, 4}, {1, 2, 3, na}, {1, 2, 3, 4}, {not_a_number, na, na, na}});
    const auto t = tensor({1, 2, 3, infinity});
    for (const Doubles& fitted : {polyfit(t, y, 1, 1), lstsq(stack({t, ones_like(t)}, 1), y, 1)}) {
      CHECK(shown(isnan(fitted)) == "[[true, true], [false, false], [true, true], [--, --]]");
    }
    CHECK(shown(polyfit(counting({2}), tensor({1, infinity}), 0)) == "[nan]");
  }

  TEST_CASE("the fits name what does not suit") {
    const auto y = counting({4, 3});
    CHECK_ERROR(lstsq(counting({3, 2}), y), ShapeError, "lstsq", "(4, 3)", "4 rows", "(3, 2)");
    CHECK_ERROR(lstsq(counting({4}), y), ShapeError, "two axes", "(4)");
    CHECK_ERROR(lstsq(counting({4, 2}), y, 2), IndexError, "lstsq");
    CHECK_ERROR(polyfit(counting({4}), y, 1, 1), ShapeError, "polyfit", "(3)", "(4)");
    CHECK_ERROR(polyfit(counting({4}), y, -1), ValueError, "polyfit", "degree is -1");
    CHECK_ERROR(polyfit(counting({4}), y, std::numeric_limits<index_t>::max()), ShapeError, "polyfit", "degree");
    if (device().is_cuda()) CHECK_ERROR(polyfit(arange<double>(4), y, 1), DeviceError, "polyfit");
  }
}

}  // namespace mt::test
