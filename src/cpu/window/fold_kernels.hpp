// The kernels of fold, which adds sliding windows back into the image that they cover.
//
// A *cell* is an element of the image, a *block* is one window, and a *tap* is a position within a window. A *slot* is
// one tap of one block: an element of the input, which lands on one cell. A *segment* is a dense array of slots that
// land on consecutive cells. The kernels add up several segments at once, with a cell in each lane.
#pragma once

#include "cpu/runtime/kernels.hpp"
#include "mt/modes.hpp"

namespace mt::cpu {

/// Where a `FoldGrid` lies in one plane. The slot of a row and a segment that lands on a cell is element
/// `offset + row * row_step + segment * segment_step + cell` from `start`.
struct GridPlane {
  const std::byte* start;
  index_t offset;
  index_t row_step;
  index_t segment_step;
  /// What to prefetch meanwhile, with a cell as its column. It moves on by `next_segment_bytes` for each segment.
  Forecast next;
  index_t next_segment_bytes;
};

/// The segments of one kernel call. Each starts `shift` cells after the one before, and all of them come again in every
/// *row*. Of a 3 by 3 window, the rows are its three rows, and this is each of them:
///
///     cell        -1  0  1  2  3  4
///     segment 0    x  x  x  x                first = -1, shift = 1, length = 4
///     segment 1       x  x  x  x
///     segment 2          x  x  x  x
struct FoldGrid {
  GridPlane data;
  GridPlane mask;
  index_t rows;
  index_t segments;
  index_t first;
  index_t shift;
  index_t length;
};

/// For each cell so far: the total of its specified slots, the number of those, and the number of all its slots.
struct FoldSums {
  double* totals;
  double* specified;
  double* slots;
};

struct FoldResults {
  std::byte* out;
  bool* mask;
  index_t size;
  FoldMode mode;
  index_t min_count;
};

/// The most slots of one grid that may land on a cell. Each is a stream through memory, and more would evict each other
/// from the caches. Their count also fits in a byte.
inline constexpr index_t most_fold_streams = 64;

/// Both work on the cells from 0 up to a size, and may touch up to a vector of sums and results past the last.
struct FoldKernels {
  void (*add)(FoldSums sums, index_t size, const FoldGrid& grid);
  /// Adds the last grid to the `earlier` sums, unless those are null, and writes the results.
  void (*finish)(const FoldResults& results, const FoldSums* earlier, const FoldGrid& grid);
};

MT_KERNEL_ENTRY(find_fold, FoldKernels(DType compute, DType result));

}  // namespace mt::cpu
