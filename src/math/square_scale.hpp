// Keeping squared deviations within the range of a double. Values are multiplied by a *scale* before they are
// subtracted. There are three scales, and a set of values has the one that suits its largest magnitude, which is the
// smallest that any of them asks for. Ordinary values have the scale 1, and so give the bits that they would without.
#pragma once

#include "math/elementary/floating.hpp"

namespace mt::math {

inline constexpr double scale_of_huge = 0x1p-600;
inline constexpr double scale_of_tiny = 0x1p600;

/// The scale that `x` asks for. Scaled, it is below 2^480, so 2^59 squared deviations have a finite sum. Unless it is
/// zero it is also above 2^-475, and its distance from any other value has a normal square.
template <class V>
MT_SHARED_CODE V square_scale(V x) {
  const V size = magnitude(x);
  return math::select<V>(size >= V(0x1p480), V(scale_of_huge),
                         math::select<V>(size >= V(0x1p-400), V(1), V(scale_of_tiny)));
}

template <class V>
MT_SHARED_CODE V inverse_scale(V scale) {
  return Lanes<V>::from_bits(bits_of(V(1)) + bits_of(V(1)) - bits_of(scale));
}

/// The factor that takes values from one scale to another that is no larger. It is 0 where they become negligible.
template <class V>
MT_SHARED_CODE V rescaling(V from, V to) {
  return to * inverse_scale(from);
}

}  // namespace mt::math
