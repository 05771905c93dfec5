/// \file
/// Elementwise comparisons, and logical and bitwise operations.
///
/// Operands broadcast, and either may be a number. Apart from the Kleene operations, the result is specified where
/// both operands are. An integer that the tensor's type cannot hold still compares exactly.
#pragma once

#include "mt/detail/apply.hpp"
#include "mt/tensor.hpp"

namespace mt {

namespace detail {

/// Three-valued "or" if `decisive` is true, and "and" if it is false.
MT_API Tensor kleene(const char* call, Operand a, Operand b, bool decisive);

/// An operand of a logical operation.
struct Truth : Operand {
  Truth(Mask x) : Operand(take(x)) {}
  Truth(std::initializer_list<Mask::Literal> items) : Truth(Mask(items)) {}
  template <std::same_as<bool> B>
  Truth(B value) : Operand(Value(value)) {}
};

inline Mask logical(const char* call, Operation operation, Truth& a, Truth& b) {
  return wrap<bool>(binary({call, operation, DType::boolean, DType::boolean}, std::move(a), std::move(b), Join::both));
}

}  // namespace detail

///@{
/// Compares each pair; a gap where either is. Only `!=` is true for NaN. For one answer about two whole tensors, use
/// `identical`.
template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] Mask operator==(A a, B b) {
  return detail::apply("operator==", detail::op::equal, a, b);
}

template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] Mask operator!=(A a, B b) {
  return detail::apply("operator!=", detail::op::not_equal, a, b);
}

template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] Mask operator<(A a, B b) {
  return detail::apply("operator<", detail::op::less, a, b);
}

template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] Mask operator<=(A a, B b) {
  return detail::apply("operator<=", detail::op::less_equal, a, b);
}

template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] Mask operator>(A a, B b) {
  return detail::apply("operator>", detail::op::greater, a, b);
}

template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] Mask operator>=(A a, B b) {
  return detail::apply("operator>=", detail::op::greater_equal, a, b);
}
///@}

/// Bitwise on integers, and `logical_and` on masks.
template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto operator&(A a, B b) {
  return detail::apply("operator&", detail::op::bit_and, a, b);
}

/// Bitwise on integers, and `logical_or` on masks.
template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto operator|(A a, B b) {
  return detail::apply("operator|", detail::op::bit_or, a, b);
}

/// Bitwise on integers, and `logical_xor` on masks.
template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto operator^(A a, B b) {
  return detail::apply("operator^", detail::op::bit_xor, a, b);
}

/// True where `x` is zero or false, with the same gaps.
template <class T>
[[nodiscard]] Mask operator!(MaskedTensor<T> x) {
  bool zero = false;
  return detail::apply("operator!", detail::op::equal, x, zero);
}

/// Bitwise on integers, and `logical_not` on masks.
template <class T>
[[nodiscard]] MaskedTensor<T> operator~(MaskedTensor<T> x) {
  if constexpr (std::same_as<T, bool>) {
    return !std::move(x);
  } else {
    return detail::apply("operator~", detail::op::bit_not, x);
  }
}

/// The opposite of each value, with the same gaps.
[[nodiscard]] inline Mask logical_not(Mask x) { return !std::move(x); }

/// "And" of masks or `bool`s; a gap where either has one, even beside false.
[[nodiscard]] inline Mask logical_and(detail::Truth a, detail::Truth b) {
  return detail::logical("logical_and", detail::Operation::bit_and, a, b);
}

/// "Or" of masks or `bool`s; a gap where either has one, even beside true.
[[nodiscard]] inline Mask logical_or(detail::Truth a, detail::Truth b) {
  return detail::logical("logical_or", detail::Operation::bit_or, a, b);
}

/// "Exclusive or" of masks or `bool`s; a gap where either has one.
[[nodiscard]] inline Mask logical_xor(detail::Truth a, detail::Truth b) {
  return detail::logical("logical_xor", detail::Operation::bit_xor, a, b);
}

/// "And" that reads a gap as unknown: false beside a gap is false.
[[nodiscard]] inline Mask kleene_and(detail::Truth a, detail::Truth b) {
  return detail::wrap<bool>(detail::kleene("kleene_and", std::move(a), std::move(b), false));
}

/// "Or" that reads a gap as unknown: true beside a gap is true.
[[nodiscard]] inline Mask kleene_or(detail::Truth a, detail::Truth b) {
  return detail::wrap<bool>(detail::kleene("kleene_or", std::move(a), std::move(b), true));
}

}  // namespace mt
