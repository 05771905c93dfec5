/// \file
/// Reductions over groups of positions along one axis, such as the months of a time axis.
///
/// `labels` is 1-D, with an integer in `[0, groups)` or a gap for each position of `axis`; a position whose label is a
/// gap is in no group. The result has the shape of `x`, but with `groups` along `axis`.
#pragma once

#include "mt/reductions.hpp"
#include "mt/tensor.hpp"

namespace mt {

/// The options of the grouped reductions other than `var_by`.
struct GroupOptions {
  /// Fewer specified values than this give a gap. At 0, `sum_by` gives 0 for none.
  index_t min_count = 1;
};

/// The options of `var_by`.
struct GroupVarianceOptions {
  /// The divisor is the number of specified values less this.
  index_t ddof = 0;
  /// Fewer specified values than this give a gap.
  index_t min_count = 1;
};

namespace detail {

MT_API Tensor reduce_by(const char* call, Reduction reduction, const Tensor& x, DType result, int axis,
                        const Tensor& labels, index_t groups, GroupVarianceOptions options);

MT_API Tensor quantile_by(const char* call, const Tensor& x, DType result, double q, int axis, const Tensor& labels,
                          index_t groups, GroupOptions options);

template <class R, class T, class L>
MaskedTensor<R> reduce_by(const char* call, Reduction reduction, const MaskedTensor<T>& x, int axis,
                          const MaskedTensor<L>& labels, index_t groups, index_t min_count, index_t ddof = 0) {
  return wrap<R>(reduce_by(call, reduction, unwrap(x), dtype_of<R>, axis, unwrap(labels), groups, {ddof, min_count}));
}

}  // namespace detail

/// The number of specified elements in each group; never a gap, whatever `min_count` is.
template <class T, Integer L = index_t>
[[nodiscard]] Indices count_by(const MaskedTensor<T>& x, int axis, const MaskedTensor<L>& labels, index_t groups,
                               GroupOptions options = {}) {
  return detail::reduce_by<index_t>("count_by", detail::Reduction::count, x, axis, labels, groups, options.min_count);
}

/// Sum of the specified elements in each group; a gap where there are none.
template <class T, Integer L = index_t>
[[nodiscard]] MaskedTensor<sum_t<T>> sum_by(const MaskedTensor<T>& x, int axis, const MaskedTensor<L>& labels,
                                            index_t groups, GroupOptions options = {}) {
  return detail::reduce_by<sum_t<T>>("sum_by", detail::Reduction::sum, x, axis, labels, groups, options.min_count);
}

/// Mean of the specified elements in each group; a gap where there are none.
template <class T, Integer L = index_t>
[[nodiscard]] MaskedTensor<real_t<T>> mean_by(const MaskedTensor<T>& x, int axis, const MaskedTensor<L>& labels,
                                              index_t groups, GroupOptions options = {}) {
  return detail::reduce_by<real_t<T>>("mean_by", detail::Reduction::mean, x, axis, labels, groups, options.min_count);
}

/// Variance of the specified elements in each group; a gap where there are none, or no more than `ddof`.
template <class T, Integer L = index_t>
[[nodiscard]] MaskedTensor<real_t<T>> var_by(const MaskedTensor<T>& x, int axis, const MaskedTensor<L>& labels,
                                             index_t groups, GroupVarianceOptions options = {}) {
  return detail::reduce_by<real_t<T>>("var_by", detail::Reduction::var, x, axis, labels, groups, options.min_count,
                                      options.ddof);
}

/// The smallest specified element in each group, or NaN if one is; a gap where there are none.
template <class T, Integer L = index_t>
[[nodiscard]] MaskedTensor<T> amin_by(const MaskedTensor<T>& x, int axis, const MaskedTensor<L>& labels, index_t groups,
                                      GroupOptions options = {}) {
  return detail::reduce_by<T>("amin_by", detail::Reduction::amin, x, axis, labels, groups, options.min_count);
}

/// The largest specified element in each group, or NaN if one is; a gap where there are none.
template <class T, Integer L = index_t>
[[nodiscard]] MaskedTensor<T> amax_by(const MaskedTensor<T>& x, int axis, const MaskedTensor<L>& labels, index_t groups,
                                      GroupOptions options = {}) {
  return detail::reduce_by<T>("amax_by", detail::Reduction::amax, x, axis, labels, groups, options.min_count);
}

/// The `median` of the specified elements in each group, or NaN if one is; a gap where there are none.
template <class T, Integer L = index_t>
[[nodiscard]] MaskedTensor<real_t<T>> median_by(const MaskedTensor<T>& x, int axis, const MaskedTensor<L>& labels,
                                                index_t groups, GroupOptions options = {}) {
  using namespace detail;
  using R = real_t<T>;
  return wrap<R>(detail::quantile_by("median_by", unwrap(x), dtype_of<R>, 0.5, axis, unwrap(labels), groups, options));
}

/// The `quantile` of the specified elements in each group, or NaN if one is; a gap where there are none.
template <class T, Integer L = index_t>
[[nodiscard]] MaskedTensor<real_t<T>> quantile_by(const MaskedTensor<T>& x, double q, int axis,
                                                  const MaskedTensor<L>& labels, index_t groups,
                                                  GroupOptions options = {}) {
  using namespace detail;
  using R = real_t<T>;
  return wrap<R>(detail::quantile_by("quantile_by", unwrap(x), dtype_of<R>, q, axis, unwrap(labels), groups, options));
}

}  // namespace mt
