// Several quantiles, quantiles of groups, bins, distinct values, ranks and clipping: fixed answers, extremes and
// errors.
#include <cstdint>
#include <vector>

#include "support/unit.hpp"

namespace mt::test {
namespace {

constexpr std::int64_t epoch = 1'700'000'000'000'000'000;

}  // namespace

TEST_SUITE("distributions") {
  TEST_CASE("quantiles take any number of shares, in any order, and rolling windows") {
    const auto x = tensor({{1, 5, 3}, {8, 4, na}, {na, na, na}});
    CHECK(shown(quantiles(x, {1, 0, 0.5, 0.5}, 1)) == "[[5, 8, --], [1, 4, --], [3, 6, --], [3, 6, --]]");
    CHECK(quantiles(x, {}, 1, {.keepdims = true}).shape() == Shape{0, 3, 1});
    const auto ends = quantiles(rolling(counting({500}), 0, 101), {0, 1}, -1);
    CHECK(identical(ends, stack({maximum(counting({500}) - 100, 0), counting({500})}, 0)));
  }

  TEST_CASE("the quantiles of a long line are exact where a few values are far from the rest, or most are equal") {
    const auto ramp = counting({10001});
    const auto stray = where(ramp == 0, -1e300, where(ramp == 10000, infinity, ramp));
    CHECK(identical(quantiles(stray, {0, 0.25, 0.5, 1}), tensor({-1e300, 2500, 5000, infinity})));
    CHECK(shown(quantiles(where(ramp % 1000 == 1, ramp, 7), {0, 0.5, 1})) == "[1, 7, 9001]");
  }

  TEST_CASE("groups may be empty, of any size and in any order") {
    // Group g has 2g + 1 members, from g² on.
    const auto x = flip(counting({40 * 40}), 0);
    const auto groups = counting({42});
    const auto expected = keep_where(groups * (groups + 1), groups < 40);
    CHECK(identical(median_by(x, 0, cast<int>(floor(sqrt(x))), 42), expected));
    CHECK(median_by(x, 0, unspecified<int>({1600}, device()), 0).shape() == Shape{0});
  }

  TEST_CASE("quantiles check their arguments") {
    const auto x = counting({3});
    CHECK_ERROR(quantiles(x, {0.5, 1.5}), ValueError, "quantiles", "1.5");
    CHECK_ERROR(quantiles(x, {not_a_number}), ValueError, "quantiles", "nan");
    CHECK_ERROR(quantiles(x, {0.5}, 1), IndexError, "quantiles", "(3)");
    CHECK_ERROR(quantiles(counting(std::vector(max_rank, 1)), {0.5}, 0, {.keepdims = true}), ShapeError, "quantiles");
    CHECK_ERROR(quantile_by(x, -1, 0, tensor<int>({0, 0, 0}), 1), ValueError, "quantile_by", "-1");
    CHECK_ERROR(median_by(x, 0, tensor<int>({0, 2, 0}), 2), IndexError, "median_by", "2");
    CHECK_ERROR(median_by(x, 0, tensor<int>({0, 0}), 2), ShapeError, "median_by", "(2)", "(3)");
    CHECK_ERROR(median_by(x, 0, tensor<int>({0, 0, 0}), -1), ValueError, "median_by", "groups");
  }

  TEST_CASE("only the last bin is closed, and what is outside or NaN has none") {
    const auto x = tensor({-1, -0.0, 1, 1.5, 2, 2.5, not_a_number, na, infinity});
    CHECK(shown(bin_labels(x, tensor<int>({0, 1, 2}))) == "[--, 0, 1, 1, 1, --, --, --, --]");
    CHECK(shown(histogram(x, tensor({-infinity, 1, 1, infinity}))) == "[2, 0, 5]");
    CHECK(shown(histogram(counting({0}), tensor({0, 1}))) == "[0]");
  }

  TEST_CASE("values are compared with edges of another type exactly") {
    // The float nearest to 0.1 is above the double, and that nearest to 0.7 is below.
    CHECK(shown(bin_labels(tensor<float>({0.1F, 0.7F}), tensor({0, 0.1, 0.7, 1}))) == "[1, 1]");
    CHECK(shown(bin_labels(tensor<std::int64_t>({-1, 0, 1}) + epoch, tensor({0, 1.6e18, 1.7e18}))) == "[1, 1, --]");
    CHECK(shown(bin_labels(tensor<std::uint8_t>({0, 1, 255}), tensor({-9, -0.5, 0.5, 1e9}))) == "[1, 2, 2]");
    CHECK(shown(histogram(tensor<std::uint64_t>({0, ~std::uint64_t{0}}), tensor<std::int64_t>({-1, 1, epoch}))) ==
          "[1, 0]");
    CHECK(shown(histogram(tensor<float16>({65504, infinity}), tensor({0, 1e5, 1e6}))) == "[1, 0]");
  }

  TEST_CASE("edges are checked") {
    const auto x = counting({3});
    CHECK_ERROR(histogram(x, tensor({1})), ShapeError, "histogram", "(1)");
    CHECK_ERROR(bin_labels(x, counting({2, 2})), ShapeError, "bin_labels", "(2, 2)");
    CHECK_ERROR(histogram(x, tensor({0, na, 2})), ValueError, "edge 1", "gap");
    CHECK_ERROR(histogram(x, tensor({0, not_a_number})), ValueError, "edge 1", "NaN");
    CHECK_ERROR(histogram(counting({0}), tensor({0, 3, 2.5})), ValueError, "2.5 after 3");
    if (device().is_cuda()) CHECK_ERROR(histogram(x, arange<int>(3)), DeviceError, "histogram", "cpu");
  }

  TEST_CASE("NaN is one value and the largest, and the zeros are one") {
    const auto x = tensor({not_a_number, 0, na, -not_a_number, -0.0, infinity});
    CHECK(identical(unique(x).values, tensor({0, infinity, not_a_number})));
    CHECK(shown(unique(x).counts) == "[2, 1, 2]");
    CHECK(shown(rankdata(x, 0)) == "[4.5, 1.5, --, 4.5, 1.5, 3]");
    CHECK(unique(tensor({na, na})).counts.shape() == Shape{0});
    CHECK_ERROR(rankdata(x, 1), IndexError, "rankdata", "(6)");
  }

  TEST_CASE("each round of clipping starts from what the one before left") {
    // Few rows have outliers, so later rounds take those rows alone.
    const auto column = counting({23});
    const auto spiky = where(column == 0, 1e6, where(column == 1, 1e3, where(column == 2, 50, column % 2)));
    const auto x = where(counting({9, 1}) == 4, spiky, column % 2);
    for (const index_t rounds : {0, 1, 2, 3, 1'000'000'000}) {
      const auto expected = hide_where(x, (counting({9, 1}) == 4) & (column < std::min<index_t>(rounds, 3)));
      CHECK(identical(sigma_clip(x, 1, {.max_iterations = rounds}), expected));
      CHECK(identical(sigma_clip(transpose(x), 0, {.max_iterations = rounds}), transpose(expected)));
    }
  }

  TEST_CASE("clipping keeps a value on the bound, a constant line, and a line with a NaN") {
    CHECK(shown(sigma_clip(tensor({1, 3}), 0, {.sigma = 1})) == "[1, 3]");
    CHECK(count(sigma_clip(full<float>({1000}, 0.1, device()))).item() == 1000);
    CHECK(count(sigma_clip(tensor({0, 0, 1, not_a_number, 1e9}), 0, {.sigma = 1})).item() == 5);
    CHECK(shown(sigma_clip(tensor({1, 2, 3, infinity}), 0, {.robust = true})) == "[1, 2, 3, --]");
    CHECK(shown(sigma_clip(tensor({2, 2, 9}), 0, {.sigma = infinity, .robust = true})) == "[2, 2, 9]");
  }

  TEST_CASE("clipping is the same at the ends of the range") {
    const auto x = tensor({-7, -6, -5, -7, -6, -5, -7, -6, -5, 7});
    for (const bool robust : {false, true}) {
      const auto kept = [&](const auto& y) { return sigma_clip(y, 0, {.sigma = 2.5, .robust = robust}).mask(); };
      CHECK(identical(kept(x), x < 0));
      for (const double scale : {0x1p1021, 0x1p-1020}) CHECK(identical(kept(x * scale), x < 0));
      for (const double scale : {0x1p125, 0x1p-149}) CHECK(identical(kept(cast<float>(x * scale)), x < 0));
      CHECK(identical(kept(cast<std::int64_t>(x) + epoch), x < 0));
    }
  }

  TEST_CASE_TEMPLATE("a far outlier does not blur the 64-bit integers that stay", T, std::int64_t, std::uint64_t) {
    constexpr T lowest = std::numeric_limits<T>::min();
    constexpr T highest = std::numeric_limits<T>::max();
    const auto steps = cast<T>(counting({7}));
    for (const auto& [outlier, start] : {std::pair(lowest, lowest + highest / 2 + 1021), std::pair(lowest, highest - 7),
                                         std::pair(highest, lowest), std::pair(highest, highest / 2)}) {
      const auto x = where(steps == 0, outlier, steps + start);
      CHECK(identical(sigma_clip(x, 0, {.robust = true}).mask(), steps != 0));
      CHECK(identical(sigma_clip(x, 0, {.sigma = 2}).mask(), steps != 0));
    }
  }

  TEST_CASE("sigma_clip checks its arguments") {
    const auto x = counting({3});
    CHECK_ERROR(sigma_clip(x, 0, {.sigma = -1}), ValueError, "sigma_clip", "-1");
    CHECK_ERROR(sigma_clip(x, 0, {.sigma = not_a_number}), ValueError, "sigma is nan");
    CHECK_ERROR(sigma_clip(x, 0, {.max_iterations = -2}), ValueError, "max_iterations", "-2");
    CHECK_ERROR(sigma_clip(x, 1), IndexError, "sigma_clip", "(3)");
  }
}

}  // namespace mt::test
