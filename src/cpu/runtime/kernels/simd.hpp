// The kernels' layer over xsimd: short names, prefetching, and the loads, stores and conversions that xsimd would do
// one element at a time. Each has a portable form; the intrinsics only make it faster.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <xsimd/xsimd.hpp>

#include "cpu/runtime/kernels.hpp"
#include "math/lanes.hpp"

#define MT_INLINE [[gnu::always_inline]] inline

namespace mt::cpu::MT_ISA {

static_assert(std::endian::native == std::endian::little);

template <class T>
using Batch = xsimd::batch<T>;

template <class T>
using BatchMask = xsimd::batch_bool<T>;

template <class T>
inline constexpr index_t lanes = Batch<T>::size;

inline constexpr index_t vector_bytes = lanes<std::uint8_t>;

template <class T>
using unsigned_t = std::make_unsigned_t<detail::signed_t<sizeof(T)>>;

template <class T>
MT_INLINE Batch<T> load(const T* values) {
  return Batch<T>::load_unaligned(values);
}

/// Prefetches the cache line of `values[i]`, which need not exist.
template <class T>
MT_INLINE void prefetch(const T* values, index_t i) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not be moved past its array
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(values) + i * sizeof(T)));
}

/// For a loop that goes through `values` in order. The hardware prefetcher stops at the end of each page.
template <class T>
MT_INLINE void prefetch_next_page(const T* values) {
  prefetch(values, index_t{4096} / index_t{sizeof(T)});
}

/// Prefetches the part of `next` that corresponds to this element of the current block.
MT_INLINE void prefetch(const Forecast& next, index_t row, index_t column) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(next.start + row * next.row_bytes + column * next.column_bytes));
}

/// The first `Bytes` bytes at `memory`, and zeros after them.
template <class Register, std::size_t Bytes>
MT_INLINE Register load_low(const void* memory) {
  if constexpr (Bytes == sizeof(Register)) {
    Register whole;
    std::memcpy(&whole, memory, Bytes);
    return whole;
  } else {
    detail::signed_t<Bytes> low = 0;
    std::memcpy(&low, memory, Bytes);
    using Vector [[gnu::vector_size(sizeof(Register))]] = decltype(low);
    return reinterpret_cast<Register>(Vector{low});
  }
}

/// One byte for each lane of the unsigned `U`, zero-extended.
template <class U>
MT_INLINE Batch<U> load_bytes(const void* memory) {
  if constexpr (sizeof(U) == 1) {
    return load(static_cast<const U*>(memory));
  } else {
#if XSIMD_WITH_AVX512BW
    if constexpr (sizeof(U) == 2) return _mm512_cvtepu8_epi16(load_low<__m256i, 32>(memory));
    if constexpr (sizeof(U) == 4) return _mm512_cvtepu8_epi32(load_low<__m128i, 16>(memory));
    if constexpr (sizeof(U) == 8) return _mm512_cvtepu8_epi64(load_low<__m128i, 8>(memory));
#elif XSIMD_WITH_AVX2
    if constexpr (sizeof(U) == 2) return _mm256_cvtepu8_epi16(load_low<__m128i, 16>(memory));
    if constexpr (sizeof(U) == 4) return _mm256_cvtepu8_epi32(load_low<__m128i, 8>(memory));
    if constexpr (sizeof(U) == 8) return _mm256_cvtepu8_epi64(load_low<__m128i, 4>(memory));
#else
    Batch<std::uint8_t> bytes(load_low<Batch<std::uint8_t>::register_type, lanes<U>>(memory));
    for (std::size_t width = 1; width < sizeof(U); width *= 2) bytes = xsimd::zip_lo(bytes, Batch<std::uint8_t>(0));
    return xsimd::bitwise_cast<U>(bytes);
#endif
  }
}

template <class T>
MT_INLINE BatchMask<T> load_mask(const bool* flags) {
  using U = unsigned_t<T>;
#if XSIMD_WITH_AVX512F
  return xsimd::batch_bool_cast<T>(load_bytes<U>(flags) != Batch<U>(0));
#else
  // 0 - 1 sets every bit, which needs no comparison; SSE2 has none for 64-bit lanes.
  return xsimd::batch_bool_cast<T>(BatchMask<U>((Batch<U>(0) - load_bytes<U>(flags)).data));
#endif
}

/// Spreads 8 bits over 8 bytes: byte `i` of an entry is bit `i` of its index.
constexpr auto bits_to_bytes = [] {
  std::array<std::uint64_t, 256> table{};
  for (std::uint64_t bits = 0; bits < table.size(); ++bits) {
    for (unsigned bit = 0; bit < 8; ++bit) table[bits] |= ((bits >> bit) & 1U) << (8 * bit);
  }
  return table;
}();

