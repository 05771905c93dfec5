#include "core/layout.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/fail.hpp"

namespace mt::detail {

Shape AxesAccess::resolve(const char* call, const Axes& axes, const Shape& shape) {
  Shape resolved;
  if (axes.every_) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) resolved.push_back(static_cast<index_t>(axis));
    return resolved;
  }
  if (axes.count_ > max_rank) fail<ValueError>(call, axes.count_, " axes were given for shape ", shape);
  AxisSet seen;
  for (std::size_t i = 0; i < axes.count_; ++i) {
    const std::size_t axis = resolve_axis(call, axes.axes_[i], shape);
    if (seen[axis]) fail<ValueError>(call, "axis ", axis, " of shape ", shape, " is given twice");
    seen.set(axis);
    resolved.push_back(static_cast<index_t>(axis));
  }
  return resolved;
}

AxisSet resolve_set(const char* call, const Axes& axes, const Shape& shape) {
  AxisSet set;
  for (const index_t axis : AxesAccess::resolve(call, axes, shape)) set.set(axis);
  return set;
}

std::vector<int> axes_in(AxisSet set) {
  std::vector<int> axes;
  for (int axis = 0; axis < max_rank; ++axis) {
    if (set[axis]) axes.push_back(axis);
  }
  return axes;
}

std::size_t resolve_axis(const char* call, index_t axis, const Shape& shape, int added) {
  const index_t rank = std::ssize(shape) + added;
  if (axis < -rank || axis >= rank) {
    fail<IndexError>(call, "axis ", axis, " is out of range for shape ", shape,
                     added == 0 ? "" : text(" and a result of rank ", rank));
  }
  return axis < 0 ? axis + rank : axis;
}

index_t resolve_position(const char* call, index_t position, const Shape& shape, std::size_t axis) {
  if (position < -shape[axis] || position >= shape[axis]) {
    fail<IndexError>(call, "position ", position, " is out of range for axis ", axis, " of shape ", shape);
  }
  return position < 0 ? position + shape[axis] : position;
}

index_t checked_size(const char* call, const Shape& shape) {
  if (shape.size() > max_rank) {
    fail<ShapeError>(call, "shape ", shape, " has ", shape.size(), " axes, but the limit is ", max_rank);
  }
  // Zero extents are left out, or the strides of an empty tensor could still overflow.
  index_t span = 1;
  bool is_empty = false;
  for (const index_t length : shape) {
    if (length < 0) fail<ShapeError>(call, "shape ", shape, " has a negative extent");
    is_empty = is_empty || length == 0;
    if (__builtin_mul_overflow(span, std::max<index_t>(length, 1), &span) || span > max_elements) {
      fail<ShapeError>(call, "shape ", shape, " is too large: the limit is 2^59 elements");
    }
  }
  return is_empty ? 0 : span;
}

index_t product(const Shape& shape, std::size_t first, std::size_t last) {
  index_t size = 1;
  for (std::size_t axis = first; axis < last; ++axis) size *= shape[axis];
  return size;
}

Shape repeated(std::size_t count, index_t value) {
  Shape values;
  for (std::size_t i = 0; i < count; ++i) values.push_back(value);
  return values;
}

Shape with_ones(Shape shape, AxisSet axes) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (axes[axis]) shape[axis] = 1;
  }
  return shape;
}

Shape with_inserted(const Shape& values, std::size_t axis, index_t value) {
  Shape result = values;
  result.push_back(value);
  std::rotate(result.begin() + axis, result.end() - 1, result.end());
  return result;
}

Shape with_removed(const Shape& values, std::size_t axis) {
  Shape result;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i != axis) result.push_back(values[i]);
  }
  return result;
}

Shape one_for_each(const char* call, const char* what, const Shape& values, std::size_t count) {
  if (values.size() == count) return values;
  if (values.size() != 1) {
    fail<ShapeError>(call, what, " ", values, " needs one entry, or one for each of ", count, " axes");
  }
  return repeated(count, values[0]);
}

Shape row_major_strides(const Shape& shape) {
  Shape strides = shape;
  index_t step = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = step;
    step *= std::max<index_t>(shape[axis], 1);
  }
  return strides;
}

bool spans(const Shape& shape, const Shape& strides) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides[axis] == 0) return false;
  }
  return true;
}

bool descends(const Shape& shape, const Shape& strides) {
  index_t previous = max_elements;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && std::abs(strides[axis]) > std::exchange(previous, std::abs(strides[axis]))) return false;
  }
  return true;
}

Shape strides_ordered_as(const Shape& shape, const Shape& model) {
  Shape strides = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    strides[axis] = 1;
    for (std::size_t other = 0; other < shape.size(); ++other) {
      const index_t lead = std::abs(model[axis]) - std::abs(model[other]);
      if (lead > 0 || (lead == 0 && other > axis)) strides[axis] *= shape[other];
    }
  }
  return strides;
}

bool same_steps(const Shape& shape, const Shape& a, const Shape& b) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && a[axis] != b[axis]) return false;
  }
  return true;
}

bool may_overlap(const Shape& shape, const Shape& strides) {
  // There is no overlap if each axis's stride exceeds the distance that the other axes with no larger stride can cover.
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] <= 1) continue;
    const index_t step = std::abs(strides[axis]);
    index_t reach = 0;
    for (std::size_t other = 0; other < shape.size(); ++other) {
      if (other != axis && shape[other] > 1 && std::abs(strides[other]) <= step) {
        reach += (shape[other] - 1) * std::abs(strides[other]);
      }
    }
    if (step <= reach) return true;
  }
  return false;
}

Shape broadcast_shapes(const char* call, const Shape& a, const Shape& b) {
  if (a == b) return a;
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape shape = a.size() < b.size() ? b : a;
  const std::size_t lead = shape.size() - shorter.size();
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    index_t& length = shape[lead + axis];
    if (length == 1) {
      length = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != length) {
      fail<ShapeError>(call, "shapes ", a, " and ", b, " do not broadcast together");
    }
  }
  checked_size(call, shape);
  return shape;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() && std::equal(from.begin(), from.end(), to.end() - from.size(),
                                                [](index_t a, index_t b) { return a == b || a == 1; });
}

Shape broadcast_strides(const Shape& from, const Shape& strides, const Shape& to) {
  Shape result = repeated(to.size() - from.size(), 0);
  for (std::size_t axis = 0; axis < from.size(); ++axis) result.push_back(from[axis] == 1 ? 0 : strides[axis]);
  return result;
}

}  // namespace mt::detail
