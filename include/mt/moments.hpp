/// \file
/// Norms, log-sum-exp, weighted means, covariance and correlation.
#pragma once

#include <concepts>

#include "mt/reductions.hpp"
#include "mt/tensor.hpp"

namespace mt {

/// The options of `norm`.
struct NormOptions {
  /// Any number but NaN. 0 counts the values that are not zero; the infinities give the largest and smallest magnitude.
  double p = 2;
  /// Fewer specified values than this give a gap. At 0, no values give 0, or infinity if `p` is negative.
  index_t min_count = 1;
  /// Keep the reduced axes, with extent 1.
  bool keepdims = false;
};

namespace detail {

MT_API Tensor norm(const Tensor& x, DType result, const Axes& axes, NormOptions options);
MT_API Tensor logsumexp(const Tensor& x, DType result, const Axes& axes, ReduceOptions options);
MT_API Tensor average(const Tensor& x, Tensor weights, DType result, const Axes& axes, ReduceOptions options);
MT_API Tensor cov(const Tensor& x, DType result, double ddof);
MT_API Tensor corrcoef(const Tensor& x, DType result);

}  // namespace detail

/// The vector `p`-norm of the specified elements along `axes`; a gap where there are none. It overflows or underflows
/// only if the result does.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> norm(const MaskedTensor<T>& x, const Axes& axes = all_axes,
                                           NormOptions options = {}) {
  return detail::wrap<real_t<T>>(detail::norm(detail::unwrap(x), detail::dtype_of<real_t<T>>, axes, options));
}

/// `log(sum(exp(x)))` of the specified elements along `axes`, without overflow; a gap where there are none.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> logsumexp(const MaskedTensor<T>& x, const Axes& axes = all_axes,
                                                ReduceOptions options = {}) {
  return detail::wrap<real_t<T>>(detail::logsumexp(detail::unwrap(x), detail::dtype_of<real_t<T>>, axes, options));
}

/// The weighted mean along `axes`, over the positions where value and weight are both specified; a gap where there are
/// none. `weights` broadcasts to the shape of `x`.
template <class T, class W>
[[nodiscard]] MaskedTensor<real_t<promote_t<T, W>>> average(const MaskedTensor<T>& x, const MaskedTensor<W>& weights,
                                                            const Axes& axes = all_axes, ReduceOptions options = {}) {
  using R = real_t<promote_t<T, W>>;
  return detail::wrap<R>(
      detail::average(detail::unwrap(x), detail::unwrap(weights), detail::dtype_of<R>, axes, options));
}

/// The covariance of each pair of rows, means included, over the columns where both are specified; a gap where those
/// are no more than `ddof`, which need not be whole.
template <class T, std::convertible_to<index_t> Ddof = index_t>
[[nodiscard]] MaskedTensor<real_t<T>> cov(const MaskedTensor<T>& variables_by_observations, Ddof ddof = 1) {
  return detail::wrap<real_t<T>>(
      detail::cov(detail::unwrap(variables_by_observations), detail::dtype_of<real_t<T>>, static_cast<double>(ddof)));
}

/// Pearson's correlation of each pair of rows, over the columns where both are specified; a gap where those are fewer
/// than two, and NaN where a row is constant on them.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> corrcoef(const MaskedTensor<T>& variables_by_observations) {
  return detail::wrap<real_t<T>>(
      detail::corrcoef(detail::unwrap(variables_by_observations), detail::dtype_of<real_t<T>>));
}

}  // namespace mt
