// Making tensors, and moving them between devices.
#include "mt/create.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backend/elementwise_jobs.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/masks.hpp"
#include "mt/views.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/gradients/trace.hpp"
#include "ops/operands.hpp"
#include "ops/planes.hpp"
#include "ops/runtime.hpp"
#include "ops/steps.hpp"

namespace mt::detail {
namespace {

Tensor ramp(const char* call, DType dtype, double first, double last, index_t size, Device device) {
  const Frame frame = checked_frame(call, {size}, device);
  if (size == 1) last = first;
  const bool rounds_down = !is_floating(dtype);
  if (size > 0 && rounds_down) {
    for (const double end : {first, last}) to_element(call, std::floor(end), dtype);
  }
  Plane data = frame.allocate(dtype);
  const double unit = std::isinf(last - first) ? 2 : 1;
  const double step = size > 1 ? (last / unit - first / unit) / static_cast<double>(size - 1) : 0;
  if (size > 0) {
    frame.backend().ramp({.out = {data.pointer(), dtype},
                          .size = size,
                          .first = first / unit,
                          .step = step,
                          .last = last,
                          .unit = unit,
                          .rounds_down = rounds_down});
  }
  return frame.tensor(dtype, std::move(data), frame.all_true());
}

/// Copies a plane to another device. Only its distinct elements travel, so a broadcast plane stays broadcast.
Plane moved_plane(const Frame& from, Device device, const Plane& plane, DType dtype) {
  if (is_constant(plane)) return plane;
  const Frame here{from.call, from.device, compact_shape(from.shape, {&plane})};
  const Frame there{from.call, device, here.shape};
  const Plane dense = dense_plane(here, plane, dtype);
  Plane moved = there.allocate(dtype);
  if (const std::size_t bytes = here.size() * size_of(dtype); bytes > 0) {
    device.is_cuda() ? there.backend().upload(moved.pointer(), dense.pointer(), bytes)
                     : here.backend().download(moved.pointer(), dense.pointer(), bytes);
  }
  return here.shape == from.shape ? moved : spread(std::move(moved), here.shape);
}

}  // namespace

Tensor uninitialized(const char* call, DType dtype, const Shape& shape) {
  const Frame frame{call, Device::cpu(), shape};
  return frame.tensor(dtype, frame.allocate(dtype), frame.all_true());
}

Tensor full(const char* call, DType dtype, const Shape& shape, Value value, Device device) {
  const Frame frame = checked_frame(call, shape, device);
  return frame.tensor(dtype, copy_plane(frame, frame.constant(to_element(call, value, dtype)), dtype),
                      frame.all_true());
}

Tensor unspecified(const char* call, DType dtype, const Shape& shape, Device device) {
  const Frame frame = checked_frame(call, shape, device);
  return frame.tensor(dtype, frame.constant(0), frame.constant(0));
}

Tensor arange(const char* call, DType dtype, index_t stop, Device device) {
  const index_t size = std::max<index_t>(stop, 0);
  return ramp(call, dtype, 0, static_cast<double>(size - 1), size, device);
}

Tensor arange(DType dtype, index_t stop, Device device) { return arange("arange", dtype, stop, device); }

Tensor arange_below(DType dtype, double stop, Device device) {
  if (std::isnan(stop)) fail<ValueError>("arange", "stop is NaN, but must be a number");
  if (stop > static_cast<double>(max_elements)) {
    fail<ShapeError>("arange", "stop is ", stop, ", but a tensor can have at most ", max_elements, " elements");
  }
  return arange(dtype, static_cast<index_t>(std::ceil(std::max(stop, 0.0))), device);
}

Tensor linspace(DType dtype, double first, double last, index_t n, Device device) {
  return ramp("linspace", dtype, first, last, n, device);
}

Tensor eye(DType dtype, index_t n, Device device) {
  Tensor x = full("eye", dtype, {n, n}, 0, device);
  if (n == 0) return x;
  const Frame diagonal{"eye", device, {n}};
  const Plane places{.buffer = x.data.buffer, .strides = {n + 1}};
  copy_into(diagonal, places, diagonal.constant(to_element("eye", 1, dtype)), dtype);
  return x;
}

void check_range_size(const char* what, const Shape& shape, std::size_t size) {
  if (const index_t needed = checked_size("from_range", shape); std::cmp_not_equal(needed, size)) {
    fail<ShapeError>("from_range", "shape ", shape, " has ", needed, " elements, but the ", what, " has ", size);
  }
}

Tensor with_mask(const char* call, Tensor data, Tensor specified) {
  if (!broadcasts_to(specified.shape, data.shape)) {
    fail<ShapeError>(call, "a mask of shape ", specified.shape, " does not broadcast to data of shape ", data.shape);
  }
  expand_to(specified, data.shape);
  data.mask = std::move(specified.data);
  return data;
}

Tensor to_device(Tensor x, Device device) {
  if (x.device == device) return x;
  if (is_traced(x)) return gradients::record_copy("to", x, to_device(untraced(x), device));
  if (x.device.is_cuda() && device.is_cuda()) x = to_device(std::move(x), Device::cpu());
  const Frame from = frame_of("to", x);
  return checked_frame(from.call, x.shape, device)
      .tensor(x.dtype, moved_plane(from, device, x.data, x.dtype), moved_plane(from, device, x.mask, DType::boolean));
}

Tensor to_host_values(const char* call, const Tensor& x, Value fill) {
  refuse_gradient(call, x);
  to_element(call, fill, x.dtype);
  Tensor values = to_device(is_all_true(x.mask) ? x : coalesce(call, x.dtype, x, fill), Device::cpu());
  values.data = dense_plane(frame_of(call, values), values.data, x.dtype);
  return values;
}

}  // namespace mt::detail
