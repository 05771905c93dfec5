// Aggregators: how a reduction gathers many values into one, written once for the CPU and the GPU.
//
// A back end cuts the values of one output into parts, for SIMD lanes, threads or GPU blocks. An aggregator says how to
// gather a part and how to join parts. It has a type for each, because the inner loop wants nothing but lane-wise
// arithmetic, while joining needs 64-bit counts and positions:
//
// - A *run*, `Running<V>`, is the partial result of at most `longest_run` steps. `V` is one value on a GPU, and a batch
//   on the CPU, where each lane is a run of its own. It counts in the type of the values.
// - A *state*, `State`, is the partial result of any number of values, with the `count` of the specified ones.
//
// Both are empty when value-initialised. *Closing* a run turns it into a state. To gather one part:
//
//     using Aggregator = Total<float>;
//     Aggregator::Running<float> run;
//     for (int step = 0; step < size; ++step) run.add(keep(mask[step], x[step]), mask[step], float(step));
//     state.merge(Aggregator::close(run, first, 1));
//
// So every aggregator has these members:
//
// - `Input`, the type to which elements are converted, and `Lane`, the type of one lane of a run. A
//   lane of doubles takes a 64-bit integer by its bits: see `carried` in `split.hpp`.
// - `Running::add(x, specified, extra)`, where the caller has replaced a hidden `x` by zero. See `Extra` for the third.
// - `Running::lane(pick)`, which gives one lane of a batch's run. `pick` takes that lane out of a batch.
// - `close(run, first, distance)`, where step `s` of the run was given the element at position `first + s * distance`.
//   Only an aggregator that reports positions uses the last two.
// - `State::merge(other)`.
//
// It may also offer the CPU's kernels these shortcuts:
//
// - `Running::add_quickly`, which is `add` without any `Running::recentre()`. The kernel calls that every 32 steps or
// so.
// - `Running::add_later(x, specified)`, the same for when every lane has had a value.
// - `lanes_add_up`, if the runs of two lanes are joined by adding each of their fields.
//
// `reductions.hpp` says which aggregator each reduction uses, and how the final state becomes its result.
#pragma once

#include <cstdint>
#include <type_traits>

#include "math/lanes.hpp"
#include "mt/element.hpp"

namespace mt::math {

/// The most steps in a run. Up to here counts and steps stay exact in a float lane, and rounding errors stay small.
inline constexpr index_t longest_run = 4096;

/// What the third argument of `add` is. An aggregator that does not want `step` declares a constant `extra`.
enum class Extra : std::uint8_t {
  step,   ///< how many values the run has been given before this one
  power,  ///< the `p` of a p-norm
  second  ///< the element of the reduction's second input, as a `Lane`, or zero if the value is hidden
};

template <class Aggregator>
inline constexpr Extra extra_of = Extra::step;

template <class Aggregator>
  requires requires { Aggregator::extra; }
inline constexpr Extra extra_of<Aggregator> = Aggregator::extra;

/// `count`, plus one in the lanes that are specified.
template <class V>
MT_SHARED_CODE V counted(V count, mask_t<V> specified) {
  return count + keep(specified, V(1));
}

/// The sum. Floating values add up in double, integers modulo 2^64, and `bool` counts its trues.
template <class T>
struct Total {
  using Input = T;
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;
  using Lane = std::conditional_t<std::is_same_v<T, bool>, std::uint32_t, T>;

  static constexpr bool lanes_add_up = true;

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

    /// A total of integers is taken to be signed.
    [[nodiscard]] MT_SHARED_CODE double over(double divisor) const {
      using Signed = std::conditional_t<std::is_floating_point_v<T>, double, std::int64_t>;
      return static_cast<double>(static_cast<Signed>(total)) / divisor;
    }
  };

  MT_SHARED_CODE static State close(const Running<Lane>& run, index_t /*first*/, index_t /*distance*/) {
    return {static_cast<Wide>(run.total), static_cast<index_t>(run.count)};
  }
};

/// The largest or smallest value, where NaN beats every number. With `Positions`, also its first position.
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
        // The first specified value always wins: it may equal the initial `best`, and must still give its position.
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
