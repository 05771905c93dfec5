// Scans, differences, fills and softmax.

#include <cfenv>
#include <cmath>
#include <limits>

#include "support/unit.hpp"

namespace mt::test {

TEST_SUITE("scans") {
  TEST_CASE("scans step over gaps and keep them") {
    const auto x = hiding({2, 50, 3, 1}, {true, false, true, true});
    CHECK(shown(cumsum(x, 0)) == "[2, --, 5, 6]");
    CHECK(shown(cumprod(x, 0)) == "[2, --, 6, 6]");
    CHECK(shown(cummin(x, 0)) == "[2, --, 2, 1]");
    CHECK(shown(cummax(x, -1)) == "[2, --, 3, 3]");
    CHECK(shown(diff(x, 0)) == "[--, --, -2]");
    CHECK(shown(cumsum(tensor<bool>({true, na, true}), 0)) == "[1, --, 2]");
    CHECK(shown(cumsum(tensor<std::uint8_t>({200, 200}), 0)) == "[200, 400]");
  }

  TEST_CASE("a specified NaN stays in cummin and cummax, and the ends of a range are not taken for gaps") {
    const auto x = tensor({na, -infinity, 1, not_a_number, na, 5});
    CHECK(shown(cummax(x, 0)) == "[--, -inf, 1, nan, --, nan]");
    CHECK(shown(cummin(-x, 0)) == "[--, inf, -1, nan, --, nan]");
    CHECK(shown(cummin(tensor<std::uint32_t>({na, 4294967295U, 0}), 0)) == "[--, 4294967295, 0]");
    CHECK(shown(fill_forward(x, 0)) == "[--, -inf, 1, nan, nan, 5]");
    CHECK(shown(fill_backward(x, 0)) == "[-inf, -inf, 1, nan, 5, 5]");
  }

  TEST_CASE("a running product comes back from beyond the range of its type") {
    const auto x = tensor({0x1p-1000, 0x1p-1000, 0x1p1000, 0x1p1000, 0x1p1000, 0x1p1000, 0x1p-1000, 0x1p-1000});
    CHECK(identical(cumprod(x, 0), tensor({0x1p-1000, 0, 0x1p-1000, 1, 0x1p1000, infinity, 0x1p1000, 1})));
    const auto swings = cat(std::vector{full<float>({400}, 0x1p100, device()), full<float>({400}, 0x1p-100, device())});
    CHECK(shown(slice(cumprod(swings, 0), {range(399, 800, 400)})) == "[inf, 1]");
  }

  TEST_CASE("softmax beside infinities, NaN and lines of gaps") {
    const auto x = tensor<float>({{7, na, 7},
                                  {na, na, na},
                                  {-infinity, na, -infinity},
                                  {-infinity, 3, na},
                                  {infinity, 1, na},
                                  {not_a_number, 1, 2}});
    const char* shares = "[[0.5, --, 0.5], [--, --, --], [nan, --, nan], [0, 1, --], [nan, nan, --], [nan, nan, nan]]";
    CHECK(shown(softmax(x, 1)) == shares);
    CHECK(shown(transpose(softmax(contiguous(transpose(x)), 0))) == shares);
    CHECK(shown(log_softmax(tensor<float>({-infinity, 3, na, -997}), 0)) == "[-inf, 0, --, -1000]");
    constexpr float huge = std::numeric_limits<float>::max();
    CHECK(shown(softmax(tensor<float>({{-huge, -huge}, {-huge, huge}}), 1)) == "[[0.5, 0.5], [0, 1]]");
    CHECK(softmax(tensor<float>({0, -100}), 0).at(1) == static_cast<float>(std::exp(-100.0)));
  }

  TEST_CASE("softmax of a line of gaps raises no floating-point exception") {
    const auto x = tensor({{1, 2}, {na, na}});
    std::feclearexcept(FE_ALL_EXCEPT);
    static_cast<void>(softmax(x, 1));
    static_cast<void>(log_softmax(x, 1));
    CHECK((device().is_cuda() || std::fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW) == 0));
  }

