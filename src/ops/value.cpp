#include "ops/value.hpp"

#include <cmath>
#include <cstring>
#include <limits>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/invariant.hpp"
#include "math/convert.hpp"

namespace mt::detail {
namespace {

template <class T>
Bits to_bits(T element) {
  Bits bits = 0;
  std::memcpy(&bits, &element, sizeof element);
  return bits;
}

template <class T>
T convert_value(Value value) {
  switch (value.dtype) {
    case DType::int64: return math::convert<T>(from_bits<std::int64_t>(value.bits));
    case DType::uint64: return math::convert<T>(value.bits);
    case DType::float64: return math::convert<T>(from_bits<double>(value.bits));
    default: unhandled(value.dtype);
  }
}

template <std::integral T>
bool holds_exactly(Value value) {
  using Limits = std::numeric_limits<T>;
  if (value.dtype == DType::float64) {
    const auto number = from_bits<double>(value.bits);
    // The largest 64-bit integers are not doubles, so the test is against the power of two above them.
    return std::trunc(number) == number && number >= static_cast<double>(Limits::min()) &&
           number < std::ldexp(1.0, Limits::digits);
  }
  const auto as_signed = from_bits<std::int64_t>(value.bits);
  if (value.dtype == DType::int64 && as_signed < 0) return as_signed >= static_cast<std::int64_t>(Limits::min());
  return value.bits <= static_cast<Bits>(Limits::max());
}

}  // namespace

Value to_value(Bits element, DType dtype) {
  return visit(dtype, [&]<class T>(std::type_identity<T>) { return Value(from_bits<T>(element)); });
}

Bits cast_value(Value value, DType dtype) {
  return visit(dtype, [&]<class T>(std::type_identity<T>) { return to_bits(convert_value<T>(value)); });
}

double to_double(Value value) { return convert_value<double>(value); }

bool fits(Value value, DType dtype) {
  return visit(dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (Floating<T>) {
      return std::isinf(to_double(value)) || !std::isinf(static_cast<double>(convert_value<T>(value)));
    } else {
      return holds_exactly<T>(value);
    }
  });
}

Bits to_element(const char* call, Value value, DType dtype) {
  if (!is_floating(dtype) && !fits(value, dtype)) fail<ValueError>(call, dtype, " cannot hold ", value);
  return cast_value(value, dtype);
}

}  // namespace mt::detail
