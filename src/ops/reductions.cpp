#include "ops/reductions.hpp"

#include <algorithm>
#include <utility>

#include "backend/reduce_jobs.hpp"
#include "core/invariant.hpp"
#include "core/layout.hpp"
#include "mt/create.hpp"
#include "mt/reductions.hpp"
#include "ops/arguments.hpp"
#include "ops/rolling.hpp"

namespace mt::detail {

index_t fewest_values(const char* call, Reduction reduction, const VarianceOptions& options) {
  check_not_negative(call, "min_count", options.min_count);
  check_not_negative(call, "ddof", options.ddof);
  switch (reduction) {
    case Reduction::count: return 0;
    case Reduction::sum:
    case Reduction::prod:
    case Reduction::all:
    case Reduction::any: return options.min_count;
    case Reduction::mean:
    case Reduction::var:
    case Reduction::stddev:
    case Reduction::amin:
    case Reduction::amax:
    case Reduction::argmin:
    case Reduction::argmax: return std::max(options.min_count, std::min(options.ddof, max_elements) + 1);
    default: unhandled(reduction);
  }
}

Tensor reduce(const ReduceRequest& request, const Tensor& x, const Axes& axes) {
  const char* const call = request.call;
  const DType result = request.result;
  const index_t min_count = request.min_count;
  const auto is = [&](Reduction reduction) { return request.reduction == reduction; };
  const AxisSet is_reduced = resolve_set(call, axes, x.shape);
  Shape kept = x.shape;
  Shape reduced = x.shape;
  Frame frame{call, x.device, {}};
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    (is_reduced[axis] ? kept : reduced)[axis] = 1;
    if (!is_reduced[axis] || request.keepdims) frame.shape.push_back(kept[axis]);
  }

  const index_t length = product(reduced);
  const bool is_uniform = length == 0 || is_constant(x.mask);
  const index_t uniform_count = is_all_true(x.mask) ? length : 0;
  if (is_uniform && is(Reduction::count)) return full(call, result, frame.shape, uniform_count, x.device);
  if (is_uniform && uniform_count < min_count) return unspecified(call, result, frame.shape, x.device);
  if (length == 0) return full(call, result, frame.shape, request.identity, x.device);
  if (auto rolled = reduce_windows(frame, request, x, is_reduced)) return *std::move(rolled);

  Plane data = frame.allocate(result);
  Plane mask = is_uniform || min_count == 0 ? frame.all_true() : frame.allocate(DType::boolean);
  if (frame.size() > 0) {
    const Tensor input = is(Reduction::count) ? mask_of(x) : x;
    const Shape out_strides = row_major_strides(kept);
    const bool wants_positions = is(Reduction::argmin) || is(Reduction::argmax);
    const Tensor* const second = request.second;
    const auto plan = [&](const Shape& shape, const Shape* out, Traversal traversal) {
      if (second == nullptr) return plan_loop(shape, {&input.data.strides, &input.mask.strides, out}, traversal);
      return plan_loop(shape,
                       {&input.data.strides, &input.mask.strides, out, &second->data.strides, &second->mask.strides},
                       traversal);
    };
    frame.backend().reduce({
        .call = call,
        .reduction = request.reduction,
        .dtype = request.compute.value_or(input.dtype),
        .kept = plan(kept, &out_strides, Traversal::memory),
        .reduced = plan(reduced, nullptr, wants_positions ? Traversal::logical : Traversal::memory),
        .data = source_of(input.data, input.dtype),
        .mask = source_of(input.mask, DType::boolean),
        .out = {data.pointer, result},
        .out_mask = reinterpret_cast<bool*>(mask.pointer),
        .min_count = min_count,
        .ddof = request.ddof,
        .power = request.power,
        .second = second == nullptr ? Source{} : source_of(second->data, second->dtype),
        .second_mask = second == nullptr ? Source{} : source_of(second->mask, DType::boolean),
    });
  }
  return frame.tensor(result, std::move(data), std::move(mask));
}

Tensor reduce(const char* call, Reduction reduction, const Tensor& x, DType result, const Axes& axes,
              VarianceOptions options) {
  return reduce({.call = call,
                 .reduction = reduction,
                 .result = result,
                 .keepdims = options.keepdims,
                 .min_count = fewest_values(call, reduction, options),
                 .ddof = options.ddof,
                 .identity = reduction == Reduction::prod || reduction == Reduction::all ? 1.0 : 0.0},
                x, axes);
}

}  // namespace mt::detail
