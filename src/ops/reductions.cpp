#include "ops/reductions.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <utility>

#include "backend/reduce_jobs.hpp"
#include "core/invariant.hpp"
#include "core/layout.hpp"
#include "math/split.hpp"
#include "mt/create.hpp"
#include "mt/reductions.hpp"
#include "ops/arguments.hpp"
#include "ops/fusion/recording.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/rolling.hpp"

namespace mt::detail {
namespace {

/// `inputs` are the data and its mask, and then those of any second input. `kept` and `reduced` each have extent 1
/// along the other's axes.
void run_reduce(const Frame& frame, const Shape& kept, const Shape& reduced, const FedReduction& work,
                std::span<const Plane* const> inputs, const Shape& out_strides, const Plane& out,
                const Plane& out_mask) {
  const bool has_second = inputs.size() > 2;
  const auto plan = [&](const Shape& shape, const Shape* outs, Traversal traversal) {
    if (!has_second) return plan_loop(shape, {&inputs[0]->strides, &inputs[1]->strides, outs}, traversal);
    return plan_loop(shape, {&inputs[0]->strides, &inputs[1]->strides, outs, &inputs[2]->strides, &inputs[3]->strides},
                     traversal);
  };
  frame.backend().reduce({
      .call = frame.call,
      .reduction = work.reduction,
      .dtype = work.dtype,
      .kept = plan(kept, &out_strides, Traversal::memory),
      .reduced = plan(reduced, nullptr, work.wants_positions() ? Traversal::logical : Traversal::memory),
      .data = source_of(*inputs[0], work.data_dtype),
      .mask = source_of(*inputs[1], DType::boolean),
      .out = {out.pointer(), work.out.dtype},
      .out_mask = reinterpret_cast<bool*>(out_mask.pointer()),
      .min_count = work.min_count,
      .ddof = work.ddof,
      .power = work.power,
      .second = has_second ? source_of(*inputs[2], work.second_dtype) : Source{},
      .second_mask = has_second ? source_of(*inputs[3], DType::boolean) : Source{},
  });
}

std::shared_ptr<fusion::Step> reduce_step(const Frame& whole, AxisSet is_reduced, const FedReduction& work,
                                          std::span<const Plane* const> inputs) {
  auto step = fusion::new_step(whole);
  step->crossed = is_reduced;
  step->work = work;
  const DType types[] = {work.data_dtype, DType::boolean, work.second_dtype, DType::boolean};
  for (std::size_t i = 0; i < inputs.size(); ++i) step->read(*inputs[i], types[i]);
  step->run = [=](const fusion::Part& part) {
    std::array<const Plane*, 4> planes{};
    for (std::size_t i = 0; i < part.inputs.size(); ++i) planes[i] = &part.inputs[i];
    run_reduce(part.frame, with_ones(part.frame.shape, is_reduced), with_ones(part.frame.shape, ~is_reduced), work,
               std::span(planes).first(part.inputs.size()), part.outputs[0].strides, part.outputs[0], part.out_mask());
  };
  return step;
}

}  // namespace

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
  if (is_traced(x)) {
    return gradients::record_reduce(request.call,
                                    {.reduction = request.reduction, .ddof = request.ddof, .power = request.power}, x,
                                    axes, reduce(request, untraced(x), axes));
  }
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

  const bool has_gaps = !is_uniform && min_count != 0;
  const Plane& values = is(Reduction::count) ? x.mask : x.data;
  const Plane every = is(Reduction::count) ? frame_of(call, x).all_true() : Plane{};
  const Tensor* const second = request.second;
  const std::array<const Plane*, 4> all{&values, is(Reduction::count) ? &every : &x.mask,
                                        second == nullptr ? nullptr : &second->data,
                                        second == nullptr ? nullptr : &second->mask};
  const std::span inputs = std::span(all).first(second == nullptr ? 2 : 4);
  const DType dtype = is(Reduction::count) ? DType::boolean : x.dtype;
  const FedReduction work{.reduction = request.reduction,
                          .dtype = request.compute.value_or(dtype),
                          .min_count = min_count,
                          .ddof = request.ddof,
                          .power = request.power,
                          .data_dtype = dtype,
                          .second_dtype = second == nullptr ? DType{} : second->dtype,
                          .out = {nullptr, result}};
  // A GPU's chains gather in 64 bits, which is too few for the exact total of such integers.
  const bool needs_128_bits = is(Reduction::mean) && math::is_long_integer(dtype);
  if ((!x.device.is_cuda() || (is_fed_on_cuda(request.reduction) && !needs_128_bits)) && fusion::depth > 0 &&
      fusion::can_put_off(frame_of(call, x), inputs)) {
    return fusion::put_off(reduce_step(frame_of(call, x), is_reduced, work, inputs), kept, frame, result, has_gaps);
  }

  Plane data = frame.allocate(result);
  Plane mask = has_gaps ? frame.allocate(DType::boolean) : frame.all_true();
  if (frame.size() > 0) run_reduce(frame, kept, reduced, work, inputs, row_major_strides(kept), data, mask);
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
