// Division and powers of whole batches of integers, for which SIMD units have no instruction. The results are those of
// the functors in `math/division.hpp` and `math/elementary/power.hpp`, which take one value.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "cpu/runtime/kernels/batch_lanes.hpp"
#include "math/division.hpp"
#include "math/elementary/power.hpp"

namespace mt::cpu::MT_ISA {

/// The compiler's own vectors: xsimd multiplies 64-bit lanes one at a time.
template <class T>
using Vector [[gnu::vector_size(vector_bytes)]] = T;

template <class T, class From>
MT_INLINE Vector<T> as_vector(From x) {
  return __builtin_bit_cast(Vector<T>, x);
}

template <class T, class From>
MT_INLINE Batch<T> as_batch(From x) {
  return __builtin_bit_cast(typename Batch<T>::register_type, x);
}

template <class From>
MT_INLINE bool has_set_bit(From x) {
  return xsimd::any(as_batch<std::uint32_t>(x) != Batch<std::uint32_t>(0));
}

/// `a / b` by a division of `Real`s, which is exact enough for numbers with no more bits than their fraction has.
template <class Real, class T>
MT_INLINE Vector<T> quotient_in(Vector<T> a, Vector<T> b) {
  using Reals [[gnu::vector_size(lanes<T> * sizeof(Real))]] = Real;
  return __builtin_convertvector(__builtin_convertvector(a, Reals) / __builtin_convertvector(b, Reals), Vector<T>);
}

/// `a / b`, rounded towards zero. No lane of `b` is 0 or -1.
template <class T>
MT_INLINE Vector<T> quotient(Vector<T> a, Vector<T> b) {
  using U = unsigned_t<T>;
  if constexpr (sizeof(T) == 1) {
    Vector<U> bytes = {};
    for (int shift = 0; shift < 32; shift += 8) {
      const auto byte = [&](Vector<T> x) __attribute__((always_inline)) { return as_vector<int>(x) >> shift & 0xff; };
      bytes |= as_vector<U>(as_vector<unsigned>(quotient_in<float, int>(byte(a), byte(b))) << shift);
    }
    return bytes;
  } else {
    using Real = std::conditional_t<sizeof(T) == sizeof(float), float, double>;
    using Signed = std::make_signed_t<T>;
    // Adding this makes a small number of either sign positive.
    constexpr U offset = std::is_signed_v<T> ? U{1} << (math::fraction_bits<Real> - 1) : 0;
    const Vector<U> x = as_vector<U>(a) + offset;
    const Vector<U> y = as_vector<U>(b) + offset;
    const bool are_small = !has_set_bit((x | y) >> math::fraction_bits<Real>);
    if constexpr (sizeof(T) == sizeof(float)) {
      if (!are_small) return quotient_in<double, T>(a, b);
      return as_vector<T>(quotient_in<float, Signed>(as_vector<Signed>(a), as_vector<Signed>(b)));
    } else {
      if (!are_small) return a / b;
      // Before AVX-512 these lanes have no conversion. But the low bits of a sum with 2^52 are its other term.
      const Batch<double> shift(math::first_without_fraction<double> + offset);
      const Vector<U> top = as_vector<U>(shift) - offset;
      const Batch<double> ratio = (as_batch<double>(x | top) - shift) / (as_batch<double>(y | top) - shift);
      return as_vector<T>(as_vector<U>(xsimd::trunc(ratio) + shift) - as_vector<U>(shift));
    }
  }
}

template <detail::OneOf<math::Fmod, math::Remainder, math::FloorDivide> Functor, std::integral T>
MT_INLINE Batch<T> apply_to_integers(Batch<T> dividend, Batch<T> divisor) {
  using U = unsigned_t<T>;
  const Vector<U> b = as_vector<U>(divisor);
  // Both 0 and -1 give way to 1, and the dividend is negated for the latter.
  const Vector<U> by_zero = as_vector<U>(b == 0);
  const Vector<U> by_minus_one = std::is_signed_v<T> ? as_vector<U>(~b == 0) : Vector<U>{};
  const Vector<U> a = ((as_vector<U>(dividend) & ~by_zero) ^ by_minus_one) - by_minus_one;
  const Vector<U> safe = (b ^ by_minus_one) - (by_zero | by_minus_one);
  const Vector<U> whole = as_vector<U>(quotient<T>(as_vector<T>(a), as_vector<T>(safe)));
  const Vector<U> rest = a - whole * safe;
  const Vector<U> rounded_up = as_vector<U>(rest != 0) & as_vector<U>(as_vector<T>(rest ^ safe) < Vector<T>{});
  if constexpr (std::is_same_v<Functor, math::FloorDivide>) return as_batch<T>(whole + rounded_up);
  return as_batch<T>(std::is_same_v<Functor, math::Fmod> ? rest : rest + (safe & rounded_up));
}

template <std::same_as<math::Pow> Functor, std::integral T>
MT_INLINE Batch<T> apply_to_integers(Batch<T> base, Batch<T> exponent) {
  using U = unsigned_t<T>;
  const Vector<U> is_valid = as_vector<U>(as_vector<T>(exponent) >= Vector<T>{});
  Vector<U> rest = as_vector<U>(exponent) & is_valid;
  Vector<U> square = as_vector<U>(base);
  Vector<U> power = (rest & 1) != 0 ? square : is_valid & 1;
  while (has_set_bit(rest >>= 1)) {
    square *= square;
    power = (rest & 1) != 0 ? power * square : power;
  }
  return as_batch<T>(power);
}

}  // namespace mt::cpu::MT_ISA
