// Overloads of public calls for use as steps of another call. They take its name, which is the one that errors must
// give.
#pragma once

#include "mt/detail/tensor.hpp"

namespace mt::detail {

Tensor arange(const char* call, DType dtype, index_t stop, Device device);
Tensor cast(const char* call, Tensor x, DType dtype);

}  // namespace mt::detail
