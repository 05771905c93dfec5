#include "ops/planes.hpp"

#include <algorithm>
#include <utility>

#include "backend/elementwise_jobs.hpp"
#include "core/dtype.hpp"
#include "core/layout.hpp"
#include "ops/fusion/recording.hpp"
#include "ops/runtime.hpp"

namespace mt::detail {

Frame checked_frame(const char* call, const Shape& shape, Device device) {
  checked_size(call, shape);
  backend_of(call, device);
  return {call, device, shape};
}

Backend& Frame::backend() const { return backend_of(call, device); }

index_t Frame::size() const { return product(shape); }

Plane Frame::constant(Bits value) const {
  Plane plane{.buffer = {}, .strides = shape, .constant = value};
  for (index_t& stride : plane.strides) stride = 0;
  return plane;
}

Plane Frame::allocate(DType dtype) const {
  Plane plane = allocate(dtype, {});
  plane.strides = row_major_strides(shape);  // only once the size is known not to overflow
  return plane;
}

Plane Frame::allocate(DType dtype, Shape strides) const {
  // Looking up the CPU's back end would be a noticeable part of a small operation.
  Allocator& allocator = device.is_cuda() ? backend().allocator() : host_allocator();
  return {.buffer = allocate_bytes(call, allocator, checked_size(call, shape) * size_of(dtype)).buffer,
          .strides = std::move(strides)};
}

Tensor Frame::tensor(DType dtype, Plane data, Plane mask) const {
  return {dtype, device, shape, std::move(data), std::move(mask)};
}

bool is_same_plane(const Plane& a, const Plane& b) {
  if (is_constant(a) || is_constant(b)) return is_constant(a) && is_constant(b) && a.constant == b.constant;
  const bool starts_alike = a.buffer.shares_with(b.buffer)
                                ? a.offset == b.offset
                                : a.buffer.is_borrowed() && b.buffer.is_borrowed() && a.pointer() == b.pointer();
  return starts_alike && a.strides == b.strides;
}

bool is_row_major(const Shape& shape, const Plane& plane) {
  return !is_constant(plane) && same_steps(shape, plane.strides, row_major_strides(shape));
}

bool is_writable(const Shape& shape, const Plane& plane) {
  return plane.buffer.is_exclusive() && !may_overlap(shape, plane.strides);
}

Shape compact_shape(const Shape& shape, std::span<const Plane* const> planes) {
  Shape compact = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto is_broadcast = [&](const Plane* plane) { return plane->strides[axis] == 0; };
    if (shape[axis] > 1 && std::all_of(planes.begin(), planes.end(), is_broadcast)) compact[axis] = 1;
  }
  return compact;
}

Plane spread(Plane plane, const Shape& compact) {
  for (std::size_t axis = 0; axis < compact.size(); ++axis) {
    if (compact[axis] == 1) plane.strides[axis] = 0;
  }
  return plane;
}

CopyJob plan_copy(const Shape& shape, std::byte* out, const Shape& out_strides, const Plane& input, DType dtype) {
  return {plan_loop(shape, {&out_strides, &input.strides}, Traversal::memory), out, source_of(input, dtype)};
}

void copy_into(const Frame& frame, const Plane& out, const Plane& input, DType dtype) {
  const CopyJob job = plan_copy(frame.shape, out.pointer(), out.strides, input, dtype);
  frame.backend().copy({&job, 1});
}

Plane copy_plane(const Frame& frame, const Plane& plane, DType dtype) {
  Plane out = frame.allocate(dtype);
  if (frame.size() > 0) copy_into(frame, out, plane, dtype);
  return out;
}

Plane dense_plane(const Frame& frame, const Plane& plane, DType dtype) {
  return is_row_major(frame.shape, plane) ? plane : copy_plane(frame, plane, dtype);
}

Plane compact_copy(const Frame& frame, const Plane& plane, DType dtype) {
  const Frame compact{frame.call, frame.device, compact_shape(frame.shape, {&plane})};
  if (is_constant(plane) || compact.size() == 0) return spread(copy_plane(compact, plane, dtype), compact.shape);
  const Shape strides = result_strides(compact.shape, std::span(&plane.strides, 1));
  if (!fusion::can_put_off(compact, {&plane})) {
    Plane out = compact.allocate(dtype, strides);
    copy_into(compact, out, plane, dtype);
    return spread(std::move(out), compact.shape);
  }
  const auto step = fusion::new_step(compact);
  step->work = fusion::MapWork{.action = Action::convert, .compute = dtype};
  step->read(plane, dtype);
  step->read(compact.all_true(), DType::boolean);
  step->add_result(dtype, compact.shape, strides);
  return spread(fusion::put_off(step)[0], compact.shape);
}

bool is_only_for_views(const Shape& shape, const Plane& plane, DType dtype) {
  // A plane may keep this many times its own size alive, so that halves and shifted views still share their masks...
  constexpr index_t most_kept_for_each = 4;
  // ...and this many bytes more, which is about what a block of its own would take.
  constexpr index_t most_kept_anyway = 256;
  if (is_constant(plane)) return false;
  const auto kept = static_cast<index_t>(Storage::of(plane.buffer)->bytes);
  if (kept <= most_kept_anyway) return plane.buffer.is_borrowed();
  index_t bytes = size_of(dtype);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (plane.strides[axis] != 0 || shape[axis] == 0) bytes *= shape[axis];
  }
  return (kept - most_kept_anyway) / most_kept_for_each > bytes;
}

Tensor computed(const Frame& frame, DType dtype, Plane data, Plane mask) {
  if (is_only_for_views(frame.shape, data, dtype)) data = compact_copy(frame, data, dtype);
  if (is_only_for_views(frame.shape, mask, DType::boolean)) mask = compact_copy(frame, mask, DType::boolean);
  return frame.tensor(dtype, std::move(data), std::move(mask));
}

}  // namespace mt::detail
