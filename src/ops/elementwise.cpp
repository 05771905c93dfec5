// Arithmetic, comparisons and functions. Each works out the result's mask first, and then computes the data with that
// mask as its guard.
#include <limits>
#include <utility>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/invariant.hpp"
#include "core/layout.hpp"
#include "mt/create.hpp"
#include "mt/fuse.hpp"
#include "mt/logic.hpp"
#include "ops/arguments.hpp"
#include "ops/edits.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/gradients/trace.hpp"
#include "ops/operands.hpp"
#include "ops/plane_maps.hpp"
#include "ops/runtime.hpp"
#include "ops/steps.hpp"
#include "ops/value.hpp"

namespace mt::detail {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Prepares a number for comparison with elements of type `common`, and returns the type to compare in.
DType prepare_comparison(Operand& operand, DType common) {
  if (operand.kind != Operand::Kind::number) return common;
  Value& number = operand.number;
  if (fits(number, common)) {
    number = to_value(cast_value(number, common), common);
    return common;
  }
  // A number outside an integer type's range becomes an infinity. As a finite double it could equal an element that was
  // rounded to double.
  if (!is_floating(common)) number = to_double(number) < 0 ? -infinity : infinity;
  return DType::float64;
}

Value identity(Operation operation, DType dtype) {
  switch (operation) {
    case Operation::add: return -0.0;
    case Operation::subtract: return 0;
    case Operation::minimum: return infinity;
    case Operation::maximum: return dtype == DType::boolean ? 0 : -infinity;
    case Operation::multiply:
    case Operation::divide: return 1;
    default: unhandled(operation);
  }
}

void fill_with_identity(const Frame& frame, const Signature& signature, Tensor& x) {
  if (is_all_true(x.mask)) return;
  const DType dtype = is_floating(signature.common) ? compute_type(signature.common) : signature.common;
  const Plane fill = frame.constant(cast_value(identity(signature.operation, dtype), dtype));
  x.data = choose_planes(frame, dtype, x.mask, take_data(x), {fill, dtype});
  x.dtype = dtype;
}

Plane joined_mask(const Frame& frame, const Signature& signature, Tensor& a, Tensor& b, Join join) {
  if (join == Join::either) {
    fill_with_identity(frame, signature, a);
    fill_with_identity(frame, signature, b);
    return either(frame, std::move(a.mask), std::move(b.mask));
  }
  if (join == Join::both) return both(frame, std::move(a.mask), std::move(b.mask));
  check_enumerator(frame.call, "a Join", join, Join::same);
  if (const index_t differing = count_true(frame, mismatches(frame, a.mask, b.mask)); differing != 0) {
    fail<ValueError>(frame.call, "Join::same needs equal masks, but they differ in ", differing, " of the ",
                     frame.size(), " elements of shape ", frame.shape);
  }
  return a.mask;
}

/// True where an integer operation has a result for the right operand `b`.
Plane has_result(const Frame& frame, const Signature& signature, const Tensor& b) {
  switch (signature.operation) {
    case Operation::floor_divide:
    case Operation::remainder:
    case Operation::fmod: return compare_plane(frame, Operation::not_equal, {b.data, b.dtype}, 0, frame.all_true());
    case Operation::pow:
      if (!is_signed_integer(b.dtype)) return frame.all_true();
      return compare_plane(frame, Operation::greater_equal, {b.data, b.dtype}, 0, frame.all_true());
    default: return frame.all_true();  // every other operation is defined for all integers
  }
}

[[gnu::always_inline]] inline Tensor apply(const Frame& frame, const Signature& signature, Tensor& a, Tensor& b,
                                           Join join) {
  Plane mask = joined_mask(frame, signature, a, b, join);
  if (!is_floating(signature.common)) mask = both(frame, std::move(mask), has_result(frame, signature, b));
  Plane data = map_planes(frame, signature, {take_data(a), take_data(b)}, mask);
  return computed(frame, signature.result, std::move(data), std::move(mask));
}

Tensor apply(const Frame& frame, const Signature& signature, Tensor& a, Tensor& b, Tensor& c) {
  Plane mask = both(frame, both(frame, std::move(a.mask), std::move(b.mask)), std::move(c.mask));
  Plane data = map_planes(frame, signature, {take_data(a), take_data(b), take_data(c)}, mask);
  return computed(frame, signature.result, std::move(data), std::move(mask));
}

/// Fewer elements than this are in a cache, where a second pass over the masks costs less than planning a chain.
constexpr index_t smallest_chained = index_t{1} << 21;

/// Whether a call on large operands had better run as a chain, which joins their masks in the same pass as their data.
/// A chain cannot write its result over an operand, so it is not for a call that could.
[[gnu::noinline]] bool gains_as_chain(const Frame& frame, std::initializer_list<const Tensor*> operands) {
  if (frame.device.is_cuda()) return false;
  const Plane* first_mask = nullptr;
  bool joins_masks = false;
  for (const Tensor* x : operands) {
    if (x->data.buffer.is_exclusive() || x->mask.buffer.is_exclusive()) return false;
    if (is_constant(x->mask)) continue;
    if (size_of(x->dtype) == 1) return false;  // there is no guard, and so no mask is read twice
    if (first_mask == nullptr) first_mask = &x->mask;
    const auto lies_alike = [&](const Plane& plane) {
      return same_steps(frame.shape, plane.strides, first_mask->strides);
    };
    if (!lies_alike(x->mask) || !lies_alike(x->data)) return false;
    joins_masks = joins_masks || !is_same_plane(x->mask, *first_mask);
  }
  return joins_masks;
}

template <class Call>
[[gnu::noinline]] Tensor as_chain(const Call& call) {
  return fuse(call);
}

}  // namespace

