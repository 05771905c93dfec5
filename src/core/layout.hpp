// Arithmetic on shapes, strides and axes.
#pragma once

#include <bitset>
#include <cstddef>
#include <vector>

#include "mt/element.hpp"
#include "mt/shape.hpp"

namespace mt::detail {

/// The most elements in a tensor, broadcast or not: its size in bytes, and the sum of two extents, cannot overflow.
inline constexpr index_t max_elements = index_t{1} << 59;

using AxisSet = std::bitset<max_rank>;

struct AxesAccess {
  /// The axes as non-negative numbers, in the order given. Throws if one is out of range or repeated.
  static Shape resolve(const char* call, const Axes& axes, const Shape& shape);

  static const SliceBounds& bounds(const Slice& slice) { return slice.bounds_; }
};

AxisSet resolve_set(const char* call, const Axes& axes, const Shape& shape);

/// In increasing order.
std::vector<int> axes_in(AxisSet set);

/// `axis` as a non-negative number, among the axes of `shape` and `added` more.
std::size_t resolve_axis(const char* call, index_t axis, const Shape& shape, int added = 0);

/// `position` along `axis` as a non-negative number.
index_t resolve_position(const char* call, index_t position, const Shape& shape, std::size_t axis);

/// The number of elements. Throws a ShapeError for a negative extent, too many axes or too many elements.
index_t checked_size(const char* call, const Shape& shape);

/// The product of the extents of axes `first` up to `last`, for a shape that has been checked.
index_t product(const Shape& shape, std::size_t first, std::size_t last);
inline index_t product(const Shape& shape) { return product(shape, 0, shape.size()); }

Shape repeated(std::size_t count, index_t value);
/// `shape` with extent 1 along `axes`.
Shape with_ones(Shape shape, AxisSet axes);
Shape with_inserted(const Shape& values, std::size_t axis, index_t value);
Shape with_removed(const Shape& values, std::size_t axis);

/// `values` if it has `count` entries, or its only entry `count` times.
Shape one_for_each(const char* call, const char* what, const Shape& values, std::size_t count);

Shape row_major_strides(const Shape& shape);

/// Whether a plane moves along every axis, rather than being broadcast along some.
bool spans(const Shape& shape, const Shape& strides);

/// Whether the strides never grow in magnitude from the first axis to the last, ignoring axes of extent 1.
bool descends(const Shape& shape, const Shape& strides);

/// Dense strides that order the axes in memory as `model` does.
Shape strides_ordered_as(const Shape& shape, const Shape& model);

/// Whether two sets of strides reach the same elements in the same order.
bool same_steps(const Shape& shape, const Shape& a, const Shape& b);

/// Whether two positions may share an element, as in a broadcast or a view of windows.
bool may_overlap(const Shape& shape, const Shape& strides);

/// The shape that both broadcast to.
Shape broadcast_shapes(const char* call, const Shape& a, const Shape& b);

bool broadcasts_to(const Shape& from, const Shape& to);

/// The strides that repeat a plane of shape `from` over shape `to`.
Shape broadcast_strides(const Shape& from, const Shape& strides, const Shape& to);

}  // namespace mt::detail
