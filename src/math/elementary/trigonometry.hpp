// Functors for the circular functions and their inverses.
#pragma once

#include "math/elementary/angle.hpp"
#include "math/elementary/floating.hpp"
#include "math/functor.hpp"

namespace mt::math {

/// `(sin(r) / r - 1) / z`, where `z = r^2`, for `r` up to 0.8.
template <class V>
MT_SHARED_CODE V sin_series(V z) {
  if constexpr (is_single<V>) {
    return polynomial(z, -0.16666654, 0.00833209, -0.00019505242);
  } else {
    return polynomial(z, -0.16666666666666624, 0.008333333333320224, -0.00019841269828003343, 2.7557313051140565e-06,
                      -2.5050655848218872e-08, 1.589077347949723e-10);
  }
}

/// `((cos(r) - 1) / z + 1 / 2) / z`, where `z = r^2`, for `r` up to 0.8.
template <class V>
MT_SHARED_CODE V cos_series(V z) {
  if constexpr (is_single<V>) {
    return polynomial(z, 0.04166664, -0.0013887194, 2.4419204e-05);
  } else {
    return polynomial(z, 0.041666666666666574, -0.0013888888888869805, 2.4801587286802596e-05, -2.755731358305344e-07,
                      2.087561933122638e-09, -1.1354297452487341e-11);
  }
}

template <class V>
MT_SHARED_CODE V sin_of_rest(Pair<V> r) {
  const V z = r.high * r.high;
  return r.high + multiply_add(r.high * z, sin_series(z), r.low);
}

template <class V>
MT_SHARED_CODE V cos_of_rest(Pair<V> r) {
  const V z = r.high * r.high;
  const Pair<V> leading = exact_sum(V(1), z * constant<V>(-0.5));
  return leading.high + multiply_add(z * z, cos_series(z), leading.low - r.high * r.low);
}

/// A value whose sign is the given bit of the number of quarter turns.
template <class V>
MT_SHARED_CODE V turn_bit(V turns, int bit) {
  return Lanes<V>::from_bits(bits_of(turns) << (sign_position<V> - bit));
}

template <class V>
MT_SHARED_CODE mask_t<V> is_odd(V turns) {
  return times_sign_of(V(1), turn_bit(turns, 0)) < V(0);
}

/// The functor for an odd or even `Function::of(angle)`, which is given no negative angle.
template <class Function, bool IsOdd>
struct Periodic : Functor<1, Domain::floating> {
  MT_SHARED_CODE static double exact(double huge) { return Function::of(reduce_huge_angle(huge)); }

