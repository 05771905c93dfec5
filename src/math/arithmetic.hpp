// Functors for arithmetic that every SIMD unit has.
#pragma once

#include <type_traits>

#include "math/elementary/floating.hpp"
#include "math/functor.hpp"
#include "math/lanes.hpp"

namespace mt::math {

struct Add : Functor<2, Domain::signless> {
  template <class V>
  MT_SHARED_CODE static V apply(V a, V b) {
    return V(a + b);
  }
};

struct Subtract : Functor<2, Domain::signless> {
  template <class V>
  MT_SHARED_CODE static V apply(V a, V b) {
    return V(a - b);
  }
};

struct Multiply : Functor<2, Domain::signless> {
  template <class V>
  MT_SHARED_CODE static V apply(V a, V b) {
    return V(a * b);
  }
};

struct Divide : Functor<2, Domain::floating> {
  template <class V>
  MT_SHARED_CODE static V apply(V a, V b) {
    return a / b;
  }
};

struct Negate : Functor<1, Domain::signless> {
  template <class V>
  MT_SHARED_CODE static V apply(V x) {
    // Not -x, which xsimd writes as a difference for AVX-512. That may give a zero or a NaN the wrong sign.
    if constexpr (std::is_floating_point_v<scalar_t<V>>) {
      return times_sign_of(x, constant<V>(-1));
    } else {
      return V(V(0) - x);
    }
  }
};

/// Gives NaN if either is NaN. The hardware's own minimum would do so for only one of its two operands.
struct Minimum : Functor<2, Domain::numbers> {
  template <class V>
  MT_SHARED_CODE static V apply(V a, V b) {
    return math::select<V>(a < b || is_nan(a), a, b);
  }
};

struct Maximum : Functor<2, Domain::numbers> {
  template <class V>
  MT_SHARED_CODE static V apply(V a, V b) {
    return math::select<V>(a > b || is_nan(a), a, b);
  }
};

struct Clamp : Functor<3, Domain::numbers> {
  template <class V>
  MT_SHARED_CODE static V apply(V x, V low, V high) {
    return Minimum::apply(Maximum::apply(x, low), high);
  }
};

}  // namespace mt::math
