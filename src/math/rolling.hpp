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
// replaces a hidden one by zero, and gives it as `carried` in a `Lane`. Results are written as `Output`.
//
// The variances are in `rolling_spread.hpp`, with the choice among all the statistics.
//
// `merge` is for another state of a few values. `join` takes one of any size, and `recentre` is called now and then.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/dtype.hpp"
#include "math/aggregators.hpp"
#include "math/split.hpp"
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
  bool is_signed;
  std::uint64_t flip = 0;  ///< of an extreme: the bits to invert in a `Lane`, so that the wanted value is the largest

  RollingRule() = default;

  RollingRule(detail::Reduction kind, detail::DType dtype, index_t fewest, index_t degrees)
      : reduction(kind), min_count(fewest), ddof(degrees), is_signed(is_signed_integer(dtype)) {
    constexpr std::uint64_t sign = std::uint64_t{1} << 63U;
    if (kind == detail::Reduction::amin) flip = is_floating(dtype) ? sign : ~std::uint64_t{0};
    if (is_signed) flip ^= sign;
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

    MT_SHARED_CODE void join(const State& other) { merge(other); }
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

/// `sum` and `mean` of doubles that may overflow, and `mean` of 64-bit integers.
template <class T>
struct RollingSplitTotal {
  using Input = T;
  using Output = double;
  using Lane = double;

  template <class V>
  struct State {
    SplitTotal<V> total;
    V count = V(0);

    MT_SHARED_CODE void add(V x, mask_t<V> specified, const RollingRule& rule) {
      total += LongInteger<T> ? SplitTotal<V>::of(split_integer(x, rule.is_signed)) : SplitTotal<V>::of(x);
      count = math::select<V>(specified, count + V(1), count);
    }

    MT_SHARED_CODE void merge(const State& other) {
      total += other.total;
      count += other.count;
    }

    MT_SHARED_CODE void join(const State& other) { merge(other); }
    MT_SHARED_CODE void recentre() {}
  };

  template <class V>
  MT_SHARED_CODE static V result(const State<V>& state, const RollingRule& rule) {
    return state.total.over(rule.reduction == detail::Reduction::mean ? as_divisor(state.count) : V(1));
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

    MT_SHARED_CODE void join(const State& other) { merge(other); }
    MT_SHARED_CODE void recentre() {}
  };

  template <class V>
  MT_SHARED_CODE static V result(const State<V>& state, const RollingRule& rule) {
    return flipped(state.best, rule);
  }
};

}  // namespace mt::math
