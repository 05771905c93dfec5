// Functors that round to a whole number, by arithmetic. SSE2 has no rounding instruction, and those of the other
// instruction sets would gain nothing, since memory sets the speed.
#pragma once

#include "math/elementary/floating.hpp"
#include "math/functor.hpp"

namespace mt::math {

/// Halves go to the even neighbour.
struct Round : Functor<1, Domain::floating> {
  template <class V>
  MT_SHARED_CODE static V apply(V x) {
    const V size = magnitude(x);
    const V shift = math::keep<V>(size < V(first_without_fraction<V>), V(first_without_fraction<V>));
    return times_sign_of((size + shift) - shift, x);
  }
};

struct Floor : Functor<1, Domain::floating> {
  template <class V>
  MT_SHARED_CODE static V apply(V x) {
    const V nearest = Round::apply(x);
    return nearest - math::keep<V>(nearest > x, V(1));
  }
};

struct Ceil : Functor<1, Domain::floating> {
  template <class V>
  MT_SHARED_CODE static V apply(V x) {
    return times_sign_of(Floor::apply(times_sign_of(x, V(-1))), V(-1));
  }
};

struct Trunc : Functor<1, Domain::floating> {
  template <class V>
  MT_SHARED_CODE static V apply(V x) {
    return times_sign_of(Floor::apply(magnitude(x)), x);
  }
};

}  // namespace mt::math
