// The list of elementwise operations, and the rule by which each gets its result type.
#pragma once

#include <cstdint>

#include "mt/detail/dtype.hpp"

/// X(name, functor in src/math, TypeRule) for each operation. All that is below, and each back end's choice of kernel,
/// come from this list.
#define MT_DETAIL_OPERATIONS(X)             \
  X(add, Add, arithmetic)                   \
  X(subtract, Subtract, arithmetic)         \
  X(multiply, Multiply, arithmetic)         \
  X(divide, Divide, real_arithmetic)        \
  X(floor_divide, FloorDivide, arithmetic)  \
  X(remainder, Remainder, arithmetic)       \
  X(fmod, Fmod, arithmetic)                 \
  X(pow, Pow, arithmetic)                   \
  X(atan2, Atan2, real_arithmetic)          \
  X(hypot, Hypot, real_arithmetic)          \
  X(copysign, Copysign, real_arithmetic)    \
  X(minimum, Minimum, same)                 \
  X(maximum, Maximum, same)                 \
  X(clamp, Clamp, same)                     \
  X(equal, Equal, predicate)                \
  X(not_equal, NotEqual, predicate)         \
  X(less, Less, predicate)                  \
  X(less_equal, LessEqual, predicate)       \
  X(greater, Greater, predicate)            \
  X(greater_equal, GreaterEqual, predicate) \
  X(differs, Differs, predicate)            \
  X(bit_and, BitAnd, bitwise)               \
  X(bit_or, BitOr, bitwise)                 \
  X(bit_xor, BitXor, bitwise)               \
  X(bit_not, BitNot, bitwise)               \
  X(negate, Negate, arithmetic)             \
  X(abs, Abs, same)                         \
  X(sign, Sign, same)                       \
  X(square, Square, arithmetic)             \
  X(floor, Floor, same)                     \
  X(ceil, Ceil, same)                       \
  X(round, Round, same)                     \
  X(trunc, Trunc, same)                     \
  X(reciprocal, Reciprocal, to_real)        \
  X(sqrt, Sqrt, to_real)                    \
  X(rsqrt, Rsqrt, to_real)                  \
  X(cbrt, Cbrt, to_real)                    \
  X(exp, Exp, to_real)                      \
  X(expm1, Expm1, to_real)                  \
  X(log, Log, to_real)                      \
  X(log1p, Log1p, to_real)                  \
  X(log2, Log2, to_real)                    \
  X(log10, Log10, to_real)                  \
  X(sin, Sin, to_real)                      \
  X(cos, Cos, to_real)                      \
  X(tan, Tan, to_real)                      \
  X(asin, Asin, to_real)                    \
  X(acos, Acos, to_real)                    \
  X(atan, Atan, to_real)                    \
  X(sinh, Sinh, to_real)                    \
  X(cosh, Cosh, to_real)                    \
  X(tanh, Tanh, to_real)                    \
  X(asinh, Asinh, to_real)                  \
  X(acosh, Acosh, to_real)                  \
  X(atanh, Atanh, to_real)                  \
  X(erf, Erf, to_real)                      \
  X(erfc, Erfc, to_real)                    \
  X(sigmoid, Sigmoid, to_real)              \
  X(isnan, IsNan, predicate)                \
  X(isinf, IsInf, predicate)                \
  X(isfinite, IsFinite, predicate)

namespace mt::detail {

enum class Operation : std::uint8_t {
#define MT_DETAIL_ENUMERATOR(name, functor, rule) name,
  MT_DETAIL_OPERATIONS(MT_DETAIL_ENUMERATOR)
#undef MT_DETAIL_ENUMERATOR
};

/// Which types an operation takes, and which it gives.
enum class TypeRule : std::uint8_t {
  same,             ///< takes any type, and keeps it
  arithmetic,       ///< takes all but `bool`, and keeps the type
  bitwise,          ///< takes `bool` and integers, and keeps the type
  to_real,          ///< takes any type, and gives its `real_type`
  real_arithmetic,  ///< takes all but `bool`, and gives the `real_type`
  predicate         ///< takes any type, and gives `bool`
};

#define MT_DETAIL_RULE(name, functor, rule) TypeRule::rule,
inline constexpr TypeRule type_rules[] = {MT_DETAIL_OPERATIONS(MT_DETAIL_RULE)};
#undef MT_DETAIL_RULE

constexpr TypeRule type_rule(Operation operation) { return type_rules[static_cast<int>(operation)]; }

constexpr bool is_predicate(Operation operation) { return type_rule(operation) == TypeRule::predicate; }

/// Whether operands that meet in type `common` are allowed.
constexpr bool is_legal(TypeRule rule, DType common) {
  switch (rule) {
    case TypeRule::arithmetic:
    case TypeRule::real_arithmetic: return allows_arithmetic(common);
    case TypeRule::bitwise: return allows_bitwise(common);
    case TypeRule::same:
    case TypeRule::to_real:
    case TypeRule::predicate: return true;
  }
  __builtin_trap();
}

constexpr DType result_type(TypeRule rule, DType common) {
  switch (rule) {
    case TypeRule::same:
    case TypeRule::arithmetic:
    case TypeRule::bitwise: return common;
    case TypeRule::to_real:
    case TypeRule::real_arithmetic: return real_type(common);
    case TypeRule::predicate: return DType::boolean;
  }
  __builtin_trap();
}

/// An operation with its rule in its type. A template that takes one is instantiated for each rule, of which there are
/// six, rather than for each operation.
template <TypeRule rule>
struct RuledOperation {
  Operation operation;
};

/// `op::add` and so on, for the public templates.
namespace op {
#define MT_DETAIL_CONSTANT(name, functor, rule) inline constexpr RuledOperation<TypeRule::rule> name{Operation::name};
MT_DETAIL_OPERATIONS(MT_DETAIL_CONSTANT)
#undef MT_DETAIL_CONSTANT
}  // namespace op

}  // namespace mt::detail
