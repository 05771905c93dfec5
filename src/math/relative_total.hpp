// The aggregator (see `aggregators.hpp`) of sums whose terms may overflow or underflow: `exp(x)` for logsumexp, and
// `x^p` for p-norms.
//
// No term is ever computed. One of the values, whose term is nearly the largest, is the *origin*, and the sum is held
// as a multiple of its term:
//
//     exp(1000) + exp(999) = exp(1000) * (1 + exp(-1))      origin = 1000, excess = 0.37
//
// The *excess* leaves out the origin's own 1, beside which small terms would be rounded away.
//
// The *distance* of a value is the logarithm of the ratio of its term to the origin's. The `Terms` compute it in the
// lanes where the two values `differ`, and give zero elsewhere. When it exceeds a margin, that value becomes the origin
// and the excess is rescaled.
#pragma once

#include "math/aggregators.hpp"
#include "math/elementary/exponential.hpp"
#include "math/elementary/logarithm.hpp"

namespace mt::math {

/// The terms `exp(x)`.
struct Exponentials {
  static constexpr Extra extra = Extra::step;

  template <class V>
  MT_SHARED_CODE static V distance(V x, V origin, mask_t<V> differ, V /*power*/) {
    return keep(differ, x - origin);
  }

  template <class V>
  MT_SHARED_CODE static V ratio_at(V distance) {
    return exponential(Pair<V>{at_least(distance, V(0) - exponential_limit<V>()), V(0)});
  }
};

/// The terms `x^power`, of magnitudes.
struct Powers {
  static constexpr Extra extra = Extra::power;

  template <class V>
  MT_SHARED_CODE static V distance(V x, V origin, mask_t<V> differ, V power) {
    x = math::select<V>(differ, x, V(1));
    origin = math::select<V>(differ, origin, V(1));
    V quotient = x / math::select<V>(origin == V(0), V(1), origin);
    V doublings(0);
    // With a small power, a quotient that overflows or underflows can still give a term that matters. Its exponent is
    // then kept apart, in `doublings`.
    const mask_t<V> is_unusual = origin == V(0) || !(quotient >= V(smallest_normal<V>) && quotient < V(infinite<V>));
    if (Lanes<V>::any(is_unusual)) {
      const Decomposed<V> above = decompose(x);
      const Decomposed<V> below = decompose(origin);
      const mask_t<V> has_parts = x > V(0) && x < V(infinite<V>) && origin > V(0) && origin < V(infinite<V>);
      const V infinite_or_nan = times_sign_of(V(infinite<V>), x - origin) + (x - origin);
      doublings = keep(is_unusual, math::select<V>(has_parts, above.exponent - below.exponent, infinite_or_nan));
      quotient = math::select<V>(is_unusual, (V(1) + above.fraction) / (V(1) + below.fraction), quotient);
    }
    const Decomposed<V> parts = decompose_normal(quotient);
    return power * multiply_add(parts.exponent + doublings, constant<V>(0.6931471805599453),
                                parts.fraction - log_shortfall(parts.fraction));
  }

  /// `exp(distance)`, but at least `exp(-80)`. That is still a normal float, and so small that no tensor has enough
  /// such terms to change a norm.
  template <class V>
  MT_SHARED_CODE static V ratio_at(V distance) {
    const Exponential<V> parts = exponential_parts(Pair<V>{at_least(distance, V(-80)), V(0)});
    return (V(1) + (parts.head + parts.tail)) * power_of_two(parts.exponent);
  }
};

/// A sum of `Terms`, as a multiple of the term of one of the values, the origin.
template <class T, class Terms>
struct RelativeTotal {
  using Input = T;
  using Lane = T;

  static constexpr Extra extra = Terms::extra;

  /// The origin moves only to a value this far beyond it. Following every new maximum of a rising series would pile up
  /// a rounding error for each.
  static constexpr T margin = 1;

  template <class V>
  struct Running {
    V origin = V(0);
    wide_t<V> excess = wide_t<V>(0);
    V power = V(0);
    V count = V(0);

    MT_SHARED_CODE void add(V x, mask_t<V> specified, V given_power) {
      if constexpr (extra == Extra::power) power = given_power;
      origin = math::select<V>(count == V(0), x, origin);
      const V distance = Terms::distance(x, origin, specified && x != origin, given_power);
      const mask_t<V> moves = distance > V(T{margin});
      const V term = Terms::ratio_at(math::select<V>(moves, V(0) - distance, distance));
      if (Lanes<V>::any(moves)) {
        excess = Lanes<V>::add_product(wide_t<V>(0), excess, Lanes<V>::widen(math::select<V>(moves, term, V(1))));
        origin = math::select<V>(moves, x, origin);
      }
      // Where the origin has moved, this is the term of the old one.
      excess += Lanes<V>::widen(keep(specified && count != V(0), term));
      count = counted(count, specified);
    }

    template <class Pick>
    MT_SHARED_CODE Running<Lane> lane(Pick pick) const {
      return {pick(origin), pick(excess), pick(power), pick(count)};
    }
  };

  struct State {
    double origin;
    double excess;
    double power;
    index_t count;

    MT_SHARED_CODE void merge(const State& other) {
      if (other.count == 0) return;
      if (count == 0) {
        *this = other;
        return;
      }
      const double distance = Terms::distance(other.origin, origin, other.origin != origin, power);
      const bool moves = distance > margin;
      const double ratio = Terms::ratio_at(moves ? -distance : distance);
      excess = moves ? (excess + 1) * ratio + other.excess : excess + (other.excess + 1) * ratio;
      origin = moves ? other.origin : origin;
      count += other.count;
    }
  };

  MT_SHARED_CODE static State close(const Running<Lane>& run, index_t /*first*/, index_t /*distance*/) {
    return {run.origin, run.excess, run.power, static_cast<index_t>(run.count)};
  }
};

}  // namespace mt::math
