// Windows over several axes, reduced in two *stages*: each cell of the sliding axis over the other axes first, and then
// the windows of those results. If the other axes are windows too, as in a filter of an image, the first stage rolls as
// well.
#pragma once

#include "ops/reductions.hpp"
#include "ops/sliding.hpp"

namespace mt::detail {

/// `frame` is that of the result. The reduction can roll, and is no variance.
Tensor reduce_in_stages(const Frame& frame, const ReduceRequest& request, const Tensor& x, const AxisSet& is_reduced,
                        const Sliding& sliding);

}  // namespace mt::detail
