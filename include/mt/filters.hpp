/// \file
/// Smoothing and stencils: weighted sums over each element's neighbours, some of which may be gaps.
#pragma once

#include <cstdint>
#include <vector>

#include "mt/modes.hpp"
#include "mt/tensor.hpp"

namespace mt {

/// What lies beyond the ends of an axis that holds `a b c`.
enum class Boundary : std::uint8_t {
  gaps,     ///< `-- -- | a b c | -- --`
  wrap,     ///< `b c | a b c | a b`
  reflect,  ///< `b a | a b c | c b`
  nearest   ///< `a a | a b c | c c`
};

/// The options of `convolve` and `gaussian_filter`.
struct FilterOptions {
  /// One for all the filtered axes, or one for each in increasing order.
  std::vector<Boundary> boundary = {Boundary::gaps};
  /// From 0 to 1. A result is a gap if less than this share of the kernel's weight lands on specified values.
  double min_weight = 0;
};

namespace detail {

MT_API Tensor convolve(const Tensor& x, const Tensor& kernel, const Axes& axes, FoldMode mode,
                       const FilterOptions& options);
MT_API Tensor gaussian_filter(const Tensor& x, double sigma, const Axes& axes, const FilterOptions& options);

}  // namespace detail

/// `scipy.ndimage.convolve` over `axes`, for which `kernel` has one axis each, in increasing order. If the weights sum
/// to W, those that land on specified values to N, and their products to S, then `mode` gives (W / N) * S, S / N or S.
/// Gaps of `x` are filled in: a result is a gap only if no weight lands on a value, or under `strict` if any lands on a
/// gap. A weight of 0 or a gap takes no part.
template <class T, class K>
[[nodiscard]] MaskedTensor<real_t<T>> convolve(const MaskedTensor<T>& x, const MaskedTensor<K>& kernel,
                                               const Axes& axes, FoldMode mode = FoldMode::rescale,
                                               const FilterOptions& options = {}) {
  return detail::wrap<real_t<T>>(detail::convolve(detail::unwrap(x), detail::unwrap(kernel), axes, mode, options));
}

/// The mean of the specified values within `int(4 * sigma + 0.5)` positions along each of `axes`, with Gaussian weights
/// whose standard deviation is `sigma` positions; a gap where there are none.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> gaussian_filter(const MaskedTensor<T>& x, double sigma,
                                                      const Axes& axes = all_axes, const FilterOptions& options = {}) {
  return detail::wrap<real_t<T>>(detail::gaussian_filter(detail::unwrap(x), sigma, axes, options));
}

}  // namespace mt
