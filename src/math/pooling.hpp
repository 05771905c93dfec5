// How pooling gathers the values of a window. A `Partial` is the sum or the maximum of some of them: it starts as
// `identity`, `partial` makes that of one element, and `merge` joins two. The kernel counts the specified values beside
// it, and only that count tells whether there were any. With `divides`, the result is divided by the count.
//
// Elements are read as `Input`, and given to `partial` as `carried` in a `Lane`.
#pragma once

#include <cstdint>

#include "core/dtype.hpp"
#include "core/invariant.hpp"
#include "math/aggregators.hpp"
#include "math/split.hpp"
#include "mt/detail/kinds.hpp"

namespace mt::math {

/// Adds up in double, as `mean` does.
template <class T>
struct MeanPool {
  using Input = T;
  using Lane = T;
  using Partial = double;

  static constexpr bool divides = true;
  static constexpr bool splits = false;
  static constexpr Partial identity = 0;

  template <class V>
  MT_SHARED_CODE static wide_t<V> partial(V x, mask_t<V> specified) {
    return Lanes<V>::widen(keep(specified, x));
  }

  template <class W>
  MT_SHARED_CODE static void merge(W& total, W other) {
    total += other;
  }
};

/// For doubles that may overflow, and for 64-bit integers. A partial result is a `SplitTotal` of two `Partial`s.
template <class T>
struct SplitMeanPool : MeanPool<double> {
  using Input = T;

  static constexpr bool splits = true;

  template <class V>
  MT_SHARED_CODE static SplitTotal<V> partial(V x, mask_t<V> specified) {
    return SplitTotal<V>::template of_element<T>(keep(specified, x));
  }
};

template <class T>
struct MaxPool {
  using Input = T;
  using Lane = T;
  using Partial = T;

  static constexpr bool divides = false;
  static constexpr bool splits = false;
  static constexpr Partial identity = lowest<T>;

  template <class V>
  MT_SHARED_CODE static V partial(V x, mask_t<V> specified) {
    return math::select<V>(specified, x, V(T{identity}));
  }

  template <class V>
  MT_SHARED_CODE static void merge(V& best, V other) {
    best = math::select<V>(Extreme<T, true, false>::beats(other, best), other, best);
  }
};

/// Calls `function` with the pooling, `mean` or `amax`, for elements of `dtype` once converted to its `Input`. Unless
/// it `is_careful`, a sum of doubles may overflow.
template <class Function>
constexpr auto visit_pool(detail::Reduction reduction, detail::DType dtype, bool is_careful, const Function& function) {
  using detail::DType;
  const DType compute = compute_type(dtype);
  if (reduction == detail::Reduction::mean) {
    if (dtype == DType::int64) return function(SplitMeanPool<std::int64_t>{});
    if (dtype == DType::uint64) return function(SplitMeanPool<std::uint64_t>{});
    if (dtype == DType::float64 && is_careful) return function(SplitMeanPool<double>{});
    return compute == DType::float32 ? function(MeanPool<float>{}) : function(MeanPool<double>{});
  }
  if (reduction != detail::Reduction::amax) detail::unhandled(reduction);
  switch (compute) {
    case DType::uint32: return function(MaxPool<std::uint32_t>{});
    case DType::int64: return function(MaxPool<std::int64_t>{});
    case DType::uint64: return function(MaxPool<std::uint64_t>{});
    case DType::float32: return function(MaxPool<float>{});
    case DType::float64: return function(MaxPool<double>{});
    case DType::boolean:
    case DType::uint8:
    case DType::int32: return function(MaxPool<std::int32_t>{});
    default: detail::unhandled(compute);
  }
}

}  // namespace mt::math
