// Single elements on the host.
#pragma once

#include "mt/element.hpp"
#include "mt/number.hpp"

namespace mt::detail {

/// The number that an element of `dtype` holds. Exact.
Value to_value(Bits element, DType dtype);

/// `value` as an element of `dtype`, by the rules of `cast`.
Bits cast_value(Value value, DType dtype);

double to_double(Value value);

/// Whether an integer `dtype` holds `value` exactly, or a floating one holds it without overflowing.
bool fits(Value value, DType dtype);

}  // namespace mt::detail
