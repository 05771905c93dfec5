// The arithmetic of `convolve` and `gaussian_filter`. A *cell* is an element of the input or of the result, and a *tap*
// is a weight of the kernel that is neither zero nor a gap.
//
// Each input cell becomes *terms*: 1 and its value, or 0 and 0 for a gap. Weighted sums of the terms give each cell of
// the result its N and its S. Both are linear in the terms, so a kernel that is a product of one for each axis can be
// applied one axis after another, and `FilterRule` divides only at the end.
//
// Sums are doubles, and weights are scaled by a power of two to lie near the middle of their range. So neither a tiny
// weight nor a tiny value underflows. A value that is then too large to multiply is *split*: it goes to a third term,
// in a larger unit. So does the upper half of a 64-bit integer, which a double would round.
#pragma once

#include "math/split.hpp"
#include "mt/modes.hpp"

namespace mt::math {

/// No scaled weight reaches 2 to this power, so 2^31 taps can be summed over values below `filter_high_unit`.
inline constexpr int filter_weight_exponent = 480;

inline constexpr int filter_high_exponent = 512;
inline constexpr double filter_high_unit = 0x1p512;

/// The terms of a cell, or their sums: N is `weight`, and S is `high * filter_high_unit + low`.
template <class V>
struct FilterSums {
  V weight;
  V low;
  V high;
};

/// The terms of `x`, which carries 8-byte elements of type `T` (see `carried`). An ordinary double is all low part, so
/// splitting changes no bit of its sums.
template <class T, class V>
MT_SHARED_CODE FilterSums<V> split_terms(V x, mask_t<V> specified) {
  const V weight = keep<V>(specified, V(1));
  const V value = keep<V>(specified, x);
  if constexpr (LongInteger<T>) {
    const Pair<V> halves = split_integer(value, std::is_signed_v<T>);
    return {weight, halves.low, halves.high * V(1 / filter_high_unit)};
  } else {
    const mask_t<V> is_huge = magnitude(value) >= V(filter_high_unit);
    return {weight, keep<V>(!is_huge, value), keep<V>(is_huge, value) * V(1 / filter_high_unit)};
  }
}

/// A power of two as two factors, since it may be beyond the range of a double.
struct PowerOfTwo {
  double first;
  double second;
};

/// From the sums of a cell to its result.
struct FilterRule {
  FoldMode mode;
  double total;  ///< W, as scaled
  double least;  ///< the smallest N that gives a value; above 0
  PowerOfTwo low_unit;
  PowerOfTwo high_unit;

  template <class V>
  [[nodiscard]] MT_SHARED_CODE mask_t<V> is_specified(V weight) const {
    return weight >= V(least);
  }

  /// Zero for a gap. `sums.high` is read only if `is_split`.
  template <class V>
  [[nodiscard]] MT_SHARED_CODE V result(const FilterSums<V>& sums, bool is_split) const {
    const mask_t<V> specified = is_specified(sums.weight);
    const V weight = math::select<V>(specified, sums.weight, V(1));
    const V low = part(keep<V>(specified, sums.low), weight, low_unit);
    return is_split ? low + part(keep<V>(specified, sums.high), weight, high_unit) : low;
  }

 private:
  template <class V>
  [[nodiscard]] MT_SHARED_CODE V part(V sum, V weight, PowerOfTwo unit) const {
    if (mode == FoldMode::mean) sum = sum / weight;
    if (mode == FoldMode::rescale) {
      // W / N comes first, so that S stays as it is where there are no gaps. But a tiny N would make that overflow.
      const mask_t<V> is_tiny = weight < V(1);
      sum = math::select<V>(is_tiny, sum, V(total)) / weight * math::select<V>(is_tiny, V(total), sum);
    }
    return sum * V(unit.first) * V(unit.second);
  }
};

}  // namespace mt::math
