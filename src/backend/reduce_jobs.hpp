// The jobs that reduce axes: whole, or in groups of positions.
#pragma once

#include "backend/jobs.hpp"
#include "mt/detail/kinds.hpp"

namespace mt::detail {

/// One output for each position of `kept`, the loop over the axes that remain. It is the reduction of the elements that
/// `reduced`, the loop over the reduced axes, reaches from there.
struct ReduceJob {
  static constexpr int data_operand = 0;
  static constexpr int mask_operand = 1;
  static constexpr int out_operand = 2;
  static constexpr int second_operand = 3;
  static constexpr int second_mask_operand = 4;

  /// With no more elements for each output than this, a job allocates nothing, and so cannot fail half way.
  static constexpr index_t longest_without_memory = 64;

  const char* call;
  Reduction reduction;
  DType dtype;   ///< picks the kernels: the data's type, or the type that a norm or the like computes in
  Loop kept;     ///< operands: the data, the mask, the output, the second input, its mask
  Loop reduced;  ///< the same, with output strides of zero; in logical order if positions are wanted
  Source data;
  Source mask;
  Target out;
  bool* out_mask;  ///< laid out as `out`; null if the caller already knows the mask
  index_t min_count;
  index_t ddof;
  double power = 0;         ///< the `p` of a p-norm
  Source second = {};       ///< the weights of an `average`
  Source second_mask = {};  ///< ANDed with `mask` if both are in memory; else it has no pointer, and is ignored

  // For a reduction that comes in parts. Both back ends lay out a state alike, unless `dtype` is a narrow integer.

  /// If not null, there are no results: the state of each output is merged into one of these, laid out as `out`.
  std::byte* states = nullptr;
  /// If not null, there is no data: these are the states of the outputs. `kept` is then one dense axis, and any results
  /// need an `out_mask`.
  const std::byte* given = nullptr;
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
  const index_t* labels;  ///< the group of each position along that axis, or `groups` for none
  bool has_ungrouped;     ///< whether some label may be `groups`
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
