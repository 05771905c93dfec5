/// \file
/// Elementwise circular and hyperbolic functions and their inverses. Angles are in radians.
///
/// A result is specified where the operands are: outside its domain a function gives a specified NaN.
#pragma once

#include "mt/detail/apply.hpp"
#include "mt/tensor.hpp"

namespace mt {

/// The sine, within 2 ulp for an angle of any size.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> sin(MaskedTensor<T> x) {
  return detail::apply("sin", detail::op::sin, x);
}

/// The cosine, within 2 ulp for an angle of any size.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> cos(MaskedTensor<T> x) {
  return detail::apply("cos", detail::op::cos, x);
}

/// The tangent, within 4 ulp for an angle of any size.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> tan(MaskedTensor<T> x) {
  return detail::apply("tan", detail::op::tan, x);
}

/// The inverse sine, from -pi/2 to pi/2, within 2 ulp.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> asin(MaskedTensor<T> x) {
  return detail::apply("asin", detail::op::asin, x);
}

/// The inverse cosine, from 0 to pi, within 2 ulp.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> acos(MaskedTensor<T> x) {
  return detail::apply("acos", detail::op::acos, x);
}

/// The inverse tangent, from -pi/2 to pi/2, within 2 ulp.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> atan(MaskedTensor<T> x) {
  return detail::apply("atan", detail::op::atan, x);
}

/// The angle of the point (x, y), from -pi to pi, within 4 ulp. Either operand may be a number.
template <class A, class B = A>
  requires detail::Operands<A, B>
[[nodiscard]] auto atan2(A y, B x) {
  return detail::apply("atan2", detail::op::atan2, y, x);
}

/// `sqrt(x * x + y * y)`, within 2 ulp even where the squares overflow or vanish. Either operand may be a number.
template <class A, class B = A>
  requires detail::Operands<A, B>
[[nodiscard]] auto hypot(A x, B y) {
  return detail::apply("hypot", detail::op::hypot, x, y);
}

/// The hyperbolic sine, within 4 ulp.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> sinh(MaskedTensor<T> x) {
  return detail::apply("sinh", detail::op::sinh, x);
}

/// The hyperbolic cosine, within 4 ulp.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> cosh(MaskedTensor<T> x) {
  return detail::apply("cosh", detail::op::cosh, x);
}

/// The hyperbolic tangent, within 2 ulp.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> tanh(MaskedTensor<T> x) {
  return detail::apply("tanh", detail::op::tanh, x);
}

/// The inverse hyperbolic sine, within 4 ulp.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> asinh(MaskedTensor<T> x) {
  return detail::apply("asinh", detail::op::asinh, x);
}

/// The inverse hyperbolic cosine, within 4 ulp.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> acosh(MaskedTensor<T> x) {
  return detail::apply("acosh", detail::op::acosh, x);
}

/// The inverse hyperbolic tangent, within 4 ulp.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> atanh(MaskedTensor<T> x) {
  return detail::apply("atanh", detail::op::atanh, x);
}

}  // namespace mt
