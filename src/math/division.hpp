// Functors for whole-number division. Where an integer result has no value they give 0 and never trap; the operation
// makes the gap.
#pragma once

#include <cmath>
#include <type_traits>

#include "math/functor.hpp"
#include "math/lanes.hpp"

namespace mt::math {

template <class T>
MT_SHARED_CODE bool is_negative(T x) {
  if constexpr (std::is_signed_v<T>) {
    return x < 0;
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
template <class T>
MT_SHARED_CODE bool rounded_up(T rest, T divisor) {
  return rest != 0 && is_negative(rest) != is_negative(divisor);
}

struct Fmod : ScalarFunctor<2, Domain::numbers> {
  template <class T>
  MT_SHARED_CODE static T apply(T a, T b) {
    if constexpr (std::is_floating_point_v<T>) {
      return std::fmod(a, b);
    } else {
      return b == 0 || is_minus_one(b) ? T(0) : static_cast<T>(a % b);
    }
  }
};

struct Remainder : ScalarFunctor<2, Domain::numbers> {
  template <class T>
  MT_SHARED_CODE static T apply(T a, T b) {
    const T rest = Fmod::apply(a, b);
    if constexpr (std::is_floating_point_v<T>) {
      if (rest == 0) return std::copysign(T(0), b);
    }
    return rounded_up(rest, b) ? static_cast<T>(rest + b) : rest;
  }
};

struct FloorDivide : ScalarFunctor<2, Domain::numbers> {
  template <class T>
  MT_SHARED_CODE static T apply(T a, T b) {
    if constexpr (std::is_floating_point_v<T>) {
      if (b == 0) return a / b;
      // Not floor(a / b): 1 / 0.1 rounds to 10, though 0.1 as stored goes into 1 only nine times.
      const T rest = std::fmod(a, b);
      const T nearly_whole = (a - rest) / b - (rounded_up(rest, b) ? T(1) : T(0));
      if (nearly_whole == 0) return std::copysign(T(0), a / b);
      const T below = std::floor(nearly_whole);
      return nearly_whole - below > T(0.5) ? below + 1 : below;
    } else {
      if (b == 0) return 0;
      if (is_minus_one(b)) return static_cast<T>(0 - static_cast<std::make_unsigned_t<T>>(a));
      return static_cast<T>(a / b - (rounded_up(static_cast<T>(a % b), b) ? 1 : 0));
    }
  }
};

}  // namespace mt::math
