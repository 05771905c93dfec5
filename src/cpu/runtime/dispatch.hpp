// Calling the kernels of whichever instruction set is in use.
//
// Each source file in a `kernels` folder is compiled once for each instruction set, with MT_ISA defined as that set's
// name, and puts its code in `namespace mt::cpu::MT_ISA`. A function there that the rest of the back end calls is
// declared once, in its family's header:
//
//     MT_KERNEL_ENTRY(count, index_t(const bool* flags, index_t size));
//
// That declares `sse2::count`, `avx2::count` and so on, and `kernels::count(flags, size)` then calls the right one.
#pragma once

#include <cstddef>
#include <type_traits>

// X(set, arguments...) for each instruction set in this build, the best first.
#ifdef MT_HAS_AVX512
#define MT_WITH_AVX512(X, ...) X(avx512, __VA_ARGS__)
#else
#define MT_WITH_AVX512(X, ...)
#endif
#ifdef MT_HAS_AVX2
#define MT_WITH_AVX2(X, ...) X(avx2, __VA_ARGS__)
#else
#define MT_WITH_AVX2(X, ...)
#endif
#ifdef MT_HAS_SSE2
#define MT_WITH_SSE2(X, ...) X(sse2, __VA_ARGS__)
#else
#define MT_WITH_SSE2(X, ...)
#endif
#ifdef MT_HAS_BASELINE
#define MT_WITH_BASELINE(X, ...) X(baseline, __VA_ARGS__)
#else
#define MT_WITH_BASELINE(X, ...)
#endif
#define MT_INSTRUCTION_SETS(X, ...) \
  MT_WITH_AVX512(X, __VA_ARGS__)    \
  MT_WITH_AVX2(X, __VA_ARGS__) MT_WITH_SSE2(X, __VA_ARGS__) MT_WITH_BASELINE(X, __VA_ARGS__)

#define MT_DECLARE_IN_SET(set, name, ...) \
  namespace set {                         \
  std::type_identity_t<__VA_ARGS__> name; \
  }
#define MT_ADDRESS_IN_SET(set, name) set::name,

#ifdef MT_ISA
// A kernel's file sees only its own set, so it cannot call into another by mistake.
#define MT_KERNEL_ENTRY(name, ...) MT_DECLARE_IN_SET(MT_ISA, name, __VA_ARGS__) static_assert(true)
#else
#define MT_KERNEL_ENTRY(name, ...)                                                               \
  MT_INSTRUCTION_SETS(MT_DECLARE_IN_SET, name, __VA_ARGS__)                                      \
  namespace kernels {                                                                            \
  inline constexpr Dispatcher<__VA_ARGS__> name{{MT_INSTRUCTION_SETS(MT_ADDRESS_IN_SET, name)}}; \
  }                                                                                              \
  static_assert(true)
#endif

namespace mt::cpu {

/// Picks the set that the environment variable `MT_ISA` names, or else the best that this machine runs, unless that has
/// been done. Throws a ValueError if there is no such set. `backend()` calls it, and so it precedes every kernel.
void choose_instruction_set();

/// The chosen set's place in `MT_INSTRUCTION_SETS`.
extern std::size_t chosen_set;

inline constexpr std::size_t most_instruction_sets = 3;

template <class Signature>
struct Dispatcher;

template <class Result, class... Parameters>
struct Dispatcher<Result(Parameters...)> {
  Result (*in_each_set[most_instruction_sets])(Parameters...);

  Result operator()(Parameters... arguments) const { return in_each_set[chosen_set](arguments...); }
};

}  // namespace mt::cpu
