// The kernels of fold, which add segments of slots to the cells that they land on (see `fold_kernels.hpp`). The sums of
// two batches of cells stay in registers while all the segments that reach those are added.
#include <cstring>
#include <limits>

#include "cpu/scan/kernels/scan_rows.hpp"
#include "cpu/window/fold_kernels.hpp"
#include "math/window.hpp"

namespace mt::cpu::MT_ISA {
namespace {

using math::Interval;

/// The address of `values[i]`, which need not exist.
template <class T>
MT_INLINE const void* address(const T* values, index_t i) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not be moved past its array
  return reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(values) + i * sizeof(T));
}

/// The lanes of the batch at `cell` whose cells are `covered`.
template <class T>
MT_INLINE Interval lanes_within(Interval covered, index_t cell) {
  const auto clamped = [](index_t lane) { return lane < 0 ? 0 : (lane > lanes<T> ? lanes<T> : lane); };
  return {clamped(covered.begin - cell), clamped(covered.end - cell)};
}

#if XSIMD_WITH_AVX512BW

/// The total and the count of the specified slots on each of a batch of cells.
template <class T>
struct Specified {
  math::wide_t<Batch<T>> total = math::wide_t<Batch<T>>(0);
  __m128i counts = _mm_setzero_si128();

  MT_INLINE void add(const T* data, const bool* mask) {
    const __m128i flags = load_low<__m128i, lanes<T>>(mask);
    const __mmask16 is_specified = _mm_test_epi8_mask(flags, flags);
    if constexpr (std::is_same_v<T, float>) {
      // Converting straight from memory, under the mask, takes a third fewer operations than selecting first.
      total.low += _mm512_maskz_cvtps_pd(is_specified, _mm256_loadu_ps(data));
      total.high += _mm512_maskz_cvtps_pd(_kshiftri_mask16(is_specified, 8), _mm256_loadu_ps(data + 8));
    } else {
      total += _mm512_maskz_loadu_pd(is_specified, data);
    }
    counts = _mm_add_epi8(counts, flags);
  }

  /// `add` for the segment of the cells `covered`, which may start or end within the batch at `cell`, or miss it.
  /// `data` and `mask` point to its first slot. A masked load touches only the lanes that it is given.
  MT_INLINE void add_part(const T* data, const bool* mask, Interval covered, index_t cell) {
    const auto [first, end] = lanes_within<T>(covered, cell);
    const __m128i flags = _mm_maskz_loadu_epi8((1U << end) - (1U << first), address(mask, cell - covered.begin));
    const __mmask16 is_specified = _mm_test_epi8_mask(flags, flags);
    if constexpr (std::is_same_v<T, float>) {
      total += widen(_mm512_maskz_loadu_ps(is_specified, address(data, cell - covered.begin)));
    } else {
      total += _mm512_maskz_loadu_pd(is_specified, address(data, cell - covered.begin));
    }
    counts = _mm_add_epi8(counts, flags);
  }

  [[nodiscard]] MT_INLINE Batch<T> count() const {
    if constexpr (std::is_same_v<T, float>) {
      return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(counts));
    } else {
      return _mm512_cvtepi64_pd(_mm512_cvtepu8_epi64(counts));
    }
  }
};

#else

/// The same for any instruction set.
template <class T>
struct Specified {
  math::wide_t<Batch<T>> total = math::wide_t<Batch<T>>(0);
  Batch<unsigned_t<T>> counts = Batch<unsigned_t<T>>(0);

  MT_INLINE void add(const T* data, const bool* mask) {
    total += math::Lanes<Batch<T>>::widen(keep(load_mask<T>(mask), load(data)));
    counts += load_bytes<unsigned_t<T>>(mask);
  }

  MT_INLINE void add_part(const T* data, const bool* mask, Interval covered, index_t cell) {
    const auto [first, end] = lanes_within<T>(covered, cell);
    if (first == end) return;
    const index_t skipped = cell + first - covered.begin;
    if (end - first == lanes<T>) return add(data + skipped, mask + skipped);
    // Copies of a fixed size cost the least. So a whole batch from that end of the segment is copied between zeros, and
    // loaded at an offset that shifts it into place.
    T values[3 * lanes<T>] = {};
    bool flags[3 * lanes<T>] = {};
    index_t start = lanes<T> - first;
    if (covered.size() >= lanes<T>) {
      const index_t back = first > 0 ? 0 : lanes<T> - end;
      std::memcpy(values + lanes<T>, data + skipped - back, lanes<T> * sizeof(T));
      std::memcpy(flags + lanes<T>, mask + skipped - back, lanes<T>);
      start += back;
    } else {
      for (index_t i = 0; i < end - first; ++i) {
        values[lanes<T> + i] = data[skipped + i];
        flags[lanes<T> + i] = mask[skipped + i];
      }
    }
    add(values + start, flags + start);
  }

  /// A small integer, put in the mantissa of this power of two, adds itself to its value.
  [[nodiscard]] MT_INLINE Batch<T> count() const {
    const Batch<T> power(T{1} / std::numeric_limits<T>::epsilon());
    return (xsimd::bitwise_cast<T>(counts) | power) - power;
  }
};

#endif

/// What some segments put on a batch of cells: the specified slots, and the count of all slots.
template <class T>
struct Landed : Specified<T> {
  Batch<T> slots = Batch<T>(0);

