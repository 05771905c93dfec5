// Views: new shapes and strides over the same memory.
#include "ops/views.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "math/interval.hpp"
#include "mt/views.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/operands.hpp"
#include "ops/planes.hpp"

namespace mt::detail {
namespace {

/// The most views that one call makes. This many take terabytes by themselves, so asking for more is a mistake.
constexpr index_t most_views = index_t{1} << 32;

/// Applies `change` to the shape and to both sets of strides.
template <class Change>
void change_axes(Tensor& x, const Change& change) {
  for (Shape* values : {&x.shape, &x.data.strides, &x.mask.strides}) *values = change(*values);
}

void drop_axis(Tensor& x, std::size_t axis) {
  change_axes(x, [&](const Shape& values) { return with_removed(values, axis); });
}

AxisPart resolve_part(const char* call, const SliceBounds& bounds, const Shape& shape, std::size_t axis) {
  if (bounds.drops_axis) {
    return {.start = resolve_position(call, bounds.start.value_or(0), shape, axis), .length = 1, .drops_axis = true};
  }
  if (bounds.step == 0) fail<ValueError>(call, "the step for axis ", axis, " of shape ", shape, " is 0");
  const index_t length = shape[axis];
  const index_t step = std::clamp(bounds.step, -max_elements, max_elements);
  const index_t lowest = step > 0 ? 0 : -1;
  const index_t highest = length + lowest;
  const auto clip = [&](std::optional<index_t> bound, index_t open) {
    return bound ? std::clamp(*bound < 0 ? *bound + length : *bound, lowest, highest) : open;
  };
  const index_t start = clip(bounds.start, step > 0 ? lowest : highest);
  const index_t stop = clip(bounds.stop, step > 0 ? highest : lowest);
  const index_t distance = std::max<index_t>(step > 0 ? stop - start : start - stop, 0);
  return {.start = start, .length = math::divide_up(distance, std::abs(step)), .step = step};
}

std::vector<Tensor> cut(const Tensor& x, std::size_t axis, const Shape& sizes) {
  std::vector<Tensor> parts(sizes.size(), x);
  index_t start = 0;
  for (std::size_t i = 0; i < sizes.size(); start += sizes[i++]) narrow_axis(parts[i], axis, start, sizes[i]);
  return parts;
}

}  // namespace

RegionAxes::RegionAxes(const char* call, const std::vector<Slice>& region, const Shape& shape)
    : region_(region), leading_(region.size()) {
  std::size_t slices = region.size();
  for (std::size_t i = 0; i < region.size(); ++i) {
    if (!AxesAccess::bounds(region[i]).is_ellipsis) continue;
    if (leading_ < i)
      fail<IndexError>(call, "slices ", leading_, " and ", i, " are both an ellipsis; give at most one");
    leading_ = i;
    --slices;
  }
  if (slices > shape.size()) fail<IndexError>(call, slices, " slices were given for shape ", shape);
  skipped_ = shape.size() - slices;
}

const SliceBounds* RegionAxes::operator[](std::size_t axis) const {
  if (axis < leading_) return &AxesAccess::bounds(region_[axis]);
  return axis < leading_ + skipped_ ? nullptr : &AxesAccess::bounds(region_[axis - skipped_ + 1]);
}

void narrow_axis(Tensor& x, std::size_t axis, index_t start, index_t length, index_t step) {
  x.shape[axis] = length;
  const auto narrow = [&](Plane& plane, DType dtype) {
    if (!is_constant(plane) && x.size() > 0) plane.offset += start * plane.strides[axis] * size_of(dtype);
    if (length > 1) plane.strides[axis] *= step;
  };
  narrow(x.data, x.dtype);
  narrow(x.mask, DType::boolean);
}

std::optional<Shape> restrided(const Shape& old_shape, const Shape& old_strides, const Shape& shape) {
  const Loop stretches = plan_loop(old_shape, {&old_strides}, Traversal::logical);
  int stretch = stretches.rank - 1;
  index_t covered = 1;
  Shape strides = shape;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (covered == stretches.extents[stretch] && stretch > 0) {
      --stretch;
      covered = 1;
    }
    strides[axis] = stretches.strides[0][stretch] * covered;
    covered *= shape[axis];
    if (stretches.extents[stretch] % covered != 0) return std::nullopt;
  }
  return strides;
}

