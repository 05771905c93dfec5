// The statistics of overlapping windows, for both back ends.
//
// Neighbouring windows share most of their values, so a back end gathers stretches of a line once, each into a *state*,
// and merges a few states for each window. Nothing is ever taken out of a state again. A window's result is thus made
// from its own values alone, and a NaN or a rounding error elsewhere cannot reach it.
//
//     using Statistic = RollingTotal<float>;
//     Statistic::State<double> early, late;
//     early.add(x[0], true, rule);  // and so on
//     early.merge(late);
//     const double mean = Statistic::result(early, rule);
//
// Unlike an aggregator (see `aggregators.hpp`), a statistic merges and finishes lane by lane too, as it does so for
// every output. `V` is one `Lane` on a GPU and a batch of them on the CPU. Elements are read as `Input`, and the caller
// replaces a hidden one by zero. Results are written as `Output`.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/dtype.hpp"
#include "core/invariant.hpp"
#include "math/aggregators.hpp"
#include "mt/detail/kinds.hpp"

namespace mt::math {

constexpr bool can_roll(detail::Reduction reduction) {
  using enum detail::Reduction;
  return reduction == sum || reduction == mean || reduction == var || reduction == stddev || reduction == amin ||
         reduction == amax || reduction == all || reduction == any;
}

/// What tells apart the reductions that share a statistic, and so a kernel.
struct RollingRule {
  detail::Reduction reduction;
  index_t min_count;
  index_t ddof;
  std::uint64_t flip = 0;  ///< of an extreme: the bits to invert in a `Lane`, so that the wanted value is the largest

  RollingRule() = default;

  RollingRule(detail::Reduction kind, detail::DType dtype, index_t fewest, index_t degrees)
      : reduction(kind), min_count(fewest), ddof(degrees) {
    constexpr std::uint64_t sign = std::uint64_t{1} << 63U;
    if (kind == detail::Reduction::amin) flip = is_floating(dtype) ? sign : ~std::uint64_t{0};
    if (is_signed_integer(dtype)) flip ^= sign;
  }
};

template <class T>
using rolling_lane_t = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;

/// A count that may be divided by. Where it was 0, the result is a gap.
template <class V>
MT_SHARED_CODE V as_divisor(V count) {
  return Lanes<V>::at_least(count, V(1));
}

/// `sum` and `mean`; and with an output of `bool`, `all` and `any`.
template <class T, class Out = T>
struct RollingTotal {
  using Input = T;
  using Output = Out;
  using Lane = rolling_lane_t<T>;

  template <class V>
  struct State {
    V total = V(0);
    V count = V(0);

    MT_SHARED_CODE void add(V x, mask_t<V> specified, const RollingRule& /*rule*/) {
      total += x;
      count = math::select<V>(specified, count + V(1), count);
    }

    MT_SHARED_CODE void merge(const State& other) {
      total += other.total;
      count += other.count;
    }

    MT_SHARED_CODE void recentre() {}
  };

  template <class V>
  MT_SHARED_CODE static V result(const State<V>& state, const RollingRule& rule) {
    if constexpr (std::is_same_v<Out, bool>) {
      return keep(rule.reduction == detail::Reduction::all ? state.total == state.count : state.total != V(0), V(1));
    } else if constexpr (std::is_floating_point_v<T>) {
      return rule.reduction == detail::Reduction::mean ? state.total / as_divisor(state.count) : state.total;
    } else {
      return state.total;
    }
  }
};

/// `amax`, and `amin` as the largest of the flipped values.
template <class T>
struct RollingExtreme {
  using Input = T;
  using Output = T;
  using Lane = rolling_lane_t<T>;
  using Order = Extreme<Lane, true, false>;

  template <class V>
  MT_SHARED_CODE static V flipped(V x, const RollingRule& rule) {
    if constexpr (std::is_floating_point_v<T>) {
      return Lanes<V>::from_bits(Lanes<V>::to_bits(x) ^ typename Lanes<V>::Bits(rule.flip));
    } else {
      return x ^ V(rule.flip);
    }
  }

  template <class V>
  struct State {
    V best = V(lowest<Lane>);
    V count = V(0);

    MT_SHARED_CODE void add(V x, mask_t<V> specified, const RollingRule& rule) {
      const V value = flipped(x, rule);
      best = math::select<V>(specified && Order::beats(value, best), value, best);
      count = math::select<V>(specified, count + V(1), count);
    }

    MT_SHARED_CODE void merge(const State& other) {
      best = math::select<V>(Order::beats(other.best, best), other.best, best);
      count += other.count;
    }

