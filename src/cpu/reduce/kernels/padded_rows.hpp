// Reading rows that are padded with gaps at either end, as sequences of unequal length are.
//
// Most of their data is never needed, and no prefetcher can tell which. So the mask of many rows is read first, which
// gives the *extent* of each: the columns outside which it has only gaps. Then the extents are added up, while exactly
// those that come next are prefetched:
//
//     PaddedRows rows(block, 0, count, sizeof(float));
//     for (index_t row = 0; row < count; ++row) {
//       rows.fetch(rows.extent(row).size());
//       add(row, rows.extent(row));
//     }
#pragma once

#include <cstdint>

#include "cpu/runtime/kernels/flags.hpp"
#include "math/interval.hpp"

namespace mt::cpu::MT_ISA {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in reducer.hpp

/// Extents start at a multiple of this many columns, and end at one or at the end of the row.
constexpr index_t extent_unit = 64;

MT_INLINE bool has_values_in_unit(const bool* flags) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(flags);
  Batch<std::uint8_t> any = load(bytes);
  for (index_t i = vector_bytes; i < extent_unit; i += vector_bytes) any |= load(bytes + i);
  return xsimd::any(any != Batch<std::uint8_t>(0));
}

/// Whether a block is read in place and most of its rows are padded, judged by the ends of a few.
MT_INLINE bool is_padded(const Block& block, index_t element_bytes) {
  constexpr index_t samples = 8;
  constexpr index_t longest_end = 256;
  const bool is_in_place = block.rows * block.columns * element_bytes > tile_bytes;
  if (block.mask == nullptr || !is_in_place || block.rows < samples || block.columns < 2 * extent_unit) return false;
  // Skipping less than this saves nothing: the hardware fetches it with the values around it.
  const index_t end = block.columns * 3 / 4 < longest_end ? block.columns * 3 / 4 : longest_end;
  index_t others = 0;
  for (index_t i = 0; i < samples && others < samples / 2; ++i) {
    const bool* flags = block.mask + i * block.mask_step;
    const bool has_padding =
        coverage_of(flags, end) == Coverage::none || coverage_of(flags + block.columns - end, end) == Coverage::none;
    others += has_padding ? 0 : 1;
  }
  return others < samples / 2;
}

class PaddedRows {
 public:
  static constexpr index_t most_rows = 256;

  /// Finds the extents of `count` rows from `first` on, and starts to prefetch them.
  [[gnu::noinline]] PaddedRows(const Block& block, index_t first, index_t count, index_t element_bytes)
      : data_(block.data + first * block.data_step * element_bytes),
        row_bytes_(block.data_step * element_bytes),
        element_bytes_(element_bytes),
        count_(count) {
    // Rows that lie far apart are read together: several streams through memory are faster than one.
    const index_t apart = (count + streams - 1) / streams;
    for (index_t start = 0; start < apart; ++start) {
      index_t rows[streams];
      for (index_t k = 0; k < streams; ++k) rows[k] = start + k * apart < count ? start + k * apart : start;
      find_extents(block, first, rows);
    }
    fetch(bytes_ahead / element_bytes);
  }

  [[nodiscard]] MT_INLINE math::Interval extent(index_t row) const { return extents_[row]; }

  /// Prefetches the next so many elements of the extents.
  MT_INLINE void fetch(index_t elements) {
    for (index_t bytes = elements * element_bytes_; bytes > 0; bytes -= cache_line) {
      while (next_.begin >= next_.end) {
        if (next_row_ == count_) return;
        const index_t start = next_row_ * row_bytes_;
        const math::Interval columns = extents_[next_row_++];
        if (columns.size() == 0) continue;
        next_ = {start + columns.begin * element_bytes_, start + columns.end * element_bytes_};
        // The extent may reach into one more cache line than its size needs.
        prefetch(data_, next_.end - 1);
      }
      prefetch(data_, next_.begin);
      next_.begin += cache_line;
    }
  }

 private:
  static constexpr index_t streams = 4;
  /// Enough to hide the latency of memory.
  static constexpr index_t bytes_ahead = 4096;

  /// With no branch on a flag, since the lengths cannot be predicted.
  MT_INLINE void find_extents(const Block& block, index_t first, const index_t (&rows)[streams]) {
    const index_t size = block.columns;
    math::Interval found[streams];
    const bool* flags[streams];
    for (index_t k = 0; k < streams; ++k) {
      found[k] = {size, 0};
      flags[k] = block.mask + (first + rows[k]) * block.mask_step;
    }
    for (index_t begin = 0; begin < size; begin += extent_unit) {
      // The last unit overlaps the one before, rather than reach past the row.
      const index_t end = begin + extent_unit < size ? begin + extent_unit : size;
#pragma GCC unroll 4
      for (index_t k = 0; k < streams; ++k) {
        prefetch(flags[k], begin + bytes_ahead / streams);
        const index_t has_values = -static_cast<index_t>(has_values_in_unit(flags[k] + end - extent_unit));
        const index_t earliest = size + ((begin - size) & has_values);
        found[k].begin = earliest < found[k].begin ? earliest : found[k].begin;
        found[k].end = (end & has_values) > found[k].end ? end & has_values : found[k].end;
      }
    }
    for (index_t k = 0; k < streams; ++k) extents_[rows[k]] = found[k].end > 0 ? found[k] : math::Interval{0, 0};
  }

  const std::byte* data_;
  index_t row_bytes_;
  index_t element_bytes_;
  index_t count_;
  index_t next_row_ = 0;
  math::Interval next_{};  ///< the bytes from `data_` that are left to prefetch of the row before `next_row_`
  math::Interval extents_[most_rows];
};

}  // namespace
}  // namespace mt::cpu::MT_ISA
