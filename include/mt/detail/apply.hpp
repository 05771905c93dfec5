// The typed side of an elementwise call: work out the types, and hand the operands to the compiled library.
#pragma once

#include "mt/detail/elementwise.hpp"
#include "mt/detail/operands.hpp"
#include "mt/tensor.hpp"

namespace mt::detail {

/// The promoted type of three operands. Tensors are promoted first and plain numbers after them, so that the order of
/// the operands does not change the type.
template <class X, class A, class B>
using common_of_three_t =
    common_t<MaskedTensor<common_t<X, std::conditional_t<is_tensor<A>, A, B>>>, std::conditional_t<is_tensor<A>, B, A>>;

template <TypeRule rule, class T>
auto apply(const char* call, RuledOperation<rule> ruled, MaskedTensor<T>& x) {
  require_legal<rule, T>();
  using Result = result_t<rule, T>;
  return wrap<Result>(unary({call, ruled.operation, dtype_of<T>, dtype_of<Result>}, take(x)));
}

template <TypeRule rule, class A, class B>
auto apply(const char* call, RuledOperation<rule> ruled, A& a, B& b, Join join = Join::both) {
  using Common = common_t<A, B>;
  require_legal<rule, Common>();
  using Result = result_t<rule, Common>;
  return wrap<Result>(binary({call, ruled.operation, dtype_of<Common>, dtype_of<Result>}, take(a), take(b), join));
}

/// Integers are whole already, so they need no kernel. The cast copies only memory that is borrowed.
template <class T>
MaskedTensor<T> round_to_whole(const char* call, RuledOperation<TypeRule::same> ruled, MaskedTensor<T>& x) {
  if constexpr (Floating<T>) {
    return apply(call, ruled, x);
  } else {
    return wrap<T>(cast_checked(call, take(x), dtype_of<T>));
  }
}

}  // namespace mt::detail
