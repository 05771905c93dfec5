// The kernels of fold, which add segments of slots to the cells that they land on (see `fold_kernels.hpp`). Cells that
// every segment reaches take a fast loop; near the segments' ends, each is clipped to the batch.
#include <cstring>
#include <limits>

#include "cpu/scan/kernels/scan_rows.hpp"
#include "cpu/window/fold_kernels.hpp"
#include "math/window.hpp"

namespace mt::cpu::MT_ISA {
namespace {

/// What some segments put on a batch of cells: the total and count of the specified slots, and the count of all slots.
template <class T>
struct Landed {
  using Counts = Batch<unsigned_t<T>>;

  math::wide_t<Batch<T>> total = math::wide_t<Batch<T>>(0);
  Counts counts = Counts(0);
  Batch<T> slots = Batch<T>(0);

  MT_INLINE void add(const T* data, const bool* mask) {
    total += math::Lanes<Batch<T>>::widen(keep(load_mask<T>(mask), load(data)));
    counts += load_bytes<unsigned_t<T>>(mask);
  }

  /// `counts` as floating numbers. A small integer, put in the mantissa of this power of two, adds itself to its value.
  [[nodiscard]] MT_INLINE Batch<T> specified() const {
    const Batch<T> power(T{1} / std::numeric_limits<T>::epsilon());
    return (xsimd::bitwise_cast<T>(counts) | power) - power;
  }

  [[nodiscard]] MT_INLINE Batch<double> total_part(int part) const {
    if constexpr (std::is_same_v<T, float>) {
      return part == 0 ? total.low : total.high;
    } else {
      return total;
    }
  }
};

template <class T>
class Gatherer {
 public:
  MT_INLINE explicit Gatherer(const FoldSegments& segments) : segments_(segments) {
    for (int k = 0; k < segments.count; ++k) {
      const FoldSegment& segment = segments.segments[k];
      common_.begin = k == 0 || segment.begin > common_.begin ? segment.begin : common_.begin;
      common_.end = k == 0 || segment.end < common_.end ? segment.end : common_.end;
      reached_.begin = k == 0 || segment.begin < reached_.begin ? segment.begin : reached_.begin;
      reached_.end = k == 0 || segment.end > reached_.end ? segment.end : reached_.end;
    }
    for (int k = 0; common_.size() > 0 && k < segments.count; ++k) {
      const FoldSegment& segment = segments.segments[k];
      data_[k] = reinterpret_cast<const T*>(segment.data) + (common_.begin - segment.begin);
      masks_[k] = segment.mask + (common_.begin - segment.begin);
      next_[k] = segment.next_data.start;
    }
  }

  /// The cells that any segment lands on.
  [[nodiscard]] MT_INLINE math::Interval reached() const { return reached_; }

  /// Calls `function(cell, landed)` for each batch of cells.
  template <class Function>
  MT_INLINE void for_each(math::Interval cells, const Function& function) const {
    const int count = segments_.count;
    for (index_t cell = cells.begin; cell < cells.end;) {
      // The segments are more streams than the hardware prefetcher follows.
      const index_t done = cell - cells.begin;
      const bool is_common = cell >= common_.begin && cell + 2 * lanes<T> <= common_.end;
      if (done % cache_line < (is_common ? 2 : 1) * lanes<T>) {
        for (int k = 0; k < count; ++k) prefetch(segments_.segments[k].next_mask, 0, done);
      }
      Landed<T> first;
      if (!is_common) {
        for (int k = 0; k < count; ++k) {
          prefetch(segments_.segments[k].next_data, 0, done);
          add_part(first, segments_.segments[k], cell);
        }
        function(cell, first);
        cell += lanes<T>;
        continue;
      }
      Landed<T> second;
      const index_t place = cell - common_.begin;
      const index_t ahead = done * segments_.segments[0].next_data.column_bytes;
      for (int k = 0; k < count; ++k) {
        prefetch({next_[k], 0, 1}, 0, ahead);
        first.add(data_[k] + place, masks_[k] + place);
        second.add(data_[k] + place + lanes<T>, masks_[k] + place + lanes<T>);
      }
      first.slots = second.slots = Batch<T>(static_cast<T>(count));
      function(cell, first);
      function(cell + lanes<T>, second);
      cell += 2 * lanes<T>;
    }
  }

