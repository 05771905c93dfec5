// The last steps of a reduction kernel: *closing* runs, which turns them into states, and *finishing*, which turns
// states into results.
//
// Any aggregator can be closed one lane at a time, but that costs more than adding up a short row or column does. So
// sums, means, variances and extremes have shortcuts that work on whole batches.
#pragma once

#include <cstring>
#include <utility>

#include "cpu/reduce/reduce_kernels.hpp"
#include "cpu/runtime/kernels/batch_lanes.hpp"
#include "math/reductions.hpp"

namespace mt::cpu::MT_ISA {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in reducer.hpp

template <class Aggregator>
using RunOf = typename Aggregator::template Running<Batch<typename Aggregator::Lane>>;

/// Lane `lane` of a batch, or of a batch that was widened to doubles.
template <class Lane, class Lanes>
MT_INLINE Lane lane_of(const Lanes& all, index_t lane) {
  Lane value;
  std::memcpy(&value, reinterpret_cast<const std::byte*>(&all) + lane * sizeof value, sizeof value);
  return value;
}

template <class Aggregator>
MT_INLINE typename Aggregator::State close_lane(const RunOf<Aggregator>& run, index_t lane, index_t first,
                                                index_t distance) {
  using Lane = typename Aggregator::Lane;
  const auto pick = [lane]<class Field>(const Field& field) {
    return lane_of<std::conditional_t<std::is_same_v<Field, Batch<Lane>>, Lane, double>>(field, lane);
  };
  return Aggregator::close(run.lane(pick), first, distance);
}

template <class T>
MT_INLINE T add_lanes(Batch<T> a, Batch<T> b) {
  return xsimd::reduce_add(a + b);
}

MT_INLINE double add_lanes(Doubles a, Doubles b) { return add_lanes(a.low + a.high, b.low + b.high); }

template <bool Largest, class T>
MT_INLINE Batch<T> better(Batch<T> a, Batch<T> b) {
  return xsimd::select(Largest ? a > b : a < b, a, b);
}

/// Each lane changes places with the one `Distance` away.
template <std::size_t Distance, class T, std::size_t... Lane>
MT_INLINE Batch<T> exchanged(Batch<T> x, std::index_sequence<Lane...> /*lanes*/) {
  using Vector [[gnu::vector_size(sizeof(x))]] = T;
  const auto vector = reinterpret_cast<Vector>(x.data);
  return reinterpret_cast<typename Batch<T>::register_type>(
      __builtin_shufflevector(vector, vector, (Lane ^ Distance)...));
}

/// The largest or smallest lane, in every lane. None may be NaN.
template <bool Largest, std::size_t Distance = 1, class T>
MT_INLINE Batch<T> best_lane(Batch<T> x) {
  if constexpr (Distance == lanes<T>) {
    return x;
  } else {
    return best_lane<Largest, 2 * Distance>(
        better<Largest>(x, exchanged<Distance>(x, std::make_index_sequence<lanes<T>>{})));
  }
}

template <class Aggregator>
MT_INLINE typename Aggregator::State close_each_lane(const RunOf<Aggregator> (&runs)[2], index_t position) {
  constexpr index_t width = lanes<typename Aggregator::Lane>;
  typename Aggregator::State state{};
#pragma GCC unroll 1
  for (index_t i = 0; i < 2 * width; ++i) {
    state.merge(close_lane<Aggregator>(runs[i / width], i % width, position + i, 2 * width));
  }
  return state;
}

/// Starts and closes the two batches of runs that reduce a row, which take its batches alternately. `start` is given
/// the row's first specified value.
template <class Aggregator>
struct RowRuns {
  using Run = RunOf<Aggregator>;

  MT_INLINE static Run start(typename Aggregator::Input /*first*/) { return {}; }

  MT_INLINE static auto close(const Run (&runs)[2], index_t position) {
    if constexpr (requires { Aggregator::lanes_add_up; }) {
      const auto add_field = [](const auto& field) {
        return add_lanes(field,
                         *reinterpret_cast<decltype(&field)>(reinterpret_cast<const std::byte*>(&field) + sizeof(Run)));
      };
      return Aggregator::close(runs[0].lane(add_field), 0, 1);
    } else {
      return close_each_lane<Aggregator>(runs, position);
    }
  }
};

/// The winner is the earliest of the lanes that hold the best value. A NaN equals nothing, and takes the long way.
template <class T, bool Largest, bool Positions>
struct RowRuns<math::Extreme<T, Largest, Positions>> {
  using Extreme = math::Extreme<T, Largest, Positions>;
  using Run = RunOf<Extreme>;
  using V = Batch<T>;

  MT_INLINE static Run start(T /*first*/) { return {}; }

  MT_INLINE static typename Extreme::State close(const Run (&runs)[2], index_t position) {
    const auto& [a, b] = runs;
    if (xsimd::any(a.best != a.best || b.best != b.best)) return close_each_lane<Extreme>(runs, position);
    const V best = best_lane<Largest>(better<Largest>(a.best, b.best));
    const auto steps_to_best = [&](const Run& run) {
      return xsimd::select(run.best == best && run.count != V(0), run.best_step, V(T{math::longest_run}));
    };
    const V steps[] = {steps_to_best(a), steps_to_best(b)};
    const V step = best_lane<false>(better<false>(steps[0], steps[1]));
    const int lane = __builtin_ctzll((steps[0] == step).mask() | (steps[1] == step).mask() << lanes<T>);
    // The sign of a zero is that of the winner.
    return {lane_of<T>(runs[lane / lanes<T>].best, lane % lanes<T>),
            position + static_cast<index_t>(lane_of<T>(step, 0)) * 2 * lanes<T> + lane,
            static_cast<index_t>(add_lanes(a.count, b.count))};
  }
};

/// The lanes' sums of deviations can simply be added if all are measured from the same origin. So each lane starts as
/// if it had already been given the row's first value, and `close` takes those extra counts off. That value may be far
/// from the rest, which costs digits: floats make up for it by summing in double, but doubles have no wider type.
template <>
struct RowRuns<math::Moments<float>> {
  using Run = RunOf<math::Moments<float>>;

