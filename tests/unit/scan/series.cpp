// Filling with a limit, interpolation and exponential smoothing.
#include <bit>
#include <cmath>
#include <limits>

#include "support/unit.hpp"

namespace mt::test {
namespace {

constexpr double largest = std::numeric_limits<double>::max();

/// `first`, then so many gaps, then `last`.
template <class T>
MaskedTensor<T> far_apart(double first, index_t gaps, double last) {
  return cat({tensor<T>({first}), unspecified<T>({gaps}, device()), tensor<T>({last})}, 0);
}

}  // namespace

TEST_SUITE("series") {
  TEST_CASE("a fill with a limit fills the part of a run that is near its value") {
    const auto x = tensor<int>({na, 1, na, na, 4, na});
    CHECK(shown(fill_forward_at_most(x, 0, 1)) == "[--, 1, 1, --, 4, 4]");
    CHECK(shown(fill_backward_at_most(x, 0, 1)) == "[1, 1, --, 4, 4, --]");
    CHECK(shown(fill_forward_at_most(x, 0, 0)) == shown(x));
    CHECK(shown(fill_forward_at_most(x, -1, std::numeric_limits<index_t>::max())) == "[--, 1, 1, 1, 4, 4]");
    CHECK_ERROR(fill_forward_at_most(x, 0, -1), ValueError, "fill_forward_at_most", "limit is -1");
    CHECK_ERROR(fill_backward_at_most(x, 1, 1), IndexError, "fill_backward_at_most", "(6)");
  }

  TEST_CASE("interpolate leaves the ends and the whole of a run that is too long") {
    const auto x = tensor<int>({na, 1, na, 3, na, na, 6, na});
    CHECK(shown(interpolate(x, 0)) == "[--, 1, 2, 3, 4, 5, 6, --]");
    CHECK(shown(interpolate(x, 0, {.max_gap = 1})) == "[--, 1, 2, 3, --, --, 6, --]");
    CHECK(shown(interpolate(x, 0, {.max_gap = 0})) == shown(x));
    const auto days = tensor({0, 10, 11, 14, 15, 25, 26, 99});
    CHECK(shown(interpolate(x, 0, {.max_gap = 2, .coordinates = days})) == "[--, 1, 1.5, 3, 3.25, 5.75, 6, --]");
    const auto ramp = far_apart<double>(0, 9999, 10000);
    CHECK(identical(interpolate(ramp, 0, {.max_gap = 9999}), counting({10001})));
    CHECK(identical(interpolate(ramp, 0, {.max_gap = 9998}), ramp));
  }

  TEST_CASE("interpolate keeps the bits of values, and a NaN or an infinity reaches only the runs beside it") {
    const auto x = tensor({1, na, not_a_number, na, 2, na, 4, na, infinity, na, infinity, na, -infinity, -0.0});
    CHECK(shown(interpolate(x, 0)) == "[1, nan, nan, nan, 2, 3, 4, inf, inf, inf, inf, nan, -inf, -0]");
    const float signalling[] = {std::bit_cast<float>(0x7f800123U), 0, 1};
    const auto kept = keep_where(borrow<float>({3}, {signalling, {1}}).to(device()), tensor<bool>({true, false, true}));
    CHECK(Snapshot(detail::unwrap(interpolate(kept, 0))).bits[0] == 0x7f800123U);
  }

  TEST_CASE("interpolate takes values and coordinates of any size") {
    CHECK(interpolate(tensor({-largest, na, largest}), 0).at(1) == 0);
    CHECK(interpolate(tensor({largest, na, na, largest}), 0).at(1) == largest);
    const auto middle = [](double first, double last, double step) {
      return interpolate(tensor({first, na, last}), 0, {.coordinates = tensor({-step, 0, step})}).at(1);
    };
    CHECK(middle(1, 3, largest) == 2);
    CHECK(middle(1, 3, 0x1p-1074) == 2);
    CHECK(middle(0x1p-900, 0x3p-900, 0x1p300) == 0x2p-900);
    CHECK(middle(0x1p900, 0x3p900, 0x1p-300) == 0x2p900);
  }

  TEST_CASE("interpolate checks its options, even where it has nothing to fill") {
    const auto x = tensor({1, 2, 3});
    const auto by = [&](const MaskedTensor<double>& t) { return interpolate(x, 0, {.coordinates = t}); };
    CHECK_ERROR(interpolate(x, 0, {.max_gap = -2}), ValueError, "interpolate", "max_gap is -2");
    CHECK_ERROR(interpolate(x, 1), IndexError, "interpolate");
    CHECK_ERROR(by(tensor({1, 2})), ShapeError, "interpolate", "(3)", "(2)");
    CHECK_ERROR(by(tensor({{1, 2, 3}})), ShapeError, "(1, 3)");
    CHECK_ERROR(by(tensor({1, na, 3})), ValueError, "interpolate", "a gap at position 1");
    CHECK_ERROR(by(tensor({1, 2, infinity})), ValueError, "inf at position 2");
    CHECK_ERROR(by(tensor({not_a_number, 2, 3})), ValueError, "at position 0");
    CHECK_ERROR(by(tensor({1, 5, 5})), ValueError, "from 5", "to 5", "at position 2");
    CHECK_ERROR(interpolate(tensor({1}), 0, {.coordinates = tensor({na})}), ValueError, "a gap at position 0");
    if (device().is_cuda()) CHECK_ERROR(by(arange<double>(3)), DeviceError, "interpolate");
  }

  TEST_CASE("the weights of ewm_mean fall across gaps too") {
    // The weights of the last are 1/8, 1/2 and 1.
    CHECK(allclose(ewm_mean(tensor<int>({na, 5, na, 10, 4}), 0, 0.5), tensor({na, 5, na, 9, 77.0 / 13})));
    CHECK(shown(ewm_mean(tensor({1, not_a_number, na, 2}), 0, 0.5)) == "[1, nan, --, nan]");
    CHECK(shown(ewm_mean(tensor({infinity, not_a_number, na, 2}), 0, 1)) == "[inf, nan, --, 2]");
    CHECK(shown(ewm_mean(tensor({2, na, 4}), 0, 1e-300)) == "[2, --, 3]");
    for (const double alpha : {0.0, -0.5, 1.5, not_a_number}) {
      CHECK_ERROR(ewm_mean(tensor({1}), 0, alpha), ValueError, "ewm_mean", "alpha is");
    }
    CHECK_ERROR(ewm_mean(tensor({1}), 1, 1), IndexError, "ewm_mean");
  }

  TEST_CASE_TEMPLATE("after gaps in which weights underflow, ewm_mean starts afresh but for an infinity", T, float,
                     double) {
    for (const index_t gaps : {9000, 70000}) {
      CHECK(ewm_mean(far_apart<T>(1e30, gaps, 3), 0, 0.25).at(-1) == 3);
      CHECK(ewm_mean(far_apart<T>(-infinity, gaps, 3), 0, 0.25).at(-1) == -infinity);
    }
  }

  TEST_CASE("ewm_mean of the largest and the smallest doubles is neither infinite nor zero") {
    for (const double value : {largest, -largest, 0x1p-1074}) {
      const auto x = full<double>({100}, value, device());
      CHECK(amax(abs(ewm_mean(x, 0, 0.1) / value - 1)).item() < 1e-14);
    }
  }
}

}  // namespace mt::test
