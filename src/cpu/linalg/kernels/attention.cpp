// The online softmax of attention, and its gradient. Queries lie across the lanes, so that nothing is reduced within a
// vector.
#include "cpu/linalg/matmul_kernels.hpp"
#include "cpu/runtime/kernels/batch_lanes.hpp"
#include "math/matmul.hpp"

namespace mt::cpu::MT_ISA {
namespace {

/// Turns one vector's width of dot products into scores: scaled, biased, and minus infinity where not allowed. Returns
/// the largest of `peak` and the scores, ignoring NaN.
template <class T, bool HasFlags>
MT_INLINE Batch<T> make_scores(const SoftmaxCall& call, index_t column, Batch<T> peak) {
  T* scores = reinterpret_cast<T*>(call.scores);
  const T* bias = reinterpret_cast<const T*>(call.bias);
  const bool* allowed = call.allowed;
  const Batch<T> scale(static_cast<T>(call.scale));
  for (index_t i = column, step = call.columns, end = call.keys * step; i < end; i += step) {
    Batch<T> score = load(scores + i) * scale;
    if (bias != nullptr) score += load(bias + i);
    if constexpr (HasFlags) score = xsimd::select(load_mask<T>(allowed + i), score, Batch<T>(math::lowest<T>));
    score.store_unaligned(scores + i);
    peak = math::at_least(peak, score);
  }
  return peak;
}

template <class T>
MT_INLINE Batch<T> largest_lane(Batch<T> x) {
  T values[lanes<T>];
  x.store_unaligned(values);
  T largest = values[0];
  for (const T value : values) largest = math::at_least(largest, value);
  return Batch<T>(largest);
}

template <class T, bool HasFlags>
void softmax_step(const SoftmaxCall& call) {
  T* scores = reinterpret_cast<T*>(call.scores);
  T* peaks = reinterpret_cast<T*>(call.peaks);
  T* totals = reinterpret_cast<T*>(call.totals);
  T* sums = reinterpret_cast<T*>(call.sums);
  const bool* allowed = call.allowed;
  const index_t step = call.columns;
  for (index_t column = 0; column < step; column += lanes<T>) {
    const Batch<T> old_peak = load(peaks + column);
    Batch<T> peak = make_scores<T, HasFlags>(call, column, old_peak);
    if (call.is_one_query) peak = largest_lane(peak);
    peak.store_unaligned(peaks + column);
    const Batch<T> shift = math::attention_shift(peak);

    Batch<T> total(0);
    for (index_t i = column, end = call.keys * step; i < end; i += step) {
      Batch<T> weight = math::attention_weight(load(scores + i) - shift);
      total += weight;
      if constexpr (HasFlags) weight = xsimd::select(load_mask<T>(allowed + i), weight, Batch<T>(math::gap_mark<T>()));
      weight.store_unaligned(scores + i);
    }

    const Batch<T> correction = math::attention_weight(old_peak - shift);
    xsimd::fma(load(totals + column), correction, total).store_unaligned(totals + column);
    if (xsimd::all(peak == old_peak)) continue;
    for (index_t i = column, end = call.sum_rows * step; i < end; i += step) {
      (load(sums + i) * correction).store_unaligned(sums + i);
    }
  }
}

template <class T, bool HasFlags>
void softmax_gradient(const SoftmaxCall& call) {
  T* weights = reinterpret_cast<T*>(call.scores);
  T* slopes = reinterpret_cast<T*>(call.sums);
  const bool* allowed = call.allowed;
  const index_t step = call.columns;
  const index_t end = call.keys * step;
  const Batch<T> scale(static_cast<T>(call.scale));
  const auto is_allowed = [&](index_t i) { return HasFlags ? load_mask<T>(allowed + i) : BatchMask<T>(true); };
  for (index_t column = 0; column < step; column += lanes<T>) {
    // A query has no weight if it attends to no key, or if all its scores are -infinity, which gives NaN.
    const Batch<T> total = load(reinterpret_cast<const T*>(call.totals) + column);
    const Batch<T> inverse = Batch<T>(1) / xsimd::select(total == Batch<T>(0), Batch<T>(static_cast<T>(NAN)), total);
    Batch<T> mean(0);
    for (index_t i = column; i < end; i += step) mean += keep(is_allowed(i), load(slopes + i)) * load(weights + i);
    mean *= inverse;
    for (index_t i = column; i < end; i += step) {
      const BatchMask<T> flags = is_allowed(i);
      const Batch<T> weight = load(weights + i) * inverse;
      math::marked(flags, weight).store_unaligned(weights + i);
      math::marked(flags, weight * keep(flags, load(slopes + i) - mean) * scale).store_unaligned(slopes + i);
    }
  }
}

}  // namespace

void softmax_step_of_floats(const SoftmaxCall& call) {
  call.allowed == nullptr ? softmax_step<float, false>(call) : softmax_step<float, true>(call);
}

void softmax_step_of_doubles(const SoftmaxCall& call) {
  call.allowed == nullptr ? softmax_step<double, false>(call) : softmax_step<double, true>(call);
}

void softmax_gradient_of_floats(const SoftmaxCall& call) {
  call.allowed == nullptr ? softmax_gradient<float, false>(call) : softmax_gradient<float, true>(call);
}

void softmax_gradient_of_doubles(const SoftmaxCall& call) {
  call.allowed == nullptr ? softmax_gradient<double, false>(call) : softmax_gradient<double, true>(call);
}

}  // namespace mt::cpu::MT_ISA
