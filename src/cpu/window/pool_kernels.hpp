// The kernels of pooling. A *cell* is an element of the input, and a *tap* is a position within a window. A row of
// windows is pooled in two steps:
//
// 1. `add_rows` reduces the input rows that those windows cover to one row, with a partial result for each cell.
// 2. `add_taps` reduces the taps of each window along that row.
#pragma once

#include <cstddef>

#include "cpu/runtime/kernels.hpp"
#include "mt/detail/kinds.hpp"

namespace mt::cpu {

/// For each of some consecutive cells or windows: a partial result, and a count of specified elements in an integer as
/// wide as the input's type. Kernels may touch `2 * widest_vector` more entries than they are asked to.
struct Partials {
  std::byte* values;
  std::byte* counts;
};

/// Cells that are held at once: as many as a tile has of the widest type.
inline constexpr index_t most_pool_cells = tile_bytes / sizeof(double);

/// The entries of `Partials`. Split sums have their low parts there, and their high parts as many entries further on.
inline constexpr index_t partials_room = most_pool_cells + 3 * widest_vector;

/// Rows that are added between loading a cell's partial and storing it: all those of the usual windows.
inline constexpr int most_pool_rows = 3;

/// Dense rows that lie on `size` cells from `first` on.
struct PoolRows {
  const std::byte* data[most_pool_rows];
  const bool* masks[most_pool_rows];
  int count;
  bool is_fresh;  ///< the cells hold nothing yet
  index_t first;
  index_t size;
  index_t data_ahead;  ///< from a row to the one that takes its place in the next call, in elements
  index_t mask_ahead;
};

/// Tap `t` of window `w` lies on cell `first + w * stride + t * dilation`.
struct PoolTaps {
  index_t first;
  index_t windows;
  index_t taps;
  index_t stride;
  index_t dilation;
  bool is_fresh;   ///< the windows hold nothing yet
  std::byte* out;  ///< for the results, if these are the last taps; else null
  bool* out_mask;
  bool stream;
  index_t min_count;
};

struct PoolKernels {
  DType input;
  DType output;
  bool splits;
  void (*clear)(Partials cells, index_t begin, index_t end);
  void (*add_rows)(Partials cells, const PoolRows& rows);
  void (*add_taps)(Partials windows, Partials cells, const PoolTaps& taps);
};

MT_KERNEL_ENTRY(find_pool, PoolKernels(detail::Reduction reduction, DType dtype, bool is_careful));

}  // namespace mt::cpu
