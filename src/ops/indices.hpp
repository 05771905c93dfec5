// What `gather` and `scatter` share: checking their indices, and merging axes for their jobs.
#pragma once

#include <array>
#include <optional>
#include <utility>

#include "backend/index_jobs.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/reductions.hpp"
#include "ops/operands.hpp"
#include "ops/plane_maps.hpp"
#include "ops/runtime.hpp"
#include "ops/value.hpp"
#include "ops/views.hpp"

namespace mt::detail {

/// A 0-d tensor counts as a vector of one element, as in PyTorch.
inline Tensor with_an_axis(Tensor x) {
  if (x.rank() == 0) expand_to(x, {1});
  return x;
}

/// The indices as the caller gave them, and the axis that they point into.
struct Indexing {
  const char* call;
  const Tensor& indices;
  Shape shape;
  std::size_t axis;

  Indexing(const char* name, const Tensor& x, int given_axis, const Tensor& given)
      : call(name),
        indices(given),
        shape(x.shape),
        axis(x.rank() == 0 && (given_axis == 0 || given_axis == -1) ? 0 : resolve_axis(name, given_axis, x.shape)) {
    check_same_device(call, x.device, indices.device);
  }

  [[nodiscard]] index_t extent() const { return shape.empty() ? 1 : shape[axis]; }

  /// Throws for the first index that is out of range. Kernels only tell whether there is one, so this runs when they
  /// have found one, or when there is nothing for them to do.
  void check_range() const {
    if (indices.size() == 0 || is_all_false(indices.mask)) return;
    const Frame frame{call, indices.device, compact_shape(indices.shape, {&indices.data, &indices.mask})};
    const DType wide = is_signed_integer(indices.dtype) ? DType::int64 : DType::uint64;
    const Plane values = convert_plane(frame, wide, {indices.data, indices.dtype}, frame.all_true());
    const auto is = [&](Operation predicate, index_t bound) {
      return compare_plane(frame, predicate, {values, wide}, bound, frame.all_true());
    };
    Plane outside = is(Operation::greater_equal, extent());
    if (wide == DType::int64) outside = either(frame, std::move(outside), is(Operation::less, -extent()));
    outside = both(frame, std::move(outside), indices.mask);
    if (count_true(frame, outside) == 0) return;

    const Tensor flags = frame.tensor(DType::boolean, outside, frame.all_true());
    auto first = from_bits<index_t>(item(reduce(call, Reduction::argmax, flags, DType::int64, all_axes, {})));
    Shape position = frame.shape;
    for (std::size_t i = position.size(); i-- > 0; first /= frame.shape[i]) position[i] = first % frame.shape[i];
    fail<IndexError>(call, "index ", to_value(value_at(indices, position), indices.dtype), " at position ", position,
                     " is out of range for axis ", axis, " of shape ", shape);
  }

  /// Throws unless the indices have the rank of `other`, and are no longer than it on any axis except `exempt`.
  void check_within(const char* what, const Shape& other, std::size_t exempt) const {
    const Shape own = indices.rank() == 0 ? Shape{1} : indices.shape;
    const Shape limits = other.empty() ? Shape{1} : other;
    if (own.size() != limits.size()) {
      fail<ShapeError>(call, "indices of shape ", indices.shape, " need as many axes as ", what, ", of shape ", other);
    }
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (i == exempt || own[i] <= limits[i]) continue;
      fail<ShapeError>(call, "indices of shape ", indices.shape, " are longer on axis ", i, " than ", what,
                       ", of shape ", other);
    }
  }
};

/// Merges the axes of planes into the three of an index job (see `backend/index_jobs.hpp`). The middle one is made of
/// the axes from `first` up to `last`.
class Grouping {
 public:
  Grouping(const Frame& frame, std::size_t first, std::size_t last)
      : frame_(frame), bounds_{0, first, last, frame.shape.size()} {}

  [[nodiscard]] Triple shape() const { return extents(frame_.shape); }

  /// The three strides, if those of a plane allow the merge.
  [[nodiscard]] std::optional<Triple> merged(const Shape& strides) const {
    std::array<index_t, 3> steps{};
    for (std::size_t group = 0; group < 3; ++group) {
      index_t covered = 1;
      for (std::size_t axis = bounds_[group + 1]; axis-- > bounds_[group]; covered *= frame_.shape[axis]) {
        if (frame_.shape[axis] == 1) continue;
        if (covered == 1) steps[group] = strides[axis];
        if (strides[axis] != steps[group] * covered) return {};
      }
    }
    return Triple{steps[0], steps[1], steps[2]};
  }

  /// If the strides do not allow the merge, `plane` is replaced by a copy, which the result points into. A group of
  /// axes that the plane is broadcast over is never expanded.
  Volume volume(Plane& plane, DType dtype) const {
    if (const std::optional<Triple> strides = merged(plane.strides)) return {source_of(plane, dtype), *strides};
    Frame spanned = frame_;
    for (std::size_t group = 0; group < 3; ++group) {
      bool moves = false;
      for (std::size_t i = bounds_[group]; i < bounds_[group + 1]; ++i)
        moves = moves || (frame_.shape[i] > 1 && plane.strides[i] != 0);
      for (std::size_t i = bounds_[group]; i < bounds_[group + 1] && !moves; ++i) spanned.shape[i] = 1;
    }
    plane = spread(copy_plane(spanned, plane, dtype), spanned.shape);
    return volume(plane, dtype);
  }

  Lookup lookup(Tensor& indices, index_t extent) const {
    return {shape(), extent, volume(indices.data, indices.dtype), volume(indices.mask, DType::boolean)};
  }

 private:
  [[nodiscard]] Triple extents(const Shape& of) const {
    return {product(of, 0, bounds_[1]), product(of, bounds_[1], bounds_[2]), product(of, bounds_[2], bounds_[3])};
  }

  Frame frame_;
  std::array<std::size_t, 4> bounds_;
};

}  // namespace mt::detail