    MT_SHARED_CODE void recentre() {}
  };

  template <class V>
  MT_SHARED_CODE static V result(const State<V>& state, const RollingRule& rule) {
    return flipped(state.best, rule);
  }
};

/// `var` and `stddev`, from the deviations from an *origin*. That is one of the state's own values or their mean, so it
/// is near enough to the mean of any window that has them all.
template <class T, class Out = T>
struct RollingSpread {
  using Input = T;
  using Output = Out;
  using Lane = double;

  template <class V>
  struct State {
    V origin = V(0);
    V deviations = V(0);
    V squares = V(0);
    V count = V(0);

    MT_SHARED_CODE void add(V x, mask_t<V> specified, const RollingRule& /*rule*/) {
      origin = math::select<V>(count == V(0), x, origin);
      const V deviation = keep(specified, x - origin);
      deviations += deviation;
      squares = Lanes<V>::multiply_add(deviation, deviation, squares);
      count = math::select<V>(specified, count + V(1), count);
    }

    /// Measures the same values from another origin.
    MT_SHARED_CODE void move_to(V new_origin) {
      const V shift = origin - new_origin;
      const V moved = Lanes<V>::multiply_add(count, shift, deviations);
      squares = Lanes<V>::multiply_add(shift, deviations + moved, squares);
      deviations = moved;
      origin = new_origin;
    }

    MT_SHARED_CODE void merge(State other) {
      origin = math::select<V>(count == V(0), other.origin, origin);
      other.move_to(origin);
      deviations += other.deviations;
      squares += other.squares;
      count += other.count;
    }

    /// Moves the origin to the mean. Done now and then, it keeps an outlier from being the origin of many values, which
    /// would cost digits.
    MT_SHARED_CODE void recentre() { move_to(origin + deviations / as_divisor(count)); }
  };

  template <class V>
  MT_SHARED_CODE static V variance(const State<V>& state, const RollingRule& rule) {
    const V divisor = as_divisor(state.count - V(static_cast<double>(rule.ddof)));
    const V count = as_divisor(state.count);
    V spread;
    if constexpr (std::is_same_v<T, float>) {
      // The squares of floats are far from overflowing, which spares a division.
      spread = (state.squares * count - state.deviations * state.deviations) / (count * divisor);
    } else {
      // Finite values whose squares overflow have an infinite variance, not infinity less infinity.
      const V infinity = V(highest<double>);
      const mask_t<V> overflowed = !(state.squares < infinity) && Lanes<V>::abs(state.deviations) < infinity;
      const V deviations = keep<V>(!overflowed, state.deviations);
      spread = (math::select<V>(overflowed, infinity, state.squares) - deviations * (deviations / count)) / divisor;
    }
    return Lanes<V>::at_least(spread, V(0));
  }

  template <class V>
  MT_SHARED_CODE static V result(const State<V>& state, const RollingRule& rule) {
    const V spread = variance(state, rule);
    return rule.reduction == detail::Reduction::stddev ? Lanes<V>::sqrt(spread) : spread;
  }
};

/// Calls `function` with the statistic that serves a reduction from elements of `dtype` to a `result`.
template <class Function>
decltype(auto) visit_rolling(detail::Reduction reduction, detail::DType dtype, detail::DType result,
                             const Function& function) {
  using detail::DType;
  using detail::Reduction;
  const bool reads_floats = compute_type(dtype) == DType::float32;
  const auto floating = [&]<template <class, class> class Statistic>() {
    if (!reads_floats) return function(Statistic<double, double>{});
    // A half type is rounded once, from double.
    return result == DType::float32 ? function(Statistic<float, float>{}) : function(Statistic<float, double>{});
  };
  switch (reduction) {
    case Reduction::sum:
      if (is_floating(result)) return floating.template operator()<RollingTotal>();
      if (dtype == DType::boolean) return function(RollingTotal<bool, std::uint64_t>{});
      return function(RollingTotal<std::uint64_t>{});
    case Reduction::mean: return floating.template operator()<RollingTotal>();
    case Reduction::var:
    case Reduction::stddev: return floating.template operator()<RollingSpread>();
    case Reduction::amin:
    case Reduction::amax:
      if (!is_floating(dtype)) return function(RollingExtreme<std::uint64_t>{});
      return reads_floats ? function(RollingExtreme<float>{}) : function(RollingExtreme<double>{});
    case Reduction::all:
    case Reduction::any: return function(RollingTotal<bool>{});
    default: detail::unhandled(reduction);
  }
}

}  // namespace mt::math
