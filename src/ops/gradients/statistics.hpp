// The gradients of the common statistics, for any way of dividing elements into groups: along axes, by labels, by the
// indices of a `scatter`, or into windows.
#pragma once

#include <functional>

#include "ops/gradients/recorder.hpp"
#include "ops/gradients/rules.hpp"

namespace mt::detail::gradients {

struct Groups {
  /// A statistic of each group, for a tensor with the shape of the elements. Only `Groups` that are used for `var` and
  /// `stddev` need offer those and `mean`.
  std::function<Tensor(Reduction, const Tensor&)> reduce;
  /// Gives each element the value of its group, or the sum of those of its groups. The result may be left to broadcast.
  std::function<Tensor(const Tensor&)> spread;
};

/// Whether the gradient depends on the values, and not only on the gaps.
inline bool needs_values(Reduction reduction) { return reduction != Reduction::sum && reduction != Reduction::mean; }

/// For `var` or `stddev`: what multiplies each element's distance from the mean of its group.
Tensor deviation_weights(Statistic statistic, const Tensor& x, const Tensor& dy, const Groups& groups);

/// The cotangent of `x`, given that of each group. Groups may overlap only for `sum` and `mean`.
Tensor pull_statistic(Statistic statistic, const Tensor& x, const Tensor& dy, const Groups& groups);

}  // namespace mt::detail::gradients