  /// Counts `rows` slots on each cell of the batch at `cell` that is `covered`.
  MT_INLINE void count_part(Batch<T> rows, Interval covered, index_t cell) {
    static constexpr T numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const auto [first, end] = lanes_within<T>(covered, cell);
    const Batch<T> lane = load(numbers);
    slots += keep(lane >= Batch<T>(static_cast<T>(first)) && lane < Batch<T>(static_cast<T>(end)), rows);
  }

  [[nodiscard]] MT_INLINE Batch<double> total_part(int part) const {
    if constexpr (std::is_same_v<T, float>) {
      return part == 0 ? this->total.low : this->total.high;
    } else {
      return this->total;
    }
  }
};

/// Adds one segment, in all of its rows, to the `Count` batches from `cell` on.
template <class T, int Count>
MT_INLINE void add_segment(Landed<T> (&landed)[Count], const FoldGrid& grid, index_t segment, index_t cell) {
  const index_t begin = grid.first + segment * grid.shift;
  const Interval covered{begin, begin + grid.length};
  const Batch<T> rows(static_cast<T>(static_cast<int>(grid.rows)));
  // Gives `function` each row's slot on the cell `from`.
  const auto for_each_row = [&](index_t from, const auto& function) {
    const T* data = reinterpret_cast<const T*>(grid.data.start);
    const bool* mask = reinterpret_cast<const bool*>(grid.mask.start);
    data += grid.data.offset + segment * grid.data.segment_step + from;
    mask += grid.mask.offset + segment * grid.mask.segment_step + from;
    // The segments are more streams than the hardware prefetcher follows.
    Forecast next_data = grid.data.next;
    Forecast next_mask = grid.mask.next;
    next_data.start += segment * grid.data.next_segment_bytes;
    next_mask.start += segment * grid.mask.next_segment_bytes;
    for (index_t row = 0;; data += grid.data.row_step, mask += grid.mask.row_step) {
      prefetch(next_mask, row, cell);
#pragma GCC unroll 2
      for (int k = 0; k < Count; ++k) {
        if (k * vector_bytes % cache_line == 0) prefetch(next_data, row, cell + k * lanes<T>);
        function(k, data, mask);
      }
      if (++row == grid.rows) return;
    }
  };
  if (covered.begin <= cell && cell + Count * lanes<T> <= covered.end) [[likely]] {
    for_each_row(
        cell, [&](int k, const T* data, const bool* mask) { landed[k].add(data + k * lanes<T>, mask + k * lanes<T>); });
    for (int k = 0; k < Count; ++k) landed[k].slots += rows;
  } else {
    // Only the slots from this cell on are sure to be in memory.
    const Interval rest{begin > 0 ? begin : 0, covered.end};
    for_each_row(rest.begin, [&](int k, const T* data, const bool* mask) {
      landed[k].add_part(data, mask, rest, cell + k * lanes<T>);
    });
    for (int k = 0; k < Count; ++k) landed[k].count_part(rows, covered, cell + k * lanes<T>);
  }
}

/// Calls `function(cell, landed)` for each batch of `cells`.
template <class T, class Function>
MT_INLINE void for_each_landed(const FoldGrid& grid, Interval cells, const Function& function) {
  Interval reaching{0, 0};
  const auto visit = [&]<int Count>(index_t cell) {
    const index_t end = cell + Count * lanes<T>;
    while (reaching.end < grid.segments && grid.first + reaching.end * grid.shift < end) ++reaching.end;
    while (reaching.begin < reaching.end && grid.first + reaching.begin * grid.shift + grid.length <= cell) {
      ++reaching.begin;
    }
    Landed<T> landed[Count];
    for (index_t segment = reaching.begin; segment < reaching.end; ++segment) add_segment(landed, grid, segment, cell);
#pragma GCC unroll 2
    for (int k = 0; k < Count; ++k) function(cell + k * lanes<T>, landed[k]);
  };
  index_t cell = cells.begin;
  for (; cell + lanes<T> < cells.end; cell += 2 * lanes<T>) visit.template operator()<2>(cell);
  if (cell < cells.end) visit.template operator()<1>(cell);
}

template <class T>
[[gnu::flatten]] void add(FoldSums sums, index_t size, const FoldGrid& __restrict grid) {
  using Wide = Widened<T, double>;
  const index_t end = grid.first + (grid.segments - 1) * grid.shift + grid.length;
  const Interval reached{grid.first > 0 ? grid.first : 0, end < size ? end : size};
  for_each_landed<T>(grid, reached, [&](index_t cell, const Landed<T>& landed) {
    for (int part = 0; part < Wide::count; ++part) {
      const auto add_to = [i = cell + part * lanes<double>](double* sum, Batch<double> more) {
        (load(sum + i) + more).store_unaligned(sum + i);
      };
      add_to(sums.totals, landed.total_part(part));
      add_to(sums.specified, Wide::of(landed.count()).batches[part]);
      add_to(sums.slots, Wide::of(landed.slots).batches[part]);
    }
  });
}

template <class T, class Result>
[[gnu::flatten]] void finish(const FoldResults& __restrict results, const FoldSums* earlier,
                             const FoldGrid& __restrict grid) {
  using Wide = Widened<T, double>;
  const Batch<double> least(static_cast<double>(results.min_count));
  auto* const out = reinterpret_cast<Result*>(results.out);
  for_each_landed<T>(grid, {0, results.size}, [&](index_t cell, const Landed<T>& landed) {
    Wide values;
#pragma GCC unroll 2
    for (int part = 0; part < Wide::count; ++part) {
      const index_t i = cell + part * lanes<double>;
      Batch<double> total = landed.total_part(part);
      Batch<double> specified = Wide::of(landed.count()).batches[part];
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
