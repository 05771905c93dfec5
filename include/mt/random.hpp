/// \file
/// Random tensors. Element `i` in row-major order depends only on the seed and on `i`, so it is the same for every
/// shape, device and number of threads, and in every release.
#pragma once

#include <cstdint>

#include "mt/tensor.hpp"

namespace mt {
namespace detail {

MT_API Tensor uniform(DType dtype, const Shape& shape, std::uint64_t seed, Device device);
MT_API Tensor normal(DType dtype, const Shape& shape, std::uint64_t seed, Device device);

}  // namespace detail

/// Numbers that are spread evenly over [0, 1), with no gaps. A `T` that is not floating is a ValueError.
template <Element T>
[[nodiscard]] MaskedTensor<T> uniform(const Shape& shape, std::uint64_t seed, Device device = {}) {
  return detail::wrap<T>(detail::uniform(detail::dtype_of<T>, shape, seed, device));
}

/// Normal numbers of mean 0 and variance 1, with no gaps. A `T` that is not floating is a ValueError.
template <Element T>
[[nodiscard]] MaskedTensor<T> normal(const Shape& shape, std::uint64_t seed, Device device = {}) {
  return detail::wrap<T>(detail::normal(detail::dtype_of<T>, shape, seed, device));
}

}  // namespace mt
