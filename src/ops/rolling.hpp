// Reductions of overlapping windows (see `sliding.hpp`), by a path whose time does not grow with the window.
#pragma once

#include <optional>

#include "ops/reductions.hpp"

namespace mt::detail {

// Each of these gives nothing, unless `x` has windows that overlap enough for this path to be the faster one. `frame`
// is that of the result.

std::optional<Tensor> reduce_windows(const Frame& frame, const ReduceRequest& request, const Tensor& x,
                                     const AxisSet& is_reduced);

std::optional<Tensor> quantile_of_windows(const Frame& frame, DType result, double q, index_t min_count,
                                          const Tensor& x, const AxisSet& is_reduced);

}  // namespace mt::detail
