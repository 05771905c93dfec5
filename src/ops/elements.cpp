// The checks and the layout for loops over elements that are compiled in the user's file.
#include "mt/detail/elements.hpp"

#include <span>

#include "core/fail.hpp"
#include "core/loop.hpp"

namespace mt::detail {
namespace {

void check_readable(const char* call, const Tensor& x) {
  refuse_gradient(call, x);
  if (x.device.is_cuda()) fail<DeviceError>(call, "the tensor is on ", x.device, "; move it with to(Device::cpu())");
}

}  // namespace

void check_host_rank(const char* call, const Tensor& x, int rank) {
  if (x.rank() != rank)
    fail<ShapeError>(call, "rank ", rank, " was asked for, but shape ", x.shape, " has rank ", x.rank());
  check_readable(call, x);
}

Tensor with_merged_axes(const char* call, Tensor x) {
  check_readable(call, x);
  if (x.size() == 0) return Tensor(x.dtype);
  const Loop loop = plan_loop(x.shape, {&x.data.strides, &x.mask.strides}, Traversal::logical);
  x.shape = std::span(loop.extents).first(loop.rank);
  x.data.strides = std::span(loop.strides[0]).first(loop.rank);
  x.mask.strides = std::span(loop.strides[1]).first(loop.rank);
  return x;
}

void fail_outside(const char* call, const Shape& position, const Shape& shape) {
  fail<IndexError>(call, "position ", position, " is outside shape ", shape, "; positions here start at 0");
}

}  // namespace mt::detail