std::vector<int> inverse_order(const std::vector<int>& order) {
  std::vector<int> inverse(order.size());
  for (std::size_t axis = 0; axis < order.size(); ++axis) inverse[order[axis]] = static_cast<int>(axis);
  return inverse;
}

Tensor with_shape(const char* call, const Tensor& x, const Shape& shape) {
  if (is_traced(x)) return gradients::record_reshape(call, x, with_shape(call, untraced(x), shape));
  const Frame frame{call, x.device, shape};
  const auto reshaped = [&](Plane plane, DType dtype) {
    if (is_constant(plane)) return frame.constant(plane.constant);
    std::optional<Shape> strides = x.size() == 0 ? std::nullopt : restrided(x.shape, plane.strides, shape);
    if (!strides) plane = copy_plane(frame_of(call, x), plane, dtype);
    plane.strides = strides ? *std::move(strides) : row_major_strides(shape);
    return plane;
  };
  return frame.tensor(x.dtype, reshaped(x.data, x.dtype), reshaped(x.mask, DType::boolean));
}

std::vector<AxisPart> resolve_region(const char* call, const std::vector<Slice>& region, const Shape& shape) {
  const RegionAxes slices(call, region, shape);
  std::vector<AxisPart> parts(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    parts[axis] = resolve_part(call, slices[axis] != nullptr ? *slices[axis] : SliceBounds{}, shape, axis);
  }
  return parts;
}

Tensor slice(const char* call, Tensor x, const std::vector<Slice>& region) {
  if (is_traced(x)) return gradients::record_slice(call, x, region, slice(call, untraced(x), region));
  const Shape whole = x.shape;
  const RegionAxes slices(call, region, whole);
  for (std::size_t axis = whole.size(); axis-- > 0;) {
    const SliceBounds* const bounds = slices[axis];
    if (bounds == nullptr) continue;
    const AxisPart part = resolve_part(call, *bounds, whole, axis);
    narrow_axis(x, axis, part.start, part.length, part.step);
    if (part.drops_axis) drop_axis(x, axis);
  }
  return x;
}

Tensor reshape(Tensor x, const Shape& shape) {
  const char* call = "reshape";
  Shape resolved = shape;
  index_t* unknown = std::find(resolved.begin(), resolved.end(), -1);
  if (std::count(shape.begin(), shape.end(), -1) > 1) fail<ShapeError>(call, "shape ", shape, " has more than one -1");
  if (unknown != resolved.end()) {
    *unknown = 1;
    const index_t rest = checked_size(call, resolved);
    if (rest == 0) fail<ShapeError>(call, "the -1 in shape ", shape, " could be anything, beside a 0");
    *unknown = x.size() / rest;
  }
  if (checked_size(call, resolved) != x.size()) {
    fail<ShapeError>(call, "the ", x.size(), " elements of shape ", x.shape, " do not make shape ", shape);
  }
  return with_shape(call, x, resolved);
}

Tensor permute(Tensor x, const Axes& order) {
  const Shape axes = AxesAccess::resolve("permute", order, x.shape);
  if (axes.size() != x.shape.size()) fail<ShapeError>("permute", "order ", axes, " lacks axes of shape ", x.shape);
  if (is_traced(x)) return gradients::record_permute("permute", x, std::vector<int>(axes.begin(), axes.end()));
  change_axes(x, [&](const Shape& values) {
    Shape permuted;
    for (const index_t axis : axes) permuted.push_back(values[axis]);
    return permuted;
  });
  return x;
}

Tensor moveaxis(Tensor x, const Axes& source, const Axes& destination) {
  const char* call = "moveaxis";
  const Shape from = AxesAccess::resolve(call, source, x.shape);
  const Shape to = AxesAccess::resolve(call, destination, x.shape);
  if (from.size() != to.size()) {
    fail<ValueError>(call, "source ", from, " and destination ", to, " must name as many axes as each other");
  }
  constexpr int vacant = -1;
  std::vector<int> order(x.shape.size(), vacant);
  for (std::size_t i = 0; i < from.size(); ++i) order[to[i]] = static_cast<int>(from[i]);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::find(from, axis) == from.end()) *std::ranges::find(order, vacant) = axis;
  }
  return permute(std::move(x), order);
}

