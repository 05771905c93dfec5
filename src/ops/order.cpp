#include "mt/order.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "backend/sort_jobs.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/create.hpp"
#include "mt/views.hpp"
#include "ops/arguments.hpp"
#include "ops/fusion/recording.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/planes.hpp"
#include "ops/reductions.hpp"
#include "ops/rolling.hpp"
#include "ops/steps.hpp"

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
  if (is_traced(x)) {
    Sorted sorted =
        first_in_order(call, untraced(x), axis, k, order, wanted == Wanted::indices ? wanted : Wanted::both);
    if (wanted == Wanted::indices) return sorted;
    sorted.values = gradients::record_gather(call, x, static_cast<int>(axis), sorted.indices, std::move(sorted.values));
    return sorted;
  }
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

/// What the quantiles of `x` have in common, whatever `q` is.
struct QuantilePlan {
  AxisSet is_reduced;
  Shape kept;   ///< the shape of `x`, with extent 1 along the reduced axes
  Frame frame;  ///< of one quantile
  DType result;
  index_t min_count;
  bool has_values;

  QuantilePlan(const char* call, const Tensor& x, DType type, const Axes& axes, ReduceOptions options)
      : is_reduced(resolve_set(call, axes, x.shape)),
        kept(x.shape),
        frame{call, x.device, {}},
        result(type),
        min_count(std::max<index_t>(options.min_count, 1)) {
    check_not_negative(call, "min_count", options.min_count);
    index_t length = 1;
    for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
      if (is_reduced[axis]) length *= std::exchange(kept[axis], 1);
      if (!is_reduced[axis] || options.keepdims) frame.shape.push_back(kept[axis]);
    }
    has_values = frame.size() > 0 && length >= min_count && !is_all_false(x.mask);
  }

  [[nodiscard]] std::optional<Tensor> of_windows(const Tensor& x, double q) const {
    return quantile_of_windows(frame, result, q, min_count, x, is_reduced);
  }

  void run(const Tensor& x, std::span<const double> qs, const Shape& out_strides, const Plane& out,
           const Plane& out_mask) const {
    frame.backend().quantile(
        {.lines = lines_of(frame.call, x, with_ones(x.shape, is_reduced), out_strides, Traversal::memory),
         .qs = qs,
         .min_count = min_count,
         .out = {out.pointer(), result},
         .out_mask = reinterpret_cast<bool*>(out_mask.pointer())});
  }

  [[nodiscard]] Plane mask_for(const Tensor& x) const {
    return is_all_true(x.mask) ? frame.all_true() : frame.allocate(DType::boolean);
  }
};

}  // namespace

Tensor quantile(const char* call, const Tensor& x, DType result, double q, const Axes& axes, ReduceOptions options) {
  if (is_traced(x))
    return gradients::record_quantiles(call, x, {q}, axes, quantile(call, untraced(x), result, q, axes, options));
  const QuantilePlan plan(call, x, result, axes, options);
  const Frame& frame = plan.frame;
  check_share(call, "q", q);
  if (!plan.has_values) return unspecified(call, result, frame.shape, x.device);
  if (auto rolled = plan.of_windows(x, q)) return *std::move(rolled);
  if (fusion::can_put_off_alone(frame_of(call, x), {&x.data, &x.mask})) {
    const auto step = fusion::new_step(frame_of(call, x), plan.is_reduced, x);
    step->run = [plan, q, dtype = x.dtype](const fusion::Part& part) {
      plan.run(part.input(dtype), {&q, 1}, part.outputs[0].strides, part.outputs[0], part.out_mask());
    };
    return fusion::put_off(step, plan.kept, frame, result, !is_all_true(x.mask));
  }
  Plane data = frame.allocate(result);
  Plane mask = plan.mask_for(x);
  plan.run(x, {&q, 1}, row_major_strides(plan.kept), data, mask);
  return frame.tensor(result, std::move(data), std::move(mask));
}

Tensor quantiles(const Tensor& x, DType result, const std::vector<double>& qs, const Axes& axes,
                 ReduceOptions options) {
  const char* call = "quantiles";
  if (is_traced(x))
    return gradients::record_quantiles(call, x, qs, axes, quantiles(untraced(x), result, qs, axes, options));
  const QuantilePlan plan(call, x, result, axes, options);
  for (const double q : qs) check_share(call, "a q", q);
  resolve_axis(call, 0, plan.frame.shape, 1);
  const Frame frame = checked_frame(call, with_inserted(plan.frame.shape, 0, std::ssize(qs)), x.device);
  if (!plan.has_values || qs.empty()) return unspecified(call, result, frame.shape, x.device);

  std::vector<Tensor> rolled;
  for (const double q : qs) {
    std::optional<Tensor> one = plan.of_windows(x, q);
    if (!one) break;
    rolled.push_back(unsqueeze(call, *std::move(one), 0));
  }
  if (rolled.size() == qs.size()) return cat(call, rolled, 0);

  Plane data = frame.allocate(result);
  Plane mask = plan.mask_for(x);
  plan.run(x, qs, row_major_strides(plan.kept), data, mask);
  mask.strides = with_inserted(mask.strides, 0, 0);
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
