// Functors for the error function and its complement.
#pragma once

#include "math/elementary/exponential.hpp"
#include "math/elementary/floating.hpp"
#include "math/functor.hpp"

namespace mt::math {

/// `erf(x) / x - 1`, where `z = x^2`, for `x` up to 1.
template <class V>
MT_SHARED_CODE V erf_series(V z) {
  if constexpr (is_single<V>) {
    return polynomial(z, 0.12837917, -0.37612626, 0.112835852, -0.026853813, 0.005188329, -0.00080102077, 7.85391e-05);
  } else {
    return polynomial(z, 0.12837916709551256, -0.3761263890318352, 0.1128379167094418, -0.02686617064311099,
                      0.005223977606115893, -0.0008548325929233256, 0.00012055293575371127, -1.4924712285594142e-05,
                      1.6447131494151913e-06, -1.6206313947609066e-07, 1.371098403123548e-08, -7.779479753802644e-10);
  }
}

/// `(1 + 2 * x) * exp(x^2) * erfc(x) - 1`, which stays between 0 and 0.3, where `u = x / (x + 3) - 1 / 2`.
template <class V>
MT_SHARED_CODE V erfc_series(V u) {
  if constexpr (is_single<V>) {
    return polynomial(u, 0.25300806, -0.2712423, -0.19024957, 1.0371711, -1.9083368, 2.1854693, -1.52302, 0.3285924,
                      0.5123092, -0.398141221, -0.27438943);
  } else {
    return polynomial(u, 0.25300805826972966, -0.2712422122491612, -0.19024917741379901, 1.0371612696215549,
                      -1.908378614645823, 2.1858568750779472, -1.5213129547085387, 0.32376214812020027,
                      0.4835047273217066, -0.39927397588313407, -0.1076834766662235, 0.25620042642438257,
                      0.020269605226704804, -0.16462372413517076, -0.01193527416913873, 0.11344181576053095,
                      0.02292414534330663, -0.07895635404567888, -0.03439250343489866, 0.047175584884300126,
                      0.034060114695799386, -0.016612733311707643, -0.016634061844316133);
  }
}

/// `erfc(x)`, for `x` from 0 to where it underflows.
template <class V>
MT_SHARED_CODE V upper_tail(V x) {
  // The exponential would magnify the rounding of the square by the square itself.
  const V bell = exponential(exact_product(x, V(0) - x));
  return multiply_add(bell, erfc_series(x / (x + V(3)) - constant<V>(0.5)), bell) / multiply_add(x, V(2), V(1));
}

/// `upper_tail`, but only as accurate as `1 - erfc(x)` needs, for `x` from 0.875 to where that rounds to 1.
template <class V>
MT_SHARED_CODE V rough_upper_tail(V x) {
  if constexpr (is_single<V>) {
    return scaled_exponential<0>(polynomial(x - V(1), -1.8496056, -2.6389678, -0.8431014, -0.041557085, 0.009944839,
                                            -0.0018277024, 0.00017502127));
  } else {
    return upper_tail(x);
  }
}

struct Erf : Functor<1, Domain::floating> {
  template <class V>
  MT_SHARED_CODE static V apply(V x) {
    // By here it rounds to 1.
    const V size = at_most(magnitude(x), constant<V>(4, 6));
    const mask_t<V> far = size > constant<V>(0.875);
    const V near = multiply_add(size, erf_series(size * size), size);
    return times_sign_of(Lanes<V>::any(far) ? math::select<V>(far, V(1) - rough_upper_tail(size), near) : near, x);
  }
};

struct Erfc : Functor<1, Domain::floating> {
  template <class V>
  MT_SHARED_CODE static V apply(V x) {
    const V size = at_most(magnitude(x), constant<V>(10.1, 27.3));
    V tail = upper_tail(size);
    // Nothing cancels here, and there are fewer roundings.
    if (const mask_t<V> near = size < constant<V>(0.75); Lanes<V>::any(near)) {
      const V small = math::keep<V>(near, size);
      tail = math::select<V>(near, (V(1) - small) - small * erf_series(small * small), tail);
    }
    return math::select<V>(x < V(0), V(2) - tail, tail);
  }
};

}  // namespace mt::math
