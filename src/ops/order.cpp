#include "mt/order.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backend/sort_jobs.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/create.hpp"
#include "ops/arguments.hpp"
#include "ops/fusion/recording.hpp"
#include "ops/planes.hpp"
#include "ops/reductions.hpp"
#include "ops/rolling.hpp"
#include "ops/runtime.hpp"

namespace mt::detail {
namespace {

/// `kept` has extent 1 along the axes that the lines run through. `numbers` are the strides of the lines' numbers.
Lines lines_of(const char* call, const Tensor& x, const Shape& kept, const Shape& numbers, Traversal traversal) {
  Shape along = x.shape;
  for (std::size_t axis = 0; axis < kept.size(); ++axis) along[axis] /= kept[axis];
  return {.call = call,
          .kept = plan_loop(kept, {&x.data.strides, &x.mask.strides, &numbers}, traversal),
          .along = plan_loop(along, {&x.data.strides, &x.mask.strides}, traversal),
          .data = source_of(x.data, x.dtype),
          .mask = source_of(x.mask, DType::boolean)};
}

/// Kernels write each line contiguously, one after another. This makes such a plane row-major, by a tiled copy unless
/// it is so already.
Plane from_lines(const Frame& frame, std::size_t axis, Plane plane, DType dtype) {
  if (is_constant(plane)) return plane;
  Shape strides = row_major_strides(with_removed(frame.shape, axis));
  for (index_t& stride : strides) stride *= frame.shape[axis];
  plane.strides = with_inserted(strides, axis, 1);
  return dense_plane(frame, plane, dtype);
}

enum class Wanted : std::uint8_t { values, indices, both };

Sorted first_in_order(const char* call, const Tensor& x, std::size_t axis, index_t k, Order order, Wanted wanted) {
  check_enumerator(call, "an Order", order, Order::descending);
  Frame frame = frame_of(call, x);
  frame.shape[axis] = k;
  if (frame.size() == 0 || is_all_false(x.mask)) {
    return {unspecified(call, x.dtype, frame.shape, x.device), unspecified(call, DType::int64, frame.shape, x.device)};
  }
  Plane values = wanted == Wanted::indices ? frame.constant(0) : frame.allocate(x.dtype);
  Plane indices = wanted == Wanted::values ? frame.constant(0) : frame.allocate(DType::int64);
  Plane mask = is_all_true(x.mask) ? frame.all_true() : frame.allocate(DType::boolean);
  Shape kept = x.shape;
  kept[axis] = 1;
  frame.backend().sort({.lines = lines_of(call, x, kept, row_major_strides(kept), Traversal::logical),
                        .descending = order == Order::descending,
                        .k = k,
                        .values = values.pointer(),
                        .positions = reinterpret_cast<index_t*>(indices.pointer()),
                        .out_mask = reinterpret_cast<bool*>(mask.pointer())});
  values = from_lines(frame, axis, std::move(values), x.dtype);
  indices = from_lines(frame, axis, std::move(indices), DType::int64);
  mask = from_lines(frame, axis, std::move(mask), DType::boolean);
  return {frame.tensor(x.dtype, std::move(values), mask), frame.tensor(DType::int64, std::move(indices), mask)};
}

}  // namespace

Tensor quantile(const char* call, const Tensor& x, DType result, double q, const Axes& axes, ReduceOptions options) {
  const AxisSet is_reduced = resolve_set(call, axes, x.shape);
  if (std::isnan(q) || q < 0 || q > 1) fail<ValueError>(call, "q is ", q, ", but must be from 0 to 1");
  check_not_negative(call, "min_count", options.min_count);
  const index_t min_count = std::max<index_t>(options.min_count, 1);
  Shape kept = x.shape;
  index_t length = 1;
  Frame frame{call, x.device, {}};
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (is_reduced[axis]) length *= std::exchange(kept[axis], 1);
    if (!is_reduced[axis] || options.keepdims) frame.shape.push_back(kept[axis]);
  }
  if (frame.size() == 0 || length < min_count || is_all_false(x.mask)) {
    return unspecified(call, result, frame.shape, x.device);
  }
  if (auto rolled = quantile_of_windows(frame, result, q, min_count, x, is_reduced)) return *std::move(rolled);

  const auto run = [=](const Tensor& lines, const Shape& out_strides, const Plane& out, const Plane& out_mask) {
    backend_of(call, lines.device)
        .quantile({.lines = lines_of(call, lines, with_ones(lines.shape, is_reduced), out_strides, Traversal::memory),
                   .q = q,
                   .min_count = min_count,
                   .out = {out.pointer(), result},
                   .out_mask = reinterpret_cast<bool*>(out_mask.pointer())});
  };
  if (fusion::can_put_off_alone(frame_of(call, x), {&x.data, &x.mask})) {
    const auto step = fusion::new_step(frame_of(call, x), is_reduced, x);
    step->run = [run, dtype = x.dtype](const fusion::Part& part) {
      run(part.input(dtype), part.outputs[0].strides, part.outputs[0], part.out_mask());
    };
    return fusion::put_off(step, kept, frame, result, !is_all_true(x.mask));
  }
  Plane data = frame.allocate(result);
  Plane mask = is_all_true(x.mask) ? frame.all_true() : frame.allocate(DType::boolean);
  run(x, row_major_strides(kept), data, mask);
  return frame.tensor(result, std::move(data), std::move(mask));
}

Tensor sort(const Tensor& x, int axis, Order order) {
  const std::size_t along = resolve_axis("sort", axis, x.shape);
  return first_in_order("sort", x, along, x.shape[along], order, Wanted::values).values;
}

Tensor argsort(const Tensor& x, int axis, Order order) {
  const std::size_t along = resolve_axis("argsort", axis, x.shape);
  return first_in_order("argsort", x, along, x.shape[along], order, Wanted::indices).indices;
}

Sorted topk(const Tensor& x, index_t k, int axis, Order order) {
  const char* call = "topk";
  const std::size_t along = resolve_axis(call, axis, x.shape);
  if (k < 0 || k > x.shape[along]) {
    fail<ValueError>(call, "k is ", k, ", but must be from 0 to ", x.shape[along], ", the extent of axis ", axis,
                     " of shape ", x.shape);
  }
  return first_in_order(call, x, along, k, order, Wanted::both);
}

}  // namespace mt::detail
