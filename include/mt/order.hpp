/// \file
/// Order statistics, sorting and searching. NaN is the largest value, and gaps come after every value in both orders.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "mt/reductions.hpp"
#include "mt/tensor.hpp"

namespace mt {

/// The direction of a sort. Gaps come last in both.
enum class Order : std::uint8_t { ascending, descending };

/// Where `searchsorted` places a value among the elements that equal it.
enum class Side : std::uint8_t {
  left,  ///< before the first
  right  ///< after the last
};

/// What `topk` gives. The two tensors have the same shape and the same gaps.
template <class T>
struct TopK {
  /// The first `k` elements of each line, in order.
  MaskedTensor<T> values;
  /// Where each value is along the axis.
  Indices indices;
};

namespace detail {

struct Sorted {
  Tensor values;
  Tensor indices;
};

MT_API Tensor quantile(const char* call, const Tensor& x, DType result, double q, const Axes& axes,
                       ReduceOptions options);
MT_API Tensor quantiles(const Tensor& x, DType result, const std::vector<double>& qs, const Axes& axes,
                        ReduceOptions options);
MT_API Tensor sort(const Tensor& x, int axis, Order order);
MT_API Tensor argsort(const Tensor& x, int axis, Order order);
MT_API Sorted topk(const Tensor& x, index_t k, int axis, Order order);
MT_API Tensor searchsorted(DType common, const Tensor& sorted, const Tensor& values, Side side);

}  // namespace detail

/// The middle of the specified elements along `axes`, or NaN if one is; a gap where there are none.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> median(const MaskedTensor<T>& x, const Axes& axes = all_axes,
                                             ReduceOptions options = {}) {
  using R = real_t<T>;
  return detail::wrap<R>(detail::quantile("median", detail::unwrap(x), detail::dtype_of<R>, 0.5, axes, options));
}

/// The value a share `q` of the way through the specified elements along `axes`, interpolated linearly, or NaN if one
/// is; a gap where there are none.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> quantile(const MaskedTensor<T>& x, double q, const Axes& axes = all_axes,
                                               ReduceOptions options = {}) {
  using R = real_t<T>;
  return detail::wrap<R>(detail::quantile("quantile", detail::unwrap(x), detail::dtype_of<R>, q, axes, options));
}

/// `quantile` for each of `qs`, stacked on a new first axis. The CPU reads `x` once for all of them.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> quantiles(const MaskedTensor<T>& x, const std::vector<double>& qs,
                                                const Axes& axes = all_axes, ReduceOptions options = {}) {
  using R = real_t<T>;
  return detail::wrap<R>(detail::quantiles(detail::unwrap(x), detail::dtype_of<R>, qs, axes, options));
}

/// Each line along `axis` in order, with its gaps last. Equal values keep their order.
template <class T>
[[nodiscard]] MaskedTensor<T> sort(const MaskedTensor<T>& x, int axis = -1, Order order = Order::ascending) {
  return detail::wrap<T>(detail::sort(detail::unwrap(x), axis, order));
}

/// The position along `axis` that each element of `sort` comes from; a gap where that has one.
template <class T>
[[nodiscard]] Indices argsort(const MaskedTensor<T>& x, int axis = -1, Order order = Order::ascending) {
  return detail::wrap<index_t>(detail::argsort(detail::unwrap(x), axis, order));
}

/// The first `k` of `sort` and of `argsort`, which end in gaps where a line has fewer than `k` values.
template <class T>
[[nodiscard]] TopK<T> topk(const MaskedTensor<T>& x, index_t k, int axis = -1, Order order = Order::descending) {
  detail::Sorted top = detail::topk(detail::unwrap(x), k, axis, order);
  return {detail::wrap<T>(std::move(top.values)), detail::wrap<index_t>(std::move(top.indices))};
}

/// For each of `values`, the position at which inserting it keeps the vector `sorted` in order; a gap for a gap.
/// `sorted` must ascend as `sort` leaves it, which is not checked. Its trailing gaps are larger than every value.
template <class T, class V = T>
[[nodiscard]] Indices searchsorted(const MaskedTensor<T>& sorted, const MaskedTensor<V>& values,
                                   Side side = Side::left) {
  return detail::wrap<index_t>(
      detail::searchsorted(detail::dtype_of<promote_t<T, V>>, detail::unwrap(sorted), detail::unwrap(values), side));
}

}  // namespace mt
