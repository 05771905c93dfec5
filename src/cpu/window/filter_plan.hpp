// Cutting a filter into boxes that fit a core's second-level cache.
//
// A *box* is the cells that one task computes. Its *halo* is the further cells that their taps read. A task loads both
// as terms, and takes them through a *stage*: one or more passes, each of which uses up the halo along its own axes.
// A Gaussian over two axes is usually one stage. Where the halo of several axes would dwarf a box there are more, and
// the sums of the whole tensor go through memory between them.
#pragma once

#include <span>

#include "backend/filter_job.hpp"

namespace mt::cpu {

struct FilterStage {
  std::span<const detail::FilterPass> passes;
  Shape before;           ///< the depth of the halo before a box, along each axis
  Shape halo;             ///< its depths before and after, together
  Shape sides;            ///< of a box that no edge cuts short
  std::size_t innermost;  ///< the axis that is dense in a box; the others keep their order
  index_t boxes;
  index_t room;  ///< the cells of a box and its halo
  index_t taps;  ///< of all the passes
  double total;  ///< N, for a cell whose taps all land on values

  /// Those of a dense box with these extents.
  [[nodiscard]] Shape strides(const Shape& extents) const;
};

/// The stage that starts with the first of `passes`, and has as many of them as suit one box.
FilterStage plan_stage(const Shape& shape, std::span<const detail::FilterPass> passes);

}  // namespace mt::cpu
