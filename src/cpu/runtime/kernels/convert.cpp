// Conversions between element types: plain loops, which the compiler vectorises.
#include "math/convert.hpp"

#include <cstdint>
#include <type_traits>

#include "core/dtype.hpp"
#include "cpu/runtime/kernels.hpp"

#ifdef __F16C__
#include <immintrin.h>
#endif

namespace mt::cpu::MT_ISA {
namespace {

template <class To, class From>
void convert(std::byte* out_bytes, const std::byte* input_bytes, index_t size) {
  auto* out = reinterpret_cast<To*>(out_bytes);
  const auto* input = reinterpret_cast<const From*>(input_bytes);
  index_t i = 0;
#ifdef __F16C__
  if constexpr (std::is_same_v<To, float> && std::is_same_v<From, float16>) {
    for (; i + 8 <= size; i += 8) {
      // Hidden values are widened too, and a signalling NaN would raise FE_INVALID. So NaNs are made quiet first.
      const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(input + i));
      const __m128i is_nan = _mm_cmpgt_epi16(_mm_and_si128(halves, _mm_set1_epi16(0x7fff)), _mm_set1_epi16(0x7c00));
      _mm256_storeu_ps(out + i, _mm256_cvtph_ps(_mm_or_si128(halves, _mm_and_si128(is_nan, _mm_set1_epi16(0x200)))));
    }
  } else if constexpr (std::is_same_v<To, float16> && std::is_same_v<From, float>) {
    for (; i + 8 <= size; i += 8) {
      _mm_storeu_si128(reinterpret_cast<__m128i*>(out + i),
                       _mm256_cvtps_ph(_mm256_loadu_ps(input + i), _MM_FROUND_TO_NEAREST_INT));
    }
  }
#endif
  // Safe to vectorise: the output either does not overlap the input or starts at the same address.
#pragma omp simd
  for (index_t j = i; j < size; ++j) out[j] = math::convert<To>(input[j]);
}

}  // namespace

ConvertKernel find_convert(DType to, DType from) {
  return detail::visit(from, [&]<class Given>(std::type_identity<Given>) {
    return detail::visit(to, []<class To>(std::type_identity<To>) -> ConvertKernel {
      // Pairs that do the same to the bits share a kernel.
      using From = std::conditional_t<std::is_same_v<Given, bool>, std::uint8_t, Given>;
      if constexpr (Integer<To> && Integer<From>) {
        return convert<std::make_unsigned_t<To>, From>;
      } else {
        return convert<To, From>;
      }
    });
  });
}

}  // namespace mt::cpu::MT_ISA