template <class T>
MT_INLINE void store_mask(bool* flags, BatchMask<T> mask) {
  if constexpr (sizeof(T) == 1) {
    xsimd::select(mask, Batch<T>(1), Batch<T>(0)).store_unaligned(reinterpret_cast<T*>(flags));
  } else {
    const std::uint64_t bits = mask.mask();
    for (index_t lane = 0; lane < lanes<T>; lane += 8) {
      std::memcpy(flags + lane, &bits_to_bytes[(bits >> lane) & 0xffU], lanes<T> < 8 ? lanes<T> : 8);
    }
  }
}

/// `stream` bypasses the caches, which spares reading memory that is about to be overwritten. It needs alignment.
template <class T>
MT_INLINE void store(T* out, Batch<T> values, [[maybe_unused]] bool stream) {
  [[maybe_unused]] const auto bytes = xsimd::bitwise_cast<std::uint8_t>(values);
#if XSIMD_WITH_AVX512F
  if (stream) return _mm512_stream_si512(reinterpret_cast<__m512i*>(out), bytes);
#elif XSIMD_WITH_AVX
  if (stream) return _mm256_stream_si256(reinterpret_cast<__m256i*>(out), bytes);
#elif XSIMD_WITH_SSE2
  if (stream) return _mm_stream_si128(reinterpret_cast<__m128i*>(out), bytes);
#endif
  values.store_unaligned(out);
}

/// `x` where `mask` is true, else zero.
template <class T>
MT_INLINE Batch<T> keep(BatchMask<T> mask, Batch<T> x) {
#if XSIMD_WITH_AVX512F
  return xsimd::select(mask, x, Batch<T>(0));
#else
  using U = unsigned_t<T>;
  return x & xsimd::bitwise_cast<T>(Batch<U>(xsimd::batch_bool_cast<U>(mask).data));
#endif
}

/// The lanes of a batch of floats, as doubles.
struct Doubles {
  Batch<double> low;
  Batch<double> high;

  MT_INLINE explicit Doubles(double value) : low(value), high(value) {}
  MT_INLINE Doubles(Batch<double> first, Batch<double> second) : low(first), high(second) {}

  MT_INLINE void operator+=(Doubles other) {
    low += other.low;
    high += other.high;
  }
};

MT_INLINE Doubles widen(Batch<float> x) {
#if XSIMD_WITH_AVX512DQ
  return {_mm512_cvtps_pd(_mm512_castps512_ps256(x)), _mm512_cvtps_pd(_mm512_extractf32x8_ps(x, 1))};
#elif XSIMD_WITH_AVX
  return {_mm256_cvtps_pd(_mm256_castps256_ps128(x)), _mm256_cvtps_pd(_mm256_extractf128_ps(x, 1))};
#elif XSIMD_WITH_SSE2
  return {_mm_cvtps_pd(x), _mm_cvtps_pd(_mm_movehl_ps(x, x))};
#else
  float narrow[lanes<float>];
  double wide[lanes<float>];
  x.store_unaligned(narrow);
  for (index_t lane = 0; lane < lanes<float>; ++lane) wide[lane] = narrow[lane];
  return {load(wide), load(wide + lanes<double>)};
#endif
}

MT_INLINE Batch<float> narrow(Doubles x) {
#if XSIMD_WITH_AVX512DQ
  return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(x.low)), _mm512_cvtpd_ps(x.high), 1);
#elif XSIMD_WITH_AVX
  return _mm256_set_m128(_mm256_cvtpd_ps(x.high), _mm256_cvtpd_ps(x.low));
#elif XSIMD_WITH_SSE2
  return _mm_movelh_ps(_mm_cvtpd_ps(x.low), _mm_cvtpd_ps(x.high));
#else
  double wide[lanes<float>];
  x.low.store_unaligned(wide);
  x.high.store_unaligned(wide + lanes<double>);
  return Batch<float>::load_unaligned(wide);
#endif
}

/// The last few elements of a row, padded with gaps to a whole batch.
template <class T, index_t Width>
struct Tail {
  T values[Width] = {};
  bool flags[Width] = {};

  MT_INLINE Tail(const T* data, const bool* mask, index_t size) {
    std::memcpy(values, data, size * sizeof(T));
    mask == nullptr ? std::memset(flags, 1, size) : std::memcpy(flags, mask, size);
  }
};

}  // namespace mt::cpu::MT_ISA

#if XSIMD_WITH_NEON64 && !XSIMD_WITH_SVE
// For floats xsimd refines an estimate, as 32-bit ARM must: that misrounds, and gives NaN for the root of infinity.
// These take the place of both wherever batches are divided or rooted, in xsimd's own functions too.
namespace xsimd::kernel {

template <>
MT_INLINE batch<float> div<default_arch>(const batch<float>& a, const batch<float>& b,
                                         requires_arch<neon> /*tag*/) noexcept {
  return vdivq_f32(a, b);
}

template <>
MT_INLINE batch<float> sqrt<default_arch>(const batch<float>& x, requires_arch<neon> /*tag*/) noexcept {
  return vsqrtq_f32(x);
}

}  // namespace xsimd::kernel
#endif