  MT_INLINE static Run start(float first) {
    Run run;
    run.origin = first / 2;
    run.count = 1;
    return run;
  }

  MT_INLINE static auto close(const Run (&runs)[2], index_t /*position*/) {
    const auto& [a, b] = runs;
    const float count = add_lanes(a.count, b.count) - 2 * lanes<float>;
    return math::Moments<float>::close(
        {{add_lanes(a.deviations, b.deviations), add_lanes(a.squares, b.squares), count}, lane_of<float>(a.origin, 0)},
        0, 1);
  }
};

// Results straight from a run, with no state in between, for when one run covers the whole reduction. `wide` picks some
// lanes of a field of the run, as doubles. In lanes whose result is a gap, the caller passes a `count` that is safe to
// divide by.

template <std::floating_point T, class Wide>
MT_INLINE Batch<double> results(math::Sum<math::Total<T>> /*tag*/, const RunOf<math::Total<T>>& run, Wide wide,
                                Batch<double> /*count*/, double /*ddof*/) {
  return wide(run.total);
}

template <std::floating_point T, class Wide>
MT_INLINE Batch<double> results(math::Mean<math::Total<T>> /*tag*/, const RunOf<math::Total<T>>& run, Wide wide,
                                Batch<double> count, double /*ddof*/) {
  return wide(run.total) / count;
}

template <class T, class Wide>
MT_INLINE Batch<double> results(math::Mean<math::ExactTotal<T>> /*tag*/, const RunOf<math::ExactTotal<T>>& run,
                                Wide /*wide*/, Batch<double> count, double /*ddof*/) {
  return (run.high + run.low) / count;
}

template <class Moments, bool Root, class Wide>
  requires(!std::is_same_v<Moments, math::ScaledMoments>)
MT_INLINE Batch<double> results(math::Spread<Moments, Root> /*tag*/, const RunOf<Moments>& run, Wide wide,
                                Batch<double> count, double ddof) {
  const Batch<double> deviations = wide(run.deviations);
  const Batch<double> squares = math::centred(deviations, wide(run.squares), deviations / count);
  const Batch<double> variance = squares * (Moments::State::unit() * Moments::State::unit()) / (count - ddof);
  return Root ? xsimd::sqrt(variance) : variance;
}

/// Picks the lower or upper half of a float run's field, as a batch of doubles. A field of a double run is taken whole.
struct WidePart {
  index_t part;

  MT_INLINE Batch<double> operator()(Batch<double> field) const { return field; }
  MT_INLINE Batch<double> operator()(Doubles field) const { return part == 0 ? field.low : field.high; }
  MT_INLINE Batch<double> operator()(Batch<float> field) const { return (*this)(widen(field)); }
};

template <class Reduction>
MT_INLINE void finish_one(std::byte* out, bool* mask, index_t i, const typename Reduction::Aggregator::State& state,
                          index_t min_count, index_t ddof) {
  using Result = math::result_t<Reduction>;
  const bool specified = state.count >= min_count;
  reinterpret_cast<Result*>(out)[i] = specified ? Reduction::result(state, ddof) : Result{};
  mask[i] = specified;
}

template <class Reduction>
void finish(std::byte* out, bool* mask, const std::byte* state_bytes, index_t count, index_t min_count, index_t ddof) {
  const auto* states = reinterpret_cast<const typename Reduction::Aggregator::State*>(state_bytes);
  for (index_t i = 0; i < count; ++i) finish_one<Reduction>(out, mask, i, states[i], min_count, ddof);
}

template <class Reduction>
void finish_columns(std::byte* out, bool* mask, const std::byte* run_bytes, index_t count, index_t min_count,
                    index_t ddof) {
  using Aggregator = typename Reduction::Aggregator;
  constexpr index_t width = lanes<typename Aggregator::Lane>;
  const auto* runs = reinterpret_cast<const RunOf<Aggregator>*>(run_bytes);
  index_t i = 0;
  if constexpr (requires { results(Reduction{}, *runs, WidePart{}, Batch<double>(), 0.0); }) {
    // Clamped, since no run counts more than `longest_run`, so that they are exact as doubles.
    const auto least = static_cast<double>(min_count <= math::longest_run ? min_count : math::longest_run + 1);
    const auto lost = static_cast<double>(ddof < math::longest_run ? ddof : math::longest_run);
    for (; i + width <= count; i += width) {
      const RunOf<Aggregator>& run = runs[i / width];
#pragma GCC unroll 2
      for (index_t part = 0; part < width / lanes<double>; ++part) {
        const WidePart wide{part};
        const BatchMask<double> specified = wide(run.count) >= Batch<double>(least);
        const Batch<double> counts = xsimd::select(specified, wide(run.count), Batch<double>(lost + 1));
        const index_t first = i + part * lanes<double>;
        store(reinterpret_cast<double*>(out) + first, keep(specified, results(Reduction{}, run, wide, counts, lost)),
              false);
        store_mask(mask + first, specified);
      }
    }
  }
  for (; i < count; ++i) {
    finish_one<Reduction>(out, mask, i, close_lane<Aggregator>(runs[i / width], i % width, 0, 1), min_count, ddof);
  }
}

}  // namespace
}  // namespace mt::cpu::MT_ISA
