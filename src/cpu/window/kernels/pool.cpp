// The kernels of pooling. `add_rows` has a cell in each lane, and `add_taps` a window; see `pool_kernels.hpp`.
#include <cstring>
#include <utility>

#include "cpu/runtime/kernels/batch_lanes.hpp"
#include "cpu/window/pool_kernels.hpp"
#include "math/pooling.hpp"

namespace mt::cpu::MT_ISA {
namespace {

/// Stand for a stride, or a number of taps, that is known only at run time.
constexpr index_t any_stride = 0;
constexpr index_t any_taps = 0;

/// How far ahead the output's mask is prefetched: about a row.
constexpr index_t flags_ahead = 512;

/// xsimd converts only between types of one width.
MT_INLINE Doubles to_doubles(Batch<std::int32_t> x) {
#if XSIMD_WITH_AVX2 && !XSIMD_WITH_AVX512F
  return {_mm256_cvtepi32_pd(_mm256_castsi256_si128(x)), _mm256_cvtepi32_pd(_mm256_extracti128_si256(x, 1))};
#else
  return widen(xsimd::to_float(x));
#endif
}

/// A batch of `values[i * stride]`. Lanes past `last` may hold anything; with `any_stride`, they read no further.
template <index_t Stride, class T, std::size_t... Lane>
MT_INLINE Batch<T> load_every(const T* values, index_t stride, index_t last, std::index_sequence<Lane...> /*lanes*/) {
  using Vector [[gnu::vector_size(vector_bytes)]] = T;
  using Register = typename Batch<T>::register_type;
  if constexpr (Stride == 1) {
    return load(values);
  } else if constexpr (Stride == 2) {
    const auto low = reinterpret_cast<Vector>(load(values).data);
    const auto high = reinterpret_cast<Vector>(load(values + lanes<T>).data);
    return reinterpret_cast<Register>(__builtin_shufflevector(low, high, (2 * Lane)...));
  } else {
    return reinterpret_cast<Register>(Vector{values[(index_t{Lane} < last ? index_t{Lane} : last) * stride]...});
  }
}

template <class Pool>
struct Pooler {
  using T = typename Pool::Lane;
  using Partial = typename Pool::Partial;
  using Count = detail::signed_t<sizeof(T)>;
  using V = Batch<T>;

  static constexpr index_t width = lanes<T>;
  static constexpr bool is_widened = sizeof(Partial) > sizeof(T);

  /// One batch of `Partials`, in registers.
  struct PartialBatch {
    std::conditional_t<is_widened, Doubles, std::conditional_t<Pool::splits, math::SplitTotal<V>, V>> value;
    Batch<Count> count;

    MT_INLINE void merge(const PartialBatch& other) {
      Pool::merge(value, other.value);
      count += other.count;
    }
  };

  MT_INLINE static PartialBatch from_input(const T* data, const bool* mask) {
    const auto count = xsimd::bitwise_cast<Count>(load_bytes<unsigned_t<T>>(mask));
    return {Pool::partial(load(data), load_mask<T>(mask)), count};
  }

  template <index_t Stride = 1>
  MT_INLINE static PartialBatch from_partials(Partials partials, index_t i, index_t stride = Stride,
                                              index_t last = width) {
    const Partial* values = reinterpret_cast<const Partial*>(partials.values) + i;
    const Count* counts = reinterpret_cast<const Count*>(partials.counts) + i;
    constexpr auto each = std::make_index_sequence<lanes<Partial>>{};
    const auto count = load_every<Stride>(counts, stride, last, std::make_index_sequence<width>{});
    const auto low = load_every<Stride>(values, stride, last, each);
    if constexpr (is_widened) {
      const index_t half = Stride == any_stride && last < width / 2 ? last : width / 2;
      return {{low, load_every<Stride>(values + half * stride, stride, last - half, each)}, count};
    } else if constexpr (Pool::splits) {
      return {{load_every<Stride>(values + partials_room, stride, last, each), low}, count};
    } else {
      return {low, count};
    }
  }

  MT_INLINE static void save(Partials partials, index_t i, const PartialBatch& partial) {
    Partial* values = reinterpret_cast<Partial*>(partials.values) + i;
    if constexpr (is_widened) {
      partial.value.low.store_unaligned(values);
      partial.value.high.store_unaligned(values + width / 2);
    } else if constexpr (Pool::splits) {
      partial.value.low.store_unaligned(values);
      partial.value.high.store_unaligned(values + partials_room);
    } else {
      partial.value.store_unaligned(values);
    }
    partial.count.store_unaligned(reinterpret_cast<Count*>(partials.counts) + i);
  }

  static void clear(Partials cells, index_t begin, index_t end) {
    for (index_t i = begin; i < end; ++i) {
      reinterpret_cast<Partial*>(cells.values)[i] = Pool::identity;
      reinterpret_cast<Count*>(cells.counts)[i] = 0;
      if constexpr (Pool::splits) reinterpret_cast<Partial*>(cells.values)[i + partials_room] = 0;
    }
  }

