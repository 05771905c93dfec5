/// \file
/// Least-squares fits of many lines at once, each with gaps of its own.
#pragma once

#include "mt/tensor.hpp"

namespace mt {
namespace detail {

MT_API Tensor lstsq(const Tensor& design, const Tensor& y, DType result, int axis);
MT_API Tensor polyfit(const Tensor& t, const Tensor& y, DType result, index_t degree, int axis);

}  // namespace detail

/// Fits each line of `y` along `axis` to the columns of `design`, which is `[n, k]`, and gives its `k` coefficients
/// along that axis. A line uses the rows where it is specified and `design` has no gap. Its coefficients are gaps if
/// those rows do not determine them, as when columns depend on each other to within rounding.
template <class D, class T>
[[nodiscard]] MaskedTensor<real_t<T>> lstsq(const MaskedTensor<D>& design, const MaskedTensor<T>& y, int axis = 0) {
  using namespace detail;
  return wrap<real_t<T>>(detail::lstsq(unwrap(design), unwrap(y), dtype_of<real_t<T>>, axis));
}

/// Fits a polynomial in `t`, which is 1-D, to each line of `y` along `axis`, and gives its `degree + 1` coefficients
/// along that axis, the highest power first. A line uses the positions where it and `t` are specified. Its coefficients
/// are gaps if those have no more than `degree` different values of `t`.
template <class D, class T>
[[nodiscard]] MaskedTensor<real_t<T>> polyfit(const MaskedTensor<D>& t, const MaskedTensor<T>& y, index_t degree,
                                              int axis = 0) {
  using namespace detail;
  return wrap<real_t<T>>(detail::polyfit(unwrap(t), unwrap(y), dtype_of<real_t<T>>, degree, axis));
}

}  // namespace mt
