// Pooling kernels: a lane for each cell on the way down, and a lane for each window on the way across.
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

/// Flags that are asked for before they are written: those of a row or so.
constexpr index_t flags_ahead = 512;

/// xsimd converts only between types of one width.
MT_INLINE Doubles to_doubles(Batch<std::int32_t> x) {
#if XSIMD_WITH_AVX2 && !XSIMD_WITH_AVX512F
  return {_mm256_cvtepi32_pd(_mm256_castsi256_si128(x)), _mm256_cvtepi32_pd(_mm256_extracti128_si256(x, 1))};
#else
  return widen(xsimd::to_float(x));
#endif
}

/// A batch of `values[i * stride]`. Lanes past `last` may hold anything, and with `any_stride` do not reach further.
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
  using T = typename Pool::Input;
  using Partial = typename Pool::Partial;
  using Count = detail::signed_t<sizeof(T)>;
  using V = Batch<T>;

  static constexpr index_t width = lanes<T>;
  static constexpr bool is_widened = sizeof(Partial) > sizeof(T);

  struct Run {
    std::conditional_t<is_widened, Doubles, V> value;
    Batch<Count> count;

    MT_INLINE void merge(const Run& other) {
      Pool::merge(value, other.value);
      count += other.count;
    }
  };

  MT_INLINE static Run from_input(const T* data, const bool* mask) {
    const auto count = xsimd::bitwise_cast<Count>(load_bytes<unsigned_t<T>>(mask));
    return {Pool::partial(load(data), load_mask<T>(mask)), count};
  }

  template <index_t Stride = 1>
  MT_INLINE static Run from_partials(Partials partials, index_t i, index_t stride = Stride, index_t last = width) {
    const Partial* values = reinterpret_cast<const Partial*>(partials.values) + i;
    const Count* counts = reinterpret_cast<const Count*>(partials.counts) + i;
    constexpr auto each = std::make_index_sequence<lanes<Partial>>{};
    const auto count = load_every<Stride>(counts, stride, last, std::make_index_sequence<width>{});
    const auto low = load_every<Stride>(values, stride, last, each);
    if constexpr (is_widened) {
      const index_t half = Stride == any_stride && last < width / 2 ? last : width / 2;
      return {{low, load_every<Stride>(values + half * stride, stride, last - half, each)}, count};
    } else {
      return {low, count};
    }
  }

  MT_INLINE static void save(Partials partials, index_t i, const Run& run) {
    Partial* values = reinterpret_cast<Partial*>(partials.values) + i;
    if constexpr (is_widened) {
      run.value.low.store_unaligned(values);
      run.value.high.store_unaligned(values + width / 2);
    } else {
      run.value.store_unaligned(values);
    }
    run.count.store_unaligned(reinterpret_cast<Count*>(partials.counts) + i);
  }

  static void clear(Partials cells, index_t begin, index_t end) {
    for (index_t i = begin; i < end; ++i) {
      reinterpret_cast<Partial*>(cells.values)[i] = Pool::identity;
      reinterpret_cast<Count*>(cells.counts)[i] = 0;
    }
  }

  template <int Rows>
  static void sweep(Partials cells, const PoolRows& given) {
    const PoolRows rows = given;  // a copy, which the stores cannot be taken to change
    const auto data = [&](int row) { return reinterpret_cast<const T*>(rows.data[row]); };
    const auto put = [&](index_t i, Run run) {
      if (!rows.is_fresh) run.merge(from_partials(cells, rows.first + i));
      save(cells, rows.first + i, run);
    };
    index_t i = 0;
    for (; i + width <= rows.size; i += width) {
      Run run = from_input(data(0) + i, rows.masks[0] + i);
#pragma GCC unroll 4
      for (int row = 0; row < Rows; ++row) {
        // The processor's own prefetching stops at each page, and while the taps are added.
        prefetch(data(row), rows.data_ahead + i);
        prefetch(rows.masks[row], rows.mask_ahead + i);
        if (row > 0) run.merge(from_input(data(row) + i, rows.masks[row] + i));
      }
      put(i, run);
    }
    if (i == rows.size) return;
    const auto from_tail = [&](int row) {
      const Tail<T, width> tail(data(row) + i, rows.masks[row] + i, rows.size - i);
      return from_input(tail.values, tail.flags);
    };
    Run run = from_tail(0);
#pragma GCC unroll 4
    for (int row = 1; row < Rows; ++row) run.merge(from_tail(row));
    put(i, run);
  }

  static void add_rows(Partials cells, const PoolRows& rows) {
    static_assert(most_pool_rows == 3);
    (rows.count == 1 ? sweep<1> : (rows.count == 2 ? sweep<2> : sweep<3>))(cells, rows);
  }

  MT_INLINE static V result(const Run& run) {
    if constexpr (Pool::divides) {
      const Batch<Count> count = xsimd::max(run.count, Batch<Count>(1));
      if constexpr (is_widened) {
        const Doubles divisor = to_doubles(count);
        return narrow({run.value.low / divisor.low, run.value.high / divisor.high});
      } else {
        return run.value / xsimd::to_float(count);
      }
    } else {
      return run.value;
    }
  }

  /// The taps of the windows from `i` on.
  template <index_t Stride, index_t Taps>
  MT_INLINE static Run across(Partials cells, const PoolTaps& call, index_t i) {
    const index_t stride = Stride == any_stride ? call.stride : Stride;
    const index_t last = call.windows - i - 1;
    const index_t cell = call.first + i * stride;
    Run run = from_partials<Stride>(cells, cell, stride, last);
    if constexpr (Taps == any_taps) {
      for (index_t tap = 1; tap < call.taps; ++tap) {
        run.merge(from_partials<Stride>(cells, cell + tap * call.dilation, stride, last));
      }
    } else {
#pragma GCC unroll 4
      for (index_t tap = 1; tap < Taps; ++tap) run.merge(from_partials<Stride>(cells, cell + tap));
    }
    return run;
  }

  MT_INLINE static void finish(T* out, bool* out_mask, const Run& run, const PoolTaps& call, bool stream) {
    const auto specified = xsimd::batch_bool_cast<T>(run.count > Batch<Count>(static_cast<Count>(call.min_count - 1)));
    store(out, keep(specified, result(run)), stream);
    store_mask(out_mask, specified);
  }

  /// A known number of `Taps` must be all that the windows have, and be neighbours.
  template <index_t Stride, index_t Taps>
  static void cross(Partials windows, Partials cells, const PoolTaps& given) {
    const PoolTaps call = given;
    const auto run_at = [&](index_t i) __attribute__((always_inline)) {
      Run run = across<Stride, Taps>(cells, call, i);
      if (Taps == any_taps && !call.is_fresh) run.merge(from_partials(windows, i));
      return run;
    };
    if (Taps == any_taps && call.out == nullptr) {
      for (index_t i = 0; i < call.windows; i += width) save(windows, i, run_at(i));
      return;
    }
    T* out = reinterpret_cast<T*>(call.out);
    index_t i = 0;
    for (; i + width <= call.windows; i += width) {
      prefetch(call.out_mask, i + flags_ahead);
      finish(out + i, call.out_mask + i, run_at(i), call, call.stream);
    }
    if (i == call.windows) return;
    T last_values[width];
    bool last_flags[width];
    finish(last_values, last_flags, run_at(i), call, false);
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

PoolKernels find_pool(detail::Reduction reduction, DType dtype) {
  return math::visit_pool(reduction, dtype, []<class Pool>(Pool) {
    using P = Pooler<Pool>;
    return PoolKernels{detail::dtype_of<typename Pool::Input>, P::clear, P::add_rows, P::add_taps};
  });
}

}  // namespace mt::cpu::MT_ISA
