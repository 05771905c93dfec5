// A functor's result for whole batches, with the same bits in every kernel.
#pragma once

#include <concepts>
#include <type_traits>

#include "cpu/runtime/kernels/batch_lanes.hpp"
#include "math/arithmetic.hpp"

namespace mt::cpu::MT_ISA {

#ifdef __AVX__
#define MT_IN_ORDER(instruction, a, b) \
  asm("v" instruction " %2, %1, %0" : "=v"((a).data) : "v"((a).data), "vm"((b).data))
#elif defined(__SSE2__)
#define MT_IN_ORDER(instruction, a, b) asm(instruction " %1, %0" : "+x"((a).data) : "x"((b).data))
#endif

template <class Functor, class... V>
MT_INLINE auto apply_in_order(V... operands) {
  return Functor::apply(operands...);
}

#ifdef MT_IN_ORDER
/// The sum or product of two NaNs is the first of them, and a compiler may swap the two as it likes in each kernel.
template <detail::OneOf<math::Add, math::Multiply> Functor, std::floating_point T>
MT_INLINE Batch<T> apply_in_order(Batch<T> a, Batch<T> b) {
  constexpr bool adds = std::is_same_v<Functor, math::Add>;
  if constexpr (adds && sizeof(T) == sizeof(float)) MT_IN_ORDER("addps", a, b);
  if constexpr (adds && sizeof(T) == sizeof(double)) MT_IN_ORDER("addpd", a, b);
  if constexpr (!adds && sizeof(T) == sizeof(float)) MT_IN_ORDER("mulps", a, b);
  if constexpr (!adds && sizeof(T) == sizeof(double)) MT_IN_ORDER("mulpd", a, b);
  return a;
}
#undef MT_IN_ORDER
#endif

}  // namespace mt::cpu::MT_ISA