  template <int Rows>
  static void sweep(Partials cells, const PoolRows& given) {
    const PoolRows rows = given;  // a local copy, which the compiler knows that no store can alias
    const auto data = [&](int row) { return reinterpret_cast<const T*>(rows.data[row]); };
    const auto put = [&](index_t i, PartialBatch partial) {
      if (!rows.is_fresh) partial.merge(from_partials(cells, rows.first + i));
      save(cells, rows.first + i, partial);
    };
    index_t i = 0;
    for (; i + width <= rows.size; i += width) {
      PartialBatch partial = from_input(data(0) + i, rows.masks[0] + i);
#pragma GCC unroll 4
      for (int row = 0; row < Rows; ++row) {
        // The processor's own prefetching stops at each page, and while the taps are added.
        prefetch(data(row), rows.data_ahead + i);
        prefetch(rows.masks[row], rows.mask_ahead + i);
        if (row > 0) partial.merge(from_input(data(row) + i, rows.masks[row] + i));
      }
      put(i, partial);
    }
    if (i == rows.size) return;
    const auto from_tail = [&](int row) {
      const Tail<T, width> tail(data(row) + i, rows.masks[row] + i, rows.size - i);
      return from_input(tail.values, tail.flags);
    };
    PartialBatch partial = from_tail(0);
#pragma GCC unroll 4
    for (int row = 1; row < Rows; ++row) partial.merge(from_tail(row));
    put(i, partial);
  }

  static void add_rows(Partials cells, const PoolRows& rows) {
    static_assert(most_pool_rows == 3);
    (rows.count == 1 ? sweep<1> : (rows.count == 2 ? sweep<2> : sweep<3>))(cells, rows);
  }

  MT_INLINE static V result(const PartialBatch& partial) {
    if constexpr (Pool::divides) {
      const Batch<Count> count = xsimd::max(partial.count, Batch<Count>(1));
      if constexpr (is_widened) {
        const Doubles divisor = to_doubles(count);
        return narrow({partial.value.low / divisor.low, partial.value.high / divisor.high});
      } else if constexpr (Pool::splits) {
        return partial.value.over(xsimd::to_float(count));
      } else {
        return partial.value / xsimd::to_float(count);
      }
    } else {
      return partial.value;
    }
  }

  /// Reduces the taps of a batch of windows, from window `i` on.
  template <index_t Stride, index_t Taps>
  MT_INLINE static PartialBatch across(Partials cells, const PoolTaps& call, index_t i) {
    const index_t stride = Stride == any_stride ? call.stride : Stride;
    const index_t last = call.windows - i - 1;
    const index_t cell = call.first + i * stride;
    PartialBatch partial = from_partials<Stride>(cells, cell, stride, last);
    if constexpr (Taps == any_taps) {
      for (index_t tap = 1; tap < call.taps; ++tap) {
        partial.merge(from_partials<Stride>(cells, cell + tap * call.dilation, stride, last));
      }
    } else {
#pragma GCC unroll 4
      for (index_t tap = 1; tap < Taps; ++tap) partial.merge(from_partials<Stride>(cells, cell + tap));
    }
    return partial;
  }

  MT_INLINE static void finish(T* out, bool* out_mask, const PartialBatch& partial, const PoolTaps& call, bool stream) {
    const auto specified =
        xsimd::batch_bool_cast<T>(partial.count > Batch<Count>(static_cast<Count>(call.min_count - 1)));
    store(out, keep(specified, result(partial)), stream);
    store_mask(out_mask, specified);
  }

  /// `add_taps`, specialised. Unless it is `any_taps`, `Taps` must be all the taps of a window, with a dilation of 1.
  template <index_t Stride, index_t Taps>
  static void cross(Partials windows, Partials cells, const PoolTaps& given) {
    const PoolTaps call = given;
    const auto partial_at = [&](index_t i) __attribute__((always_inline)) {
      PartialBatch partial = across<Stride, Taps>(cells, call, i);
      if (Taps == any_taps && !call.is_fresh) partial.merge(from_partials(windows, i));
      return partial;
    };
    if (Taps == any_taps && call.out == nullptr) {
      for (index_t i = 0; i < call.windows; i += width) save(windows, i, partial_at(i));
      return;
    }
    T* out = reinterpret_cast<T*>(call.out);
    index_t i = 0;
    for (; i + width <= call.windows; i += width) {
      prefetch(call.out_mask, i + flags_ahead);
      finish(out + i, call.out_mask + i, partial_at(i), call, call.stream);
    }
    if (i == call.windows) return;
    T last_values[width];
    bool last_flags[width];
    finish(last_values, last_flags, partial_at(i), call, false);
    std::memcpy(out + i, last_values, (call.windows - i) * sizeof(T));
    std::memcpy(call.out_mask + i, last_flags, call.windows - i);
  }

  static void add_taps(Partials windows, Partials cells, const PoolTaps& call) {
    const index_t plain_taps = call.is_fresh && call.out != nullptr && call.dilation == 1 ? call.taps : any_taps;
    if (call.stride == 1) return (plain_taps == 3 ? cross<1, 3> : cross<1, any_taps>)(windows, cells, call);
    if (call.stride == 2) return (plain_taps == 2 ? cross<2, 2> : cross<2, any_taps>)(windows, cells, call);
    cross<any_stride, any_taps>(windows, cells, call);
  }
};

}  // namespace

PoolKernels find_pool(detail::Reduction reduction, DType dtype, bool is_careful) {
  return math::visit_pool(reduction, dtype, is_careful, []<class Pool>(Pool) {
    using P = Pooler<Pool>;
    return PoolKernels{.input = detail::dtype_of<typename Pool::Input>,
                       .output = detail::dtype_of<typename Pool::Lane>,
                       .splits = Pool::splits,
                       .clear = P::clear,
                       .add_rows = P::add_rows,
                       .add_taps = P::add_taps};
  });
}

}  // namespace mt::cpu::MT_ISA
