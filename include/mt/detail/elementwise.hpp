// The compiled library's entry points for elementwise operations.
#pragma once

#include "mt/detail/export.hpp"
#include "mt/detail/operations.hpp"
#include "mt/detail/tensor.hpp"
#include "mt/join.hpp"

namespace mt::detail {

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
