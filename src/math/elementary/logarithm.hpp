// Functors for the functions that are made from the logarithm.
#pragma once

#include "math/elementary/floating.hpp"
#include "math/functor.hpp"

namespace mt::math {

/// `(2 * atanh(s) / s - 2) / z`, where `z = s^2`, for `s` up to 0.1716.
template <class V>
MT_SHARED_CODE V log_series(V z) {
  if constexpr (is_single<V>) {
    return polynomial(z, 0.66666777, 0.39977523, 0.29872283);
  } else {
    return polynomial(z, 0.6666666666666735, 0.39999999999413105, 0.285714287427702, 0.2222219853083665,
                      0.18183566676715926, 0.15313986794817286, 0.1479662218626279);
  }
}

/// `f - log(1 + f)`, for the fraction of a decomposed value.
template <class V>
MT_SHARED_CODE V log_shortfall(V f) {
  // With s = f / (2 + f), the logarithm is 2 * atanh(s), and 2 * s is f - s * f.
  const V s = f / (V(2) + f);
  const V z = s * s;
  return s * (f - z * log_series(z));
}

/// `result` where `x` is positive and finite, and elsewhere C's logarithm of `x`.
template <class V>
MT_SHARED_CODE V within_log_domain(V x, V result) {
  const mask_t<V> ordinary = x > V(0) && x < V(infinite<V>);
  if (!Lanes<V>::any(!ordinary)) return result;
  const V special = math::select<V>(x == V(0), V(-infinite<V>), math::select<V>(x < V(0), V(undefined<V>), x));
  return math::select<V>(ordinary, result, special);
}

/// The logarithm to any base, given the logarithms of 2 and of e to that base. Its error is so small that powers of the
/// base give whole numbers.
template <class V>
MT_SHARED_CODE V logarithm(V x, Pair<V> of_two, Pair<V> of_e) {
  const Decomposed<V> parts = decompose(x);
  const Pair<V> scaled = pair_product(Pair<V>{parts.fraction, V(0) - log_shortfall(parts.fraction)}, of_e.high);
  const Pair<V> sum = exact_sum(parts.exponent * of_two.high, scaled.high);
  const V rest = multiply_add(parts.exponent, of_two.low, multiply_add(parts.fraction, of_e.low, sum.low));
  return within_log_domain(x, sum.high + (rest + scaled.low));
}

/// `log(1 + x) + doublings * log(2)`.
template <class V>
MT_SHARED_CODE V log_of_one_plus(V x, V doublings) {
  const V sum = V(1) + x;
  const Decomposed<V> parts = decompose_normal(sum);
  const V exponent = parts.exponent + doublings;
  const V lost = (x - (sum - V(1))) / sum;
  const V rest = multiply_add(exponent, log_of_two<V>().low, lost) - log_shortfall(parts.fraction);
  return within_log_domain(sum, multiply_add(exponent, log_of_two<V>().high, parts.fraction + rest));
}

struct Log2 : Functor<1, Domain::floating> {
  template <class V>
  MT_SHARED_CODE static V apply(V x) {
    return logarithm(x, Pair<V>{V(1), V(0)},
                     Pair<V>{constant<V>(0x1.71547652b82fep+0), constant<V>(0x1.4ae0cp-26, 0x1.777d0ffda0d24p-56)});
  }
};

struct Log10 : Functor<1, Domain::floating> {
  template <class V>
  MT_SHARED_CODE static V apply(V x) {
    const Pair<V> of_two{constant<V>(0x1.344p-2, 0x1.34413509f8p-2),
                         constant<V>(0x1.3509f8p-18, -0x1.80433b83b532ap-44)};
    const Pair<V> of_e{constant<V>(0x1.bcb7b1526e50ep-2), constant<V>(-0x1.5b235ep-27, 0x1.95355baaafad3p-57)};
    return logarithm(x, of_two, of_e);
  }
};

struct Log1p : Functor<1, Domain::floating> {
  template <class V>
  MT_SHARED_CODE static V apply(V x) {
    return math::select<V>(x == V(0), x, log_of_one_plus(x, V(0)));
  }
};

/// From here up, asinh and acosh are `log(2 * x)`. Below it, `x * x` cannot overflow.
inline constexpr double far_from_vertex = 0x1p60;

struct Asinh : Functor<1, Domain::floating> {
  template <class V>
  MT_SHARED_CODE static V apply(V x) {
    const V size = magnitude(x);
    const mask_t<V> far = size > constant<V>(far_from_vertex);
    const V near = math::keep<V>(!far, size);
    const V square = near * near;
    const V excess = size + square / (V(1) + Lanes<V>::sqrt(V(1) + square));
    return times_sign_of(log_of_one_plus(excess, math::keep<V>(far, V(1))), x);
  }
};

struct Acosh : Functor<1, Domain::floating> {
  template <class V>
  MT_SHARED_CODE static V apply(V x) {
    const mask_t<V> far = x > constant<V>(far_from_vertex);
    const V above = math::select<V>(x < V(1), V(undefined<V>), x - V(1));
    const V near = math::keep<V>(!far, above);
    const V excess = above + Lanes<V>::sqrt(multiply_add(near, near, near + near));
    return log_of_one_plus(excess, math::keep<V>(far, V(1)));
  }
};

struct Atanh : Functor<1, Domain::floating> {
  template <class V>
  MT_SHARED_CODE static V apply(V x) {
    const mask_t<V> pole = magnitude(x) == V(1);
    const V size = math::keep<V>(!pole, magnitude(x));
    // 2 * size / (1 - size), with the rounding errors confined to the smaller term.
    const V twice = size + size;
    const V result = constant<V>(0.5) * log_of_one_plus(twice + twice * size / (V(1) - size), V(0));
    const V outside = math::select<V>(pole, V(infinite<V>), V(undefined<V>));
    return times_sign_of(math::select<V>(magnitude(x) < V(1), result, outside), x);
  }
};

}  // namespace mt::math
