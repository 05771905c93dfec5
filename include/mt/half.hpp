/// \file
/// The two 16-bit floating types. They only store: arithmetic on them happens in `float`.
#pragma once

#include <bit>
#include <cstdint>

namespace mt {

/// IEEE 754 binary16: 11 significant bits, largest value 65504.
struct float16 {
  std::uint16_t bits = 0;  ///< the sign, 5 bits of exponent and 10 of fraction

  /// Zero.
  constexpr float16() = default;

  /// Rounds to nearest, ties to even.
  constexpr explicit float16(float value) {
    constexpr std::uint32_t smallest_normal = 113U << 23U;
    constexpr std::uint32_t too_large = 143U << 23U;
    const auto word = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = word & 0x7fffffffU;
    std::uint32_t rounded = (magnitude - (112U << 23U) + 0xfffU + ((magnitude >> 13U) & 1U)) >> 13U;
    if (magnitude < smallest_normal) {
      // The last bit of a float near 0.5 is worth 2^-24, one subnormal step, so this addition does the rounding.
      rounded = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0x7ffU;
    } else if (magnitude >= too_large) {
      rounded = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
    }
    bits = static_cast<std::uint16_t>(((word >> 16U) & 0x8000U) | rounded);
  }

  /// Exact.
  constexpr operator float() const {
    const std::uint32_t magnitude = bits & 0x7fffU;
    std::uint32_t word = (magnitude << 13U) + ((magnitude >= 0x7c00U ? 224U : 112U) << 23U);
    if (magnitude < 0x400U) word = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    return std::bit_cast<float>(word | ((bits & 0x8000U) << 16U));
  }
};

/// The upper half of a `float`: its range, with 8 significant bits.
struct bfloat16 {
  std::uint16_t bits = 0;  ///< the sign, 8 bits of exponent and 7 of fraction

  /// Zero.
  constexpr bfloat16() = default;

  /// Rounds to nearest, ties to even.
  constexpr explicit bfloat16(float value) {
    const auto word = std::bit_cast<std::uint32_t>(value);
    const bool is_nan = (word & 0x7fffffffU) > 0x7f800000U;
    bits = static_cast<std::uint16_t>((is_nan ? word | 0x400000U : word + 0x7fffU + ((word >> 16U) & 1U)) >> 16U);
  }

  /// Exact.
  constexpr operator float() const { return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16U); }
};

}  // namespace mt
