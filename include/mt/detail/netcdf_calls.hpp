// What the compiled library needs of netCDF-C, which it does not link.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "mt/detail/tensor.hpp"

namespace mt::detail {

/// Pointers to the user's own functions, each of which has "nc_" before its name in <netcdf.h>.
struct NetcdfCalls {
  const char* (*strerror)(int status);
  int (*open)(const char* path, int mode, int* file);
  int (*close)(int file);
  int (*inq_grps)(int group, int* count, int* groups);
  int (*inq_grpname)(int group, char* name);
  int (*inq_grp_full_ncid)(int file, const char* name, int* group);
  int (*inq_grp_parent)(int group, int* parent);
  int (*inq_unlimdims)(int group, int* count, int* dimensions);
  int (*inq_nvars)(int group, int* count);
  int (*inq_varid)(int group, const char* name, int* variable);
  int (*inq_var)(int group, int variable, char* name, int* type, int* rank, int* dimensions, int* attributes);
  int (*inq_var_fill)(int group, int variable, int* is_unfilled, void* fill_value);
  int (*inq_var_chunking)(int group, int variable, int* storage, std::size_t* extents);
  int (*inq_dimlen)(int group, int dimension, std::size_t* length);
  int (*inq_user_type)(int group, int type, char* name, std::size_t* size, int* base, std::size_t* fields, int* kind);
  int (*inq_att)(int group, int variable, const char* name, int* type, std::size_t* length);
  int (*get_att)(int group, int variable, const char* name, void* values);
  int (*free_string)(std::size_t count, char** strings);
  int (*get_vara)(int group, int variable, const std::size_t* start, const std::size_t* count, void* values);
};

/// The constants of <netcdf.h> that go with them.
namespace netcdf {

inline constexpr int read_only = 0;
inline constexpr int chunked = 0;
inline constexpr int longest_name = 256;

inline constexpr int char_type = 2;
inline constexpr int string_type = 12;
inline constexpr int enum_kind = 15;

inline constexpr int no_attribute = -43;
inline constexpr int hdf5_failed = -101;

}  // namespace netcdf

MT_API Tensor load_netcdf(const NetcdfCalls& calls, const std::filesystem::path& path, const std::string& variable,
                          const std::vector<Slice>& region, DType dtype);

}  // namespace mt::detail
