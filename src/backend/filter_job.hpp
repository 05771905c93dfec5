// The job of `convolve` and `gaussian_filter`. `math/filter.hpp` says what cells, taps and terms are.
#pragma once

#include <algorithm>
#include <vector>

#include "backend/jobs.hpp"
#include "math/filter.hpp"
#include "math/interval.hpp"

namespace mt::detail {

/// What is read beyond one end of an axis: position `p` stands for `origin + step * p`, or for a gap if that is -1.
struct FilterEdge {
  index_t origin = -1;
  index_t step = 0;

  [[nodiscard]] MT_SHARED_CODE index_t operator()(index_t position) const { return origin + step * position; }
};

struct FilterEdges {
  FilterEdge before;
  FilterEdge after;
};

/// One weighted sum of the terms, or of the sums that the pass before it left. It has at least one tap.
struct FilterPass {
  std::vector<int> axes;         ///< along which its taps lie; no other pass has them
  std::vector<index_t> offsets;  ///< from a cell to each tap, along each of `axes`; none exceeds the axis's extent
  std::vector<double> weights;   ///< what each tap's value is multiplied by, for S
  std::vector<double> shares;    ///< what each tap adds to N

  [[nodiscard]] index_t taps() const { return std::ssize(weights); }

  /// The offsets that the taps span along `axes[i]`, which always include 0.
  [[nodiscard]] math::Interval reach(std::size_t i) const {
    math::Interval span{0, 1};
    for (; i < offsets.size(); i += axes.size()) {
      span = {std::min(span.begin, offsets[i]), std::max(span.end, offsets[i] + 1)};
    }
    return span;
  }

  /// From a cell to one tap, in a plane that has these strides.
  [[nodiscard]] index_t distance(index_t tap, const Shape& strides) const {
    index_t sum = 0;
    for (std::size_t i = 0; i < axes.size(); ++i) sum += offsets[tap * axes.size() + i] * strides[axes[i]];
    return sum;
  }
};

/// From cells of any layout to row-major cells of the same shape, which has at least one axis.
struct FilterJob {
  const char* call;
  Shape shape;
  std::vector<FilterEdges> edges;  ///< of each axis
  Source data;
  Source mask;
  Shape data_strides;
  Shape mask_strides;
  std::vector<FilterPass> passes;  ///< at least one; if more, each has one axis, and the innermost comes first
  math::FilterRule rule;
  Target out;
  bool* out_mask;  ///< null if it is all true
};

}  // namespace mt::detail
