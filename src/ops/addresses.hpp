// Picking a few elements of a large view, whatever its strides.
//
// An index job has three axes (see `backend/index_jobs.hpp`), into which those of a crop or of windows do not merge.
// A copy of the view would merge, but may be far larger than what is picked. So the view's memory is taken as one long
// axis instead, and an *address* on it is computed for each row that is picked:
//
//     address = position[0] * stride[0] + ... + place * stride[axis] + ...
//
// The rows are made of the last axes, as far as those do merge.
#pragma once

#include <span>

#include "ops/indices.hpp"

namespace mt::detail {

/// Whether to pick by address, and not from a copy. An address costs about as much as copying a few elements does, and
/// the steps that compute addresses as much as copying a few thousand.
inline bool is_worth_addressing(index_t picked, index_t among) { return (among - 4096) / 8 > picked; }

/// Indices that are in range, as the `places` of `Addresses` for an axis of `extent`.
Tensor places_of(const char* call, Tensor indices, index_t extent);

class Addresses {
 public:
  /// Of a view with `shape` and `strides`. Its axes from `first` on are indexed by `places`, which are `int64`, not
  /// negative, and broadcast to `picked`. Its other axes are the first and the last of `picked`.
  Addresses(const Frame& picked, const Shape& shape, const Shape& strides, std::size_t first,
            std::span<const Tensor> places);

  /// What an index job needs: how to merge the planes that are shaped as `picked`, the addresses as its indices, and
  /// the strides and the start of a plane of the view.
  [[nodiscard]] Grouping grouping() const { return {picked_, 0, row_axis_}; }
  [[nodiscard]] const Lookup& lookup() const { return lookup_; }
  [[nodiscard]] Triple strides() const { return {0, 1, step_}; }
  [[nodiscard]] std::byte* origin(const Plane& plane, DType dtype) const;

  /// The picked elements of a plane of the view, in fresh row-major memory.
  [[nodiscard]] Plane read(const Plane& plane, DType dtype) const;

  /// Overwrites them with `values`.
  void write(const Plane& plane, Plane values, DType dtype) const;

 private:
  Frame picked_;
  std::size_t row_axis_;  ///< the first of the axes that make a row
  index_t step_ = 0;      ///< along a row
  index_t lowest_ = 0;    ///< the offset of the row that has address 0
  Tensor addresses_;
  Lookup lookup_;
};

}  // namespace mt::detail