Tensor transpose(Tensor x, int a, int b) {
  const std::size_t first = resolve_axis("transpose", a, x.shape);
  const std::size_t second = resolve_axis("transpose", b, x.shape);
  if (is_traced(x)) {
    std::vector<int> order(x.shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[first], order[second]);
    return gradients::record_permute("transpose", x, order);
  }
  change_axes(x, [&](Shape values) {
    std::swap(values[first], values[second]);
    return values;
  });
  return x;
}

Tensor unsqueeze(const char* call, Tensor x, int axis) {
  if (is_traced(x)) return gradients::record_reshape(call, x, unsqueeze(call, untraced(x), axis));
  const std::size_t place = resolve_axis(call, axis, x.shape, 1);
  change_axes(x, [&](const Shape& values) { return with_inserted(values, place, 0); });
  x.shape[place] = 1;
  checked_size(call, x.shape);
  return x;
}

Tensor squeeze(Tensor x, int axis) {
  if (is_traced(x)) return gradients::record_reshape("squeeze", x, squeeze(untraced(x), axis));
  const std::size_t place = resolve_axis("squeeze", axis, x.shape);
  if (x.shape[place] != 1) fail<ShapeError>("squeeze", "axis ", axis, " of shape ", x.shape, " does not have extent 1");
  drop_axis(x, place);
  return x;
}

Tensor broadcast_to(const char* call, Tensor x, const Shape& shape) {
  if (is_traced(x)) return gradients::record_copy(call, x, broadcast_to(call, untraced(x), shape));
  checked_size(call, shape);
  if (!broadcasts_to(x.shape, shape)) fail<ShapeError>(call, "shape ", x.shape, " does not broadcast to ", shape);
  expand_to(x, shape);
  return x;
}

Tensor flip(Tensor x, const Axes& axes) {
  if (is_traced(x)) return gradients::record_flip(x, axes);
  for (const index_t axis : AxesAccess::resolve("flip", axes, x.shape)) {
    narrow_axis(x, axis, x.shape[axis] - 1, x.shape[axis], -1);
  }
  return x;
}

Tensor contiguous(Tensor x) {
  if (is_traced(x)) return gradients::record_copy("contiguous", x, contiguous(untraced(x)));
  const Frame frame = frame_of("contiguous", x);
  x.data = dense_plane(frame, x.data, x.dtype);
  x.data.strides = row_major_strides(x.shape);
  if (is_constant(x.mask)) return x;
  x.mask = dense_plane(frame, x.mask, DType::boolean);
  x.mask.strides = x.data.strides;
  return x;
}

std::vector<Tensor> unbind(const Tensor& x, int axis) {
  if (is_traced(x)) return gradients::record_parts("unbind", x, axis, unbind(untraced(x), axis));
  const std::size_t along = resolve_axis("unbind", axis, x.shape);
  if (x.shape[along] > most_views) {
    fail<ShapeError>("unbind", "axis ", axis, " of shape ", x.shape, " would give more than ", most_views, " views");
  }
  std::vector<Tensor> parts(x.shape[along], x);
  for (index_t i = 0; i < x.shape[along]; ++i) {
    narrow_axis(parts[i], along, i, 1);
    drop_axis(parts[i], along);
  }
  return parts;
}

std::vector<Tensor> chunk(const Tensor& x, index_t parts, int axis) {
  if (is_traced(x)) return gradients::record_parts("chunk", x, axis, chunk(untraced(x), parts, axis));
  const std::size_t along = resolve_axis("chunk", axis, x.shape);
  if (parts < 1) fail<ValueError>("chunk", "parts is ", parts, ", but must be at least 1");
  if (parts > most_views) fail<ValueError>("chunk", "parts is ", parts, ", but must be at most ", most_views);
  std::vector<index_t> sizes(parts, x.shape[along] / parts);
  std::fill_n(sizes.begin(), x.shape[along] % parts, x.shape[along] / parts + 1);
  return cut(x, along, sizes);
}

std::vector<Tensor> split(const Tensor& x, const Shape& sizes, int axis) {
  if (is_traced(x)) return gradients::record_parts("split", x, axis, split(untraced(x), sizes, axis));
  const std::size_t along = resolve_axis("split", axis, x.shape);
  index_t left = x.shape[along];
  for (const index_t size : sizes) left = size < 0 || size > left ? -1 : left - size;
  if (left != 0) fail<ShapeError>("split", "sizes ", sizes, " do not add up to axis ", axis, " of shape ", x.shape);
  return cut(x, along, sizes);
}

}  // namespace mt::detail
