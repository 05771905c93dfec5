// The rolling statistics (see `rolling.hpp`) of `var` and `stddev`, and the choice of a statistic for each reduction.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/invariant.hpp"
#include "math/rolling.hpp"
#include "math/square_scale.hpp"

namespace mt::math {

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

    /// Keeps the origin of the state that has more values. The other's may be far from most of them.
    MT_SHARED_CODE void join(const State& other) {
      move_to(math::select<V>(other.count > count, other.origin, origin));
      merge(other);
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
      spread = (state.squares - state.deviations * (state.deviations / count)) / divisor;
    }
    return Lanes<V>::at_least(spread, V(0));
  }

  template <class V>
  MT_SHARED_CODE static V result(const State<V>& state, const RollingRule& rule) {
    const V spread = variance(state, rule);
    return rule.reduction == detail::Reduction::stddev ? Lanes<V>::sqrt(spread) : spread;
  }
};

/// The same for doubles whose squares may leave their range, or for 64-bit integers. It is the spread of the values
/// after a change that a *gauge* describes: doubles are multiplied by it (see `square_scale.hpp`), and integers have it
/// subtracted, as it is the first of them, rounded.
template <class T>
struct RollingGaugedSpread {
  using Input = T;
  using Output = double;
  using Lane = double;
  using Plain = RollingSpread<double>;

  template <class V>
  struct State {
    Plain::State<V> spread;
    V gauge = V(LongInteger<T> ? 0 : scale_of_tiny);

    MT_SHARED_CODE void add(V x, mask_t<V> specified, const RollingRule& rule) {
      if constexpr (LongInteger<T>) {
        const Pair<V> integer = split_integer(x, rule.is_signed);
        gauge = math::select<V>(spread.count == V(0), integer.high + integer.low, gauge);
        spread.add(distance_from(gauge, integer), specified, rule);
      } else {
        shrink_to(square_scale(x));
        spread.add(x * gauge, specified, rule);
      }
    }

    MT_SHARED_CODE void merge(const State& other) { spread.merge(aligned(other)); }
    MT_SHARED_CODE void join(const State& other) { spread.join(aligned(other)); }
    MT_SHARED_CODE void recentre() { spread.recentre(); }

    /// Takes that scale where it is the smaller.
    MT_SHARED_CODE void shrink_to(V scale) {
      if (!Lanes<V>::any(scale < gauge)) return;
      scale = at_most(scale, gauge);
      const V factor = rescaling(gauge, scale);
      spread = {spread.origin * factor, spread.deviations * factor, spread.squares * factor * factor, spread.count};
      gauge = scale;
    }

    /// Finds a gauge for both states, and gives the other's spread under it.
    MT_SHARED_CODE Plain::State<V> aligned(State other) {
      if constexpr (LongInteger<T>) {
        gauge = math::select<V>(spread.count == V(0), other.gauge, gauge);
        other.spread.origin += other.gauge - gauge;
      } else {
        shrink_to(other.gauge);
        other.shrink_to(gauge);
      }
      return other.spread;
    }
  };

  template <class V>
  MT_SHARED_CODE static V result(const State<V>& state, const RollingRule& rule) {
    const V plain = Plain::result(state.spread, rule);
    if constexpr (LongInteger<T>) return plain;
    const V unit = inverse_scale(state.gauge);
    return rule.reduction == detail::Reduction::stddev ? plain * unit : plain * unit * unit;
  }
};

template <class State>
MT_SHARED_CODE auto count_of(const State& state) {
  if constexpr (requires { state.spread; }) {
    return state.spread.count;
  } else {
    return state.count;
  }
}

/// Calls `function` with the statistic that serves a reduction from elements of `dtype` to a `result`. Unless it
/// `is_careful`, that of doubles may overflow or underflow on the way. Where it does not, the two give the same bits.
template <class Function>
decltype(auto) visit_rolling(detail::Reduction reduction, detail::DType dtype, detail::DType result, bool is_careful,
                             const Function& function) {
  using detail::DType;
  using detail::Reduction;
  const bool reads_floats = compute_type(dtype) == DType::float32;
  const auto floating = [&]<template <class, class> class Statistic, template <class> class Careful>() {
    // A floating sum of integers is a stage of `mean`, whose caller has seen to their size.
    if (is_long_integer(dtype) && reduction != Reduction::sum) return function(Careful<std::uint64_t>{});
    if (dtype == DType::float64 && is_careful) return function(Careful<double>{});
    if (!reads_floats) return function(Statistic<double, double>{});
    // A half type is rounded once, from double.
    return result == DType::float32 ? function(Statistic<float, float>{}) : function(Statistic<float, double>{});
  };
  switch (reduction) {
    case Reduction::sum:
      if (is_floating(result)) return floating.template operator()<RollingTotal, RollingSplitTotal>();
      if (dtype == DType::boolean) return function(RollingTotal<bool, std::uint64_t>{});
      return function(RollingTotal<std::uint64_t>{});
    case Reduction::mean: return floating.template operator()<RollingTotal, RollingSplitTotal>();
    case Reduction::var:
    case Reduction::stddev: return floating.template operator()<RollingSpread, RollingGaugedSpread>();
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
