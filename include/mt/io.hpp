/// \file
/// NumPy files.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "mt/tensor.hpp"

namespace mt {

namespace detail {

// With no `dtype`, these give the file's own.
MT_API Tensor load(const std::filesystem::path& path, std::optional<DType> dtype);
MT_API Tensor load_member(const std::filesystem::path& path, const std::string& member, std::optional<DType> dtype);
MT_API void save(const std::filesystem::path& path, const Tensor& x);

}  // namespace detail

/// Reads an `.npz` with `data` and `mask` (true for missing, as in numpy.ma) among its members, or a plain `.npy` or a
/// one-array `.npz`, which have no gaps. It converts to `T` if both types are floating or no specified value changes.
/// Every refusal is an IoError.
template <Element T>
[[nodiscard]] MaskedTensor<T> load(const std::filesystem::path& path) {
  return detail::wrap<T>(detail::load(path, detail::dtype_of<T>));
}

/// Reads `numpy.load(path)[member]`, one array of an `.npz`, with no gaps. It converts and refuses as `load` does.
template <Element T>
[[nodiscard]] MaskedTensor<T> load_member(const std::filesystem::path& path, const std::string& member) {
  return detail::wrap<T>(detail::load_member(path, member, detail::dtype_of<T>));
}

/// Writes an `.npz` that `numpy.ma.array(**numpy.load(path))` reads, with zeros under the gaps. A file that is already
/// there is replaced in one step, or not at all.
template <class T>
void save(const std::filesystem::path& path, const MaskedTensor<T>& x) {
  detail::save(path, detail::unwrap(x));
}

}  // namespace mt
