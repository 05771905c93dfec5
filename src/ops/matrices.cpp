#include "ops/matrices.hpp"

#include <algorithm>
#include <utility>

#include "core/layout.hpp"
#include "mt/reductions.hpp"
#include "ops/plane_maps.hpp"

namespace mt::detail {

Shape batch_shape(const Shape& shape) { return std::ranges::subrange(shape.begin(), shape.end() - 2); }

Shape matrix_shape(Shape batch, index_t rows, index_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

bool batches_match(const Shape& a, const Shape& b) {
  for (std::size_t i = a.size(), j = b.size(); i-- > 0 && j-- > 0;) {
    if (a[i] != b[j] && a[i] != 1 && b[j] != 1) return false;
  }
  return true;
}

Matrices matrices_of(const Plane& plane, DType dtype, const Shape& shape, const Shape& batch) {
  const auto step = [&](std::size_t axis) { return shape[axis] == 1 ? 0 : plane.strides[axis]; };
  const std::size_t own = shape.size() - 2;
  Matrices matrices{{source_of(plane, dtype), 0, step(own), step(own + 1)}, {}};
  for (std::size_t axis = 0; axis < own; ++axis) matrices.batch_steps[batch.size() - own + axis] = step(axis);
  return matrices;
}

MaskedMatrices matrices_of(const Tensor& x, const Shape& batch) {
  return {matrices_of(x.data, x.dtype, x.shape, batch), matrices_of(x.mask, DType::boolean, x.shape, batch)};
}

Batches merge_batches(const Shape& batch, std::span<Matrices* const> planes) {
  Batches batches{.rank = 0, .count = product(batch), .extents = {}};
  for (std::size_t axis = 0; axis < batch.size(); ++axis) {
    if (batch[axis] == 1) continue;
    const auto continues = [&](const Matrices* plane) {
      return plane->batch_steps[batches.rank - 1] == plane->batch_steps[axis] * batch[axis];
    };
    if (batches.rank == 0 || !std::ranges::all_of(planes, continues)) batches.extents[batches.rank++] = 1;
    batches.extents[batches.rank - 1] *= batch[axis];
    for (Matrices* plane : planes) plane->batch_steps[batches.rank - 1] = plane->batch_steps[axis];
  }
  return batches;
}

index_t pop_batch_axis(Batches& batches) {
  const index_t extent = batches.extents[--batches.rank];
  batches.count /= extent;
  return extent;
}

Tensor any_specified(const char* call, const Tensor& x, int axis) {
  const Frame frame{call, x.device, compact_shape(x.shape, {&x.mask})};
  Tensor flags = frame.tensor(DType::boolean, x.mask, frame.all_true());
  if (extent(flags, axis) == 1) return flags;
  return reduce(call, Reduction::any, flags, DType::boolean, axis, {.min_count = 0, .keepdims = true});
}

Tensor converted(const char* call, Tensor x, DType dtype) {
  if (x.dtype == dtype) return x;
  const Frame frame{call, x.device, compact_shape(x.shape, {&x.data, &x.mask})};
  x.data = spread(convert_plane(frame, dtype, {x.data, x.dtype}, x.mask), frame.shape);
  x.dtype = dtype;
  return x;
}

Tensor all_gaps(const Frame& frame, DType dtype) {
  return frame.tensor(dtype, copy_plane(frame, frame.constant(0), dtype), frame.constant(0));
}

}  // namespace mt::detail
