// Sliding windows. The reference scatters each slot to its cell, where the library gathers.
#pragma once

#include "mt/windows.hpp"
#include "reference/array.hpp"

namespace mt::test::plain {

/// One entry for each spatial axis in every member.
struct Geometry {
  Extents size;
  Extents kernel;
  Extents stride;
  Extents padding;
  Extents dilation;

  /// How many windows fit along each axis.
  [[nodiscard]] Extents blocks() const;
};

Array unfold(const Array& x, const Geometry& geometry, Cell pad_value);
Array fold(const Array& x, const Geometry& geometry, FoldMode mode, index_t min_count);
Array unfold_axis(const Array& x, int axis, index_t size, index_t step);
Array rolling(const Array& x, int axis, index_t length, bool center);
Array fold_axis(const Array& x, int axis, index_t length, index_t step, FoldMode mode, index_t min_count);

}  // namespace mt::test::plain
