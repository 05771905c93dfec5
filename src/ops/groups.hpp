// What the reductions and the quantiles of groups share.
#pragma once

#include "ops/planes.hpp"

namespace mt::detail {

/// The frame of the result. Throws unless the arguments suit each other; it does not look at the labels' values.
Frame grouped_frame(const char* call, const Tensor& x, int axis, const Tensor& labels, index_t groups);

}  // namespace mt::detail
