/// \file
/// How the specified values are distributed: bins, distinct values, ranks and outliers.
#pragma once

#include <utility>

#include "mt/tensor.hpp"

namespace mt {

/// What `unique` gives: two vectors of one length, with no gaps.
template <class T>
struct Unique {
  /// In ascending order, with any NaN last.
  MaskedTensor<T> values;
  /// How often each occurs.
  Indices counts;
};

/// The options of `sigma_clip`.
struct ClipOptions {
  /// How many spreads a value may lie from the median.
  double sigma = 3;
  /// The most rounds of hiding.
  index_t max_iterations = 5;
  /// Whether the spread comes from the median absolute deviation, which outliers cannot inflate, or is `stddev`.
  bool robust = false;
};

namespace detail {

MT_API Tensor bin_labels(const Tensor& x, const Tensor& edges);
MT_API Tensor histogram(const Tensor& x, const Tensor& edges);
/// The values and their counts.
MT_API std::pair<Tensor, Tensor> unique(const Tensor& x);
MT_API Tensor rankdata(const Tensor& x, int axis);
MT_API Tensor sigma_clip(Tensor x, const Axes& axes, ClipOptions options);

}  // namespace detail

/// For each element, the `i` for which `edges[i] <= x < edges[i + 1]`; the last bin has its upper edge too. A gap for a
/// gap, a NaN or a value outside the edges.
template <class T, class E = double>
[[nodiscard]] Indices bin_labels(const MaskedTensor<T>& x, const MaskedTensor<E>& edges) {
  return detail::wrap<index_t>(detail::bin_labels(detail::unwrap(x), detail::unwrap(edges)));
}

/// The number of specified elements in each bin of `bin_labels`; never a gap.
template <class T, class E = double>
[[nodiscard]] Indices histogram(const MaskedTensor<T>& x, const MaskedTensor<E>& edges) {
  return detail::wrap<index_t>(detail::histogram(detail::unwrap(x), detail::unwrap(edges)));
}

/// The distinct specified values, and how often each occurs. All NaNs are one value, and so are the two zeros.
template <class T>
[[nodiscard]] Unique<T> unique(const MaskedTensor<T>& x) {
  auto [values, counts] = detail::unique(detail::unwrap(x));
  return {detail::wrap<T>(std::move(values)), detail::wrap<index_t>(std::move(counts))};
}

/// The rank of each value among the specified ones of its line along `axis`, from 1. Ties share their mean rank, and
/// NaN is the largest value. Gaps stay.
template <class T>
[[nodiscard]] MaskedTensor<double> rankdata(const MaskedTensor<T>& x, int axis) {
  return detail::wrap<double>(detail::rankdata(detail::unwrap(x), axis));
}

/// `x` with gaps for its outliers along `axes`. Each round hides what lies more than `sigma` spreads from the median of
/// what is left, until one hides nothing. The data is shared, not copied.
template <class T>
[[nodiscard]] MaskedTensor<T> sigma_clip(MaskedTensor<T> x, const Axes& axes = all_axes, ClipOptions options = {}) {
  return detail::wrap<T>(detail::sigma_clip(detail::take(x), axes, options));
}

}  // namespace mt
