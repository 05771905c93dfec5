// Eight flags of a mask, as the bytes of a word and as eight bits.
#pragma once

#include <cstdint>

namespace mt::cpu {

inline constexpr std::uint64_t low_bit_of_each_byte = 0x0101010101010101;

/// Bit `j` of the result is the lowest bit of byte `j`.
inline std::uint64_t bits_from_flags(std::uint64_t bytes) {
  // The product has that bit at 56 + j, and nothing carries.
  return (bytes & low_bit_of_each_byte) * 0x0102040810204080 >> 56U;
}

/// The reverse, for the lowest eight of `bits`.
inline std::uint64_t flags_from_bits(std::uint64_t bits) {
  // Byte j keeps bit j, and adding 127 carries that to its top.
  const std::uint64_t apart = ((bits & 0xffU) * low_bit_of_each_byte) & 0x8040201008040201;
  return ((apart + 0x7f * low_bit_of_each_byte) >> 7U) & low_bit_of_each_byte;
}

}  // namespace mt::cpu
