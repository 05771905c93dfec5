// The arithmetic of softmax, for a batch or a single value.
//
// The *weight* of an element is `exp(x - largest)`, where `largest` is the maximum of its line, and its result is that
// weight over the line's total. Gaps take part as minus infinity, whose weight is zero. A kernel may find the maximum
// and the total in one pass (an online softmax), calling `reweighed` whenever the maximum rises.
//
// Beside the weight of the maximum, small weights would be rounded away, and yet they are all of its log-softmax. So a
// kernel sums the *excess* instead: the total less one `top_weight`. That of no elements is `-top_weight`.
#pragma once

#include <limits>

#include "math/elementary/exponential.hpp"
#include "math/elementary/logarithm.hpp"

namespace mt::math {

/// Weights are held multiplied by 2 to this power. So they are normal numbers wherever the result is not zero, and only
/// the last multiplication can underflow.
inline constexpr int weight_exponent = 64;
inline constexpr double weight_unit = 0x1p-64;
inline constexpr double top_weight = 1 / weight_unit;

/// Where the search for the largest value starts. It is finite, so that it can be subtracted from a gap.
template <class V>
inline constexpr scalar_t<V> least_finite = std::numeric_limits<scalar_t<V>>::lowest();

template <class V>
MT_SHARED_CODE V logit(V x, mask_t<V> specified) {
  return math::select<V>(specified, x, V(lowest<scalar_t<V>>));
}

/// `exp(difference) / weight_unit`, for a difference from the largest value. NaN gives NaN.
template <class V>
MT_SHARED_CODE V softmax_weight(V difference) {
  constexpr int bias = exponent_bias<V> + weight_exponent;
  // At this bound the exponent's field is zero, and so is the weight.
  return scaled_exponential<weight_exponent>(at_least(difference, constant<V>(-bias * 0.6931471805599453)));
}

/// Rescales a total of weights after the largest value has risen. `V` is of double, or a rising line would pile up
/// rounding errors.
template <class V>
MT_SHARED_CODE V reweighed(V total, V old_largest, V new_largest) {
  // Halved, so that the distance from `least_finite` cannot overflow.
  const V half = at_least(old_largest * V(0.5) - new_largest * V(0.5), V(-1000));
  return total * (softmax_weight(half + half) * V(weight_unit));
}

/// The `factor` for `normalised`, in double: the reciprocal of a line's total, or from its excess the logarithm of the
/// total. No weight at all gives NaN without raising a floating-point exception, since the line may be all gaps.
template <class V>
MT_SHARED_CODE V normaliser(V sum, bool logarithmic) {
  const mask_t<V> is_weightless = sum == V(logarithmic ? -top_weight : 0);
  const V usable = math::select<V>(is_weightless, V(top_weight), sum);
  const V factor = logarithmic ? log_of_one_plus(usable * V(weight_unit), V(0)) : V(1) / usable;
  return math::select<V>(is_weightless, V(undefined<V>), factor);
}

template <class V>
MT_SHARED_CODE V normalised(V x, mask_t<V> specified, V largest, V factor, bool logarithmic) {
  const V difference = logit(x, specified) - largest;
  return math::keep<V>(specified, logarithmic ? difference - factor : softmax_weight(difference) * factor);
}

}  // namespace mt::math
