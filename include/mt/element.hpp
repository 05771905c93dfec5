/// \file
/// The thirteen element types, and the types that operations on them give.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "mt/detail/dtype.hpp"
#include "mt/half.hpp"

namespace mt {

/// Extents, strides and positions.
using index_t = std::int64_t;

namespace detail {

template <class T, class... Choices>
concept OneOf = (std::same_as<T, Choices> || ...);

template <class T>
concept Floating = OneOf<T, float16, bfloat16, float, double>;

}  // namespace detail

/// Any integer type but `bool` and the character types.
template <class I>
concept Integer = std::integral<I> && sizeof(I) <= sizeof(index_t) &&
                  !detail::OneOf<std::remove_cv_t<I>, bool, char, wchar_t, char8_t, char16_t, char32_t>;

/// What a tensor can hold: `bool`, an integer of 8 to 64 bits, `float16`, `bfloat16`, `float` or `double`.
template <class T>
concept Element = std::same_as<T, std::remove_cv_t<T>> && (std::same_as<T, bool> || Integer<T> || detail::Floating<T>);

namespace detail {

template <std::size_t Bytes>
using signed_t = std::conditional_t<
    Bytes == 1, std::int8_t,
    std::conditional_t<Bytes == 2, std::int16_t, std::conditional_t<Bytes == 4, std::int32_t, std::int64_t>>>;

/// The `DType` of an element type. Any other type counts as the integer of its size, or else as `int64`.
template <class T>
inline constexpr DType dtype_of = [] {
  if constexpr (std::same_as<T, bool>) return DType::boolean;
  if constexpr (std::same_as<T, float16>) return DType::float16;
  if constexpr (std::same_as<T, bfloat16>) return DType::bfloat16;
  if constexpr (std::same_as<T, float>) return DType::float32;
  if constexpr (std::same_as<T, double>) return DType::float64;
  if constexpr (std::integral<T>) return integer_type(sizeof(T) < 8 ? sizeof(T) : 8, std::is_signed_v<T>);
  return DType::int64;
}();

template <DType dtype, class First, class... Others>
constexpr auto first_of_type() {
  if constexpr (dtype_of<First> == dtype) {
    return First{};
  } else {
    return first_of_type<dtype, Others...>();
  }
}

/// The C++ type for `dtype`. One of `Preferred` is taken if it fits, so that `long long` does not turn into `long`.
template <DType dtype, class... Preferred>
using type_of =
    decltype(first_of_type<dtype, Preferred..., double, float, std::int64_t, std::uint64_t, std::int32_t, std::uint32_t,
                           std::int16_t, std::uint16_t, std::int8_t, std::uint8_t, bool, float16, bfloat16>());

template <class A, class B>
constexpr auto promoted_value() {
  constexpr DType a = dtype_of<A>;
  constexpr DType b = dtype_of<B>;
  static_assert(can_promote(a, b), "mt: no integer holds both uint64 and a signed type; mt::cast one of the operands");
  if constexpr (is_integer(a) && is_integer(b) && is_signed_integer(a) != is_signed_integer(b)) {
    return type_of<promoted_type(a, b)>{};
  } else {
    return type_of<promoted_type(a, b), A, B>{};
  }
}

}  // namespace detail

/// The type of a mean or a quotient: `T` if it is floating, else `double`.
template <class T>
using real_t = detail::type_of<detail::real_type(detail::dtype_of<T>)>;

/// The type of a sum: `T` if it is floating, else 64 bits of the same signedness (`int64` for `bool`).
template <class T>
using sum_t = detail::type_of<detail::sum_type(Element<T> || Integer<T> ? detail::dtype_of<T> : detail::DType::int64)>;

/// The type in which two tensors meet: the narrowest integer that holds both, or the wider floating type of the two.
/// The two half types meet in `float`, and `uint64` with a signed type does not compile.
template <class A, class B>
using promote_t = decltype(detail::promoted_value<A, B>());

}  // namespace mt
