/// \file
/// Rearranging a tensor without moving its memory. Data and mask always move together.
#pragma once

#include <utility>
#include <vector>

#include "mt/tensor.hpp"

namespace mt {

namespace detail {

MT_API Tensor slice(const char* call, Tensor x, const std::vector<Slice>& region);
MT_API Tensor reshape(Tensor x, const Shape& shape);
MT_API Tensor permute(Tensor x, const Axes& order);
MT_API Tensor moveaxis(Tensor x, const Axes& source, const Axes& destination);
MT_API Tensor transpose(Tensor x, int a, int b);
MT_API Tensor unsqueeze(const char* call, Tensor x, int axis);
MT_API Tensor squeeze(Tensor x, int axis);
MT_API Tensor broadcast_to(const char* call, Tensor x, const Shape& shape);
MT_API Tensor flip(Tensor x, const Axes& axes);
MT_API Tensor contiguous(Tensor x);
MT_API std::vector<Tensor> unbind(const Tensor& x, int axis);
MT_API std::vector<Tensor> chunk(const Tensor& x, index_t parts, int axis);
MT_API std::vector<Tensor> split(const Tensor& x, const Shape& sizes, int axis);

template <class T>
std::vector<MaskedTensor<T>> wrap_each(std::vector<Tensor> parts) {
  std::vector<MaskedTensor<T>> wrapped(parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) wrapped[i] = wrap<T>(std::move(parts[i]));
  return wrapped;
}

}  // namespace detail

/// A view of a position or a `range` of each leading axis, as in `slice(x, {0, range(1, -1)})`. Those after an
/// `ellipsis` are of the last axes.
template <class T>
[[nodiscard]] MaskedTensor<T> slice(MaskedTensor<T> x, const std::vector<Slice>& region) {
  return detail::wrap<T>(detail::slice("slice", detail::take(x), region));
}

/// The same elements in row-major order under another shape, one of whose extents may be -1.
/// It copies the data or the mask only if its strides force that.
template <class T>
[[nodiscard]] MaskedTensor<T> reshape(MaskedTensor<T> x, const Shape& shape) {
  return detail::wrap<T>(detail::reshape(detail::take(x), shape));
}

/// `reshape` to one axis.
template <class T>
[[nodiscard]] MaskedTensor<T> flatten(MaskedTensor<T> x) {
  return reshape(std::move(x), {-1});
}

/// A view whose axis `i` is axis `order[i]` of `x`.
template <class T>
[[nodiscard]] MaskedTensor<T> permute(MaskedTensor<T> x, const Axes& order) {
  return detail::wrap<T>(detail::permute(detail::take(x), order));
}

/// A view in which axis `source[i]` of `x` is axis `destination[i]`, and the others keep their order. Gaps move with
/// their elements.
template <class T>
[[nodiscard]] MaskedTensor<T> moveaxis(MaskedTensor<T> x, const Axes& source, const Axes& destination) {
  return detail::wrap<T>(detail::moveaxis(detail::take(x), source, destination));
}

/// A view with two axes exchanged: by default the last two.
template <class T>
[[nodiscard]] MaskedTensor<T> transpose(MaskedTensor<T> x, int a = -2, int b = -1) {
  return detail::wrap<T>(detail::transpose(detail::take(x), a, b));
}

/// A view with a new axis of extent 1, which is `axis` of the result.
template <class T>
[[nodiscard]] MaskedTensor<T> unsqueeze(MaskedTensor<T> x, int axis) {
  return detail::wrap<T>(detail::unsqueeze("unsqueeze", detail::take(x), axis));
}

/// A view without `axis`, whose extent must be 1.
template <class T>
[[nodiscard]] MaskedTensor<T> squeeze(MaskedTensor<T> x, int axis) {
  return detail::wrap<T>(detail::squeeze(detail::take(x), axis));
}

/// A view that repeats `x` along new leading axes and along its axes of extent 1.
template <class T>
[[nodiscard]] MaskedTensor<T> broadcast_to(MaskedTensor<T> x, const Shape& shape) {
  return detail::wrap<T>(detail::broadcast_to("broadcast_to", detail::take(x), shape));
}

/// A view that runs backwards along `axes`.
template <class T>
[[nodiscard]] MaskedTensor<T> flip(MaskedTensor<T> x, const Axes& axes) {
  return detail::wrap<T>(detail::flip(detail::take(x), axes));
}

/// `x` with row-major data and mask, copying whichever is not. A mask that is known to be uniform keeps stride 0.
template <class T>
[[nodiscard]] MaskedTensor<T> contiguous(MaskedTensor<T> x) {
  return detail::wrap<T>(detail::contiguous(detail::take(x)));
}

/// A view for each position of `axis`, without that axis.
template <class T>
[[nodiscard]] std::vector<MaskedTensor<T>> unbind(const MaskedTensor<T>& x, int axis = 0) {
  return detail::wrap_each<T>(detail::unbind(detail::unwrap(x), axis));
}

/// Exactly `parts` views along `axis` whose extents differ by at most one, the longer first, as `numpy.array_split`.
template <class T>
[[nodiscard]] std::vector<MaskedTensor<T>> chunk(const MaskedTensor<T>& x, index_t parts, int axis = 0) {
  return detail::wrap_each<T>(detail::chunk(detail::unwrap(x), parts, axis));
}

/// Consecutive views along `axis` with the given extents, which must add up to its own.
template <class T>
[[nodiscard]] std::vector<MaskedTensor<T>> split(const MaskedTensor<T>& x, const Shape& sizes, int axis = 0) {
  return detail::wrap_each<T>(detail::split(detail::unwrap(x), sizes, axis));
}

}  // namespace mt