  TEST_CASE("scans share their input's mask, and take over the memory of an rvalue") {
    auto x = tensor<float>({{1, na, 2}, {na, 3, 4}});
    CHECK(mask_address(cumsum(x, 1)) == mask_address(x));
    CHECK(mask_address(softmax(x, 0)) == mask_address(x));
    const void* data = data_address(x);
    const void* mask = mask_address(x);
    const auto filled = fill_backward(cummax(cumsum(std::move(x), 1), 0), 1);
    CHECK(shown(filled) == "[[1, 3, 3], [3, 3, 7]]");
    CHECK(data_address(filled) == data);
    CHECK(mask_address(filled) == mask);
  }

  TEST_CASE("scans name a bad axis") {
    const auto x = counting({2, 3});
    CHECK_ERROR(cumsum(x, 2), IndexError, "mt::cumsum", "axis 2", "(2, 3)");
    CHECK_ERROR(diff(x, -3), IndexError, "mt::diff", "axis -3", "(2, 3)");
    CHECK_ERROR(softmax(sum(x), 0), IndexError, "mt::softmax", "axis 0");
  }

  TEST_CASE("a float cumsum does not drift along either axis" * doctest::skip(!large_cases())) {
    // In float, a running sum of these is 1% off after a million.
    const index_t length = device().is_cuda() ? 100'000 : 1'000'000;
    for (const Shape& shape : {Shape{length, 1}, Shape{length, 16}}) {
      const auto totals = cumsum(broadcast_to(tensor<float>({0.1F}), shape), 0);
      const double exact = static_cast<double>(length) * double{0.1F};
      CHECK(std::abs(totals.at(-1, -1) - exact) <= 1e-6 * exact);
    }
  }

  TEST_CASE("softmax of a line that keeps rising does not drift" * doctest::skip(!large_cases())) {
    // A geometric series, whose last share is (1 - q) / (1 - q^n).
    constexpr index_t length = 16384;
    const auto ramp = reshape(arange<float>(length, device()) * 0x1p-14F, {length, 1});
    const double exact = std::expm1(-0x1p-14) / std::expm1(-1.0);
    for (const index_t lines : {1, 16}) {
      const auto shares = softmax(contiguous(broadcast_to(ramp, {length, lines})), 0);
      CHECK(std::abs(shares.at(-1, -1) - exact) <= 1e-6 * exact);
    }
  }

  TEST_CASE_TEMPLATE("kernel paths: scans that stream to rows at every alignment", T, float, std::int64_t) {
    if (!large_cases() || device().is_cuda()) return;
    for (const index_t width : {131, 4301}) {
      // Results of 8 MiB or more are streamed.
      const Shape shape{(index_t{8} << 20) / (width * index_t{sizeof(T)}) + 1, width};
      const auto rows = reshape(arange<T>(shape[0], device()), {-1, 1});
      const auto columns = arange<T>(width, device());
      const auto x = keep_where(contiguous(ones<T>(shape, device())), (rows + columns) % 2 == 0);
      CHECK(identical(cumsum(x, 1), x * (floor_divide(columns, 2) + 1)));
      CHECK(identical(cumsum(x, 0), x * (floor_divide(rows, 2) + 1)));
    }
  }

  TEST_CASE("kernel paths: scans of chunked rows, chunked columns and many rows") {
    for (const Shape& shape : {Shape{17'000, 1}, Shape{2'200, 9}, Shape{20, 2'100}}) {
      const auto steps = reshape(arange<index_t>(shape[0], device()), {-1, 1});
      const auto positions = broadcast_to(steps, shape);
      const auto laid_out = shape[0] < shape[1] ? transpose(contiguous(transpose(positions))) : contiguous(positions);
      const auto x = keep_where(laid_out, steps % 7 == 0);
      const auto sevens = floor_divide(positions, 7);
      CHECK(identical(cumsum(x, 0), keep_where(floor_divide(7 * sevens * (sevens + 1), 2), x.mask())));
      CHECK(identical(fill_forward(x, 0), 7 * sevens));
      const auto logits = cast<double>(x) / shape[0];
      const auto weights = exp(logits);
      CHECK(allclose(softmax(logits, 0), weights / sum(weights, 0), 1e-13, 0));
    }
  }
}

}  // namespace mt::test
