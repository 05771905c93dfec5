// The kernels of fold, which add segments of slots to the cells that they land on (see `fold_kernels.hpp`). The sums of
// a batch of cells stay in registers while all the segments that reach it are added. Cells between the segments' ends
// take a fast loop; near an end, each segment is clipped to the batch.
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

/// True in the first `count` lanes.
template <class T>
MT_INLINE BatchMask<T> lanes_before(index_t count) {
  constexpr index_t most_lanes = widest_vector / sizeof(float);
  static constexpr bool flags[2 * most_lanes] = {true, true, true, true, true, true, true, true,
                                                 true, true, true, true, true, true, true, true};
  return load_mask<T>(flags + most_lanes - count);
}

#if XSIMD_WITH_AVX512BW

/// Batches that are taken together near the ends of segments.
constexpr int end_batches = 2;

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
  /// `data` and `mask` point to its slot on the cell `from`. A masked load touches only the lanes that it is given.
  MT_INLINE void add_part(const T* data, const bool* mask, index_t from, Interval covered, index_t cell) {
    const auto [first, end] = lanes_within<T>(covered, cell);
    const __m128i flags = _mm_maskz_loadu_epi8((1U << end) - (1U << first), address(mask, cell - from));
    const __mmask16 is_specified = _mm_test_epi8_mask(flags, flags);
    if constexpr (std::is_same_v<T, float>) {
      total += widen(_mm512_maskz_loadu_ps(is_specified, address(data, cell - from)));
    } else {
      total += _mm512_maskz_loadu_pd(is_specified, address(data, cell - from));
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

/// Clipping is slow here, so it is kept to the one batch that needs it, and which the segment always reaches.
constexpr int end_batches = 1;

/// The same for any instruction set.
template <class T>
struct Specified {
  math::wide_t<Batch<T>> total = math::wide_t<Batch<T>>(0);
  Batch<unsigned_t<T>> counts = Batch<unsigned_t<T>>(0);

  MT_INLINE void add(const T* data, const bool* mask) {
    total += math::Lanes<Batch<T>>::widen(keep(load_mask<T>(mask), load(data)));
    counts += load_bytes<unsigned_t<T>>(mask);
  }

  MT_INLINE void add_part(const T* data, const bool* mask, index_t from, Interval covered, index_t cell) {
    const auto [first, end] = lanes_within<T>(covered, cell);
    data += cell + first - from;
    mask += cell + first - from;
    // Copies of a fixed size cost the least. So a whole batch from that end of the segment is copied between zeros, and
    // loaded at an offset that shifts it into place.
    T values[3 * lanes<T>] = {};
    bool flags[3 * lanes<T>] = {};
    index_t start = lanes<T> - first;
    if (covered.size() >= lanes<T>) {
      const index_t back = first > 0 ? 0 : lanes<T> - end;
      std::memcpy(values + lanes<T>, data - back, lanes<T> * sizeof(T));
      std::memcpy(flags + lanes<T>, mask - back, lanes<T>);
      start += back;
    } else {
      for (index_t i = 0; i < end - first; ++i) {
        values[lanes<T> + i] = data[i];
        flags[lanes<T> + i] = mask[i];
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
    const auto [first, end] = lanes_within<T>(covered, cell);
    slots += keep(lanes_before<T>(end) && !lanes_before<T>(first), rows);
  }

  [[nodiscard]] MT_INLINE Batch<double> total_part(int part) const {
    if constexpr (std::is_same_v<T, float>) {
      return part == 0 ? this->total.low : this->total.high;
    } else {
      return this->total;
    }
  }
};

/// One row of one segment, from some cell on, and what to prefetch on that cell.
template <class T>
struct Stream {
  const T* data;
  const bool* mask;
  std::uintptr_t next_data;
  std::uintptr_t next_mask;
};

/// Calls `function(stream)` for each row of a segment, which must reach `cell`.
template <class T, class Function>
MT_INLINE void for_each_row(const FoldGrid& grid, index_t segment, index_t cell, const Function& function) {
  const auto place = [&](const GridPlane& plane) { return plane.offset + segment * plane.segment_step + cell; };
  const auto next = [&](const GridPlane& plane) {
    return plane.next.start + segment * plane.next_segment_bytes + cell * plane.next.column_bytes;
  };
  Stream<T> stream{reinterpret_cast<const T*>(grid.data.start) + place(grid.data),
                   reinterpret_cast<const bool*>(grid.mask.start) + place(grid.mask), next(grid.data), next(grid.mask)};
  for (index_t left = grid.rows;;) {
    function(stream);
    if (--left == 0) return;
    stream = {stream.data + grid.data.row_step, stream.mask + grid.mask.row_step,
              stream.next_data + grid.data.next.row_bytes, stream.next_mask + grid.mask.next.row_bytes};
  }
}

/// The segments are more streams than the hardware prefetcher follows.
MT_INLINE void look_ahead(std::uintptr_t next, index_t bytes) { prefetch({next, 0, 1}, 0, bytes); }

/// `for_each_landed` for `Count` batches from `cell` on, within which the `reaching` segments may start or end.
template <class T, int Count, class Function>
MT_INLINE void add_ends(const FoldGrid& grid, Interval reaching, index_t cell, const Function& function) {
  Landed<T> landed[Count];
  const Batch<T> rows(static_cast<T>(static_cast<int>(grid.rows)));
  for (index_t segment = reaching.begin; segment < reaching.end; ++segment) {
    const index_t begin = grid.first + segment * grid.shift;
    // A constant mask has no flags before cell 0.
    const Interval covered{begin > 0 ? begin : 0, begin + grid.length};
    const index_t from = covered.begin > cell ? covered.begin : cell;
    const auto add_rows = [&](const auto& add) {
      for_each_row<T>(grid, segment, from, [&](const Stream<T>& stream) {
        look_ahead(stream.next_mask, 0);
#pragma GCC unroll 2
        for (int k = 0; k < Count; ++k) {
          look_ahead(stream.next_data, k * vector_bytes);
          add(landed[k], stream, k * lanes<T>);
        }
      });
    };
    if (covered.begin <= cell && cell + Count * lanes<T> <= covered.end) {
      add_rows([](Landed<T>& sums, const Stream<T>& stream, index_t i) { sums.add(stream.data + i, stream.mask + i); });
      for (Landed<T>& sums : landed) sums.slots += rows;
    } else {
      add_rows([&](Landed<T>& sums, const Stream<T>& stream, index_t i) {
        sums.add_part(stream.data, stream.mask, from, covered, cell + i);
      });
      for (int k = 0; k < Count; ++k) landed[k].count_part(rows, covered, cell + k * lanes<T>);
    }
  }
#pragma GCC unroll 2
  for (int k = 0; k < Count; ++k) function(cell + k * lanes<T>, landed[k]);
}

/// `for_each_landed` for pairs of batches, all of which each of the `reaching` segments covers.
template <class T, class Function>
MT_INLINE void add_middles(const FoldGrid& grid, Interval reaching, Interval cells, const Function& function) {
  Stream<T> streams[most_fold_streams];
  int count = 0;
  for (index_t segment = reaching.begin; segment < reaching.end; ++segment) {
    for_each_row<T>(grid, segment, cells.begin, [&](const Stream<T>& stream) { streams[count++] = stream; });
  }
  for (index_t done = 0; done < cells.size(); done += 2 * lanes<T>) {
    if (done % cache_line == 0) {
      for (int k = 0; k < count; ++k) look_ahead(streams[k].next_mask, done * grid.mask.next.column_bytes);
    }
    Landed<T> first;
    Landed<T> second;
    const index_t ahead = done * grid.data.next.column_bytes;
    for (int k = 0; k < count; ++k) {
      const Stream<T>& stream = streams[k];
      look_ahead(stream.next_data, ahead);
      if (vector_bytes == cache_line) look_ahead(stream.next_data, ahead + lanes<T> * grid.data.next.column_bytes);
      first.add(stream.data + done, stream.mask + done);
      second.add(stream.data + done + lanes<T>, stream.mask + done + lanes<T>);
    }
    first.slots = second.slots = Batch<T>(static_cast<T>(count));
    function(cells.begin + done, first);
    function(cells.begin + done + lanes<T>, second);
  }
}

/// Calls `function(cell, landed)` for each batch of `cells`.
template <class T, class Function>
MT_INLINE void for_each_landed(const FoldGrid& grid, Interval cells, const Function& function) {
  const auto begin_of = [&](index_t segment) { return grid.first + segment * grid.shift; };
  const auto smaller = [](index_t a, index_t b) { return a < b ? a : b; };
  Interval reaching{0, 0};
  for (index_t cell = cells.begin; cell < cells.end;) {
    const int batches = cell + lanes<T> < cells.end ? end_batches : 1;
    while (reaching.end < grid.segments && begin_of(reaching.end) < cell + batches * lanes<T>) ++reaching.end;
    while (reaching.size() > 0 && begin_of(reaching.begin) + grid.length <= cell) ++reaching.begin;
    // Up to `end`, no segment starts or ends.
    index_t end = reaching.end < grid.segments ? smaller(cells.end, begin_of(reaching.end)) : cells.end;
    if (reaching.size() > 0) {
      end = begin_of(reaching.end - 1) > cell ? cell : smaller(end, begin_of(reaching.begin) + grid.length);
    }
    const index_t paired = (end - cell) / (2 * lanes<T>)*(2 * lanes<T>);
    // One pair would not repay the listing of its streams.
    if (paired > 2 * lanes<T>) {
      add_middles<T>(grid, reaching, {cell, cell + paired}, function);
      cell += paired;
    } else {
      if (batches == end_batches) {
        add_ends<T, end_batches>(grid, reaching, cell, function);
      } else {
        add_ends<T, 1>(grid, reaching, cell, function);
      }
      cell += batches * lanes<T>;
    }
  }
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
  // It is rounded only if it is far above the count of one grid.
  const Batch<T> narrow_least(static_cast<T>(results.min_count));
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
      if (earlier != nullptr)
        store_mask(results.mask + i, math::fold_is_specified(results.mode, slots, specified, least));
      if constexpr (!std::is_same_v<Result, T>) values.batches[part].store_unaligned(out + i);
    }
    if (earlier == nullptr) {
      store_mask(results.mask + cell,
                 math::fold_is_specified(results.mode, landed.slots, landed.count(), narrow_least));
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
