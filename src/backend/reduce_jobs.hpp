// The jobs that reduce axes: whole, or in groups of positions.
#pragma once

#include "backend/jobs.hpp"
#include "mt/detail/kinds.hpp"

namespace mt::detail {

/// For each position of `kept`, the reduction of the elements that `reduced` reaches from there.
struct ReduceJob {
  static constexpr int data_operand = 0;
  static constexpr int mask_operand = 1;
  static constexpr int out_operand = 2;
  static constexpr int second_operand = 3;
  static constexpr int second_mask_operand = 4;

  const char* call;
  Reduction reduction;
  DType dtype;   ///< whose kernels serve: the data's own, or the floating type that a norm or the like computes in
  Loop kept;     ///< operands: the data, the mask, the output, the second input, its mask
  Loop reduced;  ///< the same, with the output at rest; in logical order if positions are wanted
  Source data;
  Source mask;
  Target out;
  bool* out_mask;  ///< laid out as `out`; null if it is known beforehand
  index_t min_count;
  index_t ddof;
  double power = 0;         ///< of a norm
  Source second = {};       ///< the weights of an `average`, or the origins of a `mean_offset`
  Source second_mask = {};  ///< narrows `mask`, if both are in memory; else it has no pointer, and is ignored
};

/// For each position of `kept` and each group, the reduction of the elements along one more axis that have its label.
struct GroupJob {
  static constexpr int data_operand = 0;
  static constexpr int mask_operand = 1;
  static constexpr int out_operand = 2;

  const char* call;
  Reduction reduction;
  Loop kept;              ///< operands: the data, the mask, the output
  index_t steps[3];       ///< of the same operands along the grouped axis
  const index_t* labels;  ///< from 0 to `groups`, which stands for no group
  bool has_ungrouped;     ///< whether some label may be that
  index_t length;
  index_t groups;
  Source data;
  Source mask;
  Target out;
  bool* out_mask;  ///< laid out as `out`; null if it is all true
  index_t min_count;
  index_t ddof;
};

}  // namespace mt::detail
