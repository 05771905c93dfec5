// How reductions gather values. An aggregator has two levels:
//
// - `Running<V>` is a few values in one GPU thread, or in each SIMD lane. `add` takes a value (zero if it is hidden),
//   whether it is specified, and the number of steps before it, up to `longest_run`. `lane` picks out one lane.
//   An aggregator may declare another `extra` in place of that number.
// - `State` is what a finished run amounts to. States merge, and carry the count of specified values.
//
// `close` turns a run into a state, given the position of its first step and the distance between steps.
// Both levels are empty when value-initialised.
#pragma once

#include <cstdint>
#include <type_traits>

#include "math/lanes.hpp"
#include "mt/element.hpp"

namespace mt::math {

/// Counts and steps stay exact in a float lane, and rounding errors stay small, up to this many steps.
inline constexpr index_t longest_run = 4096;

/// The third argument of `add`.
enum class Extra : std::uint8_t {
  step,   ///< how many values the run has been given before this one
  power,  ///< of a norm
  second  ///< the element of the reduction's second input, or zero if the value is hidden
};

template <class Aggregator>
inline constexpr Extra extra_of = Extra::step;

template <class Aggregator>
  requires requires { Aggregator::extra; }
inline constexpr Extra extra_of<Aggregator> = Aggregator::extra;

template <class V>
MT_SHARED_CODE V counted(V count, mask_t<V> specified) {
  return count + keep(specified, V(1));
}

/// Floating values add up in double, integers modulo 2^64, and `bool` counts its trues.
template <class T>
struct Total {
  using Input = T;
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;
  using Lane = std::conditional_t<std::is_same_v<T, bool>, std::uint32_t, T>;

  template <class V>
  struct Running {
    wide_t<V> total = wide_t<V>(0);
    V count = V(0);

    MT_SHARED_CODE void add(V x, mask_t<V> specified, V /*step*/) {
      total += Lanes<V>::widen(x);
      count = counted(count, specified);
    }

    template <class Pick>
    MT_SHARED_CODE Running<Lane> lane(Pick pick) const {
      return {pick(total), pick(count)};
    }
  };

  struct State {
    Wide total;
    index_t count;

    MT_SHARED_CODE void merge(const State& other) {
      total += other.total;
      count += other.count;
    }
  };

  MT_SHARED_CODE static State close(const Running<Lane>& run, index_t /*first*/, index_t /*distance*/) {
    return {static_cast<Wide>(run.total), static_cast<index_t>(run.count)};
  }
};

/// The largest or smallest value, where NaN beats every number, and with `Positions` where it first stands.
template <class T, bool Largest, bool Positions>
struct Extreme {
  using Input = T;
  using Lane = T;

  template <class V>
  MT_SHARED_CODE static mask_t<V> beats(V x, V best) {
    if constexpr (std::is_floating_point_v<T>) {
      return !((Largest ? x <= best : x >= best) || is_nan(best));
    } else {
      return Largest ? x > best : x < best;
    }
  }

  template <class V>
  struct Running {
    V best = V(Largest ? lowest<T> : highest<T>);
    V best_step = V(0);
    V count = V(0);

    MT_SHARED_CODE void add(V x, mask_t<V> specified, V step) {
      if constexpr (Positions) {
        // The first value is taken as such: it may equal the starting one, and must still give its position.
        const mask_t<V> wins = specified && (beats(x, best) || count == V(0));
        best = math::select<V>(wins, x, best);
        best_step = math::select<V>(wins, step, best_step);
      } else {
        best = math::select<V>(specified && beats(x, best), x, best);
      }
      count = counted(count, specified);
    }

    template <class Pick>
    MT_SHARED_CODE Running<Lane> lane(Pick pick) const {
      return {pick(best), pick(best_step), pick(count)};
    }
  };

  struct State {
    T best;
    index_t position;
    index_t count;

    MT_SHARED_CODE void merge(const State& other) {
      const bool is_earlier_tie = Positions && other.position < position && !beats(best, other.best);
      if (other.count != 0 && (count == 0 || beats(other.best, best) || is_earlier_tie)) {
        best = other.best;
        position = other.position;
      }
      count += other.count;
    }
  };

  MT_SHARED_CODE static State close(const Running<Lane>& run, index_t first, index_t distance) {
    return {run.best, first + static_cast<index_t>(run.best_step) * distance, static_cast<index_t>(run.count)};
  }
};

}  // namespace mt::math
