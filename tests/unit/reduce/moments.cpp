// Norms, log-sum-exp, weighted means, covariance and correlation.
#include <cmath>
#include <cstdlib>
#include <limits>

#include "support/unit.hpp"

namespace mt::test {
namespace {

template <class T>
bool is_near(const MaskedTensor<T>& x, double expected, double tolerance) {
  return std::abs(static_cast<double>(x.item()) - expected) <= tolerance * std::abs(expected);
}

/// 1, -1, 1, ... with `run` of each at a time.
template <class T>
MaskedTensor<T> alternating(index_t size, index_t run) {
  return cast<T>(1 - floor_divide(arange<index_t>(size, device()), run) % 2 * 2);
}

}  // namespace

TEST_SUITE("moments") {
  TEST_CASE("norm takes any p") {
    const auto x = hiding({3, 50, -4, 0}, {true, false, true, true});
    const auto with = [&](double p) { return shown(norm(x, all_axes, {.p = p})); };
    CHECK(shown(norm(x)) == "5");
    CHECK(with(0) == "2");
    CHECK(with(1) == "7");
    CHECK(with(infinity) == "4");
    CHECK(with(1e300) == "4");
    CHECK(with(-infinity) == "0");
    CHECK(with(-1) == "0");
    CHECK(is_near(norm(x, 0, {.p = 3}), std::cbrt(91), 1e-15));
    CHECK(is_near(norm(tensor({3, na, -6}), 0, {.p = -1}), 2, 1e-15));
    CHECK(shown(norm(tensor({na, -0.3}), 0, {.p = 1.7})) == "0.3");
    CHECK(norm(tensor<std::int8_t>({-128}), 0, {.p = infinity}).item() == 128);
    CHECK_ERROR(norm(x, 0, {.p = not_a_number}), ValueError, "mt::norm", "NaN");
    CHECK_ERROR(norm(x, 0, {.min_count = -1}), ValueError, "mt::norm", "-1");
    CHECK_ERROR(norm(x, 1), IndexError, "mt::norm");
  }

  TEST_CASE("the norm of no values is what changes no other") {
    const auto x = tensor({{na, na}, {2, na}});
    for (const double p : {1.0, 2.0, 3.0, infinity}) {
      CHECK(shown(norm(x, 1, {.p = p})) == "[--, 2]");
      CHECK(shown(norm(x, 1, {.p = p, .min_count = 0})) == "[0, 2]");
      CHECK(shown(norm(x, 1, {.p = -p, .min_count = 0})) == "[inf, 2]");
    }
  }

  TEST_CASE("a norm overflows or underflows only if its result does") {
    for (const double unit : {1e300, 1e-300, 0x1p299, 0x1p-302, 0x1p-1074}) {
      const auto x = tensor({3, na, 4}) * unit;
      CHECK(is_near(norm(x), 5 * unit, 1e-15));
      CHECK(is_near(norm(x, 0, {.p = 3}), std::cbrt(91) * unit, 1e-15));
      CHECK(is_near(norm(x, 0, {.p = -2}), 2.4 * unit, 1e-15));
    }
    for (const double unit : {0x1p120, 0x1p-140}) {
      CHECK(is_near(norm(tensor<float>({3, na, 4}) * unit), 5 * unit, 0));
      CHECK(is_near(norm(tensor<float>({3, 4, 5}) * unit, 0, {.p = 3}), 6 * unit, 2e-7));
    }
    CHECK(is_near(norm(tensor({1e300, 1e-300}), 0, {.p = 0.01}), 1e300 * std::pow(1 + 1e-6, 100), 1e-13));
    CHECK(is_near(norm(tensor({1, 1, 1, 1}) * 0x1p-1060, 0, {.p = 0x1p-10}), 0x1p988, 1e-15));
  }

  TEST_CASE("logsumexp does not overflow, and takes infinities as values") {
    CHECK(is_near(logsumexp(tensor({1000, na, 1000})), 1000 + std::log(2), 1e-15));
    CHECK(is_near(logsumexp(tensor<float>({-1000, -1000})), -1000 + std::log(2), 1e-7));
    const auto x =
        tensor({{-infinity, -infinity}, {-infinity, 3}, {infinity, infinity}, {infinity, not_a_number}, {na, na}});
    CHECK(shown(logsumexp(x, 1, {.min_count = 0})) == "[-inf, 3, inf, nan, --]");
  }

  TEST_CASE_TEMPLATE("logsumexp takes infinities and NaN anywhere in long rows and columns", T, float, double) {
    // Each line holds one value throughout, but for another at one position.
    constexpr double least = std::numeric_limits<T>::lowest();
    const auto usual = tensor<T>({-infinity, -infinity, 1, infinity, infinity, -infinity, least, least, na, na});
    const auto odd = tensor<T>({-infinity, 3, infinity, 1, not_a_number, not_a_number, -least, least, -infinity, na});
    const auto expected =
        tensor<T>({-infinity, 3, infinity, infinity, not_a_number, not_a_number, -least, least, -infinity, na});
    const auto doubled = [](const MaskedTensor<T>& lines) { return cat({lines, lines}); };
    for (const index_t position : {0, 70, 200, 298}) {
      const auto columns = where(counting<index_t>({299, 1}) == position, doubled(odd), doubled(usual));
      CHECK(identical(logsumexp(columns, 0), doubled(expected)));
      CHECK(identical(logsumexp(contiguous(transpose(columns)), 1), doubled(expected)));
    }
  }

  TEST_CASE("logsumexp of a rising series piles up no error") {
    constexpr index_t size = 1 << 17;
    const auto x = cast<float>(arange<index_t>(size, device())) / size;
    const double expected = std::log(std::expm1(1.0) / std::expm1(1.0 / size));
    CHECK(is_near(logsumexp(x), expected, 1e-7));
    CHECK(is_near(logsumexp(logsumexp(reshape(x, {-1, 32}), 0)), expected, 2e-7));
  }

  TEST_CASE("average uses the positions where value and weight are both specified") {
    const auto x = hiding({{1, 2, 4}, {not_a_number, 6, 8}}, {{true, true, true}, {false, true, true}});
    const auto weights = hiding({3, infinity, 1}, {true, false, true});
    CHECK(shown(average(x, weights, 1)) == "[1.75, 8]");
    CHECK(shown(average(x, weights, 0)) == "[1, --, 6]");
    CHECK(shown(average(x, weights, 1, {.min_count = 2})) == "[1.75, --]");
    CHECK(shown(average(tensor({{2, 1}, {1, 1}}), tensor({1, -1}), 1)) == "[inf, nan]");
    CHECK(shown(average(tensor<int>({1, 2}), tensor<std::uint8_t>({1, 3}))) == "1.75");
    CHECK(shown(average(tensor<int>({1, 3}), tensor<float16>({1, 3}))) == "2.5");
    CHECK(average(tensor<float>({0x1p100, 0x1p100}), tensor<float>({0x1p100, 0x1p127})).item() == 0x1p100F);
    CHECK_ERROR(average(x, tensor({1, 2})), ShapeError, "mt::average", "(2)", "(2, 3)");
    CHECK_ERROR(average(weights, x), ShapeError, "mt::average");
    if (device().is_cuda()) CHECK_ERROR(average(x, weights.to(Device::cpu())), DeviceError, "mt::average");
  }

  TEST_CASE("average and cov allocate nothing of the input's size") {
    const auto positions = counting<int>({4, 100'000});
    const auto x = cast<float>(keep_where(positions, positions % 3 != 0));
    const auto weights = keep_where(positions, positions % 5 != 0);
    CHECK(bytes_needed([&] { return average(x, weights, 1); }) < x.size() / 2);
    const ThreadScope alone(1);
    CHECK(bytes_needed([&] { return cov(x); }) < x.size() * 2);
  }

  TEST_CASE("cov takes means and deviations from the observations that a pair shares") {
    const auto x = tensor({{1, 2, 3, not_a_number, na}, {2, 4, 9, na, 1e30}, {na, na, 7, 7, 7}});
    const auto c = cov(x);
    CHECK(c.at(0, 1) == doctest::Approx(3.5).epsilon(1e-15));
    CHECK(shown(slice(c, {2})) == "[nan, 0, 0]");
    CHECK(shown(slice(corrcoef(x), {2})) == "[nan, nan, nan]");
    CHECK(corrcoef(x).at(1, 0) == doctest::Approx(3.5 / std::sqrt(13)).epsilon(1e-15));
    CHECK(shown(cov(tensor({{1, 3, na}, {na, 5, 9}}))) == "[[2, --], [--, 8]]");
    CHECK(shown(cov(tensor({{1, 3, na}, {na, 5, 9}}), 0)) == "[[1, 0], [0, 4]]");
    CHECK(shown(cov(tensor<int>({1, na, 3}))) == "2");
    CHECK_ERROR(cov(x, -1), ValueError, "mt::cov", "-1");
    CHECK_ERROR(corrcoef(counting({2, 3, 4})), ShapeError, "mt::corrcoef", "(2, 3, 4)");
    CHECK_ERROR(cov(counting({})), ShapeError, "mt::cov");
  }

  TEST_CASE_TEMPLATE("kernel paths: cov is accurate around a large offset, and where a pair's means are not its own", T,
                     float, double) {
    constexpr index_t size = 40'000;
    constexpr double tolerance = std::is_same_v<T, float> ? 1e-6 : 1e-13;
    const double offset = std::is_same_v<T, float> ? 1e6 : 1e14;
    const auto a = alternating<T>(size, 1);
    const auto b = a + alternating<T>(size, 2);
    const Mask is_late = arange<index_t>(size, device()) % 8 >= 4;
    const auto x = stack({a + offset, b - offset, where(is_late, a + offset, a), keep_where(b, is_late)});
    for (const index_t copies : {1, 9}) {
      const auto table =
          slice(cat(std::vector(copies, x)), {range(0, 4 * copies), range(0, copies == 1 ? size : 2000)});
      const auto c = cov(table, 0);
      CHECK(is_near(slice(c, {0, -3}), 1, tolerance));
      CHECK(is_near(slice(c, {-3, 1}), 2, tolerance));
      CHECK(is_near(slice(c, {2, -1}), 1, tolerance));
      CHECK(is_near(slice(corrcoef(table), {-1, 2}), std::sqrt(0.5), tolerance));
    }
  }

  TEST_CASE("corrcoef is symmetric, within -1 and 1, and 1 on the diagonal, at any scale") {
    const auto wave = sin(counting<float>({1, 77}));
    const auto x = wave * reshape(tensor<float>({1, -3.7, 0.1, 1e30, -1e-30, 77.7}), {6, 1});
    const auto r = corrcoef(keep_where(x, counting<int>({6, 77}) % 5 != 0));
    CHECK(identical(r, transpose(r)));
    CHECK(amax(abs(r)).item() == 1);
    CHECK(amin(abs(r)).item() > 0.999999F);
    for (index_t i = 0; i < 6; ++i) CHECK(r.at(i, i) == 1);
  }
}

}  // namespace mt::test
