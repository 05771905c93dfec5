// The list of elementwise operations, and the calls that run them.
#pragma once

#include <cstdint>

#include "mt/detail/export.hpp"
#include "mt/detail/tensor.hpp"
#include "mt/join.hpp"

/// X(name, functor) for each operation. The enumeration below and every back end's kernel table come from this list.
#define MT_DETAIL_OPERATIONS(X)  \
  X(add, Add)                    \
  X(subtract, Subtract)          \
  X(multiply, Multiply)          \
  X(divide, Divide)              \
  X(floor_divide, FloorDivide)   \
  X(remainder, Remainder)        \
  X(fmod, Fmod)                  \
  X(pow, Pow)                    \
  X(atan2, Atan2)                \
  X(hypot, Hypot)                \
  X(copysign, Copysign)          \
  X(minimum, Minimum)            \
  X(maximum, Maximum)            \
  X(clamp, Clamp)                \
  X(equal, Equal)                \
  X(not_equal, NotEqual)         \
  X(less, Less)                  \
  X(less_equal, LessEqual)       \
  X(greater, Greater)            \
  X(greater_equal, GreaterEqual) \
  X(differs, Differs)            \
  X(bit_and, BitAnd)             \
  X(bit_or, BitOr)               \
  X(bit_xor, BitXor)             \
  X(bit_not, BitNot)             \
  X(negate, Negate)              \
  X(abs, Abs)                    \
  X(sign, Sign)                  \
  X(square, Square)              \
  X(floor, Floor)                \
  X(ceil, Ceil)                  \
  X(round, Round)                \
  X(trunc, Trunc)                \
  X(reciprocal, Reciprocal)      \
  X(sqrt, Sqrt)                  \
  X(rsqrt, Rsqrt)                \
  X(cbrt, Cbrt)                  \
  X(exp, Exp)                    \
  X(expm1, Expm1)                \
  X(log, Log)                    \
  X(log1p, Log1p)                \
  X(log2, Log2)                  \
  X(log10, Log10)                \
  X(sin, Sin)                    \
  X(cos, Cos)                    \
  X(tan, Tan)                    \
  X(asin, Asin)                  \
  X(acos, Acos)                  \
  X(atan, Atan)                  \
  X(sinh, Sinh)                  \
  X(cosh, Cosh)                  \
  X(tanh, Tanh)                  \
  X(asinh, Asinh)                \
  X(acosh, Acosh)                \
  X(atanh, Atanh)                \
  X(erf, Erf)                    \
  X(erfc, Erfc)                  \
  X(sigmoid, Sigmoid)            \
  X(isnan, IsNan)                \
  X(isinf, IsInf)                \
  X(isfinite, IsFinite)

namespace mt::detail {

enum class Operation : std::uint8_t {
#define MT_DETAIL_ENUMERATOR(name, functor) name,
  MT_DETAIL_OPERATIONS(MT_DETAIL_ENUMERATOR)
#undef MT_DETAIL_ENUMERATOR
};

/// What the templates have worked out about one elementwise call.
struct Signature {
  const char* call;
  Operation operation;
  DType common;  ///< the promoted type of the operands, which a number must fit
  DType result;
};

MT_API Tensor unary(const Signature& signature, Tensor x);
MT_API Tensor binary(const Signature& signature, Operand a, Operand b, Join join);
MT_API Tensor ternary(const Signature& signature, Operand a, Operand b, Operand c);

/// `target = target op other`, in place where nothing else sees the memory.
MT_API void update(const Signature& signature, Tensor& target, Operand other);

}  // namespace mt::detail
