// Stopping when the library's own logic is at fault. A caller's mistake is never reported this way: see `fail.hpp`.
//
// A switch that handles only some values of an enumeration ends in `unhandled`, in every build. Other assumptions are
// stated with `assert`, which the sanitized tests, the simulator and any debug build check.
#pragma once

#include <cassert>

/// `assert`, for code that a GPU may run too. The simulator checks it; on a GPU it would cost every thread registers.
#ifdef __CUDA_ARCH__
#define MT_KERNEL_ASSERT(condition) static_cast<void>(0)
#else
#define MT_KERNEL_ASSERT(condition) assert(condition)
#endif

namespace mt::detail {

/// Prints which case was not expected, and where, and aborts.
[[noreturn, gnu::cold]] void abort_unhandled(long long value, const char* file, int line) noexcept;

template <class Value>
[[noreturn, gnu::always_inline]] inline void unhandled(Value value, const char* file = __builtin_FILE(),
                                                       int line = __builtin_LINE()) {
  abort_unhandled(static_cast<long long>(value), file, line);
}

}  // namespace mt::detail
