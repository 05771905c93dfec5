// What `interpolate` asks of a back end.
#pragma once

#include "backend/jobs.hpp"
#include "math/interpolation.hpp"

namespace mt::detail {

/// `Backend::summarise_segments` records every segment of the mask in `segments`. Once the caller has carried their
/// outermost positions along the lines, `Backend::interpolate` writes the results. Lines are numbered in the order of
/// `lines`. The data has the floating type of the output, which is in other memory.
struct InterpolationJob {
  static constexpr int data_operand = 0;
  static constexpr int mask_operand = 1;
  static constexpr int out_operand = 2;  ///< and its mask
  static constexpr int operands = 3;

  Loop lines;
  index_t steps[operands];  ///< along a line, in elements
  bool has_dense_lines;     ///< the output's elements lie closer together along a line than across lines
  math::Segments segments;
  index_t max_gap;
  const double* coordinates;  ///< dense; null for the positions themselves
  Source data;
  Source mask;
  Target out;
  Target out_mask;
};

}  // namespace mt::detail
