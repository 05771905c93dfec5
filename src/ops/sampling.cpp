#include "mt/sampling.hpp"

#include <cmath>
#include <optional>
#include <utility>

#include "backend/nucleus_job.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/masks.hpp"
#include "mt/reductions.hpp"
#include "mt/scans.hpp"
#include "mt/views.hpp"
#include "ops/arguments.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/gradients/trace.hpp"
#include "ops/operands.hpp"
#include "ops/plane_maps.hpp"
#include "ops/runtime.hpp"
#include "ops/steps.hpp"
#include "ops/value.hpp"
#include "ops/views.hpp"

namespace mt::detail {
namespace {

constexpr DType real = DType::float64;

Tensor on_reals(const char* call, Operation operation, DType result, Operand a, Operand b) {
  return binary({call, operation, real, result}, std::move(a), std::move(b), Join::both);
}

Tensor largest_along(const char* call, const Tensor& x, int axis) {
  return reduce(call, Reduction::amax, x, x.dtype, axis, {.keepdims = true});
}

/// Throws unless every specified element is at least 0 and below `limit`.
void check_range(const char* call, const char* what, const Tensor& x, double limit) {
  for (const Reduction extreme : {Reduction::amin, Reduction::amax}) {
    const Value value = to_value(item_or(reduce(call, extreme, x, x.dtype, all_axes, {}), 0), x.dtype);
    if (const double number = to_double(value); std::isnan(number) || number < 0 || number >= limit) {
      fail<ValueError>(call, "the ", what, " hold ", value, ", but must be at least 0 and below ", limit);
    }
  }
}

/// Keeps a share `p` of each line's probability if there is one, else `k` of its elements.
Tensor keep_largest(const char* call, Tensor logits, int axis, std::optional<double> p, index_t k) {
  if (logits.size() == 0 || is_all_false(logits.mask)) return logits;
  Tensor lines = transpose(logits, axis, -1);
  const Frame frame = frame_of(call, lines);
  lines.data = dense_plane(frame, lines.data, lines.dtype);
  if (!is_constant(lines.mask)) lines.mask = dense_plane(frame, lines.mask, DType::boolean);
  const DType weight_type = compute_type(lines.dtype) == DType::float32 ? DType::float32 : real;
  const Plane weights =
      p ? dense_plane(frame, scan(call, Scan::softmax, lines, weight_type, -1).data, weight_type) : Plane{};
  Plane kept = frame.allocate(DType::boolean);
  const index_t length = extent(lines, -1);
  frame.backend().nucleus({.call = call,
                           .lines = frame.size() / length,
                           .length = length,
                           .data = source_of(lines.data, lines.dtype),
                           .mask = reinterpret_cast<const bool*>(lines.mask.pointer()),
                           .weights = source_of(weights, weight_type),
                           .p = p.value_or(0),
                           .k = k,
                           .out = reinterpret_cast<bool*>(kept.pointer())});
  logits.mask = transpose(frame.tensor(DType::boolean, std::move(kept), frame.all_true()), axis, -1).data;
  return logits;
}

}  // namespace

Tensor keep_top_k(Tensor logits, index_t k, int axis) {
  const char* call = "keep_top_k";
  if (is_traced(logits)) return gradients::record_copy(call, logits, keep_top_k(untraced(logits), k, axis));
  const std::size_t along = resolve_axis(call, axis, logits.shape);
  check_not_negative(call, "k", k);
  if (k >= logits.shape[along]) return logits;
  const Frame frame = frame_of(call, logits);
  if (k == 0) return frame.tensor(logits.dtype, std::move(logits.data), frame.constant(0));
  return keep_largest(call, std::move(logits), axis, std::nullopt, k);
}

Tensor keep_top_p(Tensor logits, double p, int axis) {
  const char* call = "keep_top_p";
  if (is_traced(logits)) return gradients::record_copy(call, logits, keep_top_p(untraced(logits), p, axis));
  resolve_axis(call, axis, logits.shape);
  check_share(call, "p", p);
  return p == 1 ? std::move(logits) : keep_largest(call, std::move(logits), axis, p, 0);
}

Tensor sample(const Tensor& weights, const Tensor& uniforms, int axis) {
  if (is_traced(weights) || is_traced(uniforms)) return sample(untraced(weights), untraced(uniforms), axis);
  const char* call = "sample";
  check_same_device(call, weights.device, uniforms.device);
  const Shape lines = with_removed(weights.shape, resolve_axis(call, axis, weights.shape));
  if (!broadcasts_to(uniforms.shape, lines)) {
    fail<ShapeError>(call, "weights of shape ", weights.shape, " need uniforms of shape ", lines, " along axis ", axis,
                     ", but they have shape ", uniforms.shape);
  }
  check_range(call, "weights", weights, math::highest<double>);
  check_range(call, "uniforms", uniforms, 1);

  const auto test = [&](Operation predicate, Operand a, Operand b) {
    return on_reals(call, predicate, DType::boolean, std::move(a), std::move(b));
  };
  Tensor totals = narrow(call, weights, test(Operation::greater, Tensor(weights), Value(0)), true);
  if (weights.dtype == real) {
    // Only doubles can add up to infinity, or to so little that a share of the total rounds to the whole of it.
    totals = on_reals(call, Operation::divide, real, Tensor(totals), largest_along(call, totals, axis));
  }
  totals = scan(call, Scan::cumsum, cast(call, std::move(totals), real), real, axis);
  Tensor marks = on_reals(call, Operation::multiply, real, unsqueeze(call, broadcast_to(call, uniforms, lines), axis),
                          largest_along(call, totals, axis));
  return reduce(call, Reduction::argmax, test(Operation::greater, std::move(totals), std::move(marks)), DType::int64,
                axis, {});
}

}  // namespace mt::detail