  template <class V>
  MT_SHARED_CODE static V apply(V x) {
    const V size = magnitude(x);
    const mask_t<V> is_huge = size >= V(huge_angle<V>) && size < V(infinite<V>);
    V result = Function::of(reduce_angle(size));
    if constexpr (!is_single<V>) {
      result = Lanes<V>::template mend<Periodic>(result, is_huge, size);
    } else if (Lanes<V>::any(is_huge)) {
      // Most angles that are huge for float are not for double, and so stay in batches.
      result = math::select<V>(is_huge, Lanes<V>::template in_double<Periodic>(size), result);
    }
    return IsOdd ? times_sign_of(result, x) : result;
  }
};

struct Sine {
  template <class V>
  MT_SHARED_CODE static V of(Angle<V> angle) {
    const V value = math::select<V>(is_odd(angle.turns), cos_of_rest(angle.rest), sin_of_rest(angle.rest));
    return times_sign_of(value, turn_bit(angle.turns, 1));
  }
};

struct Cosine {
  template <class V>
  MT_SHARED_CODE static V of(Angle<V> angle) {
    return Sine::of(Angle<V>{angle.turns + V(1), angle.rest});
  }
};

struct Tangent {
  template <class V>
  MT_SHARED_CODE static V of(Angle<V> angle) {
    const V sine = sin_of_rest(angle.rest);
    const V cosine = cos_of_rest(angle.rest);
    const mask_t<V> odd = is_odd(angle.turns);
    return math::select<V>(odd, V(0) - cosine, sine) / math::select<V>(odd, sine, cosine);
  }
};

using Sin = Periodic<Sine, true>;
using Cos = Periodic<Cosine, false>;
using Tan = Periodic<Tangent, true>;

/// `turns * pi / 2 + factor * angle`, where `turns` is 0, 1 or 2 and `factor` is a power of two of either sign.
template <class V>
MT_SHARED_CODE V from_quarter_turns(V turns, V factor, Pair<V> angle) {
  const Pair<V> sum = exact_sum(turns * half_pi<V>().high, factor * angle.high);
  return sum.high + multiply_add(factor, angle.low, multiply_add(turns, half_pi<V>().low, sum.low));
}

/// `(asin(s) / s - 1) / z`, where `z = s^2`, for `s` up to 1/2.
template <class V>
MT_SHARED_CODE V asin_series(V z) {
  if constexpr (is_single<V>) {
    return polynomial(z, 0.16666754, 0.0749524195, 0.045477086, 0.02414764, 0.04221851);
  } else {
    return polynomial(z, 0.16666666666666763, 0.07499999999970265, 0.0446428571751132, 0.030381942684127652,
                      0.022372215643077526, 0.017351600440448704, 0.01398095688671602, 0.011397816030439347,
                      0.010786291430250393, 0.00368398357046703, 0.02176111280421411, -0.021073794582267442,
                      0.03267463494389602);
  }
}

/// `asin(size)`, but half of `acos(size)` where `size` is `steep`: above 1/2.
template <class V>
MT_SHARED_CODE Pair<V> small_arc(V size, mask_t<V> steep) {
  const V z = math::select<V>(steep, (V(1) - size) * constant<V>(0.5), size * size);
  const V s = math::select<V>(steep, Lanes<V>::sqrt(z), size);
  return {s, s * z * asin_series(z)};
}

struct Asin : Functor<1, Domain::floating> {
  template <class V>
  MT_SHARED_CODE static V apply(V x) {
    const mask_t<V> steep = magnitude(x) > constant<V>(0.5);
    const V factor = math::select<V>(steep, V(-2), V(1));
    return times_sign_of(from_quarter_turns(math::keep<V>(steep, V(1)), factor, small_arc(magnitude(x), steep)), x);
  }
};

struct Acos : Functor<1, Domain::floating> {
  template <class V>
  MT_SHARED_CODE static V apply(V x) {
    const mask_t<V> steep = magnitude(x) > constant<V>(0.5);
    const V turns = V(1) - math::keep<V>(steep, times_sign_of(V(1), x));
    const V factor = times_sign_of(math::select<V>(steep, V(2), V(-1)), x);
    return from_quarter_turns(turns, factor, small_arc(magnitude(x), steep));
  }
};

/// `(atan(t) / t - 1) / z`, where `z = t^2`, for `t` up to 1.
template <class V>
MT_SHARED_CODE V atan_series(V z) {
  if constexpr (is_single<V>) {
    return polynomial(z, -0.333333, 0.19998549, -0.14264246, 0.109522072, -0.084035086, 0.05795852, -0.031178713,
                      0.010915046, -0.0017937154);
  } else {
    return polynomial(z, -0.3333333333333307, 0.19999999999951468, -0.14285714282575426, 0.11111111007035095,
                      -0.09090907003148949, 0.07692279841132284, -0.0666640407254869, 0.05880527902996899,
                      -0.05253518942387916, 0.04722323524623673, -0.042191823465736626, 0.0366419793337692,
                      -0.029903966174737867, 0.021984985106190204, -0.013900684144798862, 0.007196591326621027,
                      -0.0028849641493813288, 0.0008313381524141801, -0.00015216444393305036, 1.3225439587747724e-05);
  }
}

/// `atan(t)`, for `t` from 0 to 1.
template <class V>
MT_SHARED_CODE Pair<V> arc_of_slope(V t) {
  const V z = t * t;
  return {t, t * z * atan_series(z)};
}

struct Atan : Functor<1, Domain::floating> {
  template <class V>
  MT_SHARED_CODE static V apply(V x) {
    const V size = magnitude(x);
    const mask_t<V> steep = size > V(1);
    const Pair<V> arc = arc_of_slope(at_most(size, V(1)) / at_least(size, V(1)));
    return times_sign_of(from_quarter_turns(math::keep<V>(steep, V(1)), math::select<V>(steep, V(-1), V(1)), arc), x);
  }
};

struct Atan2 : Functor<2, Domain::floating> {
  template <class V>
  MT_SHARED_CODE static V apply(V y, V x) {
    const V rise = magnitude(y);
    const V run = magnitude(x);
    const mask_t<V> steep = rise > run;
    // Two zeros make a slope of 0, and two infinities a slope of 1.
    const mask_t<V> equal = rise == run;
    const V smaller = math::select<V>(equal, math::keep<V>(rise > V(0), V(1)), math::select<V>(steep, run, rise));
    const V larger = math::select<V>(equal, V(1), math::select<V>(steep, rise, run));

    const V side = times_sign_of(V(1), x);
    const V turns = V(1) - math::keep<V>(!steep, side);
    const V factor = math::select<V>(steep, V(0) - side, side);
    return times_sign_of(from_quarter_turns(turns, factor, arc_of_slope(smaller / larger)), y);
  }
};

}  // namespace mt::math