Tensor unary(const Signature& signature, Tensor x) {
  if (is_traced(x)) return gradients::record_unary(signature, std::move(x));
  const Frame frame = frame_of(signature.call, x);
  Plane data = map_planes(frame, signature, {take_data(x)}, x.mask);
  return computed(frame, signature.result, std::move(data), std::move(x.mask));
}

Tensor binary(const Signature& signature, Operand a, Operand b, Join join) {
  if (is_traced(a.tensor) || is_traced(b.tensor))
    return gradients::record_binary(signature, std::move(a), std::move(b), join);
  Signature actual = signature;
  if (is_predicate(signature.operation)) {
    actual.common = prepare_comparison(b, prepare_comparison(a, signature.common));
  } else {
    check_numbers(signature.call, signature.common, {&a, &b});
  }
  const Frame frame = align(signature.call, {&a, &b});
  if (frame.size() >= smallest_chained && join == Join::both && gains_as_chain(frame, {&a.tensor, &b.tensor})) {
    return as_chain([&] { return apply(frame, actual, a.tensor, b.tensor, join); });
  }
  return apply(frame, actual, a.tensor, b.tensor, join);
}

Tensor ternary(const Signature& signature, Operand a, Operand b, Operand c) {
  if (is_traced(a.tensor) || is_traced(b.tensor) || is_traced(c.tensor)) {
    return gradients::record_clamp(signature, std::move(a), std::move(b), std::move(c));
  }
  check_numbers(signature.call, signature.common, {&a, &b, &c});
  const Frame frame = align(signature.call, {&a, &b, &c});
  if (frame.size() >= smallest_chained && gains_as_chain(frame, {&a.tensor, &b.tensor, &c.tensor})) {
    return as_chain([&] { return apply(frame, signature, a.tensor, b.tensor, c.tensor); });
  }
  return apply(frame, signature, a.tensor, b.tensor, c.tensor);
}

void update(const Signature& signature, Tensor& target, Operand other) {
  check_not_edited(signature.call, target);
  check_numbers(signature.call, signature.common, {&other});
  const Frame frame{signature.call, target.device, target.shape};
  if (other.kind == Operand::Kind::tensor) {
    check_same_device(frame.call, target.device, other.tensor.device);
    if (!broadcasts_to(other.tensor.shape, target.shape)) {
      fail<ShapeError>(frame.call, "shape ", other.tensor.shape, " does not broadcast to the target's ", target.shape);
    }
  }
  if (is_traced(target) || is_traced(other.tensor)) {
    target = binary(signature, Tensor(target), std::move(other), Join::both);
    return;
  }
  Operand shape_only(frame.tensor(target.dtype, frame.constant(0), frame.all_true()));
  align(frame.call, {&shape_only, &other});
  // All that can throw comes before the data is overwritten, so the old mask is not given up for the new one.
  Plane mask = both(frame, target.mask, std::move(other.tensor.mask));
  if (is_only_for_views(frame.shape, mask, DType::boolean)) mask = compact_copy(frame, mask, DType::boolean);
  target.data = map_planes(frame, signature, {take_data(target), take_data(other.tensor)}, mask);
  target.mask = std::move(mask);
}

Tensor cast(const char* call, Tensor x, DType dtype) {
  if (is_traced(x)) return gradients::record_copy(call, x, cast(call, untraced(x), dtype));
  const Frame frame = frame_of(call, x);
  Plane data = convert_plane(frame, dtype, take_data(x), x.mask);
  return computed(frame, dtype, std::move(data), std::move(x.mask));
}

Tensor cast(Tensor x, DType dtype) { return cast("cast", std::move(x), dtype); }

/// Three-valued logic. One operand that equals `decisive`, true for `or` and false for `and`, gives that result even if
/// the other is a gap.
Tensor kleene(const char* call, Operand a, Operand b, bool decisive) {
  const Frame frame = align(call, {&a, &b});
  const auto decides = [&](const Tensor& x) {
    const Operation test = decisive ? Operation::not_equal : Operation::equal;
    return both(frame, x.mask, compare_plane(frame, test, {x.data, x.dtype}, 0, frame.all_true()));
  };
  Plane decided = either(frame, decides(a.tensor), decides(b.tensor));
  Plane mask = either(frame, decided, both(frame, a.tensor.mask, b.tensor.mask));
  return computed(frame, DType::boolean, decisive ? decided : negated(frame, std::move(decided)), std::move(mask));
}

}  // namespace mt::detail
