/// \file
/// Taking elements out by a selector, and putting them in. The order is always row-major.
#pragma once

#include "mt/tensor.hpp"

namespace mt {

/// The options of `masked_scatter`.
struct MaskedScatterOptions {
  /// Accept a source with more elements than are selected, and leave its last ones unused, as PyTorch does.
  bool allow_extra = false;
};

namespace detail {

MT_API Tensor masked_scatter(Tensor x, const Tensor& selector, const Tensor& source, MaskedScatterOptions options);
MT_API Tensor masked_select(const Tensor& x, const Tensor& selector);
MT_API Tensor compressed(const Tensor& x);
MT_API Tensor nonzero(const Tensor& x);

}  // namespace detail

/// `x` with the places where `selector` is true filled from the flattened `source`, gaps included. The selector
/// broadcasts to `x`; where it is a gap, it takes nothing from the source and the result is a gap. A source with more
/// or fewer elements than are selected is a ShapeError, but see MaskedScatterOptions.
template <class T>
[[nodiscard]] MaskedTensor<T> masked_scatter(MaskedTensor<T> x, const Mask& selector, const MaskedTensor<T>& source,
                                             MaskedScatterOptions options = {}) {
  return detail::wrap<T>(
      detail::masked_scatter(detail::take(x), detail::unwrap(selector), detail::unwrap(source), options));
}

/// The elements of `x`, gaps included, where `selector` is true, as a vector. The selector broadcasts to `x`, and a gap
/// in it selects nothing.
template <class T>
[[nodiscard]] MaskedTensor<T> masked_select(const MaskedTensor<T>& x, const Mask& selector) {
  return detail::wrap<T>(detail::masked_select(detail::unwrap(x), detail::unwrap(selector)));
}

/// The specified elements, as a vector with no gaps.
template <class T>
[[nodiscard]] MaskedTensor<T> compressed(const MaskedTensor<T>& x) {
  return detail::wrap<T>(detail::compressed(detail::unwrap(x)));
}

/// The positions of the specified elements that are not zero, shaped `[count, rank]`.
template <class T>
[[nodiscard]] Indices nonzero(const MaskedTensor<T>& x) {
  return detail::wrap<index_t>(detail::nonzero(detail::unwrap(x)));
}

}  // namespace mt
