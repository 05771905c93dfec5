/// \file
/// Elementwise functions of one tensor: signs, rounding, roots, exponentials, logarithms and the error function.
///
/// Each keeps the gaps of its argument and makes no new ones: outside its domain it gives a specified NaN.
#pragma once

#include "mt/detail/apply.hpp"
#include "mt/tensor.hpp"

namespace mt {

/// The absolute value. The most negative integer wraps to itself.
template <class T>
[[nodiscard]] MaskedTensor<T> abs(MaskedTensor<T> x) {
  return detail::apply("abs", detail::op::abs, x);
}

/// -1, 0 or 1. Either zero gives +0, and NaN gives NaN.
template <class T>
[[nodiscard]] MaskedTensor<T> sign(MaskedTensor<T> x) {
  return detail::apply("sign", detail::op::sign, x);
}

/// `x * x`. Integers wrap.
template <class T>
[[nodiscard]] MaskedTensor<T> square(MaskedTensor<T> x) {
  return detail::apply("square", detail::op::square, x);
}

/// Rounded down. Integers are unchanged.
template <class T>
[[nodiscard]] MaskedTensor<T> floor(MaskedTensor<T> x) {
  return detail::round_to_whole("floor", detail::op::floor, x);
}

/// Rounded up. Integers are unchanged.
template <class T>
[[nodiscard]] MaskedTensor<T> ceil(MaskedTensor<T> x) {
  return detail::round_to_whole("ceil", detail::op::ceil, x);
}

/// Rounded to the nearest whole number, and halves to the even one. Integers are unchanged.
template <class T>
[[nodiscard]] MaskedTensor<T> round(MaskedTensor<T> x) {
  return detail::round_to_whole("round", detail::op::round, x);
}

/// Rounded towards zero. Integers are unchanged.
template <class T>
[[nodiscard]] MaskedTensor<T> trunc(MaskedTensor<T> x) {
  return detail::round_to_whole("trunc", detail::op::trunc, x);
}

/// `1 / x`, correctly rounded. Integers give `double`.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> reciprocal(MaskedTensor<T> x) {
  return detail::apply("reciprocal", detail::op::reciprocal, x);
}

/// The square root, correctly rounded.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> sqrt(MaskedTensor<T> x) {
  return detail::apply("sqrt", detail::op::sqrt, x);
}

/// `1 / sqrt(x)`, within 2 ulp.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> rsqrt(MaskedTensor<T> x) {
  return detail::apply("rsqrt", detail::op::rsqrt, x);
}

/// The cube root, with the sign of `x`, within 2 ulp.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> cbrt(MaskedTensor<T> x) {
  return detail::apply("cbrt", detail::op::cbrt, x);
}

/// e to the power `x`, within 2 ulp.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> exp(MaskedTensor<T> x) {
  return detail::apply("exp", detail::op::exp, x);
}

/// `exp(x) - 1`, within 2 ulp even near zero.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> expm1(MaskedTensor<T> x) {
  return detail::apply("expm1", detail::op::expm1, x);
}

/// The natural logarithm, within 2 ulp.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> log(MaskedTensor<T> x) {
  return detail::apply("log", detail::op::log, x);
}

/// `log(1 + x)`, within 2 ulp even near zero.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> log1p(MaskedTensor<T> x) {
  return detail::apply("log1p", detail::op::log1p, x);
}

/// The logarithm to base 2, within 2 ulp.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> log2(MaskedTensor<T> x) {
  return detail::apply("log2", detail::op::log2, x);
}

/// The logarithm to base 10, within 2 ulp.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> log10(MaskedTensor<T> x) {
  return detail::apply("log10", detail::op::log10, x);
}

/// The logistic function `1 / (1 + exp(-x))`, within 4 ulp even where that formula overflows.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> sigmoid(MaskedTensor<T> x) {
  return detail::apply("sigmoid", detail::op::sigmoid, x);
}

/// The error function, within 2 ulp.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> erf(MaskedTensor<T> x) {
  return detail::apply("erf", detail::op::erf, x);
}

/// `1 - erf(x)`, within 4 ulp even where that is tiny.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> erfc(MaskedTensor<T> x) {
  return detail::apply("erfc", detail::op::erfc, x);
}

/// True for NaN. A gap stays a gap: ask `x.mask()` about those.
template <class T>
[[nodiscard]] Mask isnan(MaskedTensor<T> x) {
  return detail::apply("isnan", detail::op::isnan, x);
}

/// True for either infinity.
template <class T>
[[nodiscard]] Mask isinf(MaskedTensor<T> x) {
  return detail::apply("isinf", detail::op::isinf, x);
}

/// True for all but NaN and the infinities.
template <class T>
[[nodiscard]] Mask isfinite(MaskedTensor<T> x) {
  return detail::apply("isfinite", detail::op::isfinite, x);
}

}  // namespace mt
