// The job that reduces overlapping windows in a time that does not grow with their length.
#pragma once

#include <optional>

#include "backend/jobs.hpp"
#include "mt/detail/kinds.hpp"

namespace mt::detail {

/// A line for each position of `lines`: the elements that `along` reaches from there, in that order. Window `i` of a
/// line is its `length` elements from `i * step` on, and has one output. `Backend::roll` returns false, and writes
/// nothing, if the back end has no such way to compute the statistic.
struct RollingJob {
  static constexpr int data_operand = 0;
  static constexpr int mask_operand = 1;
  static constexpr int out_operand = 2;

  const char* call;
  Reduction reduction;      ///< one that `math::can_roll`
  std::optional<double> q;  ///< asks for that quantile instead
  Loop lines;               ///< operands: the data, the mask, the output
  Loop along;               ///< operands: the data, the mask
  index_t length;
  index_t step;
  index_t windows;            ///< in each line
  index_t window_strides[3];  ///< of the same operands as in `lines`, from one window to the next
  Source data;
  Source mask;
  Target out;
  bool* out_mask;  ///< laid out as `out`; null if the caller already knows the mask
  index_t min_count;
  index_t ddof;

  /// The elements that `count` consecutive windows cover.
  [[nodiscard]] index_t span(index_t count) const { return (count - 1) * step + length; }
};

}  // namespace mt::detail
