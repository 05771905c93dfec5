// Conversions between element types: plain loops, which the compiler vectorises.
#include "math/convert.hpp"

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/dtype.hpp"
#include "cpu/runtime/kernels.hpp"

#ifdef __F16C__
#include <immintrin.h>
#endif

namespace mt::cpu::MT_ISA {
namespace {

#ifdef __F16C__
constexpr index_t halves_at_once = 8;

void convert_eight(float* out, const float16* input) {
  // Hidden values are widened too, and a signalling NaN would raise FE_INVALID. So NaNs are made quiet first.
  const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(input));
  const __m128i is_nan = _mm_cmpgt_epi16(_mm_and_si128(halves, _mm_set1_epi16(0x7fff)), _mm_set1_epi16(0x7c00));
  _mm256_storeu_ps(out, _mm256_cvtph_ps(_mm_or_si128(halves, _mm_and_si128(is_nan, _mm_set1_epi16(0x200)))));
}

void convert_eight(float16* out, const float* input) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(out), _mm256_cvtps_ph(_mm256_loadu_ps(input), _MM_FROUND_TO_NEAREST_INT));
}
#endif

template <class To, class From>
void convert(std::byte* out_bytes, const std::byte* input_bytes, index_t size) {
  auto* out = reinterpret_cast<To*>(out_bytes);
  const auto* input = reinterpret_cast<const From*>(input_bytes);
#ifdef __F16C__
  if constexpr (requires { convert_eight(out, input); }) {
    index_t i = 0;
    for (; i + halves_at_once <= size; i += halves_at_once) convert_eight(out + i, input + i);
    if (i == size) return;
    // The last few take the same instruction, so that the bits of a NaN do not depend on its place.
    From last[halves_at_once] = {};
    To converted[halves_at_once];
    std::memcpy(last, input + i, (size - i) * sizeof(From));
    convert_eight(converted, last);
    std::memcpy(out + i, converted, (size - i) * sizeof(To));
    return;
  }
#endif
  // Safe to vectorise: the output either does not overlap the input or starts at the same address.
#pragma omp simd
  for (index_t i = 0; i < size; ++i) out[i] = math::convert<To>(input[i]);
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
