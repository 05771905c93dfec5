// What may stand as an operand, the type to which operands are promoted (in which they *meet*), and the conversions
// between a `MaskedTensor` and the untyped `Tensor` inside it.
#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "mt/detail/operations.hpp"
#include "mt/detail/tensor.hpp"
#include "mt/element.hpp"
#include "mt/number.hpp"

namespace mt {

template <class T>
class MaskedTensor;

namespace detail {

template <class X>
inline constexpr bool is_tensor = false;
template <class T>
inline constexpr bool is_tensor<MaskedTensor<T>> = true;

/// The element type of a tensor, or the nearest one to a number's own type.
template <class X>
struct ElementOf {
  using type = std::conditional_t<Element<X>, X, std::conditional_t<std::is_integral_v<X>, std::int64_t, double>>;
};
template <class T>
struct ElementOf<MaskedTensor<T>> {
  using type = T;
};
template <class T>
struct ElementOf<Number<T>> {
  using type = T;
};
template <class X>
using element_t = typename ElementOf<X>::type;

template <class X>
concept Numeric = std::is_arithmetic_v<X> || Floating<X> || std::same_as<X, Number<element_t<X>>>;

template <class X>
concept TensorOrNumber = is_tensor<X> || Numeric<X>;

/// Tensors and numbers, with at least one tensor among them.
template <class... X>
concept Operands = (TensorOrNumber<X> && ...) && (is_tensor<X> || ...);

/// A branch of `where`, which may also be `na`.
template <class X>
concept Branch = TensorOrNumber<X> || std::same_as<X, Na>;

/// The type in which a tensor of `T` meets a number of type `N`.
template <class T, class N>
using with_number_t = type_of<type_with_number(dtype_of<T>, dtype_of<N>), T>;

template <class A, class B>
constexpr auto common_value() {
  if constexpr (std::same_as<A, Na>) {
    return element_t<B>{};
  } else if constexpr (std::same_as<B, Na>) {
    return element_t<A>{};
  } else if constexpr (is_tensor<A> == is_tensor<B>) {
    return promote_t<element_t<A>, element_t<B>>{};
  } else if constexpr (is_tensor<A>) {
    return with_number_t<element_t<A>, element_t<B>>{};
  } else {
    return with_number_t<element_t<B>, element_t<A>>{};
  }
}

/// The element type in which two operands meet.
template <class A, class B>
using common_t = decltype(common_value<A, B>());

template <class T>
constexpr void require_arithmetic() {
  static_assert(allows_arithmetic(dtype_of<T>),
                "mt: there is no arithmetic on bool tensors; use logical_and, logical_or, logical_xor or logical_not, "
                "or cast to an integer type first");
}

template <class T>
constexpr void require_bitwise() {
  static_assert(allows_bitwise(dtype_of<T>),
                "mt: bitwise operations need bool or integer operands; compare or cast first");
}

/// Refuses at compile time what `is_legal` refuses, with a message that names the way out.
template <TypeRule rule, class T>
constexpr void require_legal() {
  if constexpr (!is_legal(rule, dtype_of<T>)) {
    if constexpr (rule == TypeRule::bitwise) {
      require_bitwise<T>();
    } else {
      require_arithmetic<T>();
    }
  }
}

/// The element type of an elementwise result, for operands that meet in `Common`.
template <TypeRule rule, class Common>
using result_t = type_of<result_type(rule, dtype_of<Common>), Common>;

struct Access {
  template <class T>
  static const Tensor& unwrap(const MaskedTensor<T>& x) {
    return x.tensor_;
  }

  template <class T>
  static Tensor& unwrap(MaskedTensor<T>& x) {
    return x.tensor_;
  }

  template <class T>
  static MaskedTensor<T> wrap(Tensor&& x) {
    return MaskedTensor<T>(Access{}, std::move(x));
  }
};

template <class T>
const Tensor& unwrap(const MaskedTensor<T>& x) {
  return Access::unwrap(x);
}

/// Hands over a by-value parameter, so that the callee may find itself the sole owner of the memory.
template <class T>
Tensor&& take(MaskedTensor<T>& x) {
  return std::move(Access::unwrap(x));
}

template <Numeric N>
Value take(const N& number) {
  return number;
}

inline Na take(Na gap) { return gap; }

template <class T>
MaskedTensor<T> wrap(Tensor&& x) {
  return Access::wrap<T>(std::move(x));
}

}  // namespace detail
}  // namespace mt
