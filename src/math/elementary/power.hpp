// The functor for powers.
#pragma once

#include <type_traits>

#include "math/elementary/exponential.hpp"
#include "math/elementary/floating.hpp"
#include "math/elementary/rounding.hpp"
#include "math/functor.hpp"

namespace mt::math {

/// `((2 * atanh(s) / s - 2) / z - 2 / 3) / z`, where `z = s^2`, for `s` up to 0.1716.
template <class V>
MT_SHARED_CODE V precise_log_series(V z) {
  return polynomial(z, 0.4000000000000226, 0.2857142857009635, 0.22222222520514215, 0.18181784314079258,
                    0.15386759831805866, 0.13256758241113656, 0.1319689241208867);
}

/// `log(x)` for a positive finite double, with a dozen bits to spare: a power magnifies its error by up to 745.
template <class V>
MT_SHARED_CODE Pair<V> precise_log(V x) {
  const Decomposed<V> parts = decompose(x);
  const Pair<V> divisor = exact_sum(V(2), parts.fraction);
  const V inverse = V(1) / divisor.high;
  const V quotient = parts.fraction * inverse;
  const Pair<V> back = pair_product(divisor, quotient);
  const Pair<V> s{quotient, ((parts.fraction - back.high) - back.low) * inverse};

  const Pair<V> z = pair_product(Pair<V>{s.high, s.low + s.low}, s.high);
  Pair<V> series = exact_sum(constant<V>(2.0 / 3), (z.high + z.low) * precise_log_series(z.high));
  series.low = series.low + constant<V>(0x1.5555555555555p-55);
  const Pair<V> higher_terms = pair_product(pair_product(z, s), series);

  const Pair<V> leading = exact_sum(parts.exponent * log_of_two<V>().high, s.high + s.high);
  const Pair<V> sum = exact_sum(leading.high, higher_terms.high);
  const V rest = (leading.low + sum.low) + multiply_add(s.low, V(2), higher_terms.low);
  return exact_sum(sum.high, multiply_add(parts.exponent, log_of_two<V>().low, rest));
}

/// The power of floats that were widened to double, which has the bits to spare and takes fewer steps than pairs.
struct WidenedPower {
  template <class V>
  MT_SHARED_CODE static V apply(V base, V exponent) {
    const Decomposed<V> parts = decompose_normal(base);
    const V s = parts.fraction / (V(2) + parts.fraction);
    // 2 * atanh(s) / (s * log(2))
    const V log_ratio = polynomial(s * s, 2.8853900817901703, 0.9617966732464716, 0.5770836019850268,
                                   0.4116717465874788, 0.3407474447662885);
    const V binary_log = at_least(at_most(exponent * multiply_add(s, log_ratio, parts.exponent), V(200)), V(-200));
    const V n = nearest_multiple(binary_log, V(1));
    // 2^r, for r within 1/2 of zero
    return power_of_two(n) * polynomial(binary_log - n, 1, 0.6931472028572724, 0.24022647914921988, 0.05550332472407538,
                                        0.0096184372128815, 0.0013398873166653588, 0.00015353397704284333);
  }
};

/// For a positive finite `base`.
template <class V>
MT_SHARED_CODE V positive_power(V base, V exponent) {
  if constexpr (is_single<V>) {
    return Lanes<V>::template in_double<WidenedPower>(base, exponent);
  } else {
    const Pair<V> product = pair_product(precise_log(base), exponent);
    const V high = at_least(at_most(product.high, exponential_limit<V>()), V(0) - exponential_limit<V>());
    return exponential(Pair<V>{high, math::keep<V>(high == product.high, product.low)});
  }
}

/// C's power for a base that is not positive and finite, given `power` for its magnitude if that is.
template <class V>
MT_SHARED_CODE V unusual_power(V base, V exponent, V power) {
  const V size = magnitude(base);
  const mask_t<V> is_zero = size == V(0);
  const mask_t<V> is_extreme = is_zero || size == V(infinite<V>);
  const V extreme = math::keep<V>(is_zero != (exponent > V(0)), V(infinite<V>));
  V result = math::select<V>(is_extreme, extreme, power);

  const V half = exponent * constant<V>(0.5);
  const mask_t<V> is_whole = Round::apply(exponent) == exponent;
  result = math::select<V>(is_whole && Round::apply(half) != half, times_sign_of(result, base), result);
  const mask_t<V> has_no_value = (base < V(0) && !is_extreme && !is_whole) || is_nan(base) || is_nan(exponent);
  return math::select<V>(exponent == V(0), V(1), math::select<V>(has_no_value, V(undefined<V>), result));
}

template <class V>
MT_SHARED_CODE V floating_power(V base, V exponent) {
  // Squares are the commonest power and the cheapest. A gap arrives as a base of 1, whose every power is its square.
  const mask_t<V> is_square = exponent == V(2) || base == V(1);
  if (!Lanes<V>::any(!is_square)) return base * base;

  // Any base but 1 is out of range long before this exponent, and nothing overflows on the way.
  const V bounded = at_least(at_most(exponent, constant<V>(0x1p70)), constant<V>(-0x1p70));
  V power = positive_power(magnitude(base), bounded);
  if (const mask_t<V> usual = base > V(0) && base < V(infinite<V>); Lanes<V>::any(!usual)) {
    power = math::select<V>(usual, power, unusual_power(base, exponent, power));
  }
  const V factor = math::keep<V>(is_square, base);
  return math::select<V>(is_square, factor * factor, power);
}

/// It wraps, and gives 0 for a negative exponent, where the operation makes a gap.
template <class T>
MT_SHARED_CODE T integer_power(T base, T exponent) {
  if constexpr (std::is_signed_v<T>) {
    if (exponent < 0) return 0;
  }
  using Unsigned = std::make_unsigned_t<T>;
  Unsigned power = 1;
  auto square = static_cast<Unsigned>(base);
  for (auto rest = static_cast<Unsigned>(exponent); rest != 0; rest >>= 1U) {
    if ((rest & 1U) != 0) power *= square;
    square *= square;
  }
  return static_cast<T>(power);
}

struct Pow : CostlyFunctor<2, Domain::numbers> {
  template <class V>
  MT_SHARED_CODE static V apply(V base, V exponent) {
    if constexpr (std::is_integral_v<V>) {
      return integer_power(base, exponent);
    } else {
      return floating_power(base, exponent);
    }
  }
};

}  // namespace mt::math
