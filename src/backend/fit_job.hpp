// What `lstsq` and `polyfit` ask of a back end.
#pragma once

#include "backend/jobs.hpp"
#include "math/least_squares.hpp"

namespace mt::detail {

/// For each position of `lines`, the coefficients that fit the specified elements of the line that starts there. A line
/// is at least as long as the model has columns.
struct FitJob {
  static constexpr int data_operand = 0;
  static constexpr int mask_operand = 1;
  static constexpr int out_operand = 2;
  static constexpr int line_operand = 3;  ///< the planes that have one element for each line
  static constexpr int operands = 4;

  const char* call;
  math::Model model;
  Loop lines;
  index_t length;
  index_t data_step;  ///< along a line, in elements
  index_t mask_step;
  index_t out_step;  ///< from each column's coefficient to the next
  Source data;
  Source mask;  ///< false too wherever the design has a gap
  /// Dense columns, one after another. That of a polynomial is the one column of its variable.
  const double* design;
  /// For a polynomial, the extremes of the variable over each line's specified positions; doubles. Zero if there are
  /// none, and for any other model.
  Source lowest;
  Source highest;
  Target out;
  Target is_determined;

  /// Whether the data lies closer together along a line than from one line to the next.
  [[nodiscard]] bool has_dense_lines() const { return spacing(data_step) <= spacing(lines.inner_stride(data_operand)); }
};

}  // namespace mt::detail
