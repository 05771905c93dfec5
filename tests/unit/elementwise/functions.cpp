// Elementwise functions, by example.
#include <cfenv>
#include <cmath>

#include "support/unit.hpp"

namespace mt::test {

TEST_SUITE("functions") {
  TEST_CASE_TEMPLATE("functions have C's special values", T, float16, bfloat16, float, double) {
    const auto x = tensor<T>({0, -0.0, infinity, -infinity, not_a_number, na});
    CHECK(shown(exp(x)) == "[1, 1, inf, 0, nan, --]");
    CHECK(shown(expm1(x)) == "[0, -0, inf, -1, nan, --]");
    CHECK(shown(log(x)) == "[-inf, -inf, inf, nan, nan, --]");
    CHECK(shown(log1p(x)) == "[0, -0, inf, nan, nan, --]");
    CHECK(shown(sqrt(x)) == "[0, -0, inf, nan, nan, --]");
    CHECK(shown(rsqrt(x)) == "[inf, -inf, 0, nan, nan, --]");
    CHECK(shown(cos(x)) == "[1, 1, nan, nan, nan, --]");
    CHECK(shown(cosh(x)) == "[1, 1, inf, inf, nan, --]");
    CHECK(shown(tanh(x)) == "[0, -0, 1, -1, nan, --]");
    CHECK(shown(erf(x)) == "[0, -0, 1, -1, nan, --]");
    CHECK(shown(erfc(x)) == "[1, 1, 0, 2, nan, --]");
    CHECK(shown(sigmoid(x)) == "[0.5, 0.5, 1, 0, nan, --]");
    CHECK(shown(sign(x)) == "[0, 0, 1, -1, nan, --]");
    CHECK(shown(pow(x, 0)) == "[1, 1, 1, 1, 1, --]");
    CHECK(shown(pow(x, -3)) == "[inf, -inf, 0, -0, nan, --]");
    CHECK(shown(pow(1, x)) == "[1, 1, 1, 1, 1, --]");
    CHECK(shown(pow(-1, x)) == "[1, 1, 1, 1, nan, --]");
    CHECK(shown(hypot(x, infinity)) == "[inf, inf, inf, inf, inf, --]");
    CHECK(shown(log(tensor<T>({1, -1}))) == "[0, nan]");
  }

  TEST_CASE("exp neither overflows early nor flushes subnormal results") {
    CHECK(exp(tensor<float>({88.5})).item() == doctest::Approx(2.7230878e38).epsilon(1e-6));
    CHECK(exp(tensor<float>({-103.9})).item() > 0);
  }

  TEST_CASE_TEMPLATE("rounding keeps the sign of a zero, and takes halves to even", T, float16, float, double) {
    const auto x = tensor<T>({-2.5, -0.5, -0.0, 0.5, 1.5, na});
    CHECK(shown(round(x)) == "[-2, -0, -0, 0, 2, --]");
    CHECK(shown(floor(x)) == "[-3, -1, -0, 0, 1, --]");
    CHECK(shown(ceil(x)) == "[-2, -0, -0, 1, 2, --]");
    CHECK(shown(trunc(x)) == "[-2, -0, -0, 0, 1, --]");
  }

  TEST_CASE("rounding integers changes and copies nothing") {
    const auto x = tensor<std::int64_t>({INT64_MAX, na, -3});
    for (const auto& whole : {floor(x), ceil(x), round(x), trunc(x)}) {
      CHECK(identical(whole, x));
      CHECK(data_address(whole) == data_address(x));
    }
  }

  TEST_CASE_TEMPLATE("whole powers, roots and logarithms come out whole", T, float, double) {
    const auto n = counting<T>({256});
    CHECK(identical(pow(n, 1), n));
    CHECK(identical(pow(-n, 2), n * n));
    CHECK(identical(pow(-n, 3), -n * n * n));
    CHECK(identical(pow(n * n, 0.5), n));
    CHECK(identical(cbrt(-n * n * n), -n));
    CHECK(identical(hypot(3 * n, 4 * n), 5 * n));
    CHECK(identical(log2(pow(2, n - 149)), n - 149));
    const auto digits = counting<T>({std::is_same_v<T, float> ? 11 : 23});
    CHECK(identical(log10(pow(10, digits)), digits));
  }

  TEST_CASE_TEMPLATE("a gap raises no floating-point exception in any function", T, float, double) {
    const auto x = hiding<T>({0.5, not_a_number}, {true, false});
    std::feclearexcept(FE_ALL_EXCEPT);
    for (const auto function :
         {rsqrt<T>, cbrt<T>, expm1<T>, log1p<T>, log2<T>, log10<T>, sigmoid<T>, erf<T>,  erfc<T>,  sin<T>,
          cos<T>,   tan<T>,  asin<T>,  acos<T>,  atan<T>, sinh<T>,  cosh<T>,    tanh<T>, asinh<T>, atanh<T>}) {
      static_cast<void>(function(x));
    }
    static_cast<void>(acosh(x + 1) + pow(x, x) + atan2(x, x) + hypot(x, x));
    // A GPU has no such flags, and its driver is free to raise the host's.
    CHECK((device().is_cuda() || std::fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW) == 0));
  }
}

}  // namespace mt::test
