// The kernels of least-squares fits. Each lane of a batch has a triangle of its own (see `math/least_squares.hpp`). The
// words of a batch's triangles alternate in memory, and those of the next batch follow.
#pragma once

#include "cpu/runtime/kernels.hpp"
#include "math/least_squares.hpp"

namespace mt::cpu {

/// Some rows of one or more lines.
struct FitBlock {
  math::Model model;
  /// Doubles, with a mask that is not null. Each column is a line, and goes to a lane. Or else `is_one_line`, the block
  /// is one row, and its elements are dealt out to the lanes in turn.
  Block input;
  bool is_one_line;
  const double* design;  ///< at the block's first position
  index_t design_step;   ///< from column to column
  /// Of each line, as in `FitJob`.
  const double* lowest;
  const double* highest;
};

struct FitKernels {
  index_t lanes;
  /// `room` holds a batch's block of as many rows as a lane gets, rounded up to `math::row_group`.
  void (*add)(std::byte* triangles, const FitBlock& block, std::byte* room);
  /// Of `block` it needs only the model, the extremes and the number of lines. Each coefficient goes to a row of `out`,
  /// and rows are `out_step` apart. Whole batches are written.
  void (*solve)(std::byte* triangles, const FitBlock& block, std::byte* room, double* out, index_t out_step,
                bool* is_determined);
  void (*clear)(std::byte* triangles, const math::Model& model, index_t batches);
};

MT_KERNEL_ENTRY(find_fit, FitKernels());

}  // namespace mt::cpu
