#include "mt/groups.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "backend/reduce_jobs.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/create.hpp"
#include "ops/arguments.hpp"
#include "ops/fusion/recording.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/groups.hpp"
#include "ops/plane_maps.hpp"
#include "ops/reductions.hpp"
#include "ops/runtime.hpp"

namespace mt::detail {
namespace {

/// Throws if a specified label is out of range. `wide` is their data as 64-bit integers. Read as unsigned, negative
/// labels are the largest, so one reduction finds a fault of either kind and one number reaches the host.
void check_labels(const Frame& frame, const Tensor& labels, const Plane& wide, index_t groups) {
  if (frame.size() == 0 || is_all_false(labels.mask)) return;
  const Tensor bits = frame.tensor(DType::uint64, wide, labels.mask);
  const Tensor largest = reduce(frame.call, Reduction::amax, bits, DType::uint64, all_axes, {});
  Bits label = 0;
  frame.backend().download(reinterpret_cast<std::byte*>(&label), largest.data.pointer(), sizeof label);
  // A reduction of no values leaves 0, which is out of range only if there are no groups.
  if (label < static_cast<Bits>(groups) || !is_specified(largest, {})) return;
  const Bits position = item(reduce(frame.call, Reduction::argmax, bits, DType::int64, all_axes, {}));
  const Value named = is_signed_integer(labels.dtype) ? Value(static_cast<std::int64_t>(label)) : Value(label);
  fail<IndexError>(frame.call, "label ", named, " at position ", position, " is out of range for ", groups,
                   " groups; hide a label to leave its position out");
}

/// The labels, checked, dense and of 64 bits, with `groups` in place of each gap.
Plane dense_labels(const char* call, const Tensor& labels, index_t groups) {
  const Frame frame = frame_of(call, labels);
  Plane wide = size_of(labels.dtype) == sizeof(index_t)
                   ? labels.data
                   : convert_plane(frame, DType::int64, {labels.data, labels.dtype}, labels.mask);
  check_labels(frame, labels, wide, groups);
  if (!is_all_true(labels.mask)) {
    wide = choose_planes(frame, DType::int64, labels.mask, {std::move(wide), DType::int64},
                         {frame.constant(groups), DType::int64});
  }
  return dense_plane(frame, wide, DType::int64);
}

}  // namespace

Frame grouped_frame(const char* call, const Tensor& x, int axis, const Tensor& labels, index_t groups) {
  check_same_device(call, x.device, labels.device);
  const std::size_t along = resolve_axis(call, axis, x.shape);
  if (labels.rank() != 1 || labels.shape[0] != x.shape[along]) {
    fail<ShapeError>(call, "axis ", axis, " of shape ", x.shape, " needs labels of shape ", Shape{x.shape[along]},
                     ", but they have shape ", labels.shape);
  }
  check_not_negative(call, "groups", groups);
  Frame frame = frame_of(call, x);
  frame.shape[along] = groups;
  checked_size(call, frame.shape);
  return frame;
}

Tensor reduce_by(const char* call, Reduction reduction, const Tensor& x, DType result, int axis, const Tensor& labels,
                 index_t groups, GroupVarianceOptions options) {
  if (is_traced(x)) {
    return gradients::record_reduce_by(call, {.reduction = reduction, .ddof = options.ddof}, x, axis, labels,
                                       reduce_by(call, reduction, untraced(x), result, axis, labels, groups, options));
  }
  const Frame frame = grouped_frame(call, x, axis, labels, groups);
  const std::size_t along = resolve_axis(call, axis, x.shape);
  const index_t length = x.shape[along];
  const index_t min_count = fewest_values(call, reduction, {.ddof = options.ddof, .min_count = options.min_count});
  const Plane dense = dense_labels(call, labels, groups);
  if (frame.size() == 0 || length == 0 || is_all_false(x.mask) || is_all_false(labels.mask)) {
    return min_count == 0 ? full(call, result, frame.shape, 0, x.device)
                          : unspecified(call, result, frame.shape, x.device);
  }

  const auto run = [=, has_ungrouped = !is_all_true(labels.mask)](const Tensor& input, const Plane& group_of,
                                                                  const Plane& out, const Plane& out_mask) {
    backend_of(call, input.device)
        .reduce_by({
            .call = call,
            .reduction = reduction,
            .kept = plan_loop(with_ones(input.shape, AxisSet().set(along)),
                              {&input.data.strides, &input.mask.strides, &out.strides}, Traversal::memory),
            .steps = {input.data.strides[along], input.mask.strides[along], out.strides[along]},
            .labels = reinterpret_cast<const index_t*>(group_of.pointer()),
            .has_ungrouped = has_ungrouped,
            .length = length,
            .groups = groups,
            .data = source_of(input.data, input.dtype),
            .mask = source_of(input.mask, DType::boolean),
            .out = {out.pointer(), result},
            .out_mask = reinterpret_cast<bool*>(out_mask.pointer()),
            .min_count = min_count,
            .ddof = options.ddof,
        });
  };
  const Tensor input = reduction == Reduction::count ? mask_of(x) : x;
  if (fusion::can_put_off_alone(frame_of(call, x), {&input.data, &input.mask, &dense})) {
    const auto step = fusion::new_step(frame_of(call, x), AxisSet().set(along), input);
    step->read(dense, DType::int64, labels.shape);
    step->reach = [length](const fusion::Box& box, std::size_t i) {
      return i == 2 ? fusion::whole_box({length}) : box;
    };
    step->run = [run, dtype = input.dtype](const fusion::Part& part) {
      run(part.input(dtype), part.inputs[2], part.outputs[0], part.out_mask());
    };
    return fusion::put_off(step, frame.shape, frame, result, min_count != 0);
  }
  Plane data = frame.allocate(result);
  Plane mask = min_count == 0 ? frame.all_true() : frame.allocate(DType::boolean);
  run(input, dense, data, mask);
  return frame.tensor(result, std::move(data), std::move(mask));
}

}  // namespace mt::detail
