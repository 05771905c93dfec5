/// \file
/// Reading and writing by index along one axis. Indices may be of any integer type, and negative ones count from the
/// end. An unspecified index is never looked at; a specified one that is out of range is an IndexError.
#pragma once

#include <concepts>
#include <cstdint>

#include "mt/modes.hpp"
#include "mt/tensor.hpp"

namespace mt {

namespace detail {

MT_API Tensor index_select(const Tensor& x, int axis, const Tensor& indices);
MT_API Tensor gather(const Tensor& x, int axis, const Tensor& indices);
MT_API Tensor scatter(Tensor x, int axis, const Tensor& indices, Operand source, ScatterMode mode,
                      ScatterOptions options);

}  // namespace detail

/// The slices of `x` at `indices`, whose axes take the place of `axis`, as in `numpy.take`. Gaps are copied, and an
/// unspecified index gives a slice of gaps.
template <class T, Integer I = index_t>
[[nodiscard]] MaskedTensor<T> index_select(const MaskedTensor<T>& x, int axis, const MaskedTensor<I>& indices) {
  return detail::wrap<T>(detail::index_select(detail::unwrap(x), axis, detail::unwrap(indices)));
}

/// For each index, the element of `x`, value or gap, at the index's own position but for `axis`, where the index says.
/// An unspecified index gives a gap.
template <class T, Integer I = index_t>
[[nodiscard]] MaskedTensor<T> gather(const MaskedTensor<T>& x, int axis, const MaskedTensor<I>& indices) {
  return detail::wrap<T>(detail::gather(detail::unwrap(x), axis, detail::unwrap(indices)));
}

/// `x` with each element of `source` sent to the place that `gather` would read for its index. `update` copies value or
/// gap, and the last duplicate wins; the other modes skip gaps. An unspecified index sends nothing.
template <class T, Integer I = index_t>
[[nodiscard]] MaskedTensor<T> scatter(MaskedTensor<T> x, int axis, const MaskedTensor<I>& indices,
                                      MaskedTensor<T> source, ScatterMode mode = ScatterMode::update,
                                      ScatterOptions options = {}) {
  return detail::wrap<T>(
      detail::scatter(detail::take(x), axis, detail::unwrap(indices), detail::take(source), mode, options));
}

/// `scatter` of one number, or of a gap, for every index.
template <class T, Integer I = index_t, class S>
  requires detail::Numeric<S> || std::same_as<S, Na>
[[nodiscard]] MaskedTensor<T> scatter(MaskedTensor<T> x, int axis, const MaskedTensor<I>& indices, S source,
                                      ScatterMode mode = ScatterMode::update, ScatterOptions options = {}) {
  return detail::wrap<T>(
      detail::scatter(detail::take(x), axis, detail::unwrap(indices), detail::take(source), mode, options));
}

}  // namespace mt
