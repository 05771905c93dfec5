// The rules of arithmetic, functions and `where`. Where a derivative is not unique, they choose as PyTorch does.
#include <numbers>
#include <utility>

#include "ops/gradients/recorder.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/value.hpp"

namespace mt::detail::gradients {
namespace {

using enum Operation;

/// Whether the result is constant between its jumps.
bool is_flat(const Signature& signature) {
  const Operation operation = signature.operation;
  return !is_floating(signature.result) || operation == floor_divide || operation == sign || operation == floor ||
         operation == ceil || operation == round || operation == trunc;
}

/// Whether `pull_function` takes the result rather than the argument.
bool goes_by_result(Operation operation) {
  return operation == reciprocal || operation == sqrt || operation == rsqrt || operation == cbrt || operation == exp ||
         operation == tan || operation == tanh || operation == sigmoid;
}

/// `dy` times the derivative of a function, given its argument or its result `v`.
Tensor pull_function(Operation operation, Tensor dy, const Tensor& v) {
  const auto times = [&](Tensor factor) { return std::move(dy) * std::move(factor); };
  const auto over = [&](Tensor divisor) { return std::move(dy) / std::move(divisor); };
  // This does not cancel near 1, as 1 - v * v does.
  const auto one_less_square = [&] { return (1 - v) * (1 + v); };
  const auto bell = [&](double height) { return compute(exp, -squared(v)) * (height * std::numbers::inv_sqrtpi); };
  switch (operation) {
    case abs: return times(compute(sign, v));
    case square: return times(v * 2);
    case reciprocal: return -times(v) * v;
    case sqrt: return over(v * 2);
    case rsqrt: return times(v * -0.5) * v * v;
    case cbrt: return over(squared(v) * 3);
    case exp: return times(v);
    case expm1: return times(compute(exp, v));
    case log: return over(v);
    case log1p: return over(v + 1);
    case log2: return over(v) * std::numbers::log2e;
    case log10: return over(v) * std::numbers::log10e;
    case sin: return times(compute(cos, v));
    case cos: return -times(compute(sin, v));
    case tan: return times(squared(v) + 1);
    case asin: return over(compute(sqrt, one_less_square()));
    case acos: return -over(compute(sqrt, one_less_square()));
    case atan: return over(squared(v) + 1);
    case sinh: return times(compute(cosh, v));
    case cosh: return times(compute(sinh, v));
    case tanh: return times(one_less_square());
    case asinh: return over(compute(hypot, v, 1));
    case acosh: return over(compute(sqrt, compute(abs, v) - 1) * compute(sqrt, compute(abs, v) + 1));
    case atanh: return over(one_less_square());
    case erf: return times(bell(2));
    case erfc: return times(bell(-2));
    case sigmoid: return times(v * (1 - v));
    default: unhandled(operation);
  }
}

/// Whether a cotangent is a broadcast of one constant, as that of the argument of a `sum` or a `mean` is.
bool is_one_number(const Tensor& dy) {
  return dy.size() > 1 && !is_traced(dy) && !is_constant(dy.data) && product(compact_shape(dy.shape, {&dy.data})) == 1;
}

/// Whether the cotangent of operand `wanted` depends on the values of operand `given`.
bool needs_operand(Operation operation, std::size_t wanted, std::size_t given) {
  switch (operation) {
    case add:
    case subtract: return false;
    case multiply: return wanted != given;
    case divide: return wanted == 1 || given == 1;
    case remainder:
    case fmod: return wanted == 1;
    case copysign: return wanted == 0;
    default: return true;
  }
}

/// An operand to keep. A number becomes a tensor with no axes and no memory.
Tensor saved_operand(const Signature& signature, const Operand& operand, bool needs_values, Device device) {
  if (operand.kind == Operand::Kind::tensor) return saved_if(needs_values, operand.tensor);
  const Frame one{signature.call, device, {}};
  // Arithmetic on half types takes a number as a `float`. But an element that was clamped to a bound must equal it.
  const DType dtype =
      type_rule(signature.operation) == TypeRule::same ? signature.common : compute_type(signature.common);
  return one.tensor(dtype, one.constant(cast_value(operand.number, dtype)), one.all_true());
}

Tensor pull_base(const Tensor& dy, const Tensor& a, const Tensor& b) {
  if (is_constant(b.data) && to_double(to_value(b.data.constant, b.dtype)) == 2) return dy * (a * 2);
  const Tensor power = compute(pow, a, as_type(b, dy.dtype) - 1);
  return hide_where(dy, equals(b, 0) & !compute(isfinite, power)) * (b * power);
}

/// The share of `own` in the smaller or the larger of two, given where it `loses`. Ties share equally.
Tensor pull_choice(const Tensor& dy, Operation loses, const Tensor& own, const Tensor& other, Join join) {
  const auto holds = [&](Operation test) {
    return join == Join::either ? filled(compute(test, own, other), false) : compute(test, own, other);
  };
  return hide_where(choose(holds(Operation::equal), dy * 0.5, dy), holds(loses));
}

/// The cotangent of `a`, or if `is_second` of `b`, before any broadcast is undone.
Tensor pull_operand(Operation operation, bool is_second, const Tensor& dy, const Tensor& a, const Tensor& b,
                    Join join) {
  const Tensor& own = is_second ? b : a;
  const Tensor& other = is_second ? a : b;
  const auto factor = [&](const Tensor& x) { return join == Join::either ? filled(x, 1) : x; };
  const auto length = [&] { return compute(hypot, as_type(a, dy.dtype), b); };
  const auto over_length = [&](const Tensor& x, const Tensor& size) { return hide_where(x, !size) / size; };
  switch (operation) {
    case add: return dy;
    case subtract: return is_second ? -dy : dy;
    case multiply: return dy * factor(other);
    case divide: return is_second ? -dy * (factor(a) / b / b) : dy / factor(b);
    case remainder: return is_second ? -dy * compute(floor_divide, a, b) : dy;
    case fmod: return is_second ? -dy * compute(trunc, a / b) : dy;
    case pow:
      if (!is_second) return pull_base(dy, a, b);
      return hide_where(dy, equals(a, 0) & (b >= 0)) * (compute(pow, a, b) * compute(log, as_type(a, dy.dtype)));
    case atan2: {
      const Tensor size = length();
      return (is_second ? -dy : dy) * (over_length(other, size) / size);
    }
    case hypot: return dy * over_length(own, length());
    case copysign:
      return is_second ? no_part(dy.shape, dy) : dy * compute(copysign, 1, as_type(b, dy.dtype)) * compute(sign, a);
    case minimum: return pull_choice(dy, greater, own, other, join);
    case maximum: return pull_choice(dy, less, own, other, join);
    default: unhandled(operation);
  }
}

}  // namespace

Tensor record_unary(const Signature& signature, Tensor x) {
  const Operation operation = signature.operation;
  if (is_flat(signature)) return unary(signature, untraced(std::move(x)));
  Recorder recorder(signature.call, {&x});
  const auto run = [&] { return unary(signature, untraced(std::move(x))); };
  if (operation == negate) return recorder.finish(run(), [](Tensor dy, Cotangents& d) { d.add(0, -std::move(dy)); });
  if (goes_by_result(operation) && !is_half(x.dtype)) {
    return recorder.finish_and_keep(run(), [operation](Tensor dy, Cotangents& d) {
      d.add(0, pull_function(operation, std::move(dy), d.result()));
    });
  }
  Pull pull = [operation, x = saved(x)](Tensor dy, Cotangents& d) {
    if (operation == square && is_one_number(dy)) {
      const Frame one{step_name, dy.device, {}};
      const Tensor number =
          one.tensor(dy.dtype, {.buffer = dy.data.buffer, .offset = dy.data.offset, .strides = {}}, one.all_true());
      return d.add_scaled(0, within(x, dy), number * 2);
    }
    d.add(0, pull_function(operation, std::move(dy), goes_by_result(operation) ? compute(operation, x) : x));
  };
  return recorder.finish(run(), std::move(pull));
}

Tensor record_binary(const Signature& signature, Operand a, Operand b, Join join) {
  const Operation operation = signature.operation;
  const auto run = [&] { return binary(signature, untraced(std::move(a)), untraced(std::move(b)), join); };
  if (is_flat(signature)) return run();
  Recorder recorder(signature.call, {&a.tensor, &b.tensor});
  if ((operation == add || operation == subtract) && join != Join::either) {
    recorder.rule.passes_factor = true;
    return recorder.finish(run(), [operation](const Tensor& dy, Cotangents& d) {
      if (d.wants(0)) d.add(0, dy);
      if (d.wants(1) && operation == add) d.add(1, dy);
      if (d.wants(1) && operation == subtract) d.add_negated(1, dy);
    });
  }
  const Device device = (recorder.wants(0) ? a : b).tensor.device;
  const auto keep = [&](const Operand& operand, std::size_t given) {
    const auto is_needed_for = [&](std::size_t i) { return recorder.wants(i) && needs_operand(operation, i, given); };
    const bool needs_values = is_needed_for(0) || is_needed_for(1);
    return needs_values || join == Join::either ? saved_operand(signature, operand, needs_values, device) : Tensor();
  };
  Pull pull = [operation, join, a = keep(a, 0), b = keep(b, 1)](const Tensor& dy, Cotangents& d) {
    for (const std::size_t i : {0, 1}) {
      if (!d.wants(i)) continue;
      Tensor term = pull_operand(operation, i == 1, dy, a, b, join);
      d.add(i, join == Join::either ? within(std::move(term), i == 1 ? b : a) : std::move(term));
    }
  };
  return recorder.finish(run(), std::move(pull));
}

Tensor record_clamp(const Signature& signature, Operand x, Operand low, Operand high) {
  Recorder recorder(signature.call, {&x.tensor, &low.tensor, &high.tensor});
  const auto keep = [&](const Operand& operand) { return saved_operand(signature, operand, true, x.tensor.device); };
  Pull pull = [x = keep(x), low = keep(low), high = keep(high)](const Tensor& dy, Cotangents& d) {
    if (d.wants(0)) d.add(0, keep_where(dy, (x >= low) & (x <= high)));
    if (d.wants(1)) d.add(1, keep_where(dy, (x < low) & (low < high)));
    if (d.wants(2)) d.add(2, keep_where(dy, (x > high) | (high < low)));
  };
  return recorder.finish(
      ternary(signature, untraced(std::move(x)), untraced(std::move(low)), untraced(std::move(high))), std::move(pull));
}

Tensor record_choice(const char* call, const Tensor& condition, const Tensor& if_true, const Tensor& if_false,
                     Tensor y) {
  return Recorder(call, {&if_true, &if_false})
      .finish(std::move(y), [condition = saved(condition)](const Tensor& dy, Cotangents& d) {
        if (d.wants(0)) d.add(0, keep_where(dy, condition));
        if (d.wants(1)) d.add(1, hide_where(dy, condition));
      });
}

}  // namespace mt::detail::gradients
