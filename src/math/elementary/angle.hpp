// Argument reduction for the circular functions: an angle becomes a whole number of quarter turns and a small rest.
#pragma once

#include <cstdint>

#include "math/elementary/floating.hpp"

namespace mt::math {

template <class V>
struct Angle {
  V turns;       ///< `rounder` plus the number of quarter turns, which therefore lies in the lowest bits
  Pair<V> rest;  ///< within 0.8 of zero
};

/// Below this, pi/2 as a sum of three numbers leaves the rest accurate even for the angles nearest to a multiple of it.
template <class V>
inline constexpr scalar_t<V> huge_angle = is_single<V> ? 0x1p17 : 0x1p40;

/// For an `x` that is neither negative nor huge.
template <class V>
MT_SHARED_CODE Angle<V> reduce_angle(V x) {
  const V turns = multiply_add(x, constant<V>(0.6366197723675814), V(rounder<V>));
  const V back = V(rounder<V>) - turns;
  const Pair<V> first = exact_product(back, half_pi<V>().high);
  const Pair<V> second = exact_product(back, half_pi<V>().low);
  const Pair<V> sum = exact_sum((x + first.high) + first.low, second.high);
  const V third_word = constant<V>(-0x1.ee59dap-50, -0x1.f1976b7ed8fbcp-110);
  return {turns, exact_sum(sum.high, multiply_add(back, third_word, sum.low + second.low))};
}

/// 64 bits of 2/pi; word 1 starts at the binary point. Not an array, which a GPU thread would copy to local memory.
MT_SHARED_CODE std::uint64_t two_over_pi_word(unsigned index) {
  switch (index) {
    case 1: return 0xa2f9836e4e441529;
    case 2: return 0xfc2757d1f534ddc0;
    case 3: return 0xdb6295993c439041;
    case 4: return 0xfe5163abdebbc561;
    case 5: return 0xb7246e3a424dd2e0;
    case 6: return 0x06492eea09d1921c;
    case 7: return 0xfe1deb1cb129a73e;
    case 8: return 0xe88235f52ebb4484;
    case 9: return 0xe99c7026b45f7e41;
    case 10: return 0x3991d639835339f4;
    case 11: return 0x9c845f8bbdf9283b;
    case 12: return 0x1ff897ffde05980f;
    case 13: return 0xef2f118b5a0a6d1f;
    case 14: return 0x6d367ecf27cb09b7;
    case 15: return 0x4f463f669e5fea2d;
    case 16: return 0x7527bac7ebe5f17b;
    case 17: return 0x3d0739f78a5292ea;
    case 18: return 0x6bfb5fb11f8d5d08;
    case 19: return 0x56033046fc7b6bab;
    default: return 0;
  }
}

/// The 64 bits that start `offset` bits into `first`.
MT_SHARED_CODE std::uint64_t straddle(std::uint64_t first, std::uint64_t second, unsigned offset) {
  return (first << offset) | ((second >> 1U) >> (63U - offset));
}

/// Payne and Hanek's reduction, for a finite `x` of at least 1. Of the bits of 2/pi, the early ones add only whole
/// turns and the late ones too little to count, so a window of 192 is enough for any exponent.
MT_SHARED_CODE Angle<double> reduce_huge_angle(double x) {
  __extension__ using Wide = unsigned __int128;
  constexpr std::uint64_t leading_one = std::uint64_t{1} << 52U;
  const std::uint64_t digits = (bits_of(x) & (leading_one - 1)) | leading_one;
  // x is digits * 2^(biased exponent - 1075). The window starts two bits before the units, and word 0 adds 64.
  const auto start = static_cast<unsigned>(bits_of(x) >> 52U) - 1075U - 2U + 64U;

  // The product with the window, less its lowest word and whole turns: 2 bits of quarter turns and 126 of fraction.
  Wide product = 0;
  std::uint64_t word = two_over_pi_word(start / 64);
  for (unsigned i = 1; i <= 3; ++i) {
    const std::uint64_t next = two_over_pi_word(start / 64 + i);
    const Wide part = Wide{digits} * straddle(word, next, start % 64);
    product = i < 3 ? (product << 64U) + part : product + (part >> 64U);
    word = next;
  }

  const auto upper = static_cast<std::uint64_t>(product >> 62U);
  const auto lower = static_cast<std::uint64_t>(product << 2U);
  // Read as signed, a fraction above a half counts back from the next quarter turn.
  const auto turns = static_cast<std::uint64_t>(product >> 126U) + (upper >> 63U);
  Pair<double> fraction = exact_sum(static_cast<double>(static_cast<std::int64_t>(upper) >> 11U) * 0x1p-53,
                                    static_cast<double>(straddle(upper, lower, 53) >> 11U) * 0x1p-106);
  fraction.low += static_cast<double>(lower & 0x3fffffU) * 0x1p-128;
  const Pair<double> rest = pair_product(fraction, half_pi<double>());
  return {rounder<double> + static_cast<double>(turns), exact_sum(rest.high, rest.low)};
}

}  // namespace mt::math
