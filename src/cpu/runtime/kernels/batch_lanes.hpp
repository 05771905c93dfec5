// `math::Lanes` for xsimd batches: the primitive operations in which the functors and aggregators of `src/math` are
// written, so that the same source runs on a batch here and on a single value on a GPU.
#pragma once

#include <cmath>
#include <limits>

#include "cpu/runtime/kernels/simd.hpp"
#include "math/elementary/exponential.hpp"
#include "math/lanes.hpp"

namespace mt::cpu::MT_ISA {

/// `result`, but with the scalar function `exact(x...)` in the lanes that are `faulty`.
template <class T, class Function, class... Batches>
[[gnu::noinline, gnu::cold]] Batch<T> mended(Batch<T> result, BatchMask<T> faulty, Function exact, Batches... x) {
  T results[lanes<T>];
  result.store_unaligned(results);
  const std::uint64_t bits = faulty.mask();
  for (index_t lane = 0; lane < lanes<T>; ++lane) {
    if (((bits >> lane) & 1U) != 0) results[lane] = static_cast<T>(exact(x.data[lane]...));
  }
  return load(results);
}

}  // namespace mt::cpu::MT_ISA

template <class T>
struct mt::math::Lanes<xsimd::batch<T>> {
  using V = xsimd::batch<T>;
  using Scalar = T;
  using Mask = xsimd::batch_bool<T>;
  using Wide = std::conditional_t<std::is_same_v<T, float>, cpu::MT_ISA::Doubles, V>;

  MT_INLINE static Wide widen(V x) {
    if constexpr (std::is_same_v<T, float>) {
      return cpu::MT_ISA::widen(x);
    } else {
      return x;
    }
  }

  MT_INLINE static Wide add_square(Wide total, Wide x) { return add_product(total, x, x); }

  MT_INLINE static Wide add_product(Wide total, Wide a, Wide b) {
    if constexpr (std::is_same_v<T, float>) {
      return {xsimd::fma(a.low, b.low, total.low), xsimd::fma(a.high, b.high, total.high)};
    } else {
      return xsimd::fma(a, b, total);
    }
  }

  MT_INLINE static V select(Mask mask, V if_true, V if_false) { return xsimd::select(mask, if_true, if_false); }
  MT_INLINE static V keep(Mask mask, V x) { return cpu::MT_ISA::keep(mask, x); }
  MT_INLINE static V abs(V x) { return xsimd::abs(x); }
  MT_INLINE static V sqrt(V x) { return xsimd::sqrt(x); }

  using Bits = xsimd::batch<cpu::MT_ISA::unsigned_t<T>>;

  static constexpr bool is_fused = Lanes<T>::is_fused;

  MT_INLINE static V multiply_add(V a, V b, V c) { return xsimd::fma(a, b, c); }
  MT_INLINE static bool any(Mask mask) { return xsimd::any(mask); }
  MT_INLINE static Bits to_bits(V x) { return xsimd::bitwise_cast<typename Bits::value_type>(x); }
  MT_INLINE static V from_bits(Bits bits) { return xsimd::bitwise_cast<T>(bits); }

  // Written on the raw registers, so that compilers emit the single min or max instruction that treats NaN this way.
  MT_INLINE static V at_most(V x, V limit) { return limit.data < x.data ? limit.data : x.data; }
  MT_INLINE static V at_least(V x, V limit) { return limit.data > x.data ? limit.data : x.data; }

  template <class Function, class... Floats>
  MT_INLINE static V in_double(Floats... x) {
    return cpu::MT_ISA::narrow({Function::apply(widen(x).low...), Function::apply(widen(x).high...)});
  }

  template <class Function, class... Batches>
  MT_INLINE static V mend(V result, Mask faulty, Batches... x) {
    // Without `always_inline`, Clang would emit a symbol that the builds for different instruction sets share.
    const auto exact = [](auto... v) __attribute__((always_inline)) { return Function::exact(v...); };
    return any(faulty) ? cpu::MT_ISA::mended(result, faulty, exact, x...) : result;
  }

  /// The fast path scales by a single power of two, which is enough where the result is a normal number. Arguments near
  /// overflow or underflow take the slower, general path.
  MT_INLINE static V exp(V x) {
    const V limit = constant<V>(87, 708);
    const Mask is_extreme = xsimd::abs(x) > limit;
    if (!xsimd::any(is_extreme)) [[likely]] {
      return scaled_exponential<0>(x);
    }
    const V bounded = at_least(at_most(x, exponential_limit<V>()), V(0) - exponential_limit<V>());
    return select(is_extreme, exponential(Pair<V>{bounded, V(0)}), scaled_exponential<0>(keep(!is_extreme, x)));
  }

  /// xsimd is wrong on subnormal arguments.
  MT_INLINE static V log(V x) {
    const Mask faulty = x > V(0) && x < V(std::numeric_limits<T>::min());
    const V result = xsimd::log(x);
    return xsimd::any(faulty) ? cpu::MT_ISA::mended(result, faulty, [](double v) { return std::log(v); }, x) : result;
  }
};
