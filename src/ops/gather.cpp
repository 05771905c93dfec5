// Reading by index: `gather` and `index_select`.
#include <algorithm>
#include <array>
#include <utility>

#include "mt/create.hpp"
#include "mt/indexing.hpp"
#include "ops/addresses.hpp"
#include "ops/fusion/recording.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/indices.hpp"
#include "ops/steps.hpp"

namespace mt::detail {
namespace {

/// `around`, with the entries of `middle` in place of that for `axis`.
Shape spliced(const Shape& around, std::size_t axis, const Shape& middle) {
  Shape result = with_removed(around, axis);
  for (std::size_t i = 0; i < middle.size(); ++i) result = with_inserted(result, axis + i, middle[i]);
  return result;
}

/// Gathers into row-major planes with one job. `indices` has their shape, in which `count` axes stand for axis `axis`
/// of `x`. False if an index is out of range.
bool gather_into(const char* call, Tensor x, Tensor indices, std::size_t axis, std::size_t count, bool is_checked,
                 const Plane& out, const Plane& out_mask) {
  const Frame frame = frame_of(call, indices);
  const Grouping places(frame_of(call, x), axis, axis + 1);
  const GatherJob job{.lookup = Grouping(frame, axis, axis + count).lookup(indices, x.shape[axis]),
                      .data = places.volume(x.data, x.dtype),
                      .mask = places.volume(x.mask, DType::boolean),
                      .out = out.pointer(),
                      .out_mask = reinterpret_cast<bool*>(out_mask.pointer()),
                      .is_checked = is_checked};
  return frame.backend().gather(job);
}

/// The indices must be checked at once, which is only cheap if each moves many elements. And a part of `x` must need no
/// copy, which would be as long as the indexed axis.
bool can_put_off_gather(const Indexing& indexing, const Tensor& x, const Tensor& indices) {
  constexpr index_t fewest_for_each_index = 4;
  return fusion::can_put_off_alone(frame_of(indexing.call, indices),
                                   {&x.data, &x.mask, &indices.data, &indices.mask}) &&
         indexing.indices.size() <= indices.size() / fewest_for_each_index && is_row_major(x.shape, x.data) &&
         (is_constant(x.mask) || is_row_major(x.shape, x.mask));
}

Tensor put_off_gather(const Frame& frame, const Tensor& x, const Tensor& indices, std::size_t axis, std::size_t count) {
  // Only the first axis of each group is cut, so that a part's groups can still be merged.
  AxisSet crossed = ~AxisSet();
  for (const std::size_t first : {std::size_t{0}, axis, axis + count})
    crossed[std::min<std::size_t>(first, max_rank - 1)] = false;
  const auto step = fusion::new_step(frame, crossed, x);
  step->read(indices.data, indices.dtype);
  step->read(indices.mask, DType::boolean);
  const auto table_of = [=, extent = x.shape[axis]](fusion::Box box) {
    for (std::size_t i = 0; i < count; ++i) box = {with_removed(box.corner, axis), with_removed(box.extents, axis)};
    return fusion::Box{with_inserted(box.corner, axis, 0), with_inserted(box.extents, axis, extent)};
  };
  step->reach = [=](const fusion::Box& box, std::size_t input) { return input < 2 ? table_of(box) : box; };
  // A part with only one index is a slice.
  step->view = [=, extent = x.shape[axis], types = std::array{x.dtype, DType::boolean}, index_type = indices.dtype](
                   const fusion::Part& part, std::span<Plane> results) {
    if (product(compact_shape(part.frame.shape, {&part.inputs[2], &part.inputs[3]})) > 1) return false;
    const Tensor index = part.frame.tensor(index_type, part.inputs[2], part.inputs[3]);
    const Shape first = repeated(part.frame.shape.size(), 0);
    if (!is_specified(index, first)) return false;
    const auto place = from_bits<index_t>(cast_value(to_value(value_at(index, first), index_type), DType::int64));
    for (std::size_t i = 0; i < types.size(); ++i) {
      results[i] = part.inputs[i];
      results[i].offset += (place < 0 ? place + extent : place) * results[i].strides[axis] * size_of(types[i]);
      results[i].strides = spliced(results[i].strides, axis, repeated(count, 0));
    }
    return !is_constant(part.inputs[0]);
  };
  step->writes_row_major = true;
  step->run = [=, dtype = x.dtype, index_type = indices.dtype](const fusion::Part& part) {
    gather_into(part.frame.call, {dtype, part.frame.device, table_of(part.box).extents, part.inputs[0], part.inputs[1]},
                part.frame.tensor(index_type, part.inputs[2], part.inputs[3]), axis, count, true, part.outputs[0],
                part.out_mask());
  };
  return fusion::put_off(step, frame.shape, frame, x.dtype, !is_constant(x.mask));
}

/// Whether `gather_into` would copy far more of `x` than it picks.
bool would_copy_too_much(const Frame& frame, const Tensor& x, std::size_t axis) {
  if (!is_worth_addressing(frame.size(), x.size())) return false;
  const Grouping places(frame_of(frame.call, x), axis, axis + 1);
  return !places.merged(x.data.strides) || !places.merged(x.mask.strides);
}

Tensor gather_by_address(const Frame& frame, const Tensor& x, const Tensor& indices, std::size_t axis) {
  const Tensor places = places_of(frame.call, indices, x.shape[axis]);
  const auto picked = [&](const Plane& plane, DType dtype) {
    return Addresses(frame, x.shape, plane.strides, axis, {&places, 1}).read(plane, dtype);
  };
  return frame.tensor(x.dtype, picked(x.data, x.dtype),
                      is_constant(x.mask) ? frame.all_true() : picked(x.mask, DType::boolean));
}

/// `indices` and `count` are those of `gather_into`. The mask of the result is only made if that of `x` is in memory.
Tensor run_gather(const Indexing& indexing, const Tensor& x, const Tensor& indices, std::size_t count,
                  bool is_checked) {
  const Frame frame = frame_of(indexing.call, indices);
  if (can_put_off_gather(indexing, x, indices)) {
    if (!is_checked) indexing.check_range();
    return put_off_gather(frame, x, indices, indexing.axis, count);
  }
  if (would_copy_too_much(frame, x, indexing.axis)) {
    if (!is_checked) indexing.check_range();
    return gather_by_address(frame, x, indices, indexing.axis);
  }
  Plane data = frame.allocate(x.dtype);
  Plane mask = is_constant(x.mask) ? frame.all_true() : frame.allocate(DType::boolean);
  if (!gather_into(frame.call, x, indices, indexing.axis, count, is_checked, data, mask)) indexing.check_range();
  return frame.tensor(x.dtype, std::move(data), std::move(mask));
}

/// As `run_gather`, but it gives the whole mask in every case, and a mask that is broadcast stays so.
Tensor gathered(const Indexing& indexing, Tensor x, Tensor indices, std::size_t count) {
  const Frame frame = frame_of(indexing.call, indices);
  if (frame.size() == 0 || x.size() == 0 || is_all_false(x.mask) || is_all_false(indices.mask)) {
    indexing.check_range();
    return unspecified(frame.call, x.dtype, frame.shape, frame.device);
  }
  const std::size_t axis = indexing.axis;
  Plane line_mask = x.mask;
  line_mask.strides = spliced(x.mask.strides, axis, repeated(count, 0));
  const Shape compact = compact_shape(frame.shape, {&line_mask, &indices.data, &indices.mask});
  const bool varies_along_axis = x.shape[axis] > 1 && x.mask.strides[axis] != 0;
  if (varies_along_axis && compact == frame.shape) return run_gather(indexing, x, indices, count, false);

  Tensor flags = frame_of(frame.call, x).tensor(DType::boolean, x.mask, frame_of(frame.call, x).all_true());
  x.mask = flags.mask;
  Plane data = run_gather(indexing, x, indices, count, false).data;
  if (!varies_along_axis) return computed(frame, x.dtype, std::move(data), both(frame, line_mask, indices.mask));
  indices.shape = compact;
  for (std::size_t i = 0; i < flags.shape.size(); ++i) {
    if (i != axis) flags.shape[i] = compact[i < axis ? i : i + count - 1];
  }
  return frame.tensor(x.dtype, std::move(data),
                      spread(run_gather(indexing, flags, indices, count, true).data, compact));
}

}  // namespace

Tensor index_select(const char* call, const Tensor& x, int axis, const Tensor& indices) {
  if (is_traced(x))
    return gradients::record_index_select(x, axis, indices, index_select(call, untraced(x), axis, indices));
  const Indexing indexing(call, x, axis, indices);
  const Tensor table = with_an_axis(x);
  if (table.rank() - 1 + indices.rank() > max_rank) {
    fail<ShapeError>(indexing.call, "shape ", x.shape, " and indices of shape ", indices.shape, " give ",
                     x.rank() - 1 + indices.rank(), " axes, but the limit is ", max_rank);
  }
  Tensor expanded = indices;
  expanded.shape = spliced(table.shape, indexing.axis, indices.shape);
  checked_size(indexing.call, expanded.shape);
  for (Plane* plane : {&expanded.data, &expanded.mask}) {
    plane->strides = spliced(repeated(table.shape.size(), 0), indexing.axis, plane->strides);
  }
  return gathered(indexing, table, std::move(expanded), indices.shape.size());
}

Tensor index_select(const Tensor& x, int axis, const Tensor& indices) {
  return index_select("index_select", x, axis, indices);
}

Tensor gather(const Tensor& x, int axis, const Tensor& indices) {
  if (is_traced(x)) return gradients::record_gather("gather", x, axis, indices, gather(untraced(x), axis, indices));
  const Indexing indexing("gather", x, axis, indices);
  indexing.check_within("the tensor", x.shape, indexing.axis);
  Tensor part = with_an_axis(x);
  for (std::size_t i = 0; i < indices.shape.size(); ++i) {
    if (i != indexing.axis) part.shape[i] = indices.shape[i];
  }
  return gathered(indexing, std::move(part), indices, indices.rank() == 0 ? 0 : 1);
}

}  // namespace mt::detail
