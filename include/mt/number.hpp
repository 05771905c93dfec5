/// \file
/// Single numbers on their way into a tensor, and the literal for a gap.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>

#include "mt/detail/export.hpp"
#include "mt/element.hpp"

namespace mt {

/// The type of `na`.
struct Na {};

/// The literal for an unspecified element.
inline constexpr Na na{};

template <class T>
class Number;

namespace detail {

/// One element of any type, in the first bytes.
using Bits = std::uint64_t;

template <class T>
T from_bits(Bits bits) {
  T value;
  std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

/// A number as the caller wrote it. Calls take this where the manual says `Scalar<T>`, and check it as a `Number<T>`
/// would, so that the error can name the call.
struct Value {
  DType dtype = DType::int64;  ///< `int64`, `uint64` or `float64`
  Bits bits = 0;

  Value() = default;

  template <std::convertible_to<double> U>
  Value(const U& number) {
    if constexpr (std::is_integral_v<U> && sizeof(U) <= sizeof(Bits)) {
      dtype = std::is_signed_v<U> ? DType::int64 : DType::uint64;
      bits = static_cast<Bits>(+number);
    } else {
      dtype = DType::float64;
      bits = std::bit_cast<Bits>(static_cast<double>(number));
    }
  }

  template <class T>
  Value(const Number<T>& number) : Value(number.value()) {}
};

/// `value` as an element of `dtype`. Floating types round; the others throw a ValueError unless they hold it exactly.
MT_API Bits to_element(const char* call, Value value, DType dtype);

}  // namespace detail

/// A number for a tensor of `T`. It takes any arithmetic or half type, and throws a ValueError where an integer `T`
/// cannot hold the value (-1, 2.5, 99999 or NaN for `uint16`) instead of wrapping it.
template <class T>
class Number {
 public:
  /// Rounds to a floating `T`. Any other `T` must hold the number exactly.
  template <std::convertible_to<double> U>
  Number(U number) : value_(detail::from_bits<T>(detail::to_element("Number", number, detail::dtype_of<T>))) {}

  /// The number as a `T`.
  [[nodiscard]] T value() const { return value_; }

 private:
  T value_;
};

/// A `Number<T>` that takes no part in deducing `T`.
template <class T>
using Scalar = std::type_identity_t<Number<T>>;

}  // namespace mt
