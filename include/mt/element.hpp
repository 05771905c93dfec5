/// \file
/// The thirteen element types, and the types that operations on them give.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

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

template <class A, class B>
constexpr auto promoted_value() {
  if constexpr (std::same_as<A, B> || std::same_as<B, bool> || (Floating<A> && !Floating<B>)) {
    return A{};
  } else if constexpr (std::same_as<A, bool> || (Floating<B> && !Floating<A>)) {
    return B{};
  } else if constexpr (Floating<A>) {
    return std::conditional_t<OneOf<double, A, B>, double, float>{};
  } else if constexpr (std::is_signed_v<A> == std::is_signed_v<B>) {
    return std::conditional_t<(sizeof(A) >= sizeof(B)), A, B>{};
  } else {
    constexpr std::size_t signed_bytes = std::is_signed_v<A> ? sizeof(A) : sizeof(B);
    constexpr std::size_t unsigned_bytes = std::is_signed_v<A> ? sizeof(B) : sizeof(A);
    static_assert(unsigned_bytes < sizeof(std::uint64_t),
                  "mt: no integer holds both uint64 and a signed type; mt::cast one of the operands");
    return signed_t<(signed_bytes > unsigned_bytes ? signed_bytes : 2 * unsigned_bytes)>{};
  }
}

/// An element type at run time.
enum class DType : std::uint8_t {
  boolean,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  bfloat16,
  float32,
  float64
};

template <Element T>
inline constexpr DType dtype_of = [] {
  if constexpr (std::same_as<T, bool>) return DType::boolean;
  if constexpr (std::same_as<T, float16>) return DType::float16;
  if constexpr (std::same_as<T, bfloat16>) return DType::bfloat16;
  if constexpr (std::same_as<T, float>) return DType::float32;
  if constexpr (std::same_as<T, double>) return DType::float64;
  return static_cast<DType>(2 * std::countr_zero(sizeof(T)) + (std::is_signed_v<T> ? 1 : 2));
}();

}  // namespace detail

/// The type of a mean or a quotient: `T` if it is floating, else `double`.
template <class T>
using real_t = std::conditional_t<detail::Floating<T>, T, double>;

/// The type of a sum: `T` if it is floating, else 64 bits of the same signedness (`int64` for `bool`).
template <class T>
using sum_t = std::conditional_t<detail::Floating<T>, T,
                                 std::conditional_t<Integer<T> && std::is_unsigned_v<T>, std::uint64_t, std::int64_t>>;

/// The type in which two tensors meet: the narrowest integer that holds both, or the wider floating type of the two.
/// The two half types meet in `float`, and `uint64` with a signed type does not compile.
template <class A, class B>
using promote_t = decltype(detail::promoted_value<A, B>());

}  // namespace mt
