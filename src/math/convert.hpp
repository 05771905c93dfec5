// What `cast` does to one element, alike on every device.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "math/lanes.hpp"
#include "mt/element.hpp"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

namespace mt::math {

template <class T>
concept Half = detail::OneOf<T, float16, bfloat16>;

template <Half H>
MT_SHARED_CODE float widen(H x) {
#ifdef __CUDA_ARCH__
  return std::is_same_v<H, float16> ? __half2float(__ushort_as_half(x.bits))
                                    : __bfloat162float(__ushort_as_bfloat16(x.bits));
#else
  return x;
#endif
}

template <Half H>
MT_SHARED_CODE H narrow(float x) {
#ifdef __CUDA_ARCH__
  H result;
  result.bits =
      std::is_same_v<H, float16> ? __half_as_ushort(__float2half_rn(x)) : __bfloat16_as_ushort(__float2bfloat16_rn(x));
  return result;
#else
  return H(x);
#endif
}

/// The neighbouring float with an odd last bit, if `x` is not one exactly. Rounding that to a half type gives what
/// rounding `x` itself would, where going through the nearest float could round twice.
MT_SHARED_CODE float round_to_odd(double x) {
  auto nearest = static_cast<float>(x);
  std::uint32_t bits = 0;
  std::memcpy(&bits, &nearest, sizeof bits);
  const double wanted = Lanes<double>::abs(x);
  const double got = Lanes<double>::abs(nearest);
  bits = (bits - (got > wanted ? 1U : 0U)) | (got != wanted ? 1U : 0U);
  std::memcpy(&nearest, &bits, sizeof bits);
  return nearest;
}

/// Truncates and saturates, with NaN giving 0.
template <class To, class From>
MT_SHARED_CODE To saturate(From x) {
  constexpr From too_large = From(2) * static_cast<From>(To{1} << (std::numeric_limits<To>::digits - 1));
  constexpr auto smallest = static_cast<From>(lowest<To>);
  // What is out of range is zeroed through its bits. Given a choice instead, a vectorised loop would convert first, and
  // so raise FE_INVALID.
  using Bits = std::conditional_t<sizeof(From) == sizeof(std::uint32_t), std::uint32_t, std::uint64_t>;
  const Bits is_above = Bits{0} - static_cast<Bits>(x > smallest);
  const Bits is_huge = Bits{0} - static_cast<Bits>(x >= too_large);
  const auto truncated = static_cast<To>(__builtin_bit_cast(From, __builtin_bit_cast(Bits, x) & is_above & ~is_huge));
  return static_cast<To>(truncated | (x >= too_large ? highest<To> : To{0}) | (x <= smallest ? lowest<To> : To{0}));
}

// Operands are converted a tile at a time, hidden values included, and a hidden signalling NaN would raise FE_INVALID
// in any floating instruction. So the next two functions work on the bits.

template <class T>
MT_SHARED_CODE bool is_nonzero(T x) {
  std::conditional_t<sizeof(T) == sizeof(std::uint32_t), std::uint32_t, std::uint64_t> bits = 0;
  std::memcpy(&bits, &x, sizeof bits);
  return (bits << 1U) != 0;
}

MT_SHARED_CODE float quieted(float x) {
  std::int32_t bits = 0;
  std::memcpy(&bits, &x, sizeof bits);
  bits |= (bits & 0x7fffffff) > 0x7f800000 ? 0x400000 : 0;
  std::memcpy(&x, &bits, sizeof bits);
  return x;
}

template <class To, class From>
MT_SHARED_CODE To convert(From x) {
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else if constexpr (Half<From>) {
    return convert<To>(widen(x));
  } else if constexpr (Half<To> && (std::is_same_v<From, float> || sizeof(From) <= 2)) {
    return narrow<To>(static_cast<float>(x));
  } else if constexpr (Half<To>) {
    return narrow<To>(round_to_odd(static_cast<double>(x)));
  } else if constexpr (std::is_same_v<To, bool> && std::is_floating_point_v<From>) {
    return is_nonzero(x);
  } else if constexpr (std::is_same_v<To, bool>) {
    return x != From(0);
  } else if constexpr (std::is_same_v<To, double> && std::is_same_v<From, float>) {
    return quieted(x);
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return saturate<To>(x);
  } else {
    return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse): int8 is a number
  }
}

}  // namespace mt::math
