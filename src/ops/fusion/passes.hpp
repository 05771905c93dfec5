// Joining steps into *passes*. A pass is one job: a chain that stores its results, a chain that feeds reductions, or a
// step that runs alone. `(x - mean(x, 0)) / stddev(x, 0)` is two passes: both reductions, and then the arithmetic.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "ops/fusion/step.hpp"

namespace mt::detail::fusion {

struct Pass {
  /// Those whose results it writes. They have the same positions and the same crossed axes.
  Steps steps;
  std::vector<Read> inputs = {};
  /// It has no instructions if the one step runs alone.
  Chain chain = {};
  std::vector<FedReduction> reductions = {};

  [[nodiscard]] const Step& first() const { return *steps.front(); }
  [[nodiscard]] bool writes(const Read& read) const {
    return read.source != nullptr && std::ranges::count(steps, read.source->step, &std::shared_ptr<Step>::get) != 0;
  }
  [[nodiscard]] bool reads(const Pass& writer) const {
    return std::ranges::any_of(inputs, [&](const Read& read) { return writer.writes(read); });
  }
  [[nodiscard]] const Shape& shape() const { return first().frame.shape; }
};

/// The passes that write every step that is marked as stored, in an order in which they can run. `steps` are in the
/// order of recording, and include all that those need. Nothing if some chain would be too long for its device.
std::optional<std::vector<Pass>> plan_passes(const Steps& steps);

/// Runs a box of a pass, with a plane for each of its inputs, and then for each result of each of its steps.
void run_pass(const Pass& pass, const Part& part);

/// The strides of the input that takes up most memory, which a pass's loops follow. Null if it has no input.
const Shape* leading_strides(const Pass& pass, std::span<const Plane> inputs);

}  // namespace mt::detail::fusion
