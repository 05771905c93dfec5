/// \file
/// Joining, padding, rolling and repeating tensors. Every gap stays a gap.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "mt/tensor.hpp"

namespace mt {

namespace detail {

using Parts = std::span<const Tensor* const>;

MT_API Tensor stack(Parts parts, int axis);
MT_API Tensor cat(Parts parts, int axis);
MT_API Tensor cat(const char* call, std::initializer_list<Tensor> parts, int axis);
MT_API Tensor hstack(Parts parts);
MT_API Tensor vstack(Parts parts);
MT_API Tensor stack_padded(Parts parts);
MT_API Tensor pad(const Tensor& x, const Shape& before, const Shape& after, const std::optional<Value>& value);
MT_API Tensor roll(const Tensor& x, index_t shift, int axis);
MT_API Tensor tile(const Tensor& x, const Shape& repetitions);
MT_API Tensor repeat(const Tensor& x, Operand counts, int axis);

/// Pointers, since a copy of each of many small tensors would be far larger than their elements.
template <class List>
std::vector<const Tensor*> unwrap_each(const List& parts) {
  std::vector<const Tensor*> unwrapped(parts.size());
  auto next = unwrapped.begin();
  for (const auto& part : parts) *next++ = &unwrap(part);
  return unwrapped;
}

}  // namespace detail

///@{
/// Joins tensors of one shape along a new axis, which is `axis` of the result.
template <class T>
[[nodiscard]] MaskedTensor<T> stack(const std::vector<MaskedTensor<T>>& parts, int axis = 0) {
  return detail::wrap<T>(detail::stack(detail::unwrap_each(parts), axis));
}

template <class T>
[[nodiscard]] MaskedTensor<T> stack(std::initializer_list<MaskedTensor<T>> parts, int axis = 0) {
  return detail::wrap<T>(detail::stack(detail::unwrap_each(parts), axis));
}
///@}

///@{
/// Joins tensors along `axis`, the only one in which their shapes may differ.
template <class T>
[[nodiscard]] MaskedTensor<T> cat(const std::vector<MaskedTensor<T>>& parts, int axis = 0) {
  return detail::wrap<T>(detail::cat(detail::unwrap_each(parts), axis));
}

template <class T>
[[nodiscard]] MaskedTensor<T> cat(std::initializer_list<MaskedTensor<T>> parts, int axis = 0) {
  return detail::wrap<T>(detail::cat(detail::unwrap_each(parts), axis));
}
///@}

///@{
/// `cat` along axis 1, or end to end for vectors and single elements, as NumPy.
template <class T>
[[nodiscard]] MaskedTensor<T> hstack(const std::vector<MaskedTensor<T>>& parts) {
  return detail::wrap<T>(detail::hstack(detail::unwrap_each(parts)));
}

template <class T>
[[nodiscard]] MaskedTensor<T> hstack(std::initializer_list<MaskedTensor<T>> parts) {
  return detail::wrap<T>(detail::hstack(detail::unwrap_each(parts)));
}
///@}

///@{
/// `cat` along axis 0, taking vectors and single elements as rows, as NumPy.
template <class T>
[[nodiscard]] MaskedTensor<T> vstack(const std::vector<MaskedTensor<T>>& parts) {
  return detail::wrap<T>(detail::vstack(detail::unwrap_each(parts)));
}

template <class T>
[[nodiscard]] MaskedTensor<T> vstack(std::initializer_list<MaskedTensor<T>> parts) {
  return detail::wrap<T>(detail::vstack(detail::unwrap_each(parts)));
}
///@}

///@{
/// Stacks tensors of one rank along a new first axis, padding each at its ends with gaps to the largest extents.
template <class T>
[[nodiscard]] MaskedTensor<T> stack_padded(const std::vector<MaskedTensor<T>>& parts) {
  return detail::wrap<T>(detail::stack_padded(detail::unwrap_each(parts)));
}

template <class T>
[[nodiscard]] MaskedTensor<T> stack_padded(std::initializer_list<MaskedTensor<T>> parts) {
  return detail::wrap<T>(detail::stack_padded(detail::unwrap_each(parts)));
}
///@}

/// Grows each axis by `before` and `after` elements, which are gaps unless `value` is given.
/// Each of the two has one entry for each axis, or one entry for all.
template <class T>
[[nodiscard]] MaskedTensor<T> pad(const MaskedTensor<T>& x, const Shape& before, const Shape& after,
                                  const std::optional<detail::Value>& value = {}) {
  return detail::wrap<T>(detail::pad(detail::unwrap(x), before, after, value));
}

/// Moves the elements `shift` places along `axis`; those that leave one end come back at the other.
template <class T>
[[nodiscard]] MaskedTensor<T> roll(const MaskedTensor<T>& x, index_t shift, int axis) {
  return detail::wrap<T>(detail::roll(detail::unwrap(x), shift, axis));
}

/// Copies of `x`, gaps included, side by side: `repetitions[i]` of them along axis `i`. Whichever of the shape and
/// `repetitions` is shorter gets leading ones, as in `numpy.tile`.
template <class T>
[[nodiscard]] MaskedTensor<T> tile(const MaskedTensor<T>& x, const Shape& repetitions) {
  return detail::wrap<T>(detail::tile(detail::unwrap(x), repetitions));
}

///@{
/// Each slice along `axis`, gaps included, `counts` times in a row. There is one count for all slices, or a vector of
/// one for each. A negative count or a gap among the counts is a ValueError.
template <class T, Integer I>
[[nodiscard]] MaskedTensor<T> repeat(const MaskedTensor<T>& x, I counts, int axis) {
  return detail::wrap<T>(detail::repeat(detail::unwrap(x), detail::take(counts), axis));
}

template <class T, Integer I = index_t>
[[nodiscard]] MaskedTensor<T> repeat(const MaskedTensor<T>& x, MaskedTensor<I> counts, int axis) {
  return detail::wrap<T>(detail::repeat(detail::unwrap(x), detail::take(counts), axis));
}
///@}

}  // namespace mt
