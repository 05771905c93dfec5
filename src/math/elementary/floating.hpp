// What the elementary functions are built from: signs, exponents, polynomials and numbers of twice the precision.
//
// Each function is written once, for a batch or a single value of float or double. A lane's result never depends on
// its neighbours: branches only skip work whose result no lane would select. Gaps reach a function as ones, so that
// argument must raise no floating-point exception.
//
// The polynomials are minimax fits for the relative error of the function that they serve.
#pragma once

#include <limits>
#include <type_traits>

#include "math/lanes.hpp"

namespace mt::math {

template <class V>
inline constexpr bool is_single = std::is_same_v<scalar_t<V>, float>;

template <class V>
inline constexpr int fraction_bits = is_single<V> ? 23 : 52;

template <class V>
inline constexpr int exponent_bias = is_single<V> ? 127 : 1023;

template <class V>
inline constexpr int sign_position = is_single<V> ? 31 : 63;

template <class V>
inline constexpr scalar_t<V> infinite = highest<scalar_t<V>>;

template <class V>
inline constexpr scalar_t<V> undefined = std::numeric_limits<scalar_t<V>>::quiet_NaN();

template <class V>
inline constexpr scalar_t<V> smallest_normal = std::numeric_limits<scalar_t<V>>::min();

/// From here up every value is a whole number.
template <class V>
inline constexpr scalar_t<V> first_without_fraction = is_single<V> ? 0x1p23 : 0x1p52;

/// Adding this rounds a small number of either sign to a whole one, and leaves that in the lowest bits of the sum.
template <class V>
inline constexpr scalar_t<V> rounder = 1.5 * first_without_fraction<V>;

template <class V>
MT_SHARED_CODE V constant(double value) {
  return V(static_cast<scalar_t<V>>(value));
}

/// Whichever of the two suits the precision of `V`.
template <class V>
MT_SHARED_CODE V constant(double for_float, double for_double) {
  return constant<V>(is_single<V> ? for_float : for_double);
}

template <class V>
MT_SHARED_CODE auto bits_of(V x) {
  return Lanes<V>::to_bits(x);
}

template <class V>
MT_SHARED_CODE V magnitude(V x) {
  return Lanes<V>::abs(x);
}

/// `x`, negated where `sign` has its sign bit set.
template <class V>
MT_SHARED_CODE V times_sign_of(V x, V sign) {
  return Lanes<V>::from_bits(bits_of(x) ^ (bits_of(sign) & bits_of(constant<V>(-0.0))));
}

/// `a * b + c`, with one rounding or two.
template <class V>
MT_SHARED_CODE V multiply_add(V a, V b, V c) {
  return Lanes<V>::multiply_add(a, b, c);
}

/// The smaller of the two. This and `at_least` return a NaN in `x` as it is.
template <class V>
MT_SHARED_CODE V at_most(V x, V limit) {
  return Lanes<V>::at_most(x, limit);
}

template <class V>
MT_SHARED_CODE V at_least(V x, V limit) {
  return Lanes<V>::at_least(x, limit);
}

/// The whole number nearest to `x * factor`, which must be small beside `rounder`.
template <class V>
MT_SHARED_CODE V nearest_multiple(V x, V factor) {
  return multiply_add(x, factor, V(rounder<V>)) - V(rounder<V>);
}

/// 2 to the whole power `n`, which must give a normal number.
template <class V>
MT_SHARED_CODE V power_of_two(V n) {
  return Lanes<V>::from_bits(bits_of(n + V(rounder<V> + exponent_bias<V>)) << fraction_bits<V>);
}

/// The value `2^exponent * (1 + fraction)`, where `1 + fraction` is between the roots of 1/2 and 2.
template <class V>
struct Decomposed {
  V exponent;
  V fraction;
};

/// For a positive normal `x`. Any other gives finite parts that mean nothing.
template <class V>
MT_SHARED_CODE Decomposed<V> decompose_normal(V x) {
  const auto one = bits_of(V(1));
  const auto biased = (bits_of(x) + (one - bits_of(constant<V>(0.7071067811865476)))) >> fraction_bits<V>;
  const V exponent = Lanes<V>::from_bits(biased | bits_of(V(rounder<V>))) - V(rounder<V> + exponent_bias<V>);
  return {exponent, Lanes<V>::from_bits(bits_of(x) + one - (biased << fraction_bits<V>)) - V(1)};
}

/// For a positive finite `x`.
template <class V>
MT_SHARED_CODE Decomposed<V> decompose(V x) {
  const mask_t<V> subnormal = x < V(smallest_normal<V>);
  if (!Lanes<V>::any(subnormal)) return decompose_normal(x);
  const Decomposed<V> parts = decompose_normal(x * math::select<V>(subnormal, V(first_without_fraction<V>), V(1)));
  return {parts.exponent - math::keep<V>(subnormal, V(fraction_bits<V>)), parts.fraction};
}

/// Horner's rule in `square`, two terms at a time, which halves the chain of steps that wait for each other.
template <class V, class... Rest>
MT_SHARED_CODE V paired_terms(V x, V square, double first, double second, Rest... rest) {
  const V pair = multiply_add(x, constant<V>(second), constant<V>(first));
  if constexpr (sizeof...(rest) == 0) {
    return pair;
  } else if constexpr (sizeof...(rest) == 1) {
    return multiply_add(square, constant<V>(rest...), pair);
  } else {
    return multiply_add(square, paired_terms(x, square, rest...), pair);
  }
}

/// The coefficients start with the constant term, which is added last so that it is rounded only once.
template <class V, class... Rest>
MT_SHARED_CODE V polynomial(V x, double first, Rest... rest) {
  return multiply_add(x, paired_terms(x, x * x, rest...), constant<V>(first));
}

/// The value `high + low`, where `low` holds what `high` has no room for.
template <class V>
struct Pair {
  V high;
  V low;
};

/// The sum and its rounding error (Dekker's Fast2Sum). It is exact if `larger` is the larger in magnitude, or a
/// multiple of the last place of `smaller`.
template <class V>
MT_SHARED_CODE Pair<V> exact_sum(V larger, V smaller) {
  const V sum = larger + smaller;
  return {sum, (larger - sum) + smaller};
}

/// The upper and lower halves of the digits of `x`, any two of which multiply with next to no rounding.
template <class V>
MT_SHARED_CODE Pair<V> halves(V x) {
  constexpr int dropped = (fraction_bits<V> + 2) / 2;
  const V high = Lanes<V>::from_bits((bits_of(x) >> dropped) << dropped);
  return {high, x - high};
}

/// The product and its rounding error.
template <class V>
MT_SHARED_CODE Pair<V> exact_product(V a, V b) {
  if constexpr (Lanes<V>::is_fused) {
    // Not a * b, which a compiler may fuse into a later sum, where the rounding error would then count twice.
    const V product = multiply_add(a, b, V(0));
    return {product, multiply_add(a, b, V(0) - product)};
  } else {
    const V product = a * b;
    const Pair<V> x = halves(a);
    const Pair<V> y = halves(b);
    return {product, (((x.high * y.high - product) + x.high * y.low) + x.low * y.high) + x.low * y.low};
  }
}

template <class V>
MT_SHARED_CODE Pair<V> pair_product(Pair<V> a, V b) {
  const Pair<V> product = exact_product(a.high, b);
  return {product.high, multiply_add(a.low, b, product.low)};
}

template <class V>
MT_SHARED_CODE Pair<V> pair_product(Pair<V> a, Pair<V> b) {
  const Pair<V> product = pair_product(a, b.high);
  return {product.high, multiply_add(a.high, b.low, product.low)};
}

/// With 9 or more zeros at the end of `high`, so that its product with any exponent is exact.
template <class V>
MT_SHARED_CODE Pair<V> log_of_two() {
  return {constant<V>(0x1.62e4p-1, 0x1.62e42fefa4p-1), constant<V>(0x1.7f7d1cp-20, -0x1.8432a1b0e2634p-43)};
}

template <class V>
MT_SHARED_CODE Pair<V> half_pi() {
  return {constant<V>(0x1.921fb54442d18p+0), constant<V>(-0x1.777a5cp-25, 0x1.1a62633145c07p-54)};
}

}  // namespace mt::math
