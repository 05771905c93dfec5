// Overloads of public calls for use as steps of another call. They take its name, which is the one that errors must
// give.
#pragma once

#include <span>

#include "mt/detail/tensor.hpp"

namespace mt::detail {

Tensor arange(const char* call, DType dtype, index_t stop, Device device);
Tensor cat(const char* call, std::span<const Tensor> parts, int axis);
Tensor cast(const char* call, Tensor x, DType dtype);
Tensor index_select(const char* call, const Tensor& x, int axis, const Tensor& indices);

}  // namespace mt::detail
