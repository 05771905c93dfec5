// Element types as values, and the rules for them: which type a result has, and which operations a type allows.
//
// Each rule is written once, as a constexpr function of `DType`. The templates in `element.hpp` and `operands.hpp` call
// these at compile time, and the compiled library calls the same ones at run time.
#pragma once

#include <cstdint>

namespace mt::detail {

/// An element type at run time. Integers go by size, each signed type before its unsigned one.
enum class DType : std::uint8_t {
  boolean,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  bfloat16,
  float32,
  float64
};

/// Bytes in one element.
constexpr std::int64_t size_of(DType dtype) {
  switch (dtype) {
    case DType::boolean:
    case DType::int8:
    case DType::uint8: return 1;
    case DType::int16:
    case DType::uint16:
    case DType::float16:
    case DType::bfloat16: return 2;
    case DType::int32:
    case DType::uint32:
    case DType::float32: return 4;
    case DType::int64:
    case DType::uint64:
    case DType::float64: return 8;
  }
  __builtin_trap();
}

constexpr bool is_floating(DType dtype) { return dtype >= DType::float16; }
constexpr bool is_integer(DType dtype) { return dtype != DType::boolean && !is_floating(dtype); }

constexpr bool is_signed_integer(DType dtype) {
  return dtype == DType::int8 || dtype == DType::int16 || dtype == DType::int32 || dtype == DType::int64;
}

constexpr bool is_unsigned_integer(DType dtype) { return is_integer(dtype) && !is_signed_integer(dtype); }

/// The integer type of 1, 2, 4 or 8 bytes.
constexpr DType integer_type(std::int64_t bytes, bool is_signed) {
  switch (bytes) {
    case 1: return is_signed ? DType::int8 : DType::uint8;
    case 2: return is_signed ? DType::int16 : DType::uint16;
    case 4: return is_signed ? DType::int32 : DType::uint32;
    case 8: return is_signed ? DType::int64 : DType::uint64;
    default: __builtin_trap();
  }
}

/// The three kinds of element. A value of a later kind cannot be stored in an earlier one without loss.
enum class ElementKind : std::uint8_t { boolean, integer, floating };

constexpr ElementKind kind_of(DType dtype) {
  return is_floating(dtype) ? ElementKind::floating : (is_integer(dtype) ? ElementKind::integer : ElementKind::boolean);
}

constexpr bool allows_arithmetic(DType dtype) { return dtype != DType::boolean; }
constexpr bool allows_bitwise(DType dtype) { return !is_floating(dtype); }

/// The type of a mean or a quotient.
constexpr DType real_type(DType dtype) { return is_floating(dtype) ? dtype : DType::float64; }

/// The type of a sum or a product of many elements.
constexpr DType sum_type(DType dtype) {
  return is_floating(dtype) ? dtype : (is_unsigned_integer(dtype) ? DType::uint64 : DType::int64);
}

/// Whether some type holds the values of both. None does for `uint64` and a signed integer.
constexpr bool can_promote(DType a, DType b) {
  return !(a == DType::uint64 && is_signed_integer(b)) && !(b == DType::uint64 && is_signed_integer(a));
}

/// The type to which two tensors are promoted, for a pair that `can_promote`.
constexpr DType promoted_type(DType a, DType b) {
  if (a == b) return a;
  if (kind_of(a) != kind_of(b)) return kind_of(a) > kind_of(b) ? a : b;
  if (is_floating(a)) return a == DType::float64 || b == DType::float64 ? DType::float64 : DType::float32;
  const DType wider = a > b ? a : b;
  if (is_signed_integer(wider) || is_signed_integer(a) == is_signed_integer(b)) return wider;
  return wider == DType::uint64 ? DType::int64 : integer_type(2 * size_of(wider), true);
}

/// The type to which a tensor and a plain number are promoted. The number changes the tensor's type only if it is of a
/// later `ElementKind`.
constexpr DType type_with_number(DType tensor, DType number) {
  if (kind_of(number) <= kind_of(tensor)) return tensor;
  return is_floating(number) ? DType::float64 : DType::int64;
}

/// Whether a compound assignment may store a result of type `common` in a tensor of type `target`.
constexpr bool can_assign(DType target, DType common) { return kind_of(target) == kind_of(common); }

}  // namespace mt::detail
