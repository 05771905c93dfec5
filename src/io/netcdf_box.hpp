// Reading a box of a netCDF variable, parts of which may never have been written.
//
// netCDF-C 4.10 has two faults there. It leaves some unwritten values as it finds them in memory, so the memory is
// filled first. And where a variable ends before an unlimited dimension that is not its first, it packs the rows that
// there are together, so that values land in the wrong places. It does not tell where a variable ends. But a position
// that has anything other than the fill value lies inside it, so the box is cut back to the last such position.
#pragma once

#include "io/netcdf_file.hpp"

namespace mt::detail::io {

/// The stored values, row-major. The box is not empty.
Tensor read_box(const NetcdfVariable& variable, const Shape& start, const Shape& extents);

}  // namespace mt::detail::io
