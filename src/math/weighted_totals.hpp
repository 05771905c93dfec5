// The aggregators (see `aggregators.hpp`) of weighted means: the sums of `x * weight` and of the weights, which are the
// reduction's second input.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "math/aggregators.hpp"
#include "math/wide_totals.hpp"

namespace mt::math {

/// Plain sums in double, whose range holds any product of floats, but not of doubles.
template <class T>
struct WeightedTotal {
  using Input = T;
  using Lane = T;

  static constexpr Extra extra = Extra::second;
  static constexpr bool lanes_add_up = true;

  template <class V>
  struct Running {
    wide_t<V> products = wide_t<V>(0);
    wide_t<V> weights = wide_t<V>(0);
    V count = V(0);

    MT_SHARED_CODE void add(V x, mask_t<V> specified, V weight) {
      products = Lanes<V>::add_product(products, Lanes<V>::widen(x), Lanes<V>::widen(weight));
      weights += Lanes<V>::widen(weight);
      count = counted(count, specified);
    }

    template <class Pick>
    MT_SHARED_CODE Running<Lane> lane(Pick pick) const {
      return {pick(products), pick(weights), pick(count)};
    }
  };

  struct State {
    double products;
    double weights;
    index_t count;

    MT_SHARED_CODE void merge(const State& other) {
      products += other.products;
      weights += other.weights;
      count += other.count;
    }

    [[nodiscard]] MT_SHARED_CODE double mean() const { return products / weights; }
  };

  MT_SHARED_CODE static State close(const Running<Lane>& run, index_t /*first*/, index_t /*distance*/) {
    return {run.products, run.weights, static_cast<index_t>(run.count)};
  }
};

/// Of doubles or 64-bit integers, with weights that are doubles. Products above `edge` or below its reciprocal are
/// summed apart, with both factors moved towards 1 by `2^shift`.
///
/// An integer is cut into a *head* of 27 bits and a *tail*, whose products are summed apart too. So it is not rounded,
/// and with small whole weights neither are the sums.
template <class T>
struct BandedWeightedTotal {
  using Input = T;
  using Lane = double;

  static constexpr Extra extra = Extra::second;
  static constexpr bool lanes_add_up = true;
  static constexpr double edge = 0x1p900;
  static constexpr int shift = 640;
  static constexpr double scale = 0x1p640;

  template <class V>
  struct Running {
    V middle = V(0);
    V tails = V(0);
    BandedTotal::Running<V> weights = {};
    V small = V(0);
    V large = V(0);

    MT_SHARED_CODE void add(V x, mask_t<V> specified, V weight) {
      const V value = rounded(x);
      const V size = Lanes<V>::abs(value * weight);
      // A factor that is infinite stays in the middle, since scaling could make the other one zero.
      const V infinity(highest<double>);
      const mask_t<V> is_large = size > V(double{edge});
      const mask_t<V> is_small = size < V(1 / edge) && value != V(0) && weight != V(0);
      V middle_weight = weight;
      if (Lanes<V>::any(is_large || is_small)) {
        const mask_t<V> shrinks = is_large && Lanes<V>::abs(value) < infinity && Lanes<V>::abs(weight) < infinity;
        large += (keep(shrinks, value) * V(1 / scale)) * (keep(shrinks, weight) * V(1 / scale));
        small += (keep(is_small, value) * V(double{scale})) * (keep(is_small, weight) * V(double{scale}));
        middle_weight = keep(!(shrinks || is_small), weight);
      }
      add_product(x, middle_weight);
      weights.add(weight, specified, V(0));
    }

    template <class Pick>
    MT_SHARED_CODE Running<Lane> lane(Pick pick) const {
      return {pick(middle), std::is_integral_v<T> ? pick(tails) : 0, weights.lane(pick), pick(small), pick(large)};
    }

    MT_SHARED_CODE static V rounded(V x) {
      if constexpr (std::is_integral_v<T>) {
        const Pair<V> halves = split_integer(x, std::is_signed_v<T>);
        return halves.high + halves.low;
      } else {
        return x;
      }
    }

    MT_SHARED_CODE void add_product(V x, V weight) {
      if constexpr (std::is_integral_v<T>) {
        const Pair<V> halves = split_integer(x, std::is_signed_v<T>);
        x = Lanes<V>::from_bits(Lanes<V>::to_bits(rounded(x)) & typename Lanes<V>::Bits(~std::uint64_t{0} << 26U));
        tails = Lanes<V>::add_product(tails, (halves.high - x) + halves.low, weight);
      }
      middle = Lanes<V>::add_product(middle, x, weight);
    }
  };

  struct State {
    double small;
    double middle;
    double tails;
    double large;
    BandedTotal::State weights;
    index_t count;

    MT_SHARED_CODE void merge(const State& other) {
      small += other.small;
      middle += other.middle;
      tails += other.tails;
      large += other.large;
      weights.merge(other.weights);
      count += other.count;
    }

    [[nodiscard]] MT_SHARED_CODE double mean() const {
      const double products = middle + tails;
      const bool is_ordinary = small == 0 && large == 0 && weights.total.high == 0;
      if (is_ordinary && std::fabs(products) / edge <= std::fabs(weights.total.low))
        return products / weights.total.low;
      const int band = large != 0 ? 1 : (products != 0 ? 0 : -1);
      const double above =
          band > 0 ? large + products / scale / scale : (band == 0 ? products + small / scale / scale : small);
      int above_exponent = 0;
      int below_exponent = 0;
      const double ratio = std::frexp(above, &above_exponent) / std::frexp(weights.total.in_units(), &below_exponent);
      const int exponent = above_exponent + 2 * band * shift - below_exponent - std::ilogb(weights.total.unit());
      // A mean of the largest doubles may be rounded just past them.
      const double half = std::fabs(std::ldexp(ratio, exponent - 1));
      const bool is_just_past = half >= 0x1p1023 && half < 0x1.0000000001p1023;
      return is_just_past ? std::copysign(0x1.fffffffffffffp1023, ratio) : std::ldexp(ratio, exponent);
    }
  };

  MT_SHARED_CODE static State close(const Running<Lane>& run, index_t /*first*/, index_t /*distance*/) {
    const BandedTotal::State weights = BandedTotal::close(run.weights, 0, 1);
    return {run.small, run.middle, run.tails, run.large, weights, weights.count};
  }
};

}  // namespace mt::math
