#include "ops/plane_maps.hpp"

#include <algorithm>
#include <array>

#include "backend/elementwise_jobs.hpp"
#include "core/dtype.hpp"
#include "core/layout.hpp"
#include "math/operations.hpp"
#include "mt/reductions.hpp"
#include "ops/fusion/recording.hpp"
#include "ops/runtime.hpp"
#include "ops/value.hpp"

namespace mt::detail {
namespace {

using fusion::MapWork;

Shape strides_for(const Frame& frame, std::initializer_list<Input> inputs) {
  return result_strides(frame.shape, inputs, [](const Input& input) -> auto& { return input.plane.strides; });
}

Plane result_plane(const Frame& frame, DType dtype, std::initializer_list<Input> inputs) {
  Shape strides = strides_for(frame, inputs);
  for (const Input& input : inputs) {
    if (input.is_reusable && size_of(input.dtype) == size_of(dtype) && input.plane.buffer.is_exclusive() &&
        same_steps(frame.shape, input.plane.strides, strides)) {
      return {.buffer = input.plane.buffer, .offset = input.plane.offset, .strides = std::move(strides)};
    }
  }
  return frame.allocate(dtype, std::move(strides));
}

[[gnu::noinline]] Plane put_off_map(const Frame& frame, const MapWork& work, DType result,
                                    std::initializer_list<Input> inputs, const Plane& guard) {
  const auto step = fusion::new_step(frame);
  step->work = work;
  step->inputs.reserve(inputs.size() + 1);
  for (const Input& input : inputs) step->read(input.plane, input.dtype);
  step->read(guard, DType::boolean);
  step->add_result(result, frame.shape, strides_for(frame, inputs));
  return fusion::put_off(step)[0];
}

void launch(Backend& backend, const MapWork& work, MapJob& job) {
  for (int i = 0; i < job.arity(); ++i) {
    Source& input = job.inputs[i];
    const DType type = work.type_of(i);
    if (input.pointer == nullptr) input = {nullptr, type, cast_value(to_value(input.constant, input.dtype), type)};
  }
  if (work.action == Action::choose) return backend.choose(job);
  if (work.action == Action::convert) return backend.convert(job);
  // On zeros and ones, the bitwise operations, minimum and maximum give zeros and ones, so the bytes need no
  // conversion to `bool`.
  if (job.out.dtype == DType::boolean && !is_predicate(work.operation)) job.out.dtype = work.compute;
  backend.map(work.operation, work.compute, job);
}

/// Every elementwise step of every operation comes here, and is run or put off.
Plane run(const Frame& frame, const MapWork& map, DType result, std::initializer_list<Input> inputs,
          const Plane& guard) {
  if (frame.size() == 0) return frame.allocate(result);
  std::array<const Plane*, MapJob::builtin_inputs + 1> all{&guard};
  std::ranges::transform(inputs, all.begin() + 1, [](const Input& input) { return &input.plane; });
  const std::span planes = std::span(all).first(inputs.size() + 1);

  const bool is_mask = result == DType::boolean;
  const Frame work{frame.call, frame.device, is_mask ? compact_shape(frame.shape, planes) : frame.shape};
  // A mask that follows from constants alone is worked out on the host, and is a constant too. So it stays known that a
  // tensor has no gaps, with no need to read its mask.
  const bool is_known = is_mask && std::ranges::all_of(planes, [](const Plane* plane) { return is_constant(*plane); });
  Plane out;
  if (!is_known && fusion::can_put_off(work, planes)) {
    out = put_off_map(work, map, result, inputs, guard);
  } else {
    out = is_known ? frame.constant(0) : result_plane(work, result, inputs);
    MapJob job = plan_map(work.shape, out, result, inputs, guard);
    if (is_known) job.out.pointer = reinterpret_cast<std::byte*>(&out.constant);
    launch(backend_of(frame.call, is_known ? Device::cpu() : frame.device), map, job);
  }
  if (is_mask && work.shape != frame.shape) out = spread(std::move(out), work.shape);
  return out;
}

/// `bit_and` or `bit_or` of masks. `decisive` is the value of one operand that fixes the result whatever the other is.
Plane combine_masks(const Frame& frame, Operation operation, bool decisive, const Input& a, const Input& b) {
  if (is_constant(a.plane)) return is_all_true(a.plane) == decisive ? a.plane : b.plane;
  if (is_constant(b.plane)) return is_all_true(b.plane) == decisive ? b.plane : a.plane;
  if (is_same_plane(a.plane, b.plane)) return a.plane;
  return map_planes(frame, {frame.call, operation, DType::boolean, DType::boolean}, {a, b}, frame.all_true());
}

}  // namespace

MapJob plan_map(const Shape& shape, const Plane& out, DType dtype, std::span<const Input> inputs, const Plane& guard) {
  const int arity = static_cast<int>(inputs.size());
  SmallArray<const Shape*, Loop::usual_operands> strides(arity + 2);
  strides[0] = &out.strides;
  for (int i = 0; i < arity; ++i) strides[1 + i] = &inputs[i].plane.strides;
  strides[1 + arity] = &guard.strides;
  MapJob job{.loop = plan_loop(shape, strides, Traversal::memory),
             .out = {out.pointer(), dtype},
             .inputs = decltype(MapJob::inputs)(arity),
             .guard = source_of(guard, DType::boolean)};
  for (int i = 0; i < arity; ++i) job.inputs[i] = source_of(inputs[i].plane, inputs[i].dtype);
  return job;
}

Plane map_planes(const Frame& frame, const Signature& signature, std::initializer_list<Input> inputs,
                 const Plane& guard) {
  const DType compute = math::kernel_type(signature.operation, signature.common);
  // A guard keeps hidden values out of floating kernels. For a kernel on bytes, reading it would cost as much as the
  // work.
  if (size_of(compute) == 1 && !is_all_true(guard)) return map_planes(frame, signature, inputs, frame.all_true());
  return run(frame, {Action::map, signature.operation, compute}, signature.result, inputs, guard);
}

Plane test_plane(const Frame& frame, Operation predicate, const Input& x, const Plane& guard) {
  return map_planes(frame, {frame.call, predicate, x.dtype, DType::boolean}, {x}, guard);
}

Plane compare_plane(const Frame& frame, Operation predicate, const Input& x, Value number, const Plane& guard) {
  const Plane constant = frame.constant(cast_value(number, x.dtype));
  return map_planes(frame, {frame.call, predicate, x.dtype, DType::boolean}, {x, {constant, x.dtype}}, guard);
}

Plane choose_planes(const Frame& frame, DType dtype, const Plane& condition, const Input& if_true,
                    const Input& if_false) {
  if (is_constant(condition))
    return convert_plane(frame, dtype, is_all_true(condition) ? if_true : if_false, frame.all_true());
  if (dtype == DType::boolean && if_true.dtype == dtype && if_false.dtype == dtype) {
    if (is_same_plane(if_true.plane, if_false.plane)) return if_true.plane;
    if (is_all_true(if_true.plane)) return either(frame, condition, if_false);
    if (is_all_false(if_false.plane)) return both(frame, condition, if_true);
  }
  return run(frame, {.action = Action::choose, .compute = dtype}, dtype, {condition, if_true, if_false},
             frame.all_true());
}

Plane convert_plane(const Frame& frame, DType dtype, const Input& x, const Plane& guard) {
  // Only a mask may stay a constant: other data needs an address.
  if (is_constant(x.plane)) {
    const Plane constant = frame.constant(cast_value(to_value(x.plane.constant, x.dtype), dtype));
    return dtype == DType::boolean ? constant : copy_plane(frame, constant, dtype);
  }
  if (x.dtype == dtype) return x.plane;
  return run(frame, {.action = Action::convert, .compute = x.dtype}, dtype, {x}, guard);
}

Plane both(const Frame& frame, const Input& a, const Input& b) {
  return combine_masks(frame, Operation::bit_and, false, a, b);
}

Plane either(const Frame& frame, const Input& a, const Input& b) {
  return combine_masks(frame, Operation::bit_or, true, a, b);
}

Plane negated(const Frame& frame, const Input& x) {
  return compare_plane(frame, Operation::equal, x, false, frame.all_true());
}

Plane mismatches(const Frame& frame, const Plane& a, const Plane& b) {
  if (is_same_plane(a, b)) return frame.constant(0);
  return map_planes(frame, {frame.call, Operation::bit_xor, DType::boolean, DType::boolean}, {a, b}, frame.all_true());
}

index_t count_true(const Frame& frame, const Plane& flags) {
  if (is_constant(flags)) return is_all_true(flags) ? frame.size() : 0;
  const Tensor x = frame.tensor(DType::boolean, flags, frame.all_true());
  return from_bits<index_t>(item(reduce(frame.call, Reduction::sum, x, DType::int64, all_axes, {.min_count = 0})));
}

}  // namespace mt::detail
