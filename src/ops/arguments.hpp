// Checks of the plain arguments that several families of operations take.
#pragma once

#include <cmath>

#include "core/fail.hpp"

namespace mt::detail {

/// Throws a ValueError if the argument called `name` is negative.
inline void check_not_negative(const char* call, const char* name, index_t value) {
  if (value < 0) fail<ValueError>(call, name, " is ", value, ", but cannot be negative");
}

/// Throws a ValueError unless the argument called `name` is from 0 to 1.
inline void check_share(const char* call, const char* name, double value) {
  if (std::isnan(value) || value < 0 || value > 1)
    fail<ValueError>(call, name, " is ", value, ", but must be from 0 to 1");
}

/// Throws a ValueError if `value` is past `last`, the last enumerator. `type` includes its article, as in "an Order".
template <class Enum>
void check_enumerator(const char* call, const char* type, Enum value, Enum last) {
  if (value > last) fail<ValueError>(call, static_cast<int>(value), " is not ", type);
}

}  // namespace mt::detail
