// The calls that make gaps, fill them, choose between operands, compare whole tensors or cast them.
#include "mt/masks.hpp"

#include "mt/logic.hpp"
#include "python/binder.hpp"
#include "python/promotion.hpp"

namespace mt::detail::python {
namespace {

/// The operand of a call that needs a tensor there.
Tensor tensor_of(const char* call, Input&& input) {
  if (input.kind == Operand::Kind::tensor) return std::move(input.tensor);
  if (input.kind == Operand::Kind::gap) return unspecified(call, DType::boolean, {}, {});
  return full(call, input.dtype, {}, input.number, {});
}

}  // namespace

void bind_masks(const Binder& bind) {
  bind(
      "kleene_and", "'And' that reads a gap as unknown: False beside a gap is False.",
      [](Flags a, Flags b) { return kleene("kleene_and", std::move(a), std::move(b), false); }, "x1"_a, "x2"_a);
  bind(
      "kleene_or", "'Or' that reads a gap as unknown: True beside a gap is True.",
      [](Flags a, Flags b) { return kleene("kleene_or", std::move(a), std::move(b), true); }, "x1"_a, "x2"_a);
  bind(
      "clamp", "minimum(maximum(x, low), high); a gap where any of the three is.",
      [](Input x, Input low, Input high) {
        const DType common = promote({&x, &low, &high});
        for (Input* bound : {&low, &high}) follow_device(*bound, x.tensor);
        return ternary({"clamp", Operation::clamp, common, common}, std::move(x), std::move(low), std::move(high));
      },
      "x"_a, "low"_a, "high"_a);
  bind(
      "where", "The element, value or gap, of the branch that condition chooses; a gap where the condition is one.",
      [](Input condition, Input a, Input b) {
        const DType common = promote({&a, &b});
        for (Input* x : {&condition, &a, &b}) {
          for (const Input* other : {&condition, &a, &b}) follow_device(*x, other->tensor);
        }
        const Device device = a.tensor.device.is_cuda() ? a.tensor.device : b.tensor.device;
        const bool is_number = condition.kind != Operand::Kind::tensor;
        Tensor flags = as_type(tensor_of("where", std::move(condition)), DType::boolean);
        return where("where", common, is_number ? to_device(flags, device) : std::move(flags), std::move(a),
                     std::move(b));
      },
      "condition"_a, "x1"_a, "x2"_a);
  bind(
      "coalesce", "x where it is specified, else fallback; a gap only where both have one.",
      [](Input x, Input fallback) {
        const DType common = promote({&x, &fallback});
        follow_device(fallback, x.tensor);
        return coalesce("coalesce", common, tensor_of("coalesce", std::move(x)), std::move(fallback));
      },
      "x"_a, "fallback"_a);
  bind(
      "filled", "x with value in each gap, and so with no gaps.",
      [](const Tensor& x, Value value) { return coalesce("filled", x.dtype, x, value); }, "x"_a, "value"_a);
  bind(
      "masked_fill", "x with value wherever selector is True; a gap where the selector is one.",
      [](const Tensor& x, Flags selector, Value value) {
        return where("masked_fill", x.dtype, std::move(selector), value, Tensor(x));
      },
      "x"_a, "selector"_a, "value"_a);
  bind(
      "keep_where", "x with a gap wherever condition is False or a gap. The data is shared.",
      [](Tensor x, Flags condition) { return narrow("keep_where", std::move(x), std::move(condition), true); }, "x"_a,
      "condition"_a);
  bind(
      "hide_where", "x with a gap wherever condition is True or a gap. The data is shared.",
      [](Tensor x, Flags condition) { return narrow("hide_where", std::move(x), std::move(condition), false); }, "x"_a,
      "condition"_a);
  bind("hide_invalid", "x with a gap for each NaN and infinity.", hide_invalid, "x"_a);
  bind("hide_equal", "x with a gap for each element that equals fill_value. NaN hides the NaNs.", hide_equal, "x"_a,
       "fill_value"_a);
  bind(
      "sequence_mask", "position < length, along a new last axis. A gap among the lengths gives a row of gaps.",
      [](Integers lengths, index_t max_length) { return sequence_mask(std::move(lengths), max_length); }, "lengths"_a,
      "max_length"_a);
  bind(
      "tril", "x on and below diagonal k of its last two axes, and specified zeros above it.",
      [](Tensor x, index_t k) { return triangle("tril", std::move(x), k, true); }, "x"_a, "k"_a = 0);
  bind(
      "triu", "x on and above diagonal k of its last two axes, and specified zeros below it.",
      [](Tensor x, index_t k) { return triangle("triu", std::move(x), k, false); }, "x"_a, "k"_a = 0);
  bind(
      "identical", "Whether the types, the shapes, the gaps and the specified values are equal. NaN equals NaN.",
      [](const Tensor& a, const Tensor& b) { return a.dtype == b.dtype && identical(a, b); }, "a"_a, "b"_a);
  bind("allclose", "Whether the shapes and the gaps are equal, and abs(a - b) <= atol + rtol * abs(b) for all values.",
       allclose, "a"_a, "b"_a, "rtol"_a = 1e-5, "atol"_a = 1e-8);
  bind(
      "_promote", "The type in which types meet.", [](const std::vector<DType>& types) { return promote_all(types); },
      "types"_a);
  bind(
      "_cast", "x as dtype, in memory that is not borrowed.",
      [](Tensor x, DType dtype) { return cast(std::move(x), dtype); }, "x"_a, "dtype"_a);
  bind(
      "_cast_checked", "x as dtype, or an error if an integer type cannot hold one of its values.",
      [](Tensor x, DType dtype) { return cast_checked("asarray", std::move(x), dtype); }, "x"_a, "dtype"_a);
}

}  // namespace mt::detail::python
