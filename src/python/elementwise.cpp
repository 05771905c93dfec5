// Elementwise functions and the operators.
#include "mt/fuse.hpp"
#include "mt/masks.hpp"
#include "python/binder.hpp"
#include "python/promotion.hpp"

namespace mt::detail::python {
namespace {

using enum Operation;

struct Function {
  const char* name;
  Operation operation;
  const char* doc;
  const char* method = nullptr;  ///< the operator's, without its underscores
};

constexpr Function unary_functions[] = {
    {"negative", negate, "-x. Gaps stay.", "neg"},
    {"abs", abs, "The absolute value. Gaps stay.", "abs"},
    {"bitwise_invert", bit_not, "~x, of integers or bool. Gaps stay.", "invert"},
    {"sign", sign, "-1, 0 or 1, and NaN for NaN. Gaps stay."},
    {"square", square, "x * x. Gaps stay."},
    {"floor", floor, "Rounded down. Gaps stay."},
    {"ceil", ceil, "Rounded up. Gaps stay."},
    {"_round", round, "Rounded to the nearest whole number, and halves to the even one. Gaps stay."},
    {"trunc", trunc, "Rounded towards zero. Gaps stay."},
    {"reciprocal", reciprocal, "1 / x. Gaps stay."},
    {"sqrt", sqrt, "The square root. Gaps stay."},
    {"rsqrt", rsqrt, "1 / sqrt(x). Gaps stay."},
    {"cbrt", cbrt, "The cube root. Gaps stay."},
    {"exp", exp, "e to the power x. Gaps stay."},
    {"expm1", expm1, "exp(x) - 1, accurate near zero. Gaps stay."},
    {"log", log, "The natural logarithm. Gaps stay."},
    {"log1p", log1p, "log(1 + x), accurate near zero. Gaps stay."},
    {"log2", log2, "The logarithm to base 2. Gaps stay."},
    {"log10", log10, "The logarithm to base 10. Gaps stay."},
    {"sin", sin, "The sine. Gaps stay."},
    {"cos", cos, "The cosine. Gaps stay."},
    {"tan", tan, "The tangent. Gaps stay."},
    {"asin", asin, "The inverse sine. Gaps stay."},
    {"acos", acos, "The inverse cosine. Gaps stay."},
    {"atan", atan, "The inverse tangent. Gaps stay."},
    {"sinh", sinh, "The hyperbolic sine. Gaps stay."},
    {"cosh", cosh, "The hyperbolic cosine. Gaps stay."},
    {"tanh", tanh, "The hyperbolic tangent. Gaps stay."},
    {"asinh", asinh, "The inverse hyperbolic sine. Gaps stay."},
    {"acosh", acosh, "The inverse hyperbolic cosine. Gaps stay."},
    {"atanh", atanh, "The inverse hyperbolic tangent. Gaps stay."},
    {"erf", erf, "The error function. Gaps stay."},
    {"erfc", erfc, "1 - erf(x), accurate where that is tiny. Gaps stay."},
    {"sigmoid", sigmoid, "1 / (1 + exp(-x)). Gaps stay."},
    {"isnan", isnan, "True for NaN and for a gap, which is how NumPy and xarray ask what is missing. It has no gaps."},
    {"isinf", isinf, "True for either infinity. Gaps stay."},
    {"isfinite", isfinite, "True for all but NaN and the infinities. Gaps stay."},
};

/// These take a `join`.
constexpr Function joining_functions[] = {
    {"add", add, "x1 + x2; a gap where either is. With join='either' a lone gap counts as 0.", "add"},
    {"subtract", subtract, "x1 - x2; a gap where either is. With join='either' a lone gap counts as 0.", "sub"},
    {"multiply", multiply, "x1 * x2; a gap where either is. With join='either' a lone gap counts as 1.", "mul"},
    {"divide", divide, "x1 / x2; a gap where either is. With join='either' a lone gap counts as 1.", "truediv"},
    {"minimum", minimum, "The smaller, or NaN if either is. With join='either' a lone value is the result."},
    {"maximum", maximum, "The larger, or NaN if either is. With join='either' a lone value is the result."},
};

constexpr Function binary_functions[] = {
    {"floor_divide", floor_divide, "x1 // x2; a gap where either is, or an integer divisor is 0.", "floordiv"},
    {"remainder", remainder, "x1 % x2; a gap where either is, or an integer divisor is 0.", "mod"},
    {"fmod", fmod, "The remainder with the sign of x1; a gap where either is, or an integer divisor is 0."},
    {"pow", pow, "x1 ** x2; a gap where either is, or an integer's exponent is negative.", "pow"},
    {"atan2", atan2, "The angle of the point (x2, x1); a gap where either is."},
    {"hypot", hypot, "sqrt(x1**2 + x2**2), without overflow; a gap where either is."},
    {"copysign", copysign, "The magnitude of x1 with the sign of x2; a gap where either is."},
    {"bitwise_and", bit_and, "x1 & x2; a gap where either is.", "and"},
    {"bitwise_or", bit_or, "x1 | x2; a gap where either is.", "or"},
    {"bitwise_xor", bit_xor, "x1 ^ x2; a gap where either is.", "xor"},
    {"equal", equal, "x1 == x2; a gap where either is.", "eq"},
    {"not_equal", not_equal, "x1 != x2; a gap where either is.", "ne"},
    {"less", less, "x1 < x2; a gap where either is.", "lt"},
    {"less_equal", less_equal, "x1 <= x2; a gap where either is.", "le"},
    {"greater", greater, "x1 > x2; a gap where either is.", "gt"},
    {"greater_equal", greater_equal, "x1 >= x2; a gap where either is.", "ge"},
};

/// What NumPy does for operands that meet in `common`.
Signature signature_of(const char* call, Operation operation, DType common) {
  const TypeRule rule = type_rule(operation);
  if (operation == divide || operation == reciprocal) {
    common = real_type(common);
  } else if (rule == TypeRule::to_real || rule == TypeRule::real_arithmetic) {
    common = holding_float(common);
  } else if (common == DType::boolean && (operation == add || operation == multiply)) {
    return {call, operation == add ? bit_or : bit_and, common, common};
  } else if (common == DType::boolean && rule == TypeRule::arithmetic && operation != subtract && operation != negate) {
    common = DType::int8;
  }
  if (!is_legal(rule, common)) fail_type(call, "it does not take ", common, "; compare or cast first");
  return {call, operation, common, result_type(rule, common)};
}

Tensor apply_unary(const Function& function, Tensor x) {
  const Operation operation = function.operation;
  const Signature signature = signature_of(function.name, operation, x.dtype);
  if (operation == bit_not && x.dtype == DType::boolean) {
    return binary({function.name, equal, DType::boolean, DType::boolean}, std::move(x), Value(false), Join::both);
  }
  const bool rounds = operation == floor || operation == ceil || operation == round || operation == trunc;
  if (rounds && !is_floating(x.dtype)) return cast_checked(function.name, std::move(x), signature.result);
  if (operation != isnan) return unary(signature, std::move(x));
  return fuse([&] { return coalesce(function.name, DType::boolean, unary(signature, std::move(x)), Value(true)); });
}

/// A comparison of `uint64` with a signed type, which would round both if it were made in their promoted type.
Tensor compare_exactly(const Function& function, Tensor a, Tensor b) {
  const auto compare = [&](Operation operation, DType common, Operand left, Operand right) {
    return binary({function.name, operation, common, DType::boolean}, std::move(left), std::move(right), Join::both);
  };
  const Tensor& signed_side = a.dtype == DType::uint64 ? b : a;
  return where(function.name, DType::boolean, compare(less, signed_side.dtype, Tensor(signed_side), Value(0)),
               compare(function.operation, DType::float64, Tensor(a), Tensor(b)),
               compare(function.operation, DType::uint64, as_type(a, DType::uint64), as_type(b, DType::uint64)));
}

Tensor apply_binary(const Function& function, Input&& a, Input&& b, Join join) {
  follow_device(a, b.tensor);
  follow_device(b, a.tensor);
  if (is_predicate(function.operation) && !can_promote(a.tensor.dtype, b.tensor.dtype)) {
    return compare_exactly(function, std::move(a.tensor), std::move(b.tensor));
  }
  DType common = promote({&a, &b});
  const bool are_tensors = a.kind == Operand::Kind::tensor && b.kind == Operand::Kind::tensor;
  if (type_rule(function.operation) == TypeRule::real_arithmetic && function.operation != divide && are_tensors &&
      !is_floating(common)) {
    common = promote(holding_float(a.dtype), holding_float(b.dtype));  // so int8 and uint8 meet in float16
  }
  const Signature signature = signature_of(function.name, function.operation, common);
  return binary(signature, std::move(a), std::move(b), join);
}

/// `target op= other`, which keeps the shape and the type.
void apply_in_place(const Function& function, Tensor& target, Input&& other) {
  follow_device(other, target);
  const Input outline{Tensor(), target.dtype};
  Signature signature = signature_of(function.name, function.operation, promote({&outline, &other}));
  const bool loses_sign = is_unsigned_integer(target.dtype) && is_signed_integer(signature.result);
  if (!can_assign(target.dtype, signature.result) || loses_sign) {
    fail_type(function.name, "a tensor of ", target.dtype, " cannot take a result of ", signature.result, " in place");
  }
  const Operation operation = signature.operation;
  if (operation != floor_divide && operation != remainder && operation != pow) {
    signature.result = target.dtype;
    return update(signature, target, std::move(other));
  }
  Tensor result = binary(signature, Tensor(target), std::move(other), Join::both);
  if (result.shape != target.shape) {
    fail<ShapeError>(function.name, "a result of shape ", result.shape, " does not fit the target's ", target.shape);
  }
  target = as_type(std::move(result), target.dtype);
}

/// Whether an operator takes `object`. Anything else, such as a `DataArray`, gets its own turn.
bool is_operand(nb::handle object) {
  return find_holder(object) != nullptr || PyFloat_Check(object.ptr()) || PyLong_Check(object.ptr()) ||
         nb::isinstance(object, package.operand_types);
}

void bind_operator(nb::class_<Holder>& tensor, const Function& function) {
  if (function.method == nullptr) return;
  const auto bind = [&](const char* prefix, auto method) {
    tensor.def(text("__", prefix, function.method, "__").c_str(), method, function.doc, nb::is_operator());
  };
  const auto input = [&function](nb::handle object) { return convert({function.name, object}, As<Input>()); };
  const auto apply = [&function, input](nb::handle left, nb::handle right) {
    Input a = input(left);
    Input b = input(right);
    const double work = a.tensor.shape == b.tensor.shape ? work_of(a.tensor) + work_of(b.tensor)
                                                         : work_of(a.tensor) * work_of(b.tensor);
    return to_python(released(work, [&] { return apply_binary(function, std::move(a), std::move(b), Join::both); }));
  };
  bind("", [apply](nb::handle self, Shown<Input> other) -> Shown<Tensor> {
    return is_operand(other) ? apply(self, other) : nb::not_implemented();
  });
  if (is_predicate(function.operation)) return;
  bind("r", [apply](nb::handle self, Shown<Input> other) -> Shown<Tensor> {
    return is_operand(other) ? apply(other, self) : nb::not_implemented();
  });
  bind("i", [&function, input](nb::pointer_and_handle<Holder> self, Shown<Input> other) -> Shown<Tensor> {
    if (!is_operand(other)) return nb::not_implemented();
    Input b = input(other);
    self.p->write(work_of(b.tensor), [&](Tensor& target) { apply_in_place(function, target, std::move(b)); });
    return nb::borrow(self.h);
  });
}

}  // namespace

void bind_elementwise(const Binder& bind, nb::class_<Holder>& tensor) {
  for (const Function& function : unary_functions) {
    const auto apply = [&function](Tensor x) { return apply_unary(function, std::move(x)); };
    bind(function.name, function.doc, apply, "x"_a);
    if (function.method == nullptr) continue;
    tensor.def(text("__", function.method, "__").c_str(), for_python(function.name, std::function(apply)),
               function.doc);
  }
  for (const Function& function : joining_functions) {
    const auto apply = [&function](Input a, Input b, Join join) {
      return apply_binary(function, std::move(a), std::move(b), join);
    };
    bind(function.name, function.doc, apply, "x1"_a, "x2"_a, nb::kw_only(), "join"_a = "both");
    bind_operator(tensor, function);
  }
  for (const Function& function : binary_functions) {
    const auto apply = [&function](Input a, Input b) {
      return apply_binary(function, std::move(a), std::move(b), Join::both);
    };
    bind(function.name, function.doc, apply, "x1"_a, "x2"_a);
    bind_operator(tensor, function);
  }
}

}  // namespace mt::detail::python
