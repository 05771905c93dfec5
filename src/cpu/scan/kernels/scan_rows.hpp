// What the kernels of the scans and of softmax share: walking the rows of a block, and computing in a wider type.
#pragma once

#include <cstring>

#include "cpu/runtime/kernels/batch_lanes.hpp"
#include "cpu/scan/scan_kernels.hpp"

namespace mt::cpu::MT_ISA {

/// Calls `function(column, count)` for whole batches from `begin` on, and then for a short one up to `end`.
template <class T, class Function>
MT_INLINE void for_each_batch(index_t begin, index_t end, const Function& function) {
  index_t column = begin;
  for (; column + lanes<T> <= end; column += lanes<T>) function(column, lanes<T>);
  if (column < end) function(column, (end - column) % lanes<T>);
}

template <class T>
struct Elements {
  Batch<T> values;
  BatchMask<T> specified;
};

/// One row of a `ScanBlock`, read and written a batch at a time.
template <class T>
struct ScanRow {
  const T* data;
  const bool* mask;
  T* out;
  bool* out_mask;
  bool stream;
  Forecast next_data;
  Forecast next_mask;

  MT_INLINE ScanRow(const ScanBlock& block, index_t row)
      : data(reinterpret_cast<const T*>(block.input.data) + row * block.input.data_step),
        mask(block.input.mask + row * block.input.mask_step),
        out(reinterpret_cast<T*>(block.out) + row * block.out_step),
        out_mask(block.out_mask + row * block.out_mask_step),
        stream(block.stream),
        next_data(block.input.next_data),
        next_mask(block.input.next_mask) {
    next_data.start += row * next_data.row_bytes;
    next_mask.start += row * next_mask.row_bytes;
  }

  /// Lanes past `count` are gaps.
  [[nodiscard]] MT_INLINE Elements<T> read(index_t column, index_t count) const {
    if (count == lanes<T>) return {load(data + column), load_mask<T>(mask + column)};
    const Tail<T, lanes<T>> tail(data + column, mask + column, count);
    return {load(tail.values), load_mask<T>(tail.flags)};
  }

  MT_INLINE void write(index_t column, index_t count, Batch<T> results) const {
    if (count == lanes<T>) return store(out + column, results, stream);
    T values[lanes<T>];
    results.store_unaligned(values);
    std::memcpy(out + column, values, count * sizeof(T));
  }

  MT_INLINE void write_mask(index_t column, index_t count, BatchMask<T> specified) const {
    if (count == lanes<T>) return store_mask(out_mask + column, specified);
    bool flags[lanes<T>];
    store_mask(flags, specified);
    std::memcpy(out_mask + column, flags, count);
  }

  /// Prefetches what the block's forecasts give for this column.
  MT_INLINE void look_ahead(index_t column) const {
    prefetch(next_data, 0, column);
    prefetch(next_mask, 0, column);
  }
};

/// The lanes of a batch of `T` as `Lane`, which is `T` or else `double` for `float`.
template <class T, class Lane>
struct Widened {
  static constexpr int count = lanes<T> / lanes<Lane>;

  Batch<Lane> batches[count];

  MT_INLINE static Widened of(Batch<T> x) {
    if constexpr (count == 1) {
      return {{x}};
    } else {
      return {{widen(x).low, widen(x).high}};
    }
  }

  [[nodiscard]] MT_INLINE Lane sum() const {
    return xsimd::reduce_add(count == 1 ? batches[0] : batches[0] + batches[count - 1]);
  }

  [[nodiscard]] MT_INLINE Batch<T> narrowed() const {
    if constexpr (count == 1) {
      return batches[0];
    } else {
      return narrow({batches[0], batches[1]});
    }
  }
};

}  // namespace mt::cpu::MT_ISA
