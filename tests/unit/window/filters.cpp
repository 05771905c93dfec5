// convolve and gaussian_filter: small answers, the ends of the range, the paths of large tensors, and errors.
#include <cmath>
#include <cstdint>
#include <limits>

#include "support/unit.hpp"

namespace mt::test {
namespace {

FilterOptions beyond(Boundary boundary) { return {.boundary = {boundary}}; }

/// Varied values, of which one in five is a gap.
MaskedTensor<double> field(const Shape& shape) {
  const auto wave = sin(square(counting(shape)));
  return keep_where(wave, wave < 0.8);
}

}  // namespace

TEST_SUITE("filters") {
  TEST_CASE("each mode is its formula in W, N and S") {
    const auto x = hiding({1, 2, 100, 4, 100, 100, 100}, {true, true, false, true, false, false, false});
    const auto kernel = tensor<int>({1, 2, 1});
    CHECK(shown(convolve(x * 3, kernel, 0)) == "[16, 20, 36, 48, 48, --, --]");
    CHECK(shown(convolve(x * 3, kernel, 0, FoldMode::mean)) == "[4, 5, 9, 12, 12, --, --]");
    CHECK(shown(convolve(x, kernel, 0, FoldMode::sum)) == "[4, 5, 6, 8, 4, --, --]");
    CHECK(shown(convolve(x, kernel, 0, FoldMode::strict, beyond(Boundary::nearest))) == "[5, --, --, --, --, --, --]");
  }

  TEST_CASE("the kernel is flipped and centred as in SciPy, and its axes are in increasing order") {
    const auto impulse = tensor({0, 0, 1, 0, 0});
    CHECK(shown(convolve(impulse, tensor({1, 2, 3}), 0, FoldMode::sum)) == "[0, 1, 2, 3, 0]");
    CHECK(shown(convolve(impulse, tensor({1, 2, 3, 4}), 0, FoldMode::sum)) == "[1, 2, 3, 4, 0]");
    const auto point = tensor({{0, 0, 0}, {0, 1, 0}});
    CHECK(shown(convolve(point, tensor({{1, 2, 3}}), {-1, 0}, FoldMode::sum)) == "[[0, 0, 0], [1, 2, 3]]");
  }

  TEST_CASE("boundaries repeat as far as a kernel reaches") {
    // The only tap is seven cells further on.
    const auto far = cast<int>(counting({15}) == 0);
    const auto moved = [&](Boundary boundary) {
      return shown(convolve(tensor({1, 2, 3}), far, 0, FoldMode::strict, beyond(boundary)));
    };
    CHECK(moved(Boundary::gaps) == "[--, --, --]");
    CHECK(moved(Boundary::wrap) == "[2, 3, 1]");
    CHECK(moved(Boundary::reflect) == "[2, 3, 3]");
    CHECK(moved(Boundary::nearest) == "[3, 3, 3]");
  }

  TEST_CASE("a zero or a gap in the kernel is no tap, and a NaN reaches only the cells that have it under one") {
    const auto x = tensor({1, 2, not_a_number, 8, na, 32});
    const auto slopes = tensor({na, not_a_number, 6, na, 24, na});
    CHECK(identical(convolve(x, tensor({1, 0, -1}), 0, FoldMode::strict), slopes));
    CHECK(identical(convolve(x, hiding({1, not_a_number, -1}, {true, false, true}), 0, FoldMode::strict), slopes));
    CHECK(count(convolve(x, tensor({0, na}), 0, FoldMode::strict)).item() == 0);
    const auto spike = where(counting({40}) == 20, infinity, counting({40}));
    CHECK(identical(isinf(gaussian_filter(spike, 1)), abs(counting({40}) - 20) <= 4));
  }

  TEST_CASE("a cell that has exactly min_weight stays, though its weights are rounded") {
    const auto tenths = full<double>({10}, 0.1, device());
    for (int found = 1; found <= 10; ++found) {
      const auto x = keep_where(counting({10}), counting({10}) < found);
      const auto kept = [&](double share) {
        return count(convolve(x, tenths, 0, FoldMode::sum, {.boundary = {Boundary::wrap}, .min_weight = share})).item();
      };
      CHECK(kept(found / 10.0) == 10);
      if (found < 10) CHECK(kept(found / 10.0 + 1e-9) == 0);
    }
    CHECK(count(gaussian_filter(counting({20, 20}), 1, all_axes, {.min_weight = 1})).item() == 12 * 12);
  }

  TEST_CASE("a constant field of floats stays exactly constant") {
    const auto x = keep_where(full<float>({30, 41}, 20.1, device()), field({30, 41}) > 0);
    CHECK(identical(gaussian_filter(x, 2), full<float>({30, 41}, 20.1, device())));
    const auto smooth = convolve(x, abs(field({5, 4})), {0, 1}, FoldMode::mean);
    CHECK(all(smooth == 20.1F).item());
  }

  TEST_CASE("the tiniest weight is a tap, whatever the size of the values") {
    const auto kernel = tensor({std::numeric_limits<double>::denorm_min(), 1, 1e-200});
    for (const double value : {1e-120, 20.0, 1e308}) {
      const auto x = tensor({na, value, na});
      CHECK(allclose(convolve(x, kernel, 0, FoldMode::mean), tensor({value, value, value}), 1e-15, 0));
      CHECK(allclose(convolve(x, kernel, 0), tensor({value, value, value}), 1e-15, 0));
    }
    CHECK(shown(convolve(tensor({1, 2, na}), kernel, 0, FoldMode::strict, beyond(Boundary::wrap))) == "[--, --, --]");
    // The far corner has the weight exp(-32) for each of eight axes.
    const Shape corners(std::vector(8, 2));
    const auto lone = keep_where(full<float>(corners, 1e-40, device()), counting(corners) == 0);
    CHECK(identical(gaussian_filter(lone, 0.125), full<float>(corners, 1e-40, device())));
  }

  TEST_CASE("sums do not overflow on the way, and 64-bit integers are not rounded first") {
    const auto huge = tensor({0x1p1023, 0x1p1023, 0x1p1023});
    CHECK(identical(convolve(huge, huge, 0, FoldMode::mean), huge));
    CHECK(shown(convolve(huge, tensor({4, -4}), 0, FoldMode::strict)) == "[0, 0, --]");
    const auto times = tensor<std::int64_t>({1, 4, 9}) + 1'700'000'000'000'000'000;
    CHECK(shown(convolve(times, tensor({1, -1}), 0, FoldMode::strict)) == "[3, 5, --]");
  }

  TEST_CASE("a Gaussian far wider than the axis gives its mean, and a narrow one changes nothing") {
    const auto x = tensor({1, na, 2, 9});
    for (const Boundary boundary : {Boundary::gaps, Boundary::wrap, Boundary::reflect}) {
      CHECK(allclose(gaussian_filter(x, 1e4, 0, beyond(boundary)), tensor({4, 4, 4, 4}), 1e-6));
    }
    CHECK(identical(gaussian_filter(x, 0), x));
    CHECK(identical(gaussian_filter(x, 0.12), x));
  }

  TEST_CASE("a Gaussian whose sums go through memory between axes is the filter of the values over that of the mask") {
    const auto x = field({24, 25, 26});
    const FilterOptions options{.boundary = {Boundary::wrap, Boundary::reflect, Boundary::nearest}};
    const auto axis_by_axis = [&](MaskedTensor<double> y) {
      for (int axis = 0; axis < 3; ++axis) y = gaussian_filter(y, 2, axis, beyond(options.boundary[axis]));
      return y;
    };
    const auto expected = axis_by_axis(filled(x, 0)) / axis_by_axis(cast<double>(x.mask()));
    CHECK(allclose(gaussian_filter(x, 2, all_axes, options), expected, 0, 1e-14));
    CHECK(allclose(gaussian_filter(x * 0x1p1020, 2, all_axes, options) / 0x1p1020, expected, 0, 1e-14));
  }

  TEST_CASE("the filters check their arguments") {
    const auto x = counting({4, 5});
    const auto slope = tensor({1, -1.5});
    CHECK_ERROR(convolve(x, slope, 0), ValueError, "convolve", "negative weight -1.5", "strict");
    CHECK_ERROR(convolve(x, slope, 0, FoldMode::mean), ValueError, "negative");
    CHECK_ERROR(convolve(x, slope, 0, FoldMode::sum, {.min_weight = 0.5}), ValueError, "min_weight");
    CHECK_ERROR(convolve(counting({0}), slope, 0), ValueError, "negative");
    CHECK_ERROR(convolve(x, tensor({1, infinity}), 0), ValueError, "inf", "finite");
    CHECK_ERROR(convolve(x, slope, {0, 1}), ShapeError, "(2)", "2 filtered axes", "(4, 5)");
    CHECK_ERROR(convolve(x, counting({0}), 0), ShapeError, "empty");
    CHECK_ERROR(convolve(x, slope, 2), Error, "convolve", "(4, 5)");
    CHECK_ERROR(convolve(x, slope, 0, FoldMode{9}), ValueError, "9 is not a FoldMode");
    CHECK_ERROR(gaussian_filter(x, 1, 0, beyond(Boundary{9})), ValueError, "9 is not a Boundary");
    CHECK_ERROR(gaussian_filter(x, 1, all_axes, {.boundary = {}}), ShapeError, "0 boundaries for 2 axes");
    for (const double wrong : {-1.0, not_a_number, infinity, 1e300}) {
      CHECK_ERROR(gaussian_filter(x, wrong), ValueError, "gaussian_filter", "sigma is");
      CHECK_ERROR(gaussian_filter(x, 1, 0, {.min_weight = wrong}), ValueError, "min_weight is", "from 0 to 1");
    }
    if (device().is_cuda()) CHECK_ERROR(convolve(x, ones<int>({3}), 0), DeviceError, "convolve", "cpu");
  }
}

}  // namespace mt::test
