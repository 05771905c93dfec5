// The length that a classic netCDF file must have. netCDF-C does not check it, and reads zeros for what is missing.
#pragma once

#include "io/input_file.hpp"

namespace mt::detail::io {

/// Refuses a file in the format CDF-1, CDF-2 or CDF-5 whose header is unsound, or that ends before the last value of
/// any variable. Other formats pass.
void check_classic_length(const InputFile& file);

}  // namespace mt::detail::io
