/// \file
/// Reductions over any set of axes. Each is the plain reduction of the specified values.
#pragma once

#include <cstdint>

#include "mt/detail/kinds.hpp"
#include "mt/tensor.hpp"

namespace mt {

/// The options of most reductions.
struct ReduceOptions {
  /// Fewer specified values than this give a gap. At 0, `sum`, `prod`, `all` and `any` give their identity for none.
  index_t min_count = 1;
  /// Keep the reduced axes, with extent 1.
  bool keepdims = false;
};

/// The options of `var` and `stddev`.
struct VarianceOptions {
  /// The divisor is the number of specified values less this.
  index_t ddof = 0;
  /// Fewer specified values than this give a gap.
  index_t min_count = 1;
  /// Keep the reduced axes, with extent 1.
  bool keepdims = false;
};

namespace detail {

MT_API Tensor reduce(const char* call, Reduction reduction, const Tensor& x, DType result, const Axes& axes,
                     VarianceOptions options);

template <class R, class T>
MaskedTensor<R> reduce(const char* call, Reduction reduction, const MaskedTensor<T>& x, const Axes& axes,
                       VarianceOptions options) {
  return wrap<R>(reduce(call, reduction, unwrap(x), dtype_of<R>, axes, options));
}

template <class R, class T>
MaskedTensor<R> reduce(const char* call, Reduction reduction, const MaskedTensor<T>& x, const Axes& axes,
                       ReduceOptions options) {
  return reduce<R>(call, reduction, x, axes, VarianceOptions{0, options.min_count, options.keepdims});
}

}  // namespace detail

/// The number of specified elements along `axes`; never a gap, whatever `min_count` is.
template <class T>
[[nodiscard]] Indices count(const MaskedTensor<T>& x, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::reduce<index_t>("count", detail::Reduction::count, x, axes, options);
}

/// Sum of the specified elements along `axes`; a gap where there are none.
template <class T>
[[nodiscard]] MaskedTensor<sum_t<T>> sum(const MaskedTensor<T>& x, const Axes& axes = all_axes,
                                         ReduceOptions options = {}) {
  return detail::reduce<sum_t<T>>("sum", detail::Reduction::sum, x, axes, options);
}

/// Product of the specified elements along `axes`; a gap where there are none.
template <class T>
[[nodiscard]] MaskedTensor<sum_t<T>> prod(const MaskedTensor<T>& x, const Axes& axes = all_axes,
                                          ReduceOptions options = {}) {
  return detail::reduce<sum_t<T>>("prod", detail::Reduction::prod, x, axes, options);
}

/// Mean of the specified elements along `axes`; a gap where there are none.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> mean(const MaskedTensor<T>& x, const Axes& axes = all_axes,
                                           ReduceOptions options = {}) {
  return detail::reduce<real_t<T>>("mean", detail::Reduction::mean, x, axes, options);
}

/// Variance of the specified elements along `axes`; a gap where there are none, or no more than `ddof`.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> var(const MaskedTensor<T>& x, const Axes& axes = all_axes,
                                          VarianceOptions options = {}) {
  return detail::reduce<real_t<T>>("var", detail::Reduction::var, x, axes, options);
}

/// The square root of `var`.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> stddev(const MaskedTensor<T>& x, const Axes& axes = all_axes,
                                             VarianceOptions options = {}) {
  return detail::reduce<real_t<T>>("stddev", detail::Reduction::stddev, x, axes, options);
}

/// The smallest specified element along `axes`, or NaN if one is; a gap where there are none.
template <class T>
[[nodiscard]] MaskedTensor<T> amin(const MaskedTensor<T>& x, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::reduce<T>("amin", detail::Reduction::amin, x, axes, options);
}

/// The largest specified element along `axes`, or NaN if one is; a gap where there are none.
template <class T>
[[nodiscard]] MaskedTensor<T> amax(const MaskedTensor<T>& x, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::reduce<T>("amax", detail::Reduction::amax, x, axes, options);
}

/// The row-major position within `axes` of the first NaN, else of the first smallest value; never that of a gap.
template <class T>
[[nodiscard]] Indices argmin(const MaskedTensor<T>& x, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::reduce<index_t>("argmin", detail::Reduction::argmin, x, axes, options);
}

/// The row-major position within `axes` of the first NaN, else of the first largest value; never that of a gap.
template <class T>
[[nodiscard]] Indices argmax(const MaskedTensor<T>& x, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::reduce<index_t>("argmax", detail::Reduction::argmax, x, axes, options);
}

/// Whether no specified element along `axes` is zero; a gap where there are none.
template <class T>
[[nodiscard]] Mask all(const MaskedTensor<T>& x, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::reduce<bool>("all", detail::Reduction::all, x, axes, options);
}

/// Whether some specified element along `axes` is not zero; a gap where there are none.
template <class T>
[[nodiscard]] Mask any(const MaskedTensor<T>& x, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::reduce<bool>("any", detail::Reduction::any, x, axes, options);
}

}  // namespace mt
