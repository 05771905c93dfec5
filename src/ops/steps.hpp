// Overloads of public calls for use as steps of another call. They take its name, which is the one that errors must
// give.
#pragma once

#include <vector>

#include "mt/detail/tensor.hpp"

namespace mt::detail {

Tensor arange(const char* call, DType dtype, index_t stop, Device device);
Tensor cat(const char* call, const std::vector<Tensor>& parts, int axis);
Tensor cast(const char* call, Tensor x, DType dtype);

}  // namespace mt::detail