 private:
  /// For a segment that may start or end within the batch, or miss it.
  MT_INLINE static void add_part(Landed<T>& landed, const FoldSegment& segment, index_t cell) {
    const index_t first = segment.begin > cell ? segment.begin - cell : 0;
    const index_t end = segment.end < cell + lanes<T> ? segment.end - cell : lanes<T>;
    if (first >= end) return;
    const index_t skipped = cell + first - segment.begin;
    const T* data = reinterpret_cast<const T*>(segment.data) + skipped;
    const bool* mask = segment.mask + skipped;
    if (end - first == lanes<T>) {
      landed.add(data, mask);
      landed.slots += Batch<T>(1);
      return;
    }
#if XSIMD_WITH_AVX512BW
    if constexpr (std::is_same_v<T, float>) {
      const auto reached = static_cast<__mmask16>((1U << end) - (1U << first));
      const auto present = static_cast<__mmask16>(reached >> first);
      const __m512i counts =
          _mm512_maskz_expand_epi32(reached, _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(present, mask)));
      const __m512 values = _mm512_maskz_expand_ps(reached, _mm512_maskz_loadu_ps(present, data));
      landed.total += widen(_mm512_maskz_mov_ps(_mm512_test_epi32_mask(counts, counts), values));
      landed.counts += counts;
      landed.slots += _mm512_maskz_mov_ps(reached, Batch<T>(1));
      return;
    }
#endif
    // Copies of a fixed size cost the least. So a whole batch from that end of the segment is copied between zeros, and
    // loaded at an offset that shifts it into place.
    T values[3 * lanes<T>] = {};
    bool flags[3 * lanes<T>] = {};
    T ones[3 * lanes<T>] = {};
    index_t start = lanes<T> - first;
    if (segment.end - segment.begin >= lanes<T>) {
      const index_t back = first > 0 ? 0 : lanes<T> - end;
      std::memcpy(values + lanes<T>, data - back, lanes<T> * sizeof(T));
      std::memcpy(flags + lanes<T>, mask - back, lanes<T>);
      Batch<T>(1).store_unaligned(ones + lanes<T>);
      start += back;
    } else {
      for (index_t i = 0; i < end - first; ++i) {
        values[lanes<T> + i] = data[i];
        flags[lanes<T> + i] = mask[i];
        ones[lanes<T> + i] = 1;
      }
    }
    landed.add(values + start, flags + start);
    landed.slots += load(ones + start);
  }

  const FoldSegments& segments_;
  math::Interval common_{};
  math::Interval reached_{};
  // For each segment. `data_` and `masks_` start at the first cell that all have in common.
  const T* data_[most_fold_segments];
  const bool* masks_[most_fold_segments];
  std::uintptr_t next_[most_fold_segments];
};

template <class T>
[[gnu::flatten]] void add(FoldSums sums, const FoldSegments& segments) {
  using Wide = Widened<T, double>;
  const Gatherer<T> gatherer(segments);
  gatherer.for_each(gatherer.reached(), [&](index_t cell, const Landed<T>& landed) {
    for (int part = 0; part < Wide::count; ++part) {
      const auto add_to = [i = cell + part * lanes<double>](double* sum, Batch<double> more) {
        (load(sum + i) + more).store_unaligned(sum + i);
      };
      add_to(sums.totals, landed.total_part(part));
      add_to(sums.specified, Wide::of(landed.specified()).batches[part]);
      add_to(sums.slots, Wide::of(landed.slots).batches[part]);
    }
  });
}

template <class T, class Result>
[[gnu::flatten]] void finish(FoldResults results, const FoldSums* earlier, const FoldSegments& segments) {
  using Wide = Widened<T, double>;
  const Gatherer<T> gatherer(segments);
  const Batch<double> least(static_cast<double>(results.min_count));
  auto* const out = reinterpret_cast<Result*>(results.out);
  gatherer.for_each({0, results.size}, [&](index_t cell, const Landed<T>& landed) {
    Wide values;
#pragma GCC unroll 2
    for (int part = 0; part < Wide::count; ++part) {
      const index_t i = cell + part * lanes<double>;
      Batch<double> total = landed.total_part(part);
      Batch<double> specified = Wide::of(landed.specified()).batches[part];
      Batch<double> slots = Wide::of(landed.slots).batches[part];
      if (earlier != nullptr) {
        total += load(earlier->totals + i);
        specified += load(earlier->specified + i);
        slots += load(earlier->slots + i);
      }
      values.batches[part] =
          math::fold_value<Batch<double>, std::is_same_v<T, double>>(results.mode, slots, specified, total);
      store_mask(results.mask + i, math::fold_is_specified(results.mode, slots, specified, least));
      if constexpr (!std::is_same_v<Result, T>) values.batches[part].store_unaligned(out + i);
    }
    if constexpr (std::is_same_v<Result, T>) values.narrowed().store_unaligned(out + cell);
  });
}

}  // namespace

FoldKernels find_fold(DType compute, DType result) {
  if (compute == DType::float64 && result == DType::float64) return {add<double>, finish<double, double>};
  if (compute != DType::float32) detail::unhandled(compute);
  return detail::visit_floating(
      result, []<class R>(std::type_identity<R>) { return FoldKernels{add<float>, finish<float, R>}; });
}

}  // namespace mt::cpu::MT_ISA
