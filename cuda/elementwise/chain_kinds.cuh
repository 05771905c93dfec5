// The three builds of the interpreter, and which of them runs a chain.
#pragma once

#include <algorithm>
#include <type_traits>

#include "cuda/elementwise/chain_program.cuh"
#include "cuda/runtime/typed.cuh"
#include "math/operations.hpp"

namespace mt::cuda::chain {

/// A packet has this many lanes, or half as many if the chain has a type of 8 bytes.
inline constexpr int most_lanes = 4;

/// The commonest operations are compiled in line, since they cost less than a call would.
template <class Functor, class T>
inline constexpr bool is_inline =
    (std::is_floating_point_v<T> &&
     detail::OneOf<Functor, math::Add, math::Subtract, math::Multiply, math::Divide, math::Square, math::Sqrt,
                   math::Negate, math::Abs, math::Minimum, math::Maximum, math::Clamp, math::Less, math::LessEqual,
                   math::Greater, math::GreaterEqual, math::NotEqual, math::IsFinite>) ||
    (std::is_same_v<T, float> && detail::OneOf<Functor, math::Exp, math::Log>) ||
    (std::is_same_v<T, std::uint8_t> && detail::OneOf<Functor, math::BitAnd, math::BitOr, math::Equal, math::Differs>);

/// So are the conversions of these types to and from `float`.
using InlineTypes = Among<float16, bfloat16, std::uint8_t>;

MT_SHARED_CODE bool is_inline_conversion(DType to, DType from) {
  const DType other = from == DType::float32 ? to : from;
  return (from == DType::float32 || to == DType::float32) &&
         (other == DType::float16 || other == DType::bfloat16 || other == DType::uint8);
}

/// What a kernel can run. A *lean* one has only what is compiled in line, and fewer slots. It needs half the registers,
/// and so has twice as many loads in flight.
template <int Width, bool Lean>
struct Kind {
  static constexpr int width = Width;
  static constexpr bool is_lean = Lean;
  static constexpr int wide_slots = Lean ? 7 : detail::cuda_chain_limits.wide_slots;
  static constexpr int byte_slots = Lean ? 8 : detail::cuda_chain_limits.byte_slots;

  struct Slots {
    Packet<std::uint32_t, most_lanes> wide[wide_slots][block_threads];
    Packet<std::uint8_t, most_lanes> bytes[byte_slots][block_threads];
  };
};

using Lean = Kind<most_lanes, true>;
using Narrow = Kind<most_lanes, false>;
using Wide = Kind<most_lanes / 2, false>;

inline bool is_inline_step(const detail::Instruction& step) {
  if (step.action == Action::convert) return is_inline_conversion(step.dtype, step.from);
  return step.action != Action::map || math::visit(step.operation, [&]<class Functor>(Functor) {
           return step.from == DType::float32 ? is_inline<Functor, float>
                                              : step.from == DType::uint8 && is_inline<Functor, std::uint8_t>;
         });
}

/// Calls `function` with the first of `Lean`, `Narrow` and `Wide` that can run the chain.
template <class Function>
void with_kind(const detail::Chain& chain, bool may_be_lean, const Function& function) {
  const auto is_wide = [](const detail::Instruction& instruction) { return size_of(instruction.dtype) == 8; };
  if (std::ranges::any_of(chain.instructions, is_wide)) return function(Wide{});
  const bool has_room = chain.wide_slots <= Lean::wide_slots && chain.byte_slots <= Lean::byte_slots;
  may_be_lean && has_room && std::ranges::all_of(chain.instructions, is_inline_step) ? function(Lean{})
                                                                                     : function(Narrow{});
}

}  // namespace mt::cuda::chain
