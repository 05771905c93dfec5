// The kernels of fold, which add runs of slots to consecutive cells.
#pragma once

#include "cpu/runtime/kernels.hpp"
#include "mt/modes.hpp"

namespace mt::cpu {

/// Dense slots that land on the cells from `begin` up to `end`.
struct FoldRun {
  const std::byte* data;
  const bool* mask;
  index_t begin;
  index_t end;
  Forecast next_data;
  Forecast next_mask;
};

/// Runs that are added in registers. Their tallies stay exact in any type, and a 4 by 4 kernel needs no sums in memory.
inline constexpr int most_fold_runs = 16;

struct FoldRuns {
  FoldRun runs[most_fold_runs];
  int count;
};

/// What has landed on each cell so far.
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
  void (*add)(FoldSums sums, const FoldRuns& runs);
  /// Takes in the last runs, and what came `earlier` unless that is null.
  void (*finish)(FoldResults results, const FoldSums* earlier, const FoldRuns& runs);
};

MT_KERNEL_ENTRY(find_fold, FoldKernels(DType compute, DType result));

}  // namespace mt::cpu
