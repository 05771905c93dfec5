#include "ops/addresses.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "ops/fusion/recording.hpp"
#include "ops/steps.hpp"

namespace mt::detail {
namespace {

Tensor on_integers(const char* call, Operation operation, Operand a, Operand b) {
  return binary({call, operation, DType::int64, DType::int64}, std::move(a), std::move(b), Join::both);
}

/// 0, 1, 2, ... along one axis of `frame`, with extent 1 along the others.
Tensor positions_along(const Frame& frame, std::size_t axis) {
  return with_shape(frame.call, arange(frame.call, DType::int64, frame.shape[axis], frame.device),
                    with_ones(frame.shape, ~AxisSet().set(axis)));
}

}  // namespace

Tensor places_of(const char* call, Tensor indices, index_t extent) {
  const fusion::Pause at_once;
  indices.shape = compact_shape(indices.shape, {&indices.data, &indices.mask});
  return on_integers(call, Operation::remainder, cast(call, std::move(indices), DType::int64), Value(extent));
}

Addresses::Addresses(const Frame& picked, const Shape& shape, const Shape& strides, std::size_t first,
                     std::span<const Tensor> places)
    : picked_(picked), row_axis_(picked.shape.size()) {
  Shape steps = repeated(picked.shape.size(), 0);
  std::copy_n(strides.begin(), first, steps.begin());
  std::copy_backward(strides.begin() + first + places.size(), strides.end(), steps.end());

  index_t row = 1;
  for (; row_axis_ > 0; --row_axis_) {
    const std::size_t axis = row_axis_ - 1;
    if (picked.shape[axis] == 1) continue;
    // An index that is repeated along its own axis names one place many times, and a row must have distinct ones.
    if (axis == first || places.front().shape[axis] != 1 || (row > 1 && steps[axis] != step_ * row)) break;
    if (row == 1) step_ = steps[axis];
    row *= picked.shape[axis];
  }

  // Addresses count from the lowest start of a row, since a negative index would count from the end.
  index_t span = 1 - (row - 1) * std::abs(step_);
  lowest_ = -std::min<index_t>((row - 1) * step_, 0);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    span += (shape[axis] - 1) * std::abs(strides[axis]);
    lowest_ += std::min<index_t>((shape[axis] - 1) * strides[axis], 0);
  }

  const fusion::Pause at_once;
  Operand sum{Value(-lowest_)};
  const auto add = [&](Tensor positions, index_t stride) {
    Tensor term = on_integers(picked.call, Operation::multiply, std::move(positions), Value(stride));
    sum = on_integers(picked.call, Operation::add, std::move(sum), std::move(term));
  };
  for (std::size_t i = 0; i < places.size(); ++i) add(places[i], strides[first + i]);
  for (std::size_t axis = 0; axis < row_axis_; ++axis) {
    if (picked.shape[axis] > 1 && steps[axis] != 0) add(positions_along(picked, axis), steps[axis]);
  }
  addresses_ = std::move(sum.tensor);
  expand_to(addresses_, picked.shape);
  lookup_ = grouping().lookup(addresses_, span);
}

std::byte* Addresses::origin(const Plane& plane, DType dtype) const {
  return is_constant(plane) ? nullptr : plane.pointer() + lowest_ * size_of(dtype);
}

Plane Addresses::read(const Plane& plane, DType dtype) const {
  Plane out = picked_.allocate(dtype);
  picked_.backend().gather({.lookup = lookup_,
                            .data = {{origin(plane, dtype), dtype, plane.constant}, strides()},
                            .mask = no_gaps,
                            .out = out.pointer(),
                            .out_mask = nullptr,
                            .is_checked = true});
  return out;
}

void Addresses::write(const Plane& plane, Plane values, DType dtype) const {
  picked_.backend().scatter({.call = picked_.call,
                             .lookup = lookup_,
                             .data = grouping().volume(values, dtype),
                             .mask = no_gaps,
                             .out = {origin(plane, dtype), dtype},
                             .out_mask = nullptr,
                             .out_strides = strides(),
                             .mode = ScatterMode::update,
                             .options = {},
                             .is_checked = true});
}

}  // namespace mt::detail
