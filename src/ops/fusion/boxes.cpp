#include "ops/fusion/boxes.hpp"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "core/dtype.hpp"
#include "core/layout.hpp"

namespace mt::detail::fusion {

Box whole_box(const Shape& shape) { return {repeated(shape.size(), 0), shape}; }

Box enclosing(const Box& a, const Box& b) {
  Box both = a;
  for (std::size_t axis = 0; axis < a.corner.size(); ++axis) {
    both.corner[axis] = std::min(a.corner[axis], b.corner[axis]);
    const index_t end = std::max(a.corner[axis] + a.extents[axis], b.corner[axis] + b.extents[axis]);
    both.extents[axis] = end - both.corner[axis];
  }
  return both;
}

Box without_start(Box box, const Box& earlier) {
  const auto differs = [&](std::size_t axis) {
    return box.corner[axis] != earlier.corner[axis] || box.extents[axis] != earlier.extents[axis];
  };
  auto axes = std::views::iota(std::size_t{0}, box.corner.size()) | std::views::filter(differs);
  if (std::ranges::distance(axes) != 1) return box;
  const std::size_t axis = axes.front();
  const index_t shared = earlier.corner[axis] + earlier.extents[axis] - box.corner[axis];
  if (earlier.corner[axis] > box.corner[axis] || shared <= 0) return box;
  box.corner[axis] += std::min(shared, box.extents[axis]);
  box.extents[axis] -= std::min(shared, box.extents[axis]);
  return box;
}

Plane starting_at(Plane plane, DType dtype, const Shape& corner) {
  for (std::size_t axis = 0; axis < corner.size(); ++axis) {
    plane.offset += corner[axis] * plane.strides[axis] * size_of(dtype);
  }
  return plane;
}

std::optional<AxisMap> AxisMap::of(const Plane& view, DType dtype, const Shape& shape, const Shape& dense_shape,
                                   const Shape& dense_strides) {
  AxisMap map;
  const index_t first = view.offset / size_of(dtype);
  for (std::size_t axis = 0; axis < dense_shape.size(); ++axis) {
    map.origin_.push_back(dense_shape[axis] == 1 ? 0 : first / dense_strides[axis] % dense_shape[axis]);
  }
  map.axes_ = map.steps_ = repeated(shape.size(), 0);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const index_t stride = shape[axis] == 1 ? 0 : view.strides[axis];
    if (stride == 0) continue;
    // The only axis that it can stay within is the one with the largest stride that is no larger than its own.
    index_t largest = 0;
    for (std::size_t along = 0; along < dense_shape.size(); ++along) {
      if (dense_shape[along] == 1 || dense_strides[along] > std::abs(stride) || dense_strides[along] < largest)
        continue;
      largest = dense_strides[along];
      map.axes_[axis] = static_cast<index_t>(along);
    }
    if (largest == 0 || stride % largest != 0) return std::nullopt;
    map.steps_[axis] = stride / largest;
  }
  const Box whole = whole_box(dense_shape);
  if (enclosing(map.reach(whole_box(shape)), whole) != whole) return std::nullopt;
  return map;
}

Plane AxisMap::applied_to(Plane plane, DType dtype) const {
  plane = starting_at(std::move(plane), dtype, origin_);
  Shape strides = steps_;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (steps_[axis] != 0) strides[axis] *= plane.strides[axes_[axis]];
  }
  plane.strides = std::move(strides);
  return plane;
}

Box AxisMap::reach(const Box& box) const {
  Box reached{origin_, repeated(origin_.size(), 1)};
  for (std::size_t axis = 0; axis < steps_.size(); ++axis) {
    const index_t step = steps_[axis];
    if (step == 0) continue;
    reached.corner[axes_[axis]] += step * (box.corner[axis] + (step < 0 ? box.extents[axis] - 1 : 0));
    reached.extents[axes_[axis]] += std::abs(step) * (box.extents[axis] - 1);
  }
  return reached;
}

}  // namespace mt::detail::fusion
