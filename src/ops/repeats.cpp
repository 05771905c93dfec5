// `tile` and `repeat`. Equal counts are a broadcast and a reshape, and unequal ones an `index_select`.
#include <algorithm>
#include <utility>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/create.hpp"
#include "mt/indexing.hpp"
#include "mt/masks.hpp"
#include "mt/reductions.hpp"
#include "mt/scans.hpp"
#include "mt/stacking.hpp"
#include "mt/views.hpp"
#include "ops/runtime.hpp"
#include "ops/steps.hpp"
#include "ops/value.hpp"
#include "ops/views.hpp"

namespace mt::detail {
namespace {

/// `x` with each block of its axes from `first` on given `times` in a row, as `shape`. It goes through three axes,
/// since `x` may have no room for one more.
Tensor repeat_blocks(const char* call, const Tensor& x, std::size_t first, index_t times, const Shape& shape) {
  const index_t blocks = product(x.shape, 0, first);
  const index_t length = product(x.shape, first, x.shape.size());
  return with_shape(call, broadcast_to(call, with_shape(call, x, {blocks, 1, length}), {blocks, times, length}), shape);
}

/// An empty result, which under `grad` still depends on `x`.
Tensor none_of(const char* call, const Tensor& x, const Shape& shape) { return repeat_blocks(call, x, 0, 0, shape); }

/// `x`, with a copy of any memory that only a view may share.
Tensor as_result(const char* call, Tensor x) {
  const DType dtype = x.dtype;
  return cast(call, std::move(x), dtype);
}

index_t multiplied_extent(const char* call, const Shape& shape, std::size_t axis, index_t times) {
  if (shape[axis] > 0 && times > max_elements / shape[axis]) {
    fail<ShapeError>(call, times, " times axis ", axis, " of shape ", shape,
                     " is too large: the limit is 2^59 elements");
  }
  return shape[axis] * times;
}

index_t checked_count(const char* call, Value count) {
  if (is_floating(count.dtype) || to_double(count) < 0) {
    fail<ValueError>(call, "a count must be of an integer type and not negative, but one is ", count);
  }
  return Index(count.bits).value;
}

index_t checked_count(const char* call, const Tensor& counts, index_t i) {
  if (!is_specified(counts, {i})) fail<ValueError>(call, "count ", i, " is a gap; use filled to give it a value");
  return checked_count(call, to_value(value_at(counts, {i}), counts.dtype));
}

Tensor repeat_equally(const char* call, const Tensor& x, index_t times, std::size_t axis) {
  Shape shape = x.shape;
  shape[axis] = multiplied_extent(call, x.shape, axis, times);
  if (checked_size(call, shape) == 0) return none_of(call, x, shape);
  return as_result(call, repeat_blocks(call, x, axis + 1, times, shape));
}

/// The running sum of a vector of counts, once they have been checked.
Tensor checked_ends(const char* call, const Tensor& counts) {
  // In double the sum cannot wrap. A gap becomes negative, so that the least count is a bad one if any is.
  const Tensor rounded = coalesce(call, DType::float64, counts, Value(-1));
  const auto least = from_bits<index_t>(item(reduce(call, Reduction::argmin, rounded, DType::int64, all_axes, {})));
  checked_count(call, counts, least);
  const auto total = from_bits<double>(item(reduce(call, Reduction::sum, rounded, DType::float64, all_axes, {})));
  if (total > static_cast<double>(max_elements)) {
    fail<ShapeError>(call, "the counts add up to ", total, ", which is too large: the limit is 2^59 elements");
  }
  return scan(call, Scan::cumsum, cast(call, counts, DType::int64), DType::int64, 0);
}

Tensor repeat_unequally(const char* call, const Tensor& x, const Tensor& counts, std::size_t axis) {
  const Tensor ends = checked_ends(call, counts);
  Shape shape = x.shape;
  shape[axis] = from_bits<index_t>(value_at(ends, {-1}));
  if (checked_size(call, shape) == 0) return none_of(call, x, shape);
  // The slice that a position takes is the number of slices that end at or before it.
  Tensor endings = full(call, DType::int64, {shape[axis] + 1}, 0, x.device);
  endings = scatter(std::move(endings), 0, ends, Value(1), ScatterMode::add, {});
  narrow_axis(endings, 0, 0, shape[axis]);
  return index_select(call, x, static_cast<int>(axis), scan(call, Scan::cumsum, std::move(endings), DType::int64, 0));
}

}  // namespace

Tensor tile(const Tensor& x, const Shape& repetitions) {
  const char* call = "tile";
  if (std::ranges::any_of(repetitions, [](index_t times) { return times < 0; })) {
    fail<ValueError>(call, "repetitions ", repetitions, " cannot be negative");
  }
  Shape times = repetitions;
  Shape shape = x.shape;
  while (times.size() < shape.size()) times = with_inserted(times, 0, 1);
  while (shape.size() < times.size()) shape = with_inserted(shape, 0, 1);
  Shape whole = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    whole[axis] = multiplied_extent(call, shape, axis, times[axis]);
  if (checked_size(call, whole) == 0) return none_of(call, x, whole);
  Tensor tiled = with_shape(call, x, shape);
  // The last axis goes first, so that the largest copy has the longest blocks.
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    shape[axis] = whole[axis];
    if (times[axis] > 1) tiled = repeat_blocks(call, tiled, axis, times[axis], shape);
  }
  return as_result(call, std::move(tiled));
}

Tensor repeat(const Tensor& x, Operand counts, int axis) {
  const char* call = "repeat";
  if (x.rank() == 0 && (axis == 0 || axis == -1)) return repeat(with_shape(call, x, {1}), std::move(counts), 0);
  const std::size_t along = resolve_axis(call, axis, x.shape);
  if (counts.kind == Operand::Kind::gap) fail<ValueError>(call, "the count is a gap");
  if (counts.kind == Operand::Kind::number) return repeat_equally(call, x, checked_count(call, counts.number), along);

  const Tensor& each = counts.tensor;
  check_same_device(call, x.device, each.device);
  if (is_floating(each.dtype) || each.dtype == DType::boolean) {
    fail<ValueError>(call, "the counts are ", name_of(each.dtype), ", but must be integers");
  }
  if (each.rank() > 1 || (each.size() != 1 && each.size() != x.shape[along])) {
    fail<ShapeError>(call, "counts of shape ", each.shape, " must be one count, or a vector as long as axis ", axis,
                     " of shape ", x.shape);
  }
  if (each.size() > 1) return repeat_unequally(call, x, each, along);
  return repeat_equally(call, x, each.size() == 0 ? 0 : checked_count(call, with_shape(call, each, {1}), 0), along);
}

}  // namespace mt::detail
