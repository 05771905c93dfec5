// A thread's floating-point mode: its rounding, its traps, and whether it flushes tiny numbers to zero. And its flags,
// which record the exceptions that it has raised.
#pragma once

#include <cfenv>
#include <cstdint>

namespace mt::detail {

using FloatMode = std::uint64_t;

#ifdef __x86_64__

/// The low bits of the register are the exceptions that have been raised, and no part of the mode.
inline constexpr unsigned raised_bits = 0x3f;

inline constexpr FloatMode rounding_bits = 0x6000;

inline FloatMode float_mode() { return __builtin_ia32_stmxcsr() & ~raised_bits; }

inline void set_float_mode(FloatMode mode) {
  __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode) | (__builtin_ia32_stmxcsr() & raised_bits));
}

inline FloatMode without_traps(FloatMode mode, int exceptions) {
  return mode | static_cast<FloatMode>(exceptions) << 7U;
}

// <cfenv> would read and write the state of the x87 unit too, which takes as long as a small call does.
inline int raised_flags() { return static_cast<int>(__builtin_ia32_stmxcsr()) & FE_ALL_EXCEPT; }

inline void clear_flags(int exceptions) { __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() & ~exceptions); }

/// Springs no trap.
inline void set_flags(int exceptions) { __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | exceptions); }

#elif defined(__aarch64__)

inline constexpr FloatMode rounding_bits = 0xc00000;

inline FloatMode float_mode() {
  FloatMode mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

inline void set_float_mode(FloatMode mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }

#else

static_assert(FE_TONEAREST == 0);
inline constexpr FloatMode rounding_bits = ~FloatMode{0};

inline FloatMode float_mode() { return static_cast<FloatMode>(std::fegetround()); }
inline void set_float_mode(FloatMode mode) { std::fesetround(static_cast<int>(mode)); }

#endif

#ifndef __x86_64__

// Few other processors can trap.
inline FloatMode without_traps(FloatMode mode, int /*exceptions*/) { return mode; }
inline int raised_flags() { return std::fetestexcept(FE_ALL_EXCEPT); }
inline void clear_flags(int exceptions) { std::feclearexcept(exceptions); }
inline void set_flags(int exceptions) { std::feraiseexcept(exceptions); }

#endif

inline bool rounds_to_nearest() { return (float_mode() & rounding_bits) == 0; }

/// Sets the calling thread's mode for as long as it lives.
class FloatModeScope {
 public:
  FloatModeScope() = default;
  explicit FloatModeScope(FloatMode mode) { set(mode); }
  FloatModeScope(const FloatModeScope&) = delete;
  FloatModeScope& operator=(const FloatModeScope&) = delete;
  ~FloatModeScope() {
    if (is_set_) set_float_mode(before_);
  }

  /// Only once, on a scope that was made without a mode.
  void set(FloatMode mode) {
    before_ = float_mode();
    is_set_ = true;
    set_float_mode(mode);
  }

 private:
  // Not a std::optional, which GCC 12 takes for uninitialised under the sanitizers.
  FloatMode before_ = 0;
  bool is_set_ = false;
};

/// For a job that uses the functions of `math/elementary`. They round to whole numbers by adding a large one, and in
/// another mode would leave the range that their polynomials fit. And for quantiles, whose place must not move.
class NearestRounding {
 public:
  explicit NearestRounding(bool is_needed = true) {
    if (is_needed && !rounds_to_nearest()) scope_.set(float_mode() & ~rounding_bits);
  }

 private:
  FloatModeScope scope_;
};

}  // namespace mt::detail
