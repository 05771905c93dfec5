/// \file
/// NumPy files that are larger than memory.
#pragma once

#include <filesystem>
#include <optional>

#include "mt/tensor.hpp"

namespace mt {

namespace detail {

/// With no `wanted` type, it gives the file's own.
MT_API Tensor memory_map(const std::filesystem::path& path, std::optional<DType> wanted);

}  // namespace detail

/// A plain `.npy` of `T` as a tensor with no gaps, whose elements are read from the file as they are used. The mapping
/// lasts as long as any view of it, and the file must not be changed in place meanwhile. A write to the tensor goes to
/// a copy in memory. Every refusal is an IoError.
template <Element T>
[[nodiscard]] MaskedTensor<T> memory_map(const std::filesystem::path& path) {
  return detail::wrap<T>(detail::memory_map(path, detail::dtype_of<T>));
}

}  // namespace mt
