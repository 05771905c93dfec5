// The steps that views are made of, for other operations to use. Only those that say so check their arguments.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "mt/detail/tensor.hpp"

namespace mt::detail {

/// The slices of a region, matched with the axes of a shape. Throws if there are too many, or two ellipses.
class RegionAxes {
 public:
  RegionAxes(const char* call, const std::vector<Slice>& region, const Shape& shape);

  /// Null for an axis that the region leaves whole, because it lies under the ellipsis or after the last slice.
  const SliceBounds* operator[](std::size_t axis) const;

 private:
  const std::vector<Slice>& region_;
  std::size_t leading_;      ///< how many slices come before the ellipsis
  std::size_t skipped_ = 0;  ///< how many axes are left whole
};

/// What a region takes of one axis: `length` positions, `step` apart, from `start`. All of them lie within the axis.
struct AxisPart {
  index_t start = 0;  ///< means nothing if `length` is 0
  index_t length = 0;
  index_t step = 1;  ///< may be negative
  bool drops_axis = false;
};

/// The part of each axis of `shape` that `region` takes. Throws as `slice` does.
std::vector<AxisPart> resolve_region(const char* call, const std::vector<Slice>& region, const Shape& shape);

/// Leaves `length` positions of `axis`, `step` apart, from `start`.
void narrow_axis(Tensor& x, std::size_t axis, index_t start, index_t length, index_t step = 1);

/// Strides under which `shape` reaches a plane's elements in the same order, if there are any: each new axis must lie
/// within one evenly spaced stretch of the old ones.
std::optional<Shape> restrided(const Shape& old_shape, const Shape& old_strides, const Shape& shape);

/// The order for `permute` that undoes `order`, whose entries are not negative.
std::vector<int> inverse_order(const std::vector<int>& order);

/// `reshape` to a shape of the same size.
Tensor with_shape(const char* call, const Tensor& x, const Shape& shape);

}  // namespace mt::detail
