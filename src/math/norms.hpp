// The reductions that are computed in a floating type whatever their input is: norms, log-sum-exp and weighted means.
// Each has the form that `reductions.hpp` describes.
#pragma once

#include <type_traits>

#include "math/elementary/power.hpp"
#include "math/norm_aggregators.hpp"
#include "math/relative_total.hpp"
#include "math/weighted_totals.hpp"

namespace mt::math {

/// The base of every reduction in this file.
struct FloatingReduction {};

// Of these, only the norms can have `result` called on a state with no values.

/// A norm that is just the total of its `Terms`: the 0-norm and the 1-norm.
template <class Terms>
struct PlainNorm : FloatingReduction {
  using Aggregator = Terms;
  MT_SHARED_CODE static double result(const typename Aggregator::State& state, index_t /*ddof*/) { return state.total; }
};

template <class T>
struct EuclideanNorm : FloatingReduction {
  using Aggregator = std::conditional_t<is_single<T>, WidenedSquares, BandedSquares>;
  MT_SHARED_CODE static double result(const typename Aggregator::State& state, index_t /*ddof*/) {
    if constexpr (is_single<T>) {
      return Lanes<double>::sqrt(state.total);
    } else {
      return state.root();
    }
  }
};

template <class T, bool Largest>
struct ExtremeNorm : FloatingReduction {
  using Aggregator = OfMagnitudes<Extreme<T, Largest, false>>;
  MT_SHARED_CODE static double result(const typename Aggregator::State& state, index_t /*ddof*/) {
    if (state.count == 0) return Largest ? 0 : infinite<double>;
    return state.best;
  }
};

/// Any other p-norm. An empty state has not been told the power, on whose sign its result depends, so that sign is a
/// template parameter.
template <class T, bool Negative>
struct PowerNorm : FloatingReduction {
  using Aggregator = OfMagnitudes<RelativeTotal<T, Powers>>;
  MT_SHARED_CODE static double result(const typename Aggregator::State& state, index_t /*ddof*/) {
    if (state.count == 0) return Negative ? infinite<double> : 0;
    const double total = state.excess + 1;
    if (is_nan(total)) return total;
    if (state.origin == 0 || state.origin == infinite<double>) return state.origin;
    // With a small power the root may be out of range although the norm is not. Its fourth root never is.
    const bool is_far = magnitude(Log2::apply(total) / state.power) > 1000;
    const double root = floating_power(total, (is_far ? 0.25 : 1) / state.power);
    return is_far ? state.origin * root * root * root * root : state.origin * root;
  }
};

template <class T>
struct LogSumExp : FloatingReduction {
  using Aggregator = RelativeTotal<T, Exponentials>;
  MT_SHARED_CODE static double result(const typename Aggregator::State& state, index_t /*ddof*/) {
    return state.origin + Log1p::apply(state.excess);
  }
};

template <class Totals>
struct Average : FloatingReduction {
  using Aggregator = Totals;
  MT_SHARED_CODE static double result(const typename Aggregator::State& state, index_t /*ddof*/) {
    return state.mean();
  }
};

}  // namespace mt::math
