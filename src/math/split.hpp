// Sums that a plain double would get wrong: of doubles that overflow on the way, and of 64-bit integers, which it would
// round. Each term is *split* into a high and a low part, and the parts are summed apart:
//
//     SplitTotal<double> total;
//     total += SplitTotal<double>::of(1e308);
//     total += SplitTotal<double>::of(1e308);
//     const double mean = total.over(2);
//
// An ordinary term is all low part, so a sum of such terms has the bits of the plain sum.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/dtype.hpp"
#include "math/elementary/floating.hpp"

namespace mt::math {

constexpr bool is_long_integer(detail::DType dtype) { return is_integer(dtype) && size_of(dtype) == sizeof(double); }

template <class T>
concept LongInteger = std::is_integral_v<T> && sizeof(T) == sizeof(double);

/// An element as a `Lane`, except that a 64-bit integer travels in a double with its bits unchanged.
template <class Lane, class T>
MT_SHARED_CODE Lane carried(T x) {
  if constexpr (std::is_same_v<Lane, double> && LongInteger<T>) {
    return Lanes<double>::from_bits(static_cast<std::uint64_t>(x));
  } else {
    return static_cast<Lane>(x);
  }
}

/// The integers whose bits `x` carries, exactly: a multiple of 2^32, and a rest of at most 2^31 in magnitude.
template <class V>
MT_SHARED_CODE Pair<V> split_integer(V x, bool is_signed) {
  using Bits = typename Lanes<V>::Bits;
  // A number that is put in the fraction of a power of two adds itself to its value, which needs no conversion.
  const Bits high_zero = bits_of(V(is_signed ? 0x1p84 + 0x1p63 : 0x1p84));
  const Bits low_zero = bits_of(V(0x1p52 + 0x1p31));
  const Bits bits = bits_of(x);
  const Bits high = ((bits >> 32) ^ high_zero) + ((bits >> 31) & Bits(1));
  const Bits low = (bits & Bits(0xffffffff)) ^ low_zero;
  return {Lanes<V>::from_bits(high) - Lanes<V>::from_bits(high_zero),
          Lanes<V>::from_bits(low) - Lanes<V>::from_bits(low_zero)};
}

/// `integer - base`, which is exact if the two are near each other.
template <class V>
MT_SHARED_CODE V distance_from(V base, Pair<V> integer) {
  return (integer.high - base) + integer.low;
}

/// No tensor has enough terms below this magnitude for their sum to overflow.
inline constexpr double huge_term = 0x1p960;

/// The unit of a `SplitTotal`'s high part, in which no term is huge.
inline constexpr double high_unit = 0x1p64;

/// The sum `high * high_unit + low`. That of integers is exact for up to 2^21 terms, and beyond that rounds only its
/// parts, as a plain sum of 32-bit integers would.
template <class V>
struct SplitTotal {
  V high = V(0);
  V low = V(0);

  MT_SHARED_CODE static SplitTotal of(V x) {
    const mask_t<V> is_huge = magnitude(x) >= V(huge_term);
    return {keep<V>(is_huge, x) * V(1 / high_unit), keep<V>(!is_huge, x)};
  }

  MT_SHARED_CODE static SplitTotal of(Pair<V> integer) { return {integer.high * V(1 / high_unit), integer.low}; }

  /// For an `x` that carries elements of type `T`.
  template <class T>
  MT_SHARED_CODE static SplitTotal of_element(V x) {
    if constexpr (LongInteger<T>) {
      return of(split_integer(x, std::is_signed_v<T>));
    } else {
      return of(x);
    }
  }

  MT_SHARED_CODE void operator+=(const SplitTotal& other) {
    high += other.high;
    low += other.low;
  }

  /// The sum is `in_units() * unit()`, of which the first is finite if the terms were.
  [[nodiscard]] MT_SHARED_CODE V unit() const { return math::select<V>(fits(), V(1), V(high_unit)); }

  [[nodiscard]] MT_SHARED_CODE V in_units() const {
    return math::select<V>(fits(), V(high_unit), V(1)) * high + math::select<V>(fits(), V(1), V(1 / high_unit)) * low;
  }

  [[nodiscard]] MT_SHARED_CODE V over(V divisor) const { return in_units() / divisor * unit(); }

 private:
  [[nodiscard]] MT_SHARED_CODE mask_t<V> fits() const { return magnitude(high) < V(huge_term / 2); }
};

}  // namespace mt::math
