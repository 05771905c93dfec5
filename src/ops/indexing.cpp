#include "mt/indexing.hpp"

#include <array>
#include <optional>
#include <utility>

#include "backend/index_jobs.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/create.hpp"
#include "mt/reductions.hpp"
#include "ops/arguments.hpp"
#include "ops/fusion/recording.hpp"
#include "ops/operands.hpp"
#include "ops/plane_maps.hpp"
#include "ops/runtime.hpp"
#include "ops/value.hpp"
#include "ops/views.hpp"

namespace mt::detail {
namespace {

/// A 0-d tensor counts as a vector of one element, as in PyTorch.
Tensor with_an_axis(Tensor x) {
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
    const Frame frame = frame_of(call, indices);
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

  /// If the strides do not allow the merge, `plane` is replaced by a copy, which the result points into. A group of
  /// axes that the plane is broadcast over is never expanded.
  Volume volume(Plane& plane, DType dtype) const {
    Frame spanned = frame_;
    for (std::size_t group = 0; group < 3; ++group) {
      bool moves = false;
      for (std::size_t i = bounds_[group]; i < bounds_[group + 1]; ++i)
        moves = moves || (frame_.shape[i] > 1 && plane.strides[i] != 0);
      for (std::size_t i = bounds_[group]; i < bounds_[group + 1] && !moves; ++i) spanned.shape[i] = 1;
    }
    const Triple sides = extents(spanned.shape);
    const Shape merged{sides.outer, sides.along, sides.inner};
    plane = spread(with_shape(frame_.call, spanned.tensor(dtype, plane, spanned.all_true()), merged).data, merged);
    return {source_of(plane, dtype), {plane.strides[0], plane.strides[1], plane.strides[2]}};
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

/// `indices` and `count` are those of `gather_into`. The mask of the result is only made if that of `x` is in memory.
Tensor run_gather(const Indexing& indexing, const Tensor& x, const Tensor& indices, std::size_t count,
                  bool is_checked) {
  const Frame frame = frame_of(indexing.call, indices);
  if (can_put_off_gather(indexing, x, indices)) {
    if (!is_checked) indexing.check_range();
    return put_off_gather(frame, x, indices, indexing.axis, count);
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

/// The part of a target's plane that the indices reach, dense and safe to write.
class WritablePart {
 public:
  WritablePart(const Frame& whole, const Frame& part, Plane plane, DType dtype) : part_(part), dtype_(dtype) {
    const bool is_reused = plane.buffer.is_exclusive() && is_row_major(whole.shape, plane);
    plane_ = is_reused ? std::move(plane) : copy_plane(whole, plane, dtype);
    dense_ = dense_plane(part, plane_, dtype);
  }

  [[nodiscard]] std::byte* pointer() const { return dense_.pointer(); }

  /// The whole plane, with what was written.
  Plane finish() {
    if (dense_.pointer() != plane_.pointer()) copy_into(part_, plane_, dense_, dtype_);
    return std::move(plane_);
  }

 private:
  const Frame& part_;
  DType dtype_;
  Plane plane_;
  Plane dense_;
};

void check_mode(const char* call, ScatterMode mode, DType dtype) {
  constexpr std::array names = {"update", "add", "sub", "mul", "div", "min", "max", "mean"};
  check_enumerator(call, "a ScatterMode", mode, ScatterMode::mean);
  if (dtype == DType::boolean && mode != ScatterMode::update && mode != ScatterMode::min && mode != ScatterMode::max) {
    fail<ValueError>(call, "mode ", names[static_cast<std::size_t>(mode)],
                     " is arithmetic, which bool tensors lack; use max for 'or' and min for 'and', or cast first");
  }
}

/// The source of a scatter into `dtype`, over the shape of `frame`, which is that of the indices.
Tensor aligned_source(const Indexing& indexing, const Frame& frame, Operand source, DType dtype) {
  if (source.kind == Operand::Kind::gap) return frame.tensor(dtype, frame.constant(0), frame.constant(0));
  if (source.kind == Operand::Kind::number) {
    return frame.tensor(dtype, frame.constant(to_element(frame.call, source.number, dtype)), frame.all_true());
  }
  Tensor values = std::move(source.tensor);
  check_same_device(frame.call, frame.device, values.device);
  if (values.rank() == 0) {
    expand_to(values, frame.shape);
  } else {
    indexing.check_within("the source", values.shape, max_rank);
    values.shape = frame.shape;
  }
  return values;
}

}  // namespace

Tensor index_select(const Tensor& x, int axis, const Tensor& indices) {
  const Indexing indexing("index_select", x, axis, indices);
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

Tensor gather(const Tensor& x, int axis, const Tensor& indices) {
  const Indexing indexing("gather", x, axis, indices);
  indexing.check_within("the tensor", x.shape, indexing.axis);
  Tensor part = with_an_axis(x);
  for (std::size_t i = 0; i < indices.shape.size(); ++i) {
    if (i != indexing.axis) part.shape[i] = indices.shape[i];
  }
  return gathered(indexing, std::move(part), indices, indices.rank() == 0 ? 0 : 1);
}

Tensor scatter(Tensor x, int axis, const Tensor& indices, Operand source, ScatterMode mode, ScatterOptions options) {
  const Indexing indexing("scatter", x, axis, indices);
  check_mode(indexing.call, mode, x.dtype);
  indexing.check_within("the tensor", x.shape, indexing.axis);
  Tensor places = with_an_axis(indices);
  const Frame frame = frame_of(indexing.call, places);
  Tensor values = aligned_source(indexing, frame, std::move(source), x.dtype);
  if (frame.size() == 0 || x.size() == 0 || is_all_false(places.mask) ||
      (mode != ScatterMode::update && is_all_false(values.mask))) {
    indexing.check_range();
    return computed(frame_of(frame.call, x), x.dtype, std::move(x.data), std::move(x.mask));
  }

  fusion::catch_up();
  x = with_an_axis(std::move(x));
  const Frame whole = frame_of(frame.call, x);
  Frame part = frame;
  part.shape[indexing.axis] = indexing.extent();
  const bool makes_gaps =
      mode == ScatterMode::update ? !is_all_true(values.mask) : mode == ScatterMode::div && !is_floating(x.dtype);
  WritablePart data(whole, part, std::move(x.data), x.dtype);
  std::optional<WritablePart> mask;
  if (makes_gaps || !is_all_true(x.mask)) mask.emplace(whole, part, std::move(x.mask), DType::boolean);

  const Grouping grouping(frame, indexing.axis, indexing.axis + 1);
  const ScatterJob job{.call = frame.call,
                       .lookup = grouping.lookup(places, indexing.extent()),
                       .data = grouping.volume(values.data, x.dtype),
                       .mask = grouping.volume(values.mask, DType::boolean),
                       .out = {data.pointer(), x.dtype},
                       .out_mask = mask ? reinterpret_cast<bool*>(mask->pointer()) : nullptr,
                       .mode = mode,
                       .options = options};
  // The target is a copy, or was moved in, so nobody sees what was written before an error.
  Backend& backend = frame.backend();
  if (!(mode == ScatterMode::update ? backend.scatter(job) : backend.scatter_reduce(job))) indexing.check_range();
  const Tensor result = whole.tensor(x.dtype, data.finish(), mask ? mask->finish() : whole.all_true());
  return indexing.shape.empty() ? with_shape(frame.call, result, indexing.shape) : result;
}

}  // namespace mt::detail
