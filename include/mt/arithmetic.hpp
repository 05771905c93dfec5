/// \file
/// Elementwise arithmetic.
///
/// Operands broadcast, and either may be a number. The result is specified where both operands are, unless a `Join`
/// says otherwise. Floating arithmetic is IEEE and never makes a gap; integer overflow wraps.
#pragma once

#include "mt/detail/apply.hpp"
#include "mt/join.hpp"
#include "mt/tensor.hpp"

namespace mt {

/// `a + b`. Under `Join::either` a lone gap counts as 0.
template <class A, class B = A>
  requires detail::Operands<A, B>
[[nodiscard]] auto add(A a, B b, Join join = Join::both) {
  return detail::apply("add", detail::op::add, a, b, join);
}

/// `a - b`. Under `Join::either` a lone gap counts as 0.
template <class A, class B = A>
  requires detail::Operands<A, B>
[[nodiscard]] auto subtract(A a, B b, Join join = Join::both) {
  return detail::apply("subtract", detail::op::subtract, a, b, join);
}

/// `a * b`. Under `Join::either` a lone gap counts as 1.
template <class A, class B = A>
  requires detail::Operands<A, B>
[[nodiscard]] auto multiply(A a, B b, Join join = Join::both) {
  return detail::apply("multiply", detail::op::multiply, a, b, join);
}

/// True division: integers give `double`. Under `Join::either` a lone gap counts as 1.
template <class A, class B = A>
  requires detail::Operands<A, B>
[[nodiscard]] auto divide(A a, B b, Join join = Join::both) {
  return detail::apply("divide", detail::op::divide, a, b, join);
}

/// The smaller operand, or NaN if either is. Under `Join::either` a lone value is the result.
template <class A, class B = A>
  requires detail::Operands<A, B>
[[nodiscard]] auto minimum(A a, B b, Join join = Join::both) {
  return detail::apply("minimum", detail::op::minimum, a, b, join);
}

/// The larger operand, or NaN if either is. Under `Join::either` a lone value is the result.
template <class A, class B = A>
  requires detail::Operands<A, B>
[[nodiscard]] auto maximum(A a, B b, Join join = Join::both) {
  return detail::apply("maximum", detail::op::maximum, a, b, join);
}

/// The quotient, rounded down. For integers, a gap where the divisor is zero.
template <class A, class B = A>
  requires detail::Operands<A, B>
[[nodiscard]] auto floor_divide(A a, B b) {
  return detail::apply("floor_divide", detail::op::floor_divide, a, b);
}

/// What `floor_divide` leaves, with the sign of the divisor. For integers, a gap where the divisor is zero.
template <class A, class B = A>
  requires detail::Operands<A, B>
[[nodiscard]] auto remainder(A a, B b) {
  return detail::apply("remainder", detail::op::remainder, a, b);
}

/// What truncating division leaves, with the sign of `a`. For integers, a gap where the divisor is zero.
template <class A, class B = A>
  requires detail::Operands<A, B>
[[nodiscard]] auto fmod(A a, B b) {
  return detail::apply("fmod", detail::op::fmod, a, b);
}

/// `a` to the power `b`, within 2 ulp. For integers it wraps, and is a gap where the exponent is negative.
template <class A, class B = A>
  requires detail::Operands<A, B>
[[nodiscard]] auto pow(A a, B b) {
  return detail::apply("pow", detail::op::pow, a, b);
}

/// The magnitude of `a` with the sign bit of `b`. Integers give `double`.
template <class A, class B = A>
  requires detail::Operands<A, B>
[[nodiscard]] auto copysign(A a, B b) {
  return detail::apply("copysign", detail::op::copysign, a, b);
}

/// `add(a, b)`; a gap where either is.
template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto operator+(A a, B b) {
  return detail::apply("operator+", detail::op::add, a, b);
}

/// `subtract(a, b)`; a gap where either is.
template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto operator-(A a, B b) {
  return detail::apply("operator-", detail::op::subtract, a, b);
}

/// `multiply(a, b)`; a gap where either is.
template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto operator*(A a, B b) {
  return detail::apply("operator*", detail::op::multiply, a, b);
}

/// `divide(a, b)`; a gap where either is.
template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto operator/(A a, B b) {
  return detail::apply("operator/", detail::op::divide, a, b);
}

/// `remainder(a, b)`; a gap where either is, or where an integer divisor is zero.
template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto operator%(A a, B b) {
  return detail::apply("operator%", detail::op::remainder, a, b);
}

/// The negative, with the same gaps.
template <class T>
[[nodiscard]] MaskedTensor<T> operator-(MaskedTensor<T> x) {
  return detail::apply("operator-", detail::op::negate, x);
}

/// `minimum(maximum(x, low), high)`. Each bound is a tensor or a number, and a gap in one is a gap in the result.
template <class T, detail::TensorOrNumber Low, detail::TensorOrNumber High>
[[nodiscard]] auto clamp(MaskedTensor<T> x, Low low, High high) {
  using R = detail::common_of_three_t<MaskedTensor<T>, Low, High>;
  return detail::wrap<R>(detail::ternary({"clamp", detail::Operation::clamp, detail::dtype_of<R>, detail::dtype_of<R>},
                                         detail::take(x), detail::take(low), detail::take(high)));
}

}  // namespace mt
