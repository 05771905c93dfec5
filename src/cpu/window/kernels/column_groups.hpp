// Loads, stores and prefetches for a *group*: the `whole` neighbouring columns that a rolling kernel takes at a time.
// States have lanes of 64 bits, so a batch of floats is two batches of states, `low` and `high`. Every type is taken in
// such pairs, whose chains of additions overlap.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>

#include "cpu/runtime/kernels/simd.hpp"

namespace mt::cpu::MT_ISA {

inline constexpr index_t half = lanes<double>;
inline constexpr index_t whole = 2 * half;

template <class Lane>
struct Flags {
  BatchMask<Lane> low;
  BatchMask<Lane> high;
};

// With AVX-512 the portable forms of the next three would take twice the shuffles.

template <class Lane>
MT_INLINE Flags<Lane> load_flags(const bool* flags) {
#if XSIMD_WITH_AVX512BW
  const __m128i bytes = load_low<__m128i, whole>(flags);
  const __mmask16 bits = _mm_test_epi8_mask(bytes, bytes);
  return {static_cast<__mmask8>(bits), static_cast<__mmask8>(_kshiftri_mask16(bits, half))};
#else
  return {load_mask<Lane>(flags), load_mask<Lane>(flags + half)};
#endif
}

template <class Lane>
MT_INLINE void store_flags(bool* flags, Flags<Lane> masks) {
#if XSIMD_WITH_AVX512BW
  const __m128i bytes = _mm_maskz_mov_epi8(_mm512_kunpackb(masks.high.data, masks.low.data), _mm_set1_epi8(1));
  std::memcpy(flags, &bytes, whole);
#else
  store_mask(flags, masks.low);
  store_mask(flags + half, masks.high);
#endif
}

/// With zero for each hidden value, which is never converted: it may be a signalling NaN.
MT_INLINE Doubles load_widened(const float* data, [[maybe_unused]] const bool* flags,
                               [[maybe_unused]] Flags<double> masks) {
#if XSIMD_WITH_AVX512BW && !defined(__clang__)  // which may convert first and mask afterwards
  return {_mm512_maskz_cvtps_pd(masks.low.data, _mm256_loadu_ps(data)),
          _mm512_maskz_cvtps_pd(masks.high.data, _mm256_loadu_ps(data + half))};
#else
  return widen(keep(load_mask<float>(flags), load(data)));
#endif
}

/// Square roots take a third of the time in float, where the arguments are in its range.
MT_INLINE Batch<float> narrow_roots(Doubles x) {
  const auto is_beyond = [](Batch<double> v) __attribute__((always_inline)) {
    return v > std::numeric_limits<float>::max() || (v < std::numeric_limits<float>::min() && v != 0);
  };
  if (!xsimd::any(is_beyond(x.low) || is_beyond(x.high))) [[likely]] {
    return xsimd::sqrt(narrow(x));
  }
  // The other lanes must still round as above, whatever their neighbours hold.
  const auto root = [&](Batch<double> v) __attribute__((always_inline)) {
    const Batch<double> rounded = widen(narrow({keep(!is_beyond(v), v), 0})).low;
    return xsimd::sqrt(xsimd::select(is_beyond(v), v, rounded));
  };
  return narrow({root(x.low), root(x.high)});
}

/// Goes up or down `whole` columns of a block, and prefetches a part of the next block as it does.
/// That goes to the second-level cache only, since rows that are a power of two apart share a set of the first.
template <class T>
class Cursor {
 public:
  MT_INLINE Cursor(const Block& block, index_t row, index_t group)
      : data_(row * block.data_step + group * whole), mask_(row * block.mask_step + group * whole), block_(block) {
    // Memory is faster along the rows, so where there are enough groups each takes a part of one row.
    const bool goes_along = block.columns >= block.rows * whole && block.rows > 0;
    const index_t first_row = goes_along ? group % block.rows : 0;
    const index_t first_column = (goes_along ? group - first_row : group) * whole;
    const auto start = [&](const Forecast& next) __attribute__((always_inline)) {
      return next.start + first_row * next.row_bytes + first_column * next.column_bytes;
    };
    next_data_ = start(block.next_data);
    next_mask_ = start(block.next_mask);
    next_data_step_ = goes_along ? whole * block.next_data.column_bytes : block.next_data.row_bytes;
    next_mask_step_ = goes_along ? whole * block.next_mask.column_bytes : block.next_mask.row_bytes;
  }

  [[nodiscard]] MT_INLINE const T* data() const { return reinterpret_cast<const T*>(block_.data) + data_; }
  [[nodiscard]] MT_INLINE const bool* flags() const { return block_.mask + mask_; }

  MT_INLINE void move(index_t rows) {
    data_ += rows * block_.data_step;
    mask_ += rows * block_.mask_step;
    // NOLINTBEGIN(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(next_data_), 0, 2);
    if constexpr (whole * sizeof(T) > cache_line)
      __builtin_prefetch(reinterpret_cast<const void*>(next_data_ + cache_line), 0, 2);
    __builtin_prefetch(reinterpret_cast<const void*>(next_mask_), 0, 2);
    // NOLINTEND(performance-no-int-to-ptr)
    next_data_ += next_data_step_;
    next_mask_ += next_mask_step_;
  }

 private:
  index_t data_;
  index_t mask_;
  const Block& block_;
  std::uintptr_t next_data_;
  std::uintptr_t next_mask_;
  index_t next_data_step_;
  index_t next_mask_step_;
};

}  // namespace mt::cpu::MT_ISA
