#include "mt/scans.hpp"

#include <cmath>
#include <utility>
#include <vector>

#include "backend/scan_jobs.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "math/split.hpp"
#include "mt/create.hpp"
#include "mt/series.hpp"
#include "mt/views.hpp"
#include "ops/fusion/recording.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/gradients/trace.hpp"
#include "ops/plane_maps.hpp"
#include "ops/planes.hpp"
#include "ops/reductions.hpp"
#include "ops/steps.hpp"
#include "ops/views.hpp"

namespace mt::detail {
namespace {

/// The memory of `input` if the result can have it. Else fresh memory, in the order of the data, so that a scan of a
/// transposed tensor runs straight through both.
Plane output_for(const Frame& frame, DType result, const Plane& input, DType dtype, const Shape& order) {
  if (result == dtype && is_writable(frame.shape, input)) return input;
  return frame.allocate(result, result_strides(frame.shape, std::span(&order, 1)));
}

DType unsigned_type(DType dtype) {
  return visit_size(size_of(dtype), []<class U>(std::type_identity<U>) { return dtype_of<U>; });
}

void run(const char* call, Scan kind, Tensor x, Tensor out, std::size_t axis, bool fills, double decay) {
  const index_t length = x.shape[axis];
  if (kind == Scan::fill_backward) {
    narrow_axis(x, axis, length - 1, length, -1);
    narrow_axis(out, axis, length - 1, length, -1);
  }
  Shape lines = x.shape;
  lines[axis] = 1;
  const Frame frame = frame_of(call, x);
  frame.backend().scan({
      .call = call,
      .kind = kind,
      .lines =
          plan_loop(lines, {&x.data.strides, &x.mask.strides, &out.data.strides, &out.mask.strides}, Traversal::memory),
      .length = length,
      .steps = {x.data.strides[axis], x.mask.strides[axis], out.data.strides[axis], out.mask.strides[axis]},
      .data = source_of(x.data, fills ? unsigned_type(x.dtype) : x.dtype),
      .mask = source_of(x.mask, DType::boolean),
      .out = {out.data.pointer(), fills ? unsigned_type(out.dtype) : out.dtype},
      .out_mask = {fills ? out.mask.pointer() : nullptr, DType::boolean},
      .decay = decay,
  });
}

Tensor put_off_scan(const Frame& frame, Scan kind, Tensor x, DType result, std::size_t axis, bool fills, double decay) {
  const auto step = fusion::new_step(frame, AxisSet().set(axis), x);
  const Shape strides = result_strides(frame.shape, std::span(&x.data.strides, 1));
  step->add_result(result, frame.shape, strides);
  if (fills) step->add_result(DType::boolean, frame.shape, strides);
  step->run = [=, dtype = x.dtype](const fusion::Part& part) {
    run(part.frame.call, kind, part.input(dtype), part.frame.tensor(result, part.outputs[0], part.out_mask()), axis,
        fills, decay);
  };
  auto [data, mask] = fusion::put_off(step);
  return computed(frame, result, std::move(data), std::move(fills ? mask : x.mask));
}

/// 64-bit integers less the largest of their line, as doubles. Subtracting first leaves their softmax as it is, and
/// keeps the digits that matter to it.
Tensor less_largest(const Frame& frame, const Tensor& x, int axis) {
  const Tensor largest = reduce(frame.call, Reduction::amax, x, x.dtype, axis, {.keepdims = true});
  // Unsigned, since the distance may be too large for the signed type.
  constexpr DType bits = DType::uint64;
  constexpr DType real = DType::float64;
  Plane data = map_planes(frame, {frame.call, Operation::subtract, bits, bits},
                          {{spread(largest.data, largest.shape), bits}, {x.data, bits}}, x.mask);
  data = map_planes(frame, {frame.call, Operation::subtract, real, real},
                    {{frame.constant(0), real}, {std::move(data), bits}}, x.mask);
  return frame.tensor(real, std::move(data), x.mask);
}

Tensor scan_lines(const char* call, Scan kind, Tensor x, DType result, int axis, double decay) {
  const std::size_t along = resolve_axis(call, axis, x.shape);
  const Frame frame = frame_of(call, x);
  if (frame.size() == 0 || is_all_false(x.mask)) return unspecified(call, result, frame.shape, frame.device);

  if ((kind == Scan::softmax || kind == Scan::log_softmax) && math::is_long_integer(x.dtype))
    x = less_largest(frame, x, axis);

  const bool fills = kind == Scan::fill_forward || kind == Scan::fill_backward;
  if (fills && (x.mask.strides[along] == 0 || x.shape[along] == 1)) {
    // Each line is all values or all gaps.
    return computed(frame, result, std::move(x.data), std::move(x.mask));
  }
  if (fusion::can_put_off_alone(frame, {&x.data, &x.mask}))
    return put_off_scan(frame, kind, std::move(x), result, along, fills, decay);
  Plane data = output_for(frame, result, x.data, x.dtype, x.data.strides);
  Plane mask = fills ? output_for(frame, DType::boolean, x.mask, DType::boolean, x.data.strides) : x.mask;
  Tensor out = computed(frame, result, std::move(data), std::move(mask));
  run(call, kind, std::move(x), out, along, fills, decay);
  return out;
}

}  // namespace

Tensor scan(const char* call, Scan kind, Tensor x, DType result, int axis) {
  if (is_traced(x)) return gradients::record_scan(call, kind, std::move(x), axis);
  return scan_lines(call, kind, std::move(x), result, axis, 1);
}

Tensor ewm_mean(Tensor x, DType result, int axis, double alpha) {
  const char* call = "ewm_mean";
  if (is_traced(x)) return gradients::record_ewm_mean(x, axis, alpha, ewm_mean(untraced(x), result, axis, alpha));
  resolve_axis(call, axis, x.shape);
  if (std::isnan(alpha) || alpha <= 0 || alpha > 1) {
    fail<ValueError>(call, "alpha is ", alpha, ", but must be above 0 and at most 1");
  }
  // Earlier values take no part, so not even a NaN among them may show.
  if (alpha == 1) return cast(call, std::move(x), result);
  return scan_lines(call, Scan::ewm_mean, std::move(x), result, axis, 1 - alpha);
}

Tensor shortened(const char* call, Tensor x, int axis, bool drops_first) {
  const std::size_t along = resolve_axis(call, axis, x.shape);
  std::vector<Slice> region(along + 1, range());
  region[along] = drops_first ? range(1, {}) : range(0, -1);
  return slice(call, std::move(x), region);
}

}  // namespace mt::detail
