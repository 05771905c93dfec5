// A thread's floating-point mode: its rounding, its traps, and whether it flushes tiny numbers to zero.
#pragma once

#include <cfenv>
#include <cstdint>

namespace mt::detail::fusion {

using FloatMode = std::uint64_t;

#ifdef __x86_64__

/// The low bits of the register are the exceptions that have been raised, and no part of the mode.
inline constexpr unsigned raised_bits = 0x3f;

inline FloatMode float_mode() { return __builtin_ia32_stmxcsr() & ~raised_bits; }

inline void set_float_mode(FloatMode mode) {
  __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode) | (__builtin_ia32_stmxcsr() & raised_bits));
}

#elif defined(__aarch64__)

inline FloatMode float_mode() {
  FloatMode mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

inline void set_float_mode(FloatMode mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }

#else

inline FloatMode float_mode() { return static_cast<FloatMode>(std::fegetround()); }
inline void set_float_mode(FloatMode mode) { std::fesetround(static_cast<int>(mode)); }

#endif

/// Sets the calling thread's mode for as long as it lives.
class FloatModeScope {
 public:
  explicit FloatModeScope(FloatMode mode) { set_float_mode(mode); }
  FloatModeScope(const FloatModeScope&) = delete;
  FloatModeScope& operator=(const FloatModeScope&) = delete;
  ~FloatModeScope() { set_float_mode(before_); }

 private:
  FloatMode before_ = float_mode();
};

}  // namespace mt::detail::fusion
