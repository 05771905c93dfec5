// The type in which operands meet in Python. It is the array API's, and NumPy 2's where that is silent. It differs from
// the rule of C++ where an integer meets a floating type, or `uint64` a signed one.
#pragma once

#include <functional>
#include <initializer_list>

#include "mt/create.hpp"
#include "python/convert.hpp"

namespace mt::detail::python {

/// The narrowest floating type that NumPy takes to hold `dtype`.
constexpr DType holding_float(DType dtype) {
  if (is_floating(dtype)) return dtype;
  return size_of(dtype) == 1 ? DType::float16 : (size_of(dtype) == 2 ? DType::float32 : DType::float64);
}

constexpr DType promote(DType a, DType b) {
  if (!can_promote(a, b)) return DType::float64;
  if (is_floating(a) == is_floating(b) || size_of(a) == 1 || size_of(b) == 1) return promoted_type(a, b);
  return promoted_type(holding_float(a), holding_float(b));
}

/// Floating types go first, as in NumPy: `float32` holds `int16` and `uint16`, but not the `int32` in which they meet.
template <class Types, class TypeOf = std::identity>
DType promote_all(const Types& items, TypeOf type_of = {}) {
  DType common = DType::boolean;
  for (const bool takes_floating : {true, false}) {
    for (const auto& item : items) {
      const DType dtype = std::invoke(type_of, item);
      if (is_floating(dtype) == takes_floating) common = promote(common, dtype);
    }
  }
  return common;
}

/// Tensors are promoted first. A Python number then changes the type only if it is of a later kind.
inline DType promote(std::initializer_list<const Input*> inputs) {
  DType common = promote_all(
      inputs, [](const Input* input) { return input->kind == Operand::Kind::tensor ? input->dtype : DType::boolean; });
  for (const Input* input : inputs) {
    if (input->kind == Operand::Kind::number) common = type_with_number(common, input->dtype);
  }
  return common;
}

constexpr DType reduced_type(Reduction reduction, DType dtype) {
  switch (reduction) {
    case Reduction::count:
    case Reduction::argmin:
    case Reduction::argmax: return DType::int64;
    case Reduction::sum:
    case Reduction::prod: return sum_type(dtype);
    case Reduction::amin:
    case Reduction::amax: return dtype;
    case Reduction::all:
    case Reduction::any: return DType::boolean;
    default: return real_type(dtype);
  }
}

/// One of NumPy's scalars is a 0-d tensor on the CPU, and goes where the other operand is.
inline void follow_device(Input& input, const Tensor& other) {
  if (other.device.is_cuda() && !input.tensor.device.is_cuda() && input.tensor.rank() == 0) {
    input.tensor = to_device(std::move(input.tensor), other.device);
  }
}

/// `cast`, which leaves borrowed memory as it is if the type is right.
inline Tensor as_type(Tensor x, DType dtype) {
  if (x.dtype == dtype) return x;
  return cast(std::move(x), dtype);
}

}  // namespace mt::detail::python
