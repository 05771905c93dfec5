// The vocabulary that lets one functor serve a SIMD batch on the CPU and a single value in a GPU thread.
//
// Such code is a template on `V`, which is either, and is marked `MT_SHARED_CODE`. Arithmetic and comparisons use the
// operators. A comparison gives a `mask_t<V>`, with a truth value for each lane, so `select` takes the place of `if`:
//
//     template <class V>
//     MT_SHARED_CODE V larger(V a, V b) { return math::select<V>(a > b, a, b); }
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#ifdef __CUDACC__
#define MT_SHARED_CODE __host__ __device__ __forceinline__
#else
// Always inlined, so that no copy built for one instruction set can be linked into another's code.
#define MT_SHARED_CODE [[gnu::always_inline]] inline
#endif

namespace mt::math {

/// What cannot be written with operators, here for a single value. The CPU back end specialises it for batches.
template <class V>
struct Lanes {
  using Scalar = V;
  using Mask = bool;
  using Wide = std::conditional_t<std::is_same_v<V, float>, double, V>;

  MT_SHARED_CODE static Wide widen(V x) { return x; }
  MT_SHARED_CODE static V select(bool mask, V if_true, V if_false) { return mask ? if_true : if_false; }
  MT_SHARED_CODE static V keep(bool mask, V x) { return mask ? x : V(0); }
  MT_SHARED_CODE static Wide add_square(Wide total, Wide x) { return total + x * x; }
  MT_SHARED_CODE static Wide add_product(Wide total, Wide a, Wide b) { return total + a * b; }
  MT_SHARED_CODE static V sqrt(V x) { return std::sqrt(x); }
  MT_SHARED_CODE static V exp(V x) { return std::exp(x); }
  MT_SHARED_CODE static V log(V x) { return std::log(x); }

  MT_SHARED_CODE static V abs(V x) {
    if constexpr (std::is_floating_point_v<V>) {
      return std::fabs(x);
    } else if constexpr (std::is_signed_v<V>) {
      return x < 0 ? static_cast<V>(0 - static_cast<std::make_unsigned_t<V>>(x)) : x;
    } else {
      return x;
    }
  }

  // The rest is for floating types only.

  using Bits = std::conditional_t<sizeof(V) == 4, std::uint32_t, std::uint64_t>;

  /// Whether `multiply_add` rounds only once.
#if defined(__CUDACC__) || defined(FP_FAST_FMA)
  static constexpr bool is_fused = true;
#else
  static constexpr bool is_fused = false;
#endif

  MT_SHARED_CODE static V multiply_add(V a, V b, V c) { return is_fused ? std::fma(a, b, c) : a * b + c; }
  MT_SHARED_CODE static V at_most(V x, V limit) { return limit < x ? limit : x; }
  MT_SHARED_CODE static V at_least(V x, V limit) { return limit > x ? limit : x; }
  MT_SHARED_CODE static bool any(bool mask) { return mask; }

  MT_SHARED_CODE static Bits to_bits(V x) {
    Bits bits;
    std::memcpy(&bits, &x, sizeof bits);
    return bits;
  }

  MT_SHARED_CODE static V from_bits(Bits bits) {
    V x;
    std::memcpy(&x, &bits, sizeof x);
    return x;
  }

  /// `Function::apply` of floats, computed in double.
  template <class Function, class... Floats>
  MT_SHARED_CODE static V in_double(Floats... x) {
    return static_cast<V>(Function::apply(static_cast<double>(x)...));
  }

  /// `result`, but `Function::exact(x)` in the lanes that are `faulty`, which should be rare.
  template <class Function>
  MT_SHARED_CODE static V mend(V result, bool faulty, V x) {
    return faulty ? static_cast<V>(Function::exact(x)) : result;
  }
};

template <class V>
using scalar_t = typename Lanes<V>::Scalar;

template <class V>
using mask_t = typename Lanes<V>::Mask;

/// As many lanes as `V`, but of double if its own are float.
template <class V>
using wide_t = typename Lanes<V>::Wide;

// Variables, because device code may not call the functions of numeric_limits.

template <class T>
inline constexpr T highest =
    std::numeric_limits<T>::has_infinity ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();

template <class T>
inline constexpr T lowest =
    std::numeric_limits<T>::has_infinity ? static_cast<T>(-highest<T>) : std::numeric_limits<T>::min();

/// Select, never multiply by a mask: a hidden NaN times zero is still NaN.
template <class V>
MT_SHARED_CODE V select(mask_t<V> mask, V if_true, V if_false) {
  return Lanes<V>::select(mask, if_true, if_false);
}

/// `x` where `mask` is true, else zero.
template <class V>
MT_SHARED_CODE V keep(mask_t<V> mask, V x) {
  return Lanes<V>::keep(mask, x);
}

template <class V>
MT_SHARED_CODE mask_t<V> is_nan(V x) {
  if constexpr (std::is_floating_point_v<scalar_t<V>>) {
    return x != x;  // NOLINT(misc-redundant-expression)
  } else {
    return mask_t<V>(false);
  }
}

}  // namespace mt::math
