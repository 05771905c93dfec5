// The floating-point modes that a program may set.
#pragma once

#include <cfenv>
#include <cstdint>

namespace mt::test {

enum class Mode : std::uint8_t { upward, downward, toward_zero, flush_to_zero, traps };

/// Sets this thread's mode until the end of a scope.
class ModeScope {
 public:
  explicit ModeScope(Mode mode) {
    std::fegetenv(&before_);
    switch (mode) {
      case Mode::upward: std::fesetround(FE_UPWARD); break;
      case Mode::downward: std::fesetround(FE_DOWNWARD); break;
      case Mode::toward_zero: std::fesetround(FE_TOWARDZERO); break;
      case Mode::flush_to_zero: flush_to_zero(); break;
      case Mode::traps: std::feclearexcept(FE_ALL_EXCEPT); feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    }
  }
  ModeScope(const ModeScope&) = delete;
  ModeScope& operator=(const ModeScope&) = delete;
  ~ModeScope() { std::fesetenv(&before_); }

 private:
  /// Of subnormal results and operands alike, as a program built with -ffast-math has.
  static void flush_to_zero() {
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040U);
#else
    std::fenv_t environment;
    std::fegetenv(&environment);
    environment.__fpcr |= 1U << 24U;
    std::fesetenv(&environment);
#endif
  }

  std::fenv_t before_;
};

}  // namespace mt::test
