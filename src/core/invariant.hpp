// Stopping when the library's own logic is at fault. A caller's mistake is never reported this way: see `fail.hpp`.
//
// A switch that handles only some values of an enumeration ends in `unhandled`, in every build. Other assumptions are
// stated with `assert`, which the sanitized build and any debug build check.
#pragma once

#include <cassert>

namespace mt::detail {

/// Prints which case was not expected, and where, and aborts.
[[noreturn, gnu::cold]] void abort_unhandled(long long value, const char* file, int line) noexcept;

template <class Value>
[[noreturn, gnu::always_inline]] inline void unhandled(Value value, const char* file = __builtin_FILE(),
                                                       int line = __builtin_LINE()) {
  abort_unhandled(static_cast<long long>(value), file, line);
}

}  // namespace mt::detail
