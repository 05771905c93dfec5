/// \file
/// Series with gaps: filling short gaps, interpolation and exponential smoothing.
#pragma once

#include <optional>

#include "mt/tensor.hpp"

namespace mt {

/// The options of `interpolate`.
struct InterpolateOptions {
  /// A run of more gaps than this stays as it is. It counts elements, whatever the coordinates are.
  std::optional<index_t> max_gap = {};
  /// Where each position along the axis lies: 1-D, finite, increasing and with no gaps. By default 0, 1, 2 and so on.
  std::optional<MaskedTensor<double>> coordinates = {};
};

namespace detail {

MT_API Tensor fill_at_most(const char* call, Tensor x, int axis, index_t limit, bool is_backward);
MT_API Tensor interpolate(Tensor x, DType result, int axis, const InterpolateOptions& options);
MT_API Tensor ewm_mean(Tensor x, DType result, int axis, double alpha);

}  // namespace detail

/// Fills the first `limit` gaps after each specified value along `axis` with that value. Other gaps stay.
template <class T>
[[nodiscard]] MaskedTensor<T> fill_forward_at_most(MaskedTensor<T> x, int axis, index_t limit) {
  return detail::wrap<T>(detail::fill_at_most("fill_forward_at_most", detail::take(x), axis, limit, false));
}

/// Fills the last `limit` gaps before each specified value along `axis` with that value. Other gaps stay.
template <class T>
[[nodiscard]] MaskedTensor<T> fill_backward_at_most(MaskedTensor<T> x, int axis, index_t limit) {
  return detail::wrap<T>(detail::fill_at_most("fill_backward_at_most", detail::take(x), axis, limit, true));
}

/// Fills each gap from the straight line between the nearest specified values on both sides along `axis`. Gaps before
/// the first value and after the last stay.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> interpolate(MaskedTensor<T> x, int axis, const InterpolateOptions& options = {}) {
  return detail::wrap<real_t<T>>(detail::interpolate(detail::take(x), detail::dtype_of<real_t<T>>, axis, options));
}

/// The mean of the specified values so far along `axis`, in which one that is `d` positions back has the weight
/// `(1 - alpha)^d`. `alpha` is above 0 and at most 1. Gaps stay.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> ewm_mean(MaskedTensor<T> x, int axis, double alpha) {
  return detail::wrap<real_t<T>>(detail::ewm_mean(detail::take(x), detail::dtype_of<real_t<T>>, axis, alpha));
}

}  // namespace mt
