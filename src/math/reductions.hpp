// What each `Reduction` computes, for both back ends.
//
// A reduction is a struct with two members: the `Aggregator` that gathers its values (see `aggregators.hpp`), and
// `result`, which turns the aggregator's final state into the answer. `visit` goes from the enumerator to the struct.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/dtype.hpp"
#include "core/invariant.hpp"
#include "math/aggregators.hpp"
#include "math/moments.hpp"
#include "math/norms.hpp"
#include "math/prod_aggregators.hpp"
#include "math/wide_totals.hpp"
#include "mt/detail/kinds.hpp"

namespace mt::math {

// In `result`, the count is at least `min_count`, and above `ddof` unless the reduction has an identity.

template <class Totals>
struct Sum {
  using Aggregator = Totals;
  MT_SHARED_CODE static auto result(const typename Aggregator::State& state, index_t /*ddof*/) {
    if constexpr (std::is_same_v<Totals, BandedTotal>) {
      return state.over(1);
    } else {
      return state.total;
    }
  }
};

template <class Totals>
struct Mean {
  using Aggregator = Totals;
  MT_SHARED_CODE static double result(const typename Aggregator::State& state, index_t /*ddof*/) {
    return state.over(static_cast<double>(state.count));
  }
};

/// `all`, or `any` if not `Every`.
template <bool Every>
struct Truth {
  using Aggregator = Total<bool>;
  MT_SHARED_CODE static bool result(const Aggregator::State& state, index_t /*ddof*/) {
    return Every ? static_cast<index_t>(state.total) == state.count : state.total != 0;
  }
};

template <class T>
struct Product {
  using Aggregator = std::conditional_t<std::is_floating_point_v<T>, ScaledProduct, WrappingProduct>;
  MT_SHARED_CODE static auto result(const typename Aggregator::State& state, index_t /*ddof*/) { return state.value(); }
};

/// `var`, or `stddev` with `Root`.
template <class Deviations, bool Root>
struct Spread {
  using Aggregator = Deviations;
  MT_SHARED_CODE static double result(const typename Aggregator::State& state, index_t ddof) {
    const double variance = state.squares / static_cast<double>(state.count - ddof);
    return Root ? Lanes<double>::sqrt(variance) * state.unit() : variance * state.unit() * state.unit();
  }
};

/// `amin` and `amax`, or `argmin` and `argmax` with `Positions`.
template <class T, bool Largest, bool Positions>
struct Best {
  using Aggregator = Extreme<T, Largest, Positions>;
  MT_SHARED_CODE static auto result(const typename Aggregator::State& state, index_t /*ddof*/) {
    if constexpr (Positions) {
      return state.position;
    } else {
      return state.best;
    }
  }
};

template <class R>
using result_t = decltype(R::result({}, 0));

/// Calls `function` with the reduction that serves elements of `dtype`, which are to be converted to its aggregator's
/// `Input`. A count is the sum of a mask. For the reductions of `norms.hpp`, `dtype` is the floating type to compute
/// in, or that of the 64-bit integers of an average.
template <class Function>
constexpr decltype(auto) visit(detail::Reduction reduction, detail::DType dtype, Function&& function) {
  using detail::DType;
  using detail::Reduction;
  const DType compute = compute_type(dtype);
  const auto floating = [&](auto of_floats, auto of_doubles) {
    return compute == DType::float32 ? function(of_floats) : function(of_doubles);
  };
  const auto unrounded = [&](auto of_floats, auto of_doubles, auto of_signed, auto of_unsigned) {
    if (compute == DType::int64) return function(of_signed);
    return compute == DType::uint64 ? function(of_unsigned) : floating(of_floats, of_doubles);
  };
  const auto spread = [&]<bool Root>() {
    return unrounded(Spread<Moments<float>, Root>{}, Spread<ScaledMoments, Root>{},
                     Spread<ExactMoments<std::int64_t>, Root>{}, Spread<ExactMoments<std::uint64_t>, Root>{});
  };
  const auto extreme = [&]<bool Largest, bool Positions>() {
    switch (compute) {
      case DType::uint32: return function(Best<std::uint32_t, Largest, Positions>{});
      case DType::int64: return function(Best<std::int64_t, Largest, Positions>{});
      case DType::uint64: return function(Best<std::uint64_t, Largest, Positions>{});
      case DType::float32: return function(Best<float, Largest, Positions>{});
      case DType::float64: return function(Best<double, Largest, Positions>{});
      case DType::boolean:
      case DType::uint8:
      case DType::int32: return function(Best<std::int32_t, Largest, Positions>{});
      default: detail::unhandled(compute);
    }
  };
  switch (reduction) {
    case Reduction::count:
    case Reduction::sum:
      if (dtype == DType::boolean) return function(Sum<Total<bool>>{});
      if (!is_floating(dtype)) return function(Sum<Total<std::uint64_t>>{});
      return floating(Sum<Total<float>>{}, Sum<BandedTotal>{});
    case Reduction::prod: return is_floating(dtype) ? function(Product<double>{}) : function(Product<std::uint64_t>{});
    case Reduction::mean:
      return unrounded(Mean<Total<float>>{}, Mean<BandedTotal>{}, Mean<ExactTotal<std::int64_t>>{},
                       Mean<ExactTotal<std::uint64_t>>{});
    case Reduction::var: return spread.template operator()<false>();
    case Reduction::stddev: return spread.template operator()<true>();
    case Reduction::amin: return extreme.template operator()<false, false>();
    case Reduction::amax: return extreme.template operator()<true, false>();
    case Reduction::argmin: return extreme.template operator()<false, true>();
    case Reduction::argmax: return extreme.template operator()<true, true>();
    case Reduction::all: return function(Truth<true>{});
    case Reduction::any: return function(Truth<false>{});
    case Reduction::zero_norm: return floating(PlainNorm<NonzeroTotal<float>>{}, PlainNorm<NonzeroTotal<double>>{});
    case Reduction::one_norm:
      return floating(PlainNorm<OfMagnitudes<Total<float>>>{}, PlainNorm<OfMagnitudes<Total<double>>>{});
    case Reduction::two_norm: return floating(EuclideanNorm<float>{}, EuclideanNorm<double>{});
    case Reduction::positive_norm: return floating(PowerNorm<float, false>{}, PowerNorm<double, false>{});
    case Reduction::negative_norm: return floating(PowerNorm<float, true>{}, PowerNorm<double, true>{});
    case Reduction::largest_magnitude: return floating(ExtremeNorm<float, true>{}, ExtremeNorm<double, true>{});
    case Reduction::smallest_magnitude: return floating(ExtremeNorm<float, false>{}, ExtremeNorm<double, false>{});
    case Reduction::logsumexp: return floating(LogSumExp<float>{}, LogSumExp<double>{});
    case Reduction::average:
      return unrounded(Average<WeightedTotal<float>>{}, Average<BandedWeightedTotal<double>>{},
                       Average<BandedWeightedTotal<std::int64_t>>{}, Average<BandedWeightedTotal<std::uint64_t>>{});
  }
  detail::unhandled(reduction);
}

/// The same reduction of doubles with no care for their range, where that is faster: see `cpu/reduce/attempt.hpp`.
template <class R>
struct Plain {
  using type = R;
};
template <template <class> class R>
struct Plain<R<BandedTotal>> {
  using type = R<Total<double>>;
};
template <bool Root>
struct Plain<Spread<ScaledMoments, Root>> {
  using type = Spread<Moments<double>, Root>;
};
template <>
struct Plain<Average<BandedWeightedTotal<double>>> {
  using type = Average<WeightedTotal<double>>;
};

template <class R>
using plain_t = typename Plain<R>::type;

/// Each back end compiles the kernels of the reductions in three files, so that they build side by side.
enum class BuildUnit : std::uint8_t { totals, extremes, norms };

template <class R>
inline constexpr BuildUnit unit_of = std::is_base_of_v<FloatingReduction, R> ? BuildUnit::norms : BuildUnit::totals;
template <class T, bool Largest, bool Positions>
inline constexpr BuildUnit unit_of<Best<T, Largest, Positions>> = BuildUnit::extremes;

/// `visit`, for a reduction of that unit. `function` is not instantiated for any other.
template <BuildUnit unit, class Result, class Function>
Result visit_in(detail::Reduction reduction, detail::DType dtype, const Function& function) {
  return visit(reduction, dtype, [&]<class R>(R /*reduction*/) -> Result {
    if constexpr (unit_of<R> == unit) return function(R{});
    detail::unhandled(reduction);
  });
}

}  // namespace mt::math
