// The typed side of an elementwise call: work out the types, and hand the operands to the compiled library.
#pragma once

#include "mt/detail/operands.hpp"
#include "mt/detail/operations.hpp"
#include "mt/tensor.hpp"

namespace mt::detail {

/// Tensors meet first and numbers after them, so that a number stays weak wherever it stands.
template <class X, class A, class B>
using common_of_three_t =
    common_t<MaskedTensor<common_t<X, std::conditional_t<is_tensor<A>, A, B>>>, std::conditional_t<is_tensor<A>, B, A>>;

template <class R, class T>
MaskedTensor<R> apply(const char* call, Operation operation, MaskedTensor<T>& x) {
  return wrap<R>(unary({call, operation, dtype_of<T>, dtype_of<R>}, take(x)));
}

template <class R, class A, class B>
MaskedTensor<R> apply(const char* call, Operation operation, A& a, B& b, Join join) {
  using Common = common_t<A, B>;
  return wrap<R>(binary({call, operation, dtype_of<Common>, dtype_of<R>}, take(a), take(b), join));
}

/// Integers are whole already, so they need no kernel. The cast copies only memory that is borrowed.
template <class T>
MaskedTensor<T> round_to_whole(const char* call, Operation operation, MaskedTensor<T>& x) {
  if constexpr (Floating<T>) {
    return apply<T>(call, operation, x);
  } else {
    return wrap<T>(cast_checked(call, take(x), dtype_of<T>));
  }
}

template <class A, class B>
auto combine(const char* call, Operation operation, A& a, B& b, Join join = Join::both) {
  return apply<common_t<A, B>>(call, operation, a, b, join);
}

template <class A, class B>
auto arithmetic(const char* call, Operation operation, A& a, B& b, Join join = Join::both) {
  require_arithmetic<common_t<A, B>>();
  return combine(call, operation, a, b, join);
}

template <class A, class B>
auto real_arithmetic(const char* call, Operation operation, A& a, B& b, Join join = Join::both) {
  require_arithmetic<common_t<A, B>>();
  return apply<real_t<common_t<A, B>>>(call, operation, a, b, join);
}

template <class A, class B>
auto bitwise(const char* call, Operation operation, A& a, B& b) {
  require_bitwise<common_t<A, B>>();
  return combine(call, operation, a, b);
}

template <class A, class B>
Mask compare(const char* call, Operation operation, A& a, B& b) {
  return apply<bool>(call, operation, a, b, Join::both);
}

}  // namespace mt::detail
