// The plain form of a floating product (see `attempt.hpp`), which is kept in a double with no scale.
#pragma once

#include <utility>

#include "cpu/reduce/kernels/closing.hpp"

namespace mt::cpu::MT_ISA {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in reducer.hpp

MT_INLINE void operator*=(Doubles& product, Doubles factor) {
  product.low *= factor.low;
  product.high *= factor.high;
}

/// A reduction and its aggregator in one.
template <class T>
struct PlainProduct {
  using Aggregator = PlainProduct;
  using Input = T;
  using Lane = T;

  static constexpr bool lanes_multiply = true;

  template <class V>
  struct Running {
    math::wide_t<V> product = math::wide_t<V>(1);
    V count = V(0);

    MT_INLINE void add(V x, math::mask_t<V> specified, V /*step*/) {
      product *= math::Lanes<V>::widen(math::select<V>(specified, x, V(1)));
      count = math::counted(count, specified);
    }

    template <class Pick>
    MT_INLINE Running<Lane> lane(Pick pick) const {
      return {pick(product), pick(count)};
    }
  };

  struct State {
    double product = 1;
    index_t count = 0;

    MT_INLINE void merge(const State& other) {
      product *= other.product;
      count += other.count;
    }
  };

  MT_INLINE static State close(const Running<Lane>& run, index_t /*first*/, index_t /*distance*/) {
    return {run.product, static_cast<index_t>(run.count)};
  }

  MT_INLINE static double result(const State& state, index_t /*ddof*/) { return state.product; }
};

/// The product of all the lanes.
template <std::size_t Distance = 1>
MT_INLINE double multiply_lanes(Batch<double> x) {
  if constexpr (Distance == lanes<double>) {
    return lane_of<double>(x, 0);
  } else {
    return multiply_lanes<2 * Distance>(x * exchanged<Distance>(x, std::make_index_sequence<lanes<double>>{}));
  }
}

MT_INLINE double multiply_lanes(Doubles x) { return multiply_lanes(x.low * x.high); }

template <class T>
struct RowRuns<PlainProduct<T>> {
  using Run = RunOf<PlainProduct<T>>;

  MT_INLINE static Run start(T /*first*/) { return {}; }

  MT_INLINE static auto close(const Run (&runs)[2], index_t /*position*/) {
    auto product = runs[0].product;
    product *= runs[1].product;
    return PlainProduct<T>::close({multiply_lanes(product), add_lanes(runs[0].count, runs[1].count)}, 0, 1);
  }
};

template <class T>
MT_INLINE Batch<double> results(PlainProduct<T> /*tag*/, const RunOf<PlainProduct<T>>& run, WidePart wide,
                                Batch<double> /*count*/, double /*ddof*/) {
  return wide(run.product);
}

}  // namespace
}  // namespace mt::cpu::MT_ISA
