// A *sweep* is one pass of a filter over a box of known extents, laid out for the kernel `add_taps`. It reads a dense
// box, and writes a dense one that lacks the halo along the axes of the pass.
#pragma once

#include <vector>

#include "cpu/window/filter_kernels.hpp"
#include "cpu/window/filter_plan.hpp"

namespace mt::cpu {

struct Sweep {
  TapCall layout;  ///< with no pointers
  std::vector<TapOffsets> lines;
  std::vector<index_t> distances;
  std::vector<double> weights;
  std::vector<double> shares;

  /// `factors` is `weights` or `shares`.
  [[nodiscard]] TapCall call(const std::vector<double>& factors) const {
    TapCall whole = layout;
    whole.lines = lines.data();
    whole.distances = distances.data();
    whole.weights = factors.data();
    return whole;
  }
};

/// In the order in which to run them. `extents` include the halo.
std::vector<Sweep> plan_sweeps(const FilterStage& stage, Shape extents);

}  // namespace mt::cpu
