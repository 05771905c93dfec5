// Counting flags, and packing and unpacking elements by them.
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "cpu/index/select_kernels.hpp"
#include "cpu/runtime/kernels/simd.hpp"

namespace mt::cpu::MT_ISA {
namespace {

#if XSIMD_WITH_AVX512BW

/// Elements in one step. Narrower ones are widened to 32 bits, for which every such processor has the instructions.
template <class U>
constexpr index_t group = sizeof(U) == 8 ? 8 : 16;

template <class U>
MT_INLINE __mmask16 load_flags(const bool* flags) {
  const auto bytes = load_low<__m128i, group<U>>(flags);
  return _mm_test_epi8_mask(bytes, bytes);
}

template <class U>
MT_INLINE __m512i load_group(const U* values) {
  if constexpr (sizeof(U) == 1) return _mm512_cvtepu8_epi32(load_low<__m128i, 16>(values));
  if constexpr (sizeof(U) == 2) return _mm512_cvtepu16_epi32(load_low<__m256i, 32>(values));
  return _mm512_loadu_si512(values);
}

template <class U>
MT_INLINE void store_group(U* out, __m512i values, bool stream) {
  if constexpr (sizeof(U) == 1) _mm_storeu_si128(reinterpret_cast<__m128i*>(out), _mm512_cvtepi32_epi8(values));
  if constexpr (sizeof(U) == 2) _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), _mm512_cvtepi32_epi16(values));
  if constexpr (sizeof(U) > 2) store(out, Batch<U>(values), stream);
}

template <class U>
MT_INLINE int compress_group(U* out, const U* input, const bool* flags) {
  const __mmask16 pattern = load_flags<U>(flags);
  const __m512i values = load_group(input);
  store_group(out,
              sizeof(U) == 8 ? _mm512_mask_compress_epi64(values, static_cast<__mmask8>(pattern), values)
                             : _mm512_mask_compress_epi32(values, pattern, values),
              false);
  return std::popcount(unsigned{pattern});
}

template <class U>
MT_INLINE int expand_group(U* out, const U* base, const U* packed, const bool* flags, bool stream) {
  const __mmask16 pattern = load_flags<U>(flags);
  const __m512i kept = load_group(base);
  const __m512i values = load_group(packed);
  store_group(out,
              sizeof(U) == 8 ? _mm512_mask_expand_epi64(kept, static_cast<__mmask8>(pattern), values)
                             : _mm512_mask_expand_epi32(kept, pattern, values),
              stream);
  return std::popcount(unsigned{pattern});
}

#elif XSIMD_WITH_AVX2

// A table and one permutation are faster than xsimd's compress and expand. 128-bit targets use only the scalar loops.

/// Elements in one step: as many as one permutation can reach, and at most the 8 that a table of 256 covers.
template <class U>
constexpr index_t group = sizeof(U) == 8 ? 4 : 8;

/// For each pattern of 8 flags, a byte for each output: the place of the input to put there.
template <bool Packs>
constexpr auto places = [] {
  std::array<std::uint64_t, 256> table{};
  for (unsigned pattern = 0; pattern < table.size(); ++pattern) {
    std::uint64_t packed = 0;
    for (std::uint64_t spread = 0; spread < 8; ++spread) {
      if (((pattern >> spread) & 1U) == 0) continue;
      table[pattern] |= Packs ? spread << (8 * packed) : packed << (8 * spread);
      ++packed;
    }
  }
  return table;
}();

template <class U>
MT_INLINE __m128i load_flags(const bool* flags) {
  return _mm_sub_epi8(_mm_setzero_si128(), load_low<__m128i, group<U>>(flags));
}

template <class U>
MT_INLINE auto permuted(const U* input, std::uint64_t places) {
  __m128i indices = _mm_cvtsi64_si128(static_cast<long long>(places));
  if constexpr (sizeof(U) == 2 || sizeof(U) == 8) {
    // The shuffles move bytes or 32-bit words, so such an element at p moves as two halves, from 2p and 2p + 1.
    indices = _mm_add_epi8(indices, indices);
    indices = _mm_unpacklo_epi8(indices, _mm_add_epi8(indices, _mm_set1_epi8(1)));
  }
  if constexpr (sizeof(U) <= 2) {
    return _mm_shuffle_epi8(load_low<__m128i, group<U> * sizeof(U)>(input), indices);
  } else {
    return _mm256_permutevar8x32_epi32(load_low<__m256i, 32>(input), _mm256_cvtepu8_epi32(indices));
  }
}

