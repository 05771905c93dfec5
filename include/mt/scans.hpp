/// \file
/// Operations that run along one axis: running totals and extremes, differences, filling gaps, and softmax.
#pragma once

#include <cstdint>
#include <utility>

#include "mt/detail/apply.hpp"
#include "mt/detail/kinds.hpp"
#include "mt/tensor.hpp"

namespace mt {
namespace detail {

MT_API Tensor scan(const char* call, Scan kind, Tensor x, DType result, int axis);

/// A view of `x` with one position fewer along `axis`, if it has any: without the first, or else without the last.
MT_API Tensor shortened(const char* call, Tensor x, int axis, bool drops_first);

}  // namespace detail

/// The running sum along `axis`, which steps over gaps and keeps them.
template <class T>
[[nodiscard]] MaskedTensor<sum_t<T>> cumsum(MaskedTensor<T> x, int axis) {
  using namespace detail;
  return wrap<sum_t<T>>(scan("cumsum", Scan::cumsum, take(x), dtype_of<sum_t<T>>, axis));
}

/// The running product along `axis`, which steps over gaps and keeps them.
template <class T>
[[nodiscard]] MaskedTensor<sum_t<T>> cumprod(MaskedTensor<T> x, int axis) {
  using namespace detail;
  return wrap<sum_t<T>>(scan("cumprod", Scan::cumprod, take(x), dtype_of<sum_t<T>>, axis));
}

/// The smallest value so far along `axis`, or NaN from a specified NaN on. It steps over gaps and keeps them.
template <class T>
[[nodiscard]] MaskedTensor<T> cummin(MaskedTensor<T> x, int axis) {
  using namespace detail;
  return wrap<T>(scan("cummin", Scan::cummin, take(x), dtype_of<T>, axis));
}

/// The largest value so far along `axis`, or NaN from a specified NaN on. It steps over gaps and keeps them.
template <class T>
[[nodiscard]] MaskedTensor<T> cummax(MaskedTensor<T> x, int axis) {
  using namespace detail;
  return wrap<T>(scan("cummax", Scan::cummax, take(x), dtype_of<T>, axis));
}

/// Each element less the one before it along `axis`, which gets shorter by one; a gap where either is.
template <class T>
[[nodiscard]] MaskedTensor<T> diff(const MaskedTensor<T>& x, int axis) {
  using namespace detail;
  auto later = wrap<T>(shortened("diff", unwrap(x), axis, true));
  auto earlier = wrap<T>(shortened("diff", unwrap(x), axis, false));
  return detail::apply("diff", op::subtract, later, earlier);
}

/// Fills each gap with the nearest specified value before it along `axis`. Gaps before the first value stay.
template <class T>
[[nodiscard]] MaskedTensor<T> fill_forward(MaskedTensor<T> x, int axis) {
  using namespace detail;
  return wrap<T>(scan("fill_forward", Scan::fill_forward, take(x), dtype_of<T>, axis));
}

/// Fills each gap with the nearest specified value after it along `axis`. Gaps after the last value stay.
template <class T>
[[nodiscard]] MaskedTensor<T> fill_backward(MaskedTensor<T> x, int axis) {
  using namespace detail;
  return wrap<T>(scan("fill_backward", Scan::fill_backward, take(x), dtype_of<T>, axis));
}

/// `exp(x)` over its sum along `axis`, of the specified elements only. Gaps stay, so a line of gaps is one still.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> softmax(MaskedTensor<T> x, int axis) {
  using namespace detail;
  return wrap<real_t<T>>(scan("softmax", Scan::softmax, take(x), dtype_of<real_t<T>>, axis));
}

/// The logarithm of `softmax`, which stays finite where that underflows. Gaps stay.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> log_softmax(MaskedTensor<T> x, int axis) {
  using namespace detail;
  return wrap<real_t<T>>(scan("log_softmax", Scan::log_softmax, take(x), dtype_of<real_t<T>>, axis));
}

}  // namespace mt
