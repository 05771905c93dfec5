// The kernels of fold, which adds sliding windows back into the image that they cover.
//
// A *cell* is an element of the image, a *block* is one window, and a *tap* is a position within a window. A *slot* is
// one tap of one block: an element of the input, which lands on one cell. A *segment* is a dense array of slots that
// land on consecutive cells. The kernels add up several segments at once, with a cell in each lane.
#pragma once

#include "cpu/runtime/kernels.hpp"
#include "mt/modes.hpp"

namespace mt::cpu {

/// Dense slots that land on the cells from `begin` up to `end`.
struct FoldSegment {
  const std::byte* data;
  const bool* mask;
  index_t begin;
  index_t end;
  Forecast next_data;
  Forecast next_mask;
};

/// The most segments that are added in registers. Counts this small are exact in any type, and a 4 by 4 window needs no
/// sums in memory.
inline constexpr int most_fold_segments = 16;

struct FoldSegments {
  FoldSegment segments[most_fold_segments];
  int count;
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

/// Both may touch up to a vector of sums and results past the last cell.
struct FoldKernels {
  void (*add)(FoldSums sums, const FoldSegments& segments);
  /// Adds the last segments to the `earlier` sums, unless those are null, and writes the results.
  void (*finish)(FoldResults results, const FoldSums* earlier, const FoldSegments& segments);
};

MT_KERNEL_ENTRY(find_fold, FoldKernels(DType compute, DType result));

}  // namespace mt::cpu
