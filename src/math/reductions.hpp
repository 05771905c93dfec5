// Each reduction as an accumulator and the result that it takes from the final state.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/dtype.hpp"
#include "math/accumulators.hpp"
#include "math/moments.hpp"
#include "math/product_accumulators.hpp"
#include "mt/reductions.hpp"

namespace mt::math {

// In `result`, the count is at least `min_count`, and above `ddof` unless the reduction has an identity.

template <class T>
struct Sum {
  using Accumulator = Total<T>;
  MT_SHARED_CODE static auto result(const typename Accumulator::State& state, index_t /*ddof*/) { return state.total; }
};

template <class T>
struct Mean {
  using Accumulator = Total<T>;
  MT_SHARED_CODE static double result(const typename Accumulator::State& state, index_t /*ddof*/) {
    using Signed = std::conditional_t<std::is_floating_point_v<T>, double, std::int64_t>;
    return static_cast<double>(static_cast<Signed>(state.total)) / static_cast<double>(state.count);
  }
};

template <bool Every>
struct Truth {
  using Accumulator = Total<bool>;
  MT_SHARED_CODE static bool result(const Accumulator::State& state, index_t /*ddof*/) {
    return Every ? static_cast<index_t>(state.total) == state.count : state.total != 0;
  }
};

template <class T>
struct Product {
  using Accumulator = std::conditional_t<std::is_floating_point_v<T>, ScaledProduct, WrappingProduct>;
  MT_SHARED_CODE static auto result(const typename Accumulator::State& state, index_t /*ddof*/) {
    return state.value();
  }
};

template <class T, bool Root>
struct Spread {
  using Accumulator = Moments<T>;
  MT_SHARED_CODE static double result(const typename Accumulator::State& state, index_t ddof) {
    const double variance = state.squares / static_cast<double>(state.count - ddof);
    return Root ? Lanes<double>::sqrt(variance) : variance;
  }
};

template <class T, bool Largest, bool Positions>
struct Best {
  using Accumulator = Extreme<T, Largest, Positions>;
  MT_SHARED_CODE static auto result(const typename Accumulator::State& state, index_t /*ddof*/) {
    if constexpr (Positions) {
      return state.position;
    } else {
      return state.best;
    }
  }
};

template <class R>
using result_t = decltype(R::result({}, 0));

/// Calls `function` with the reduction that serves elements of `dtype`, which are to be converted to its accumulator's
/// `Input`. A count is the sum of a mask.
template <class Function>
constexpr decltype(auto) visit(detail::Reduction reduction, detail::DType dtype, Function&& function) {
  using detail::DType;
  using detail::Reduction;
  const DType compute = compute_type(dtype);
  const bool is_float = compute == DType::float32;
  const auto extreme = [&]<bool Largest, bool Positions>() {
    switch (compute) {
      case DType::uint32: return function(Best<std::uint32_t, Largest, Positions>{});
      case DType::int64: return function(Best<std::int64_t, Largest, Positions>{});
      case DType::uint64: return function(Best<std::uint64_t, Largest, Positions>{});
      case DType::float32: return function(Best<float, Largest, Positions>{});
      case DType::float64: return function(Best<double, Largest, Positions>{});
      default: return function(Best<std::int32_t, Largest, Positions>{});
    }
  };
  switch (reduction) {
    case Reduction::count:
    case Reduction::sum:
      if (dtype == DType::boolean) return function(Sum<bool>{});
      if (!is_floating(dtype)) return function(Sum<std::uint64_t>{});
      return is_float ? function(Sum<float>{}) : function(Sum<double>{});
    case Reduction::prod: return is_floating(dtype) ? function(Product<double>{}) : function(Product<std::uint64_t>{});
    case Reduction::mean: return is_float ? function(Mean<float>{}) : function(Mean<double>{});
    case Reduction::var: return is_float ? function(Spread<float, false>{}) : function(Spread<double, false>{});
    case Reduction::stddev: return is_float ? function(Spread<float, true>{}) : function(Spread<double, true>{});
    case Reduction::amin: return extreme.template operator()<false, false>();
    case Reduction::amax: return extreme.template operator()<true, false>();
    case Reduction::argmin: return extreme.template operator()<false, true>();
    case Reduction::argmax: return extreme.template operator()<true, true>();
    case Reduction::all: return function(Truth<true>{});
    case Reduction::any: break;
  }
  return function(Truth<false>{});
}

}  // namespace mt::math