template <class U>
MT_INLINE int compress_group(U* out, const U* input, const bool* flags) {
  const auto pattern = static_cast<unsigned>(_mm_movemask_epi8(load_flags<U>(flags)));
  const auto packed = permuted(input, places<true>[pattern]);
  std::memcpy(out, &packed, group<U> * sizeof(U));
  return std::popcount(pattern);
}

template <class U>
MT_INLINE int expand_group(U* out, const U* base, const U* packed, const bool* flags, bool stream) {
  const __m128i mask = load_flags<U>(flags);
  const auto pattern = static_cast<unsigned>(_mm_movemask_epi8(mask));
  const auto spread = permuted(packed, places<false>[pattern]);
  if constexpr (sizeof(U) <= 2) {
    const __m128i wide = sizeof(U) == 1 ? mask : _mm_cvtepi8_epi16(mask);
    const __m128i merged = _mm_blendv_epi8(load_low<__m128i, group<U> * sizeof(U)>(base), spread, wide);
    std::memcpy(out, &merged, group<U> * sizeof(U));
  } else {
    const __m256i wide = sizeof(U) == 4 ? _mm256_cvtepi8_epi32(mask) : _mm256_cvtepi8_epi64(mask);
    const __m256i merged = _mm256_blendv_epi8(load_low<__m256i, 32>(base), spread, wide);
    stream ? _mm256_stream_si256(reinterpret_cast<__m256i*>(out), merged)
           : _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), merged);
  }
  return std::popcount(pattern);
}

#endif

// The scalar loops do not branch on a flag, which would be mispredicted half of the time.

template <class U>
index_t compress_elements(U* out, const U* input, const bool* flags, index_t size) {
  index_t used = 0;
  index_t i = 0;
#if XSIMD_WITH_AVX2
  for (; i + group<U> <= size; i += group<U>) {
    prefetch_next_page(input + i);
    prefetch_next_page(flags + i);
    used += compress_group(out + used, input + i, flags + i);
  }
#endif
  for (; i < size; ++i) {
    out[used] = input[i];
    used += static_cast<index_t>(flags[i]);
  }
  return used;
}

template <class U>
index_t expand_elements(const ExpandCall call, index_t available) {
  auto* out = reinterpret_cast<U*>(call.out);
  const auto* base = reinterpret_cast<const U*>(call.base);
  const auto* packed = reinterpret_cast<const U*>(call.packed);
  index_t used = 0;
  index_t i = 0;
#if XSIMD_WITH_AVX2
  for (; i + group<U> <= call.size && used + group<U> <= available; i += group<U>) {
    prefetch_next_page(base + i);
    prefetch_next_page(packed + used);
    prefetch_next_page(call.flags + i);
    used += expand_group(out + i, base + i, packed + used, call.flags + i, call.stream);
  }
#endif
  for (; i < call.size && used < available; ++i) {
    const U choices[] = {base[i], packed[used]};
    const auto flag = static_cast<index_t>(call.flags[i]);
    out[i] = choices[flag];
    used += flag;
  }
  for (; i < call.size; ++i) out[i] = base[i];
  return used;
}

}  // namespace

index_t count(const bool* flags, index_t size) {
  constexpr index_t before_overflow = 255 * vector_bytes;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(flags);
  index_t total = 0;
  index_t i = 0;
  while (i + vector_bytes <= size) {
    Batch<std::uint8_t> counts(0);
    for (const index_t stop = i + before_overflow; i < stop && i + vector_bytes <= size; i += vector_bytes) {
      prefetch_next_page(bytes + i);
      counts += load(bytes + i);
    }
    std::uint8_t each[vector_bytes];
    counts.store_unaligned(each);
    for (const std::uint8_t lane : each) total += lane;
  }
  for (; i < size; ++i) total += bytes[i];
  return total;
}

index_t compress(std::byte* out, const std::byte* input, const bool* flags, index_t size, index_t element_bytes) {
  return visit_size(element_bytes, [&]<class U>(std::type_identity<U>) {
    return compress_elements(reinterpret_cast<U*>(out), reinterpret_cast<const U*>(input), flags, size);
  });
}

index_t expand(const ExpandCall& call, index_t available, index_t element_bytes) {
  return visit_size(element_bytes, [&]<class U>(std::type_identity<U>) { return expand_elements<U>(call, available); });
}

}  // namespace mt::cpu::MT_ISA
