// Reading part of a netCDF variable.
#pragma once

#include <vector>

#include "io/netcdf_file.hpp"
#include "mt/detail/tensor.hpp"

namespace mt::detail::io {

/// What `slice` would give of the stored values, with no gaps.
Tensor read_region(const NetcdfVariable& variable, const std::vector<Slice>& region);

}  // namespace mt::detail::io
