// Functors for arithmetic that every SIMD unit has.
#pragma once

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
    // Not -x: xsimd writes that as 0 - x for AVX-512, which loses the sign of a zero.
    return V(V(static_cast<scalar_t<V>>(-0.0)) - x);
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
