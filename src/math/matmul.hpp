// The arithmetic that matmul, convolution and attention share on every device.
//
// Operands are copied into tiles and *marked* on the way: a floating gap becomes -0, and a specified zero +0. Neither
// change alters a sum that starts from +0, so tiles are multiplied without reading any mask. That goes wrong only where
// a gap meets an infinity or a NaN, and then it gives NaN. So a sum that is NaN is computed again, leaving out each
// product with a factor of -0.
#pragma once

#include <cstdint>
#include <type_traits>

#include "math/elementary/exponential.hpp"

namespace mt::math {

template <class T>
MT_SHARED_CODE T gap_mark() {
  return std::is_floating_point_v<T> ? static_cast<T>(-0.0) : T(0);
}

/// What a tile holds for an element.
template <class V>
MT_SHARED_CODE V marked(mask_t<V> specified, V x) {
  if constexpr (std::is_floating_point_v<scalar_t<V>>) {
    return math::select<V>(specified, math::keep<V>(specified, x) + V(0), V(gap_mark<scalar_t<V>>()));
  } else {
    return math::keep<V>(specified, x);
  }
}

/// For floating types only: an integer's gap is a zero like any other.
template <class T>
MT_SHARED_CODE bool is_gap_mark(T x) {
  return bits_of(x) == bits_of(gap_mark<T>());
}

template <class T>
MT_SHARED_CODE T add_product(T sum, T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return multiply_add(a, b, sum);
  } else {
    return sum + a * b;
  }
}

/// What an online softmax subtracts from scores whose largest so far is `peak`. While all are -infinity their weights
/// must be 0 and not NaN, since a finite score may yet come.
template <class V>
MT_SHARED_CODE V attention_shift(V peak) {
  return math::keep<V>(peak != V(lowest<scalar_t<V>>), peak);
}

/// `exp(x)` for an `x` that is NaN or at most 0. A result that would be subnormal, or nearly so, is 0.
template <class V>
MT_SHARED_CODE V attention_weight(V x) {
  const V least = constant<V>(-87, -708);
  const V bounded = at_least(x, least);
  const V n = nearest_multiple(bounded, constant<V>(1.4426950408889634));
  const V r = multiply_add(n, V(0) - log_of_two<V>().low, multiply_add(n, V(0) - log_of_two<V>().high, bounded));
  const V power = power_of_two(n);
  return math::keep<V>(!(x < least), multiply_add(multiply_add(r * r, exp_series(r), r), power, power));
}

/// Weights are at most 1, so values that are weighted and summed can overflow where their weighted mean does not. Such
/// a sum is taken again with its weights divided by this, a power of two above the number of `keys`.
template <class T>
MT_SHARED_CODE T attention_unit(std::int64_t keys) {
  T unit = 2;
  for (; keys > 1; keys /= 2) unit *= 2;
  return 2 * unit;
}

/// The weighted mean, from one that was taken in such a `unit`. A mean of finite values is finite, however it rounds.
template <class T>
MT_SHARED_CODE T attention_mean(T in_units, T unit) {
  const T largest = constant<T>(0x1.fffffep127, 0x1.fffffffffffffp1023) / unit;
  return magnitude(in_units) < infinite<T> ? at_least(at_most(in_units, largest), -largest) * unit : in_units;
}

}  // namespace mt::math
