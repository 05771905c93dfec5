// Functors for whole-number division. Where an integer result has no value they give 0 and never trap; the operation
// makes the gap.
#pragma once

#include <cmath>
#include <type_traits>

#include "math/elementary/floating.hpp"
#include "math/elementary/rounding.hpp"
#include "math/functor.hpp"

namespace mt::math {

template <class V>
MT_SHARED_CODE mask_t<V> is_negative(V x) {
  if constexpr (std::is_signed_v<scalar_t<V>>) {
    return x < V(0);
  } else {
    return false;
  }
}

/// Dividing the most negative integer by -1 traps, so that divisor is a special case.
template <class T>
MT_SHARED_CODE bool is_minus_one(T x) {
  return is_negative(x) && x == static_cast<T>(-1);
}

/// Whether truncating division, which left `rest`, rounded up.
template <class V>
MT_SHARED_CODE mask_t<V> rounded_up(V rest, V divisor) {
  return rest != V(0) && is_negative(rest) != is_negative(divisor);
}

struct Fmod : CostlyFunctor<2, Domain::numbers> {
  MT_SHARED_CODE static double exact(double a, double b) { return ::fmod(a, b); }

  template <class V>
  MT_SHARED_CODE static V apply(V a, V b) {
    if constexpr (std::is_integral_v<V>) {
      return b == 0 || is_minus_one(b) ? V(0) : static_cast<V>(a % b);
    } else if constexpr (std::is_floating_point_v<V>) {
      return std::fmod(a, b);
    } else {
      // While the quotient has bits for a fraction, its whole part is right or one too large, and a fused multiply-add
      // gives the rest with no rounding. The C library takes the other lanes, and those whose rest could be
      // subnormal on the way, which flush-to-zero would lose.
      const V size = magnitude(a);
      const mask_t<V> is_rare = mask_t<V>(!Lanes<V>::is_fused) || magnitude(b) == V(infinite<V>) ||
                                magnitude(b) < V(smallest_normal<V> * first_without_fraction<V> * 4) ||
                                size * V(1 / first_without_fraction<V>) >= magnitude(b);
      const V dividend = math::keep<V>(!is_rare, size);
      const V divisor = math::select<V>(is_rare, V(1), magnitude(b));
      const V rest = multiply_add(V(0) - Round::apply(dividend / divisor), divisor, dividend);
      const V result = times_sign_of(rest + math::keep<V>(rest < V(0), divisor), a);
      return Lanes<V>::template mend<Fmod>(result, is_rare, a, b);
    }
  }
};

struct Remainder : CostlyFunctor<2, Domain::numbers> {
  template <class V>
  MT_SHARED_CODE static V apply(V a, V b) {
    const V rest = Fmod::apply(a, b);
    const auto result = static_cast<V>(rest + math::keep<V>(rounded_up(rest, b), b));
    if constexpr (std::is_integral_v<V>) {
      return result;
    } else {
      return math::select<V>(rest == V(0), times_sign_of(V(0), b), result);
    }
  }
};

struct FloorDivide : CostlyFunctor<2, Domain::numbers> {
  template <class V>
  MT_SHARED_CODE static V apply(V a, V b) {
    if constexpr (std::is_integral_v<V>) {
      if (b == 0) return 0;
      if (is_minus_one(b)) return static_cast<V>(0 - static_cast<std::make_unsigned_t<V>>(a));
      return static_cast<V>(a / b - (rounded_up(static_cast<V>(a % b), b) ? 1 : 0));
    } else {
      // Not floor(a / b): 1 / 0.1 rounds to 10, though 0.1 as stored goes into 1 only nine times.
      const mask_t<V> by_zero = b == V(0);
      const V rest = Fmod::apply(math::keep<V>(!by_zero, a), math::select<V>(by_zero, V(1), b));
      const V nearly_whole = (a - rest) / b - math::keep<V>(rounded_up(rest, b), V(1));
      const V below = Floor::apply(nearly_whole);
      const mask_t<V> is_finite = magnitude(below) < V(infinite<V>);
      const V whole = below + math::keep<V>(nearly_whole - math::keep<V>(is_finite, below) > V(0.5), V(1));
      return math::select<V>(whole == V(0), times_sign_of(times_sign_of(V(0), a), b), whole);
    }
  }
};

}  // namespace mt::math
