// The elementwise calls, by name.
#include "differential/call.hpp"

namespace mt::differential {
namespace {

template <class T>
Results functions(Call& call) {
  const std::string& name = call.name;
  const auto x = [&] { return call.take<T>(0); };
  if (name == "abs") return abs(x());
  if (name == "sign") return sign(x());
  if (name == "floor") return floor(x());
  if (name == "ceil") return ceil(x());
  if (name == "round") return round(x());
  if (name == "trunc") return trunc(x());
  if (name == "reciprocal") return reciprocal(x());
  if (name == "sqrt") return sqrt(x());
  if (name == "rsqrt") return rsqrt(x());
  if (name == "cbrt") return cbrt(x());
  if (name == "exp") return exp(x());
  if (name == "expm1") return expm1(x());
  if (name == "log") return log(x());
  if (name == "log1p") return log1p(x());
  if (name == "log2") return log2(x());
  if (name == "log10") return log10(x());
  if (name == "sigmoid") return sigmoid(x());
  if (name == "erf") return erf(x());
  if (name == "erfc") return erfc(x());
  if (name == "sin") return sin(x());
  if (name == "cos") return cos(x());
  if (name == "tan") return tan(x());
  if (name == "asin") return asin(x());
  if (name == "acos") return acos(x());
  if (name == "atan") return atan(x());
  if (name == "sinh") return sinh(x());
  if (name == "cosh") return cosh(x());
  if (name == "tanh") return tanh(x());
  if (name == "asinh") return asinh(x());
  if (name == "acosh") return acosh(x());
  if (name == "atanh") return atanh(x());
  if (name == "isnan") return isnan(x());
  if (name == "isinf") return isinf(x());
  if (name == "isfinite") return isfinite(x());
  return {};
}

template <class T>
Results arithmetic(Call& call) {
  const std::string& name = call.name;
  const auto a = [&] { return call.take<T>(0); };
  const auto b = [&] { return call.take<T>(1); };
  const Join join = call.has("join") ? call.choice<Join>("join") : Join::both;
  if (name == "minimum") return minimum(a(), b(), join);
  if (name == "maximum") return maximum(a(), b(), join);
  if (name == "clamp") return clamp(a(), b(), call.take<T>(2));
  if constexpr (!std::is_same_v<T, bool>) {
    if (name == "add") return add(a(), b(), join);
    if (name == "subtract") return subtract(a(), b(), join);
    if (name == "multiply") return multiply(a(), b(), join);
    if (name == "divide") return divide(a(), b(), join);
    if (name == "floor_divide") return floor_divide(a(), b());
    if (name == "remainder") return remainder(a(), b());
    if (name == "fmod") return fmod(a(), b());
    if (name == "pow") return pow(a(), b());
    if (name == "copysign") return copysign(a(), b());
    if (name == "atan2") return atan2(a(), b());
    if (name == "hypot") return hypot(a(), b());

    if (name == "negate") return -a();
    if (name == "square") return square(a());
    if (name == "subtract_from_integer") return call.integer("number") - a();
    if (name == "multiply_by_real") return a() * call.real("number");
    if (name == "add_in_place") {
      MaskedTensor<T> target = a();
      return target += b();
    }
  }
  return {};
}

template <class T>
Results logic(Call& call) {
  const std::string& name = call.name;
  const auto a = [&] { return call.take<T>(0); };
  const auto b = [&] { return call.take<T>(1); };
  if (name == "equal") return a() == b();
  if (name == "not_equal") return a() != b();
  if (name == "less") return a() < b();
  if (name == "less_equal") return a() <= b();
  if (name == "greater") return a() > b();
  if (name == "greater_equal") return a() >= b();
  if (name == "less_than_integer") return a() < call.integer("number");
  if (name == "logical_not") return !a();
  if constexpr (std::is_integral_v<T>) {
    if (name == "bitwise_and") return a() & b();
    if (name == "bitwise_or") return a() | b();
    if (name == "bitwise_xor") return a() ^ b();
    if (name == "bitwise_not") return ~a();
  }
  if constexpr (std::is_same_v<T, bool>) {
    if (name == "logical_and") return logical_and(a(), b());
    if (name == "logical_or") return logical_or(a(), b());
    if (name == "logical_xor") return logical_xor(a(), b());
    if (name == "kleene_and") return kleene_and(a(), b());
    if (name == "kleene_or") return kleene_or(a(), b());
  }
  return {};
}

template <class A, class B>
constexpr bool is_too_wide = std::is_same_v<A, std::uint64_t> && Integer<B> && std::is_signed_v<B>;

/// Every operation on two tensors promotes in the same way, so one stands for all: each costs 169 instantiations.
template <class T>
Results two_types(Call& call) {
  if (!call.has("other_type")) return {};
  return with_type(call.choice<DType>("other_type"), [&]<class U>(U) -> Results {
    if (call.name == "cast") return cast<U>(call.take<T>(0));
    if constexpr (!is_too_wide<T, U> && !is_too_wide<U, T> && !(std::is_same_v<T, bool> && std::is_same_v<U, bool>)) {
      if (call.name == "subtract") return call.take<T>(0) - call.take<U>(1);
    }
    return {};
  });
}

}  // namespace

Results call_elementwise(Call& call) {
  return with_type(
      call.type, [&]<class T>(T) { return first_known(call, {two_types<T>, functions<T>, arithmetic<T>, logic<T>}); });
}

}  // namespace mt::differential
