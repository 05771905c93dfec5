// Totals of weights, which softmax and log-sum-exp both keep in double. An element's *weight* is `exp(x - largest)`
// times a constant, and its *logit* is `x`, or minus infinity at a gap. See `math/softmax.hpp`.
#pragma once

#include "cpu/scan/kernels/scan_rows.hpp"
#include "math/softmax.hpp"

namespace mt::cpu::MT_ISA {

/// How many weights a lane adds up in their own type before the sum is widened. Each addition can cost half an ulp.
inline constexpr index_t weights_in_sum = 8;

template <class T>
MT_INLINE void add_to(Widened<T, double>& total, const Widened<T, double>& more) {
  for (int i = 0; i < total.count; ++i) total.batches[i] += more.batches[i];
}

template <class T>
MT_INLINE Batch<T> logits(const ScanRow<T>& row, index_t column, index_t count) {
  const auto [values, specified] = row.read(column, count);
  return math::logit(values, specified);
}

/// Rescales a total of weights that are relative to `old_largest`, to be relative to `new_largest`.
template <class T>
MT_INLINE void reweigh(Widened<T, double>& total, Batch<T> old_largest, Batch<T> new_largest) {
  const auto before = Widened<T, double>::of(old_largest);
  const auto after = Widened<T, double>::of(new_largest);
  for (int i = 0; i < total.count; ++i) {
    // A line's first block has no total to rescale.
    if (xsimd::all(total.batches[i] == Batch<double>(0))) continue;
    total.batches[i] = math::reweighed(total.batches[i], before.batches[i], after.batches[i]);
  }
}

}  // namespace mt::cpu::MT_ISA
