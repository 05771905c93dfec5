/// \file
/// netCDF files. Compile and link with your own netCDF-C: the library itself uses none.
#pragma once

#include <netcdf.h>

#include <filesystem>
#include <string>
#include <vector>

#include "mt/detail/netcdf_calls.hpp"
#include "mt/tensor.hpp"

namespace mt {

namespace detail::netcdf {

static_assert(read_only == NC_NOWRITE && chunked == NC_CHUNKED && longest_name >= NC_MAX_NAME);
static_assert(char_type == NC_CHAR && string_type == NC_STRING && enum_kind == NC_ENUM);
static_assert(no_attribute == NC_ENOTATT && hdf5_failed == NC_EHDFERR);

inline constexpr NetcdfCalls calls = {.strerror = nc_strerror,
                                      .open = nc_open,
                                      .close = nc_close,
                                      .inq_grps = nc_inq_grps,
                                      .inq_grpname = nc_inq_grpname,
                                      .inq_grp_full_ncid = nc_inq_grp_full_ncid,
                                      .inq_grp_parent = nc_inq_grp_parent,
                                      .inq_unlimdims = nc_inq_unlimdims,
                                      .inq_nvars = nc_inq_nvars,
                                      .inq_varid = nc_inq_varid,
                                      .inq_var = nc_inq_var,
                                      .inq_var_fill = nc_inq_var_fill,
                                      .inq_var_chunking = nc_inq_var_chunking,
                                      .inq_dimlen = nc_inq_dimlen,
                                      .inq_user_type = nc_inq_user_type,
                                      .inq_att = nc_inq_att,
                                      .get_att = nc_get_att,
                                      .free_string = nc_free_string,
                                      .get_vara = nc_get_vara};

}  // namespace detail::netcdf

/// Reads `region` of a variable, which is `"name"` or `"group/name"`, as the netCDF4 Python package does. Fill values,
/// missing values and those outside the valid range become gaps, and the rest are unpacked by `scale_factor` and
/// `add_offset`. It then converts to `T` as `load` does.
///
/// `region` means what it does for `slice`, and has the same errors. Every other refusal is an IoError. `path` is a
/// local file and never a URL. Threads take turns here, but no other thread may be calling netCDF-C itself.
template <Element T>
[[nodiscard]] MaskedTensor<T> load_netcdf(const std::filesystem::path& path, const std::string& variable,
                                          const std::vector<Slice>& region = {}) {
  return detail::wrap<T>(detail::load_netcdf(detail::netcdf::calls, path, variable, region, detail::dtype_of<T>));
}

}  // namespace mt
