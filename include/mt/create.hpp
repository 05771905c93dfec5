/// \file
/// Making tensors, and taking their values away.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <ranges>
#include <vector>

#include "mt/tensor.hpp"

namespace mt {

namespace detail {

MT_API Tensor full(const char* call, DType dtype, const Shape& shape, Value value, Device device);
MT_API Tensor unspecified(const char* call, DType dtype, const Shape& shape, Device device);
MT_API Tensor arange(DType dtype, index_t stop, Device device);
MT_API Tensor arange_below(DType dtype, double stop, Device device);
MT_API Tensor linspace(DType dtype, double first, double last, index_t n, Device device);
MT_API Tensor eye(DType dtype, index_t n, Device device);
MT_API Tensor borrow(DType dtype, const Shape& shape, const Strided<void>& data, const Strided<bool>& mask,
                     Device device, const std::shared_ptr<const void>& owner);
MT_API Tensor cast(Tensor x, DType dtype);

/// `x` on the host and row-major, with `fill` in its gaps.
MT_API Tensor to_host_values(const char* call, const Tensor& x, Value fill);

MT_API void check_range_size(const char* what, const Shape& shape, std::size_t size);

template <class T, class R>
Tensor read_range(const char* what, const Shape& shape, const R& values) {
  check_range_size(what, shape, std::ranges::size(values));
  return read_values<T>("from_range", shape, std::ranges::begin(values));
}

}  // namespace detail

/// `value` everywhere.
template <Element T>
[[nodiscard]] MaskedTensor<T> full(const Shape& shape, detail::Value value, Device device = {}) {
  return detail::wrap<T>(detail::full("full", detail::dtype_of<T>, shape, value, device));
}

/// Zero everywhere.
template <Element T>
[[nodiscard]] MaskedTensor<T> zeros(const Shape& shape, Device device = {}) {
  return detail::wrap<T>(detail::full("zeros", detail::dtype_of<T>, shape, 0, device));
}

/// One everywhere.
template <Element T>
[[nodiscard]] MaskedTensor<T> ones(const Shape& shape, Device device = {}) {
  return detail::wrap<T>(detail::full("ones", detail::dtype_of<T>, shape, 1, device));
}

/// A gap everywhere. It takes no memory until it is written.
template <Element T>
[[nodiscard]] MaskedTensor<T> unspecified(const Shape& shape, Device device = {}) {
  return detail::wrap<T>(detail::unspecified("unspecified", detail::dtype_of<T>, shape, device));
}

/// `full` with the type, shape and device of `x`, but not its gaps.
template <class T>
[[nodiscard]] MaskedTensor<T> full_like(const MaskedTensor<T>& x, detail::Value value) {
  return detail::wrap<T>(detail::full("full_like", detail::dtype_of<T>, x.shape(), value, x.device()));
}

/// `zeros` with the type, shape and device of `x`, but not its gaps.
template <class T>
[[nodiscard]] MaskedTensor<T> zeros_like(const MaskedTensor<T>& x) {
  return zeros<T>(x.shape(), x.device());
}

/// `ones` with the type, shape and device of `x`, but not its gaps.
template <class T>
[[nodiscard]] MaskedTensor<T> ones_like(const MaskedTensor<T>& x) {
  return ones<T>(x.shape(), x.device());
}

/// `unspecified` with the type, shape and device of `x`.
template <class T>
[[nodiscard]] MaskedTensor<T> unspecified_like(const MaskedTensor<T>& x) {
  return unspecified<T>(x.shape(), x.device());
}

/// 0, 1, ... for as long as they are below `stop`, which need not be whole; empty if it is not positive. A ValueError
/// if it is NaN, or if an integer `T` cannot hold the last.
template <Element T, std::convertible_to<index_t> Stop = index_t>
[[nodiscard]] MaskedTensor<T> arange(Stop stop, Device device = {}) {
  if constexpr (std::floating_point<Stop> || detail::Floating<Stop>) {
    return detail::wrap<T>(detail::arange_below(detail::dtype_of<T>, static_cast<double>(stop), device));
  } else {
    return detail::wrap<T>(detail::arange(detail::dtype_of<T>, static_cast<index_t>(stop), device));
  }
}

/// `n` evenly spaced values from `first` to `last`, both included. Integer types round down.
template <Element T>
[[nodiscard]] MaskedTensor<T> linspace(double first, double last, index_t n, Device device = {}) {
  return detail::wrap<T>(detail::linspace(detail::dtype_of<T>, first, last, n, device));
}

/// The `n` by `n` identity matrix.
template <Element T>
[[nodiscard]] MaskedTensor<T> eye(index_t n, Device device = {}) {
  return detail::wrap<T>(detail::eye(detail::dtype_of<T>, n, device));
}

/// Copies a range in row-major order, with no gaps.
template <std::ranges::sized_range D, class T = std::ranges::range_value_t<D>>
[[nodiscard]] MaskedTensor<T> from_range(const Shape& shape, const D& data) {
  return detail::wrap<T>(detail::read_range<T>("data", shape, data));
}

/// Copies two ranges in row-major order. `mask` holds `bool` or bytes, and zero marks a gap.
template <std::ranges::sized_range D, std::ranges::sized_range M, class T = std::ranges::range_value_t<D>>
[[nodiscard]] MaskedTensor<T> from_range(const Shape& shape, const D& data, const M& mask) {
  return detail::wrap<T>(detail::with_mask("from_range", detail::read_range<T>("data", shape, data),
                                           detail::read_range<bool>("mask", shape, mask)));
}

/// A tensor over memory on `device` that someone else owns. It is never copied here and never written to, and what its
/// owner writes does show. Empty strides mean row-major, and no mask means no gaps. `owner` is released with the last
/// tensor that uses the memory; without one, the memory must outlive them all.
template <Element T>
[[nodiscard]] MaskedTensor<T> borrow(const Shape& shape, const Strided<T>& data, const Strided<bool>& mask = {},
                                     Device device = {}, const std::shared_ptr<const void>& owner = {}) {
  // Named, because nvcc 13.0 garbles the braces as an argument.
  const Strided<void> untyped{data.pointer, data.strides};
  return detail::wrap<T>(detail::borrow(detail::dtype_of<T>, shape, untyped, mask, device, owner));
}

/// The elements in row-major order, on the host, with `fill` for each gap.
template <class T>
[[nodiscard]] std::vector<T> to_vector(const MaskedTensor<T>& x, detail::Value fill) {
  const detail::Tensor values = detail::to_host_values("to_vector", detail::unwrap(x), fill);
  const T* first = reinterpret_cast<const T*>(values.data.pointer());
  return std::vector<T>(first, first + values.size());
}

/// `x` as `U`, with the same gaps. Integers wrap; floating to integer truncates and saturates, with NaN giving 0;
/// to `bool` is "not zero".
template <Element U, class T>
[[nodiscard]] MaskedTensor<U> cast(MaskedTensor<T> x) {
  return detail::wrap<U>(detail::cast(detail::take(x), detail::dtype_of<U>));
}

}  // namespace mt
