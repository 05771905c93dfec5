// Files for the tests of `load_netcdf`, made with netCDF-C.
#pragma once

#include <numeric>
#include <stdexcept>
#include <utility>

#include "bytes.hpp"
#include "mt/netcdf.hpp"

namespace netcdf_files {

inline constexpr int cdf1 = 0;
inline constexpr std::array<int, 3> classic_formats = {cdf1, NC_64BIT_OFFSET, NC_64BIT_DATA};
inline constexpr std::array<int, 4> every_format = {cdf1, NC_64BIT_OFFSET, NC_64BIT_DATA, NC_NETCDF4};

inline void check(int status) {
  if (status != NC_NOERR) throw std::runtime_error(nc_strerror(status));
}

/// Numbers, or text if `type` is NC_CHAR or NC_STRING.
struct Attribute {
  const char* name;
  nc_type type;
  std::vector<double> numbers;
  const char* text = nullptr;
};

struct Variable {
  std::string name;
  nc_type type;
  mt::Shape shape;
  std::vector<double> values = {};  ///< none leaves it unwritten
  std::vector<Attribute> attributes = {};
  bool has_records = false;  ///< whether its first dimension is the unlimited one
  std::vector<std::size_t> chunk = {};
  bool is_prefilled = true;
};

inline std::vector<double> counting(std::size_t count) {
  std::vector<double> values(count);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

inline void add_attribute(int group, int variable, Attribute attribute) {
  auto& [name, type, numbers, text] = attribute;
  if (type == NC_CHAR) return check(nc_put_att_text(group, variable, name, std::string_view(text).size() + 1, text));
  if (type == NC_STRING) return check(nc_put_att_string(group, variable, name, 1, &text));
  check(nc_put_att_double(group, variable, name, type, numbers.size(), numbers.data()));
}

/// Adds a variable to a file or a group that is being defined.
inline void add_variable(int group, const Variable& variable) {
  const std::vector<std::size_t> extents(variable.shape.begin(), variable.shape.end());
  std::vector<int> dimensions(extents.size());
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const bool is_unlimited = axis == 0 && variable.has_records;
    const std::string name = is_unlimited ? "record" : variable.name + '_' + std::to_string(axis);
    if (nc_inq_dimid(group, name.c_str(), &dimensions[axis]) == NC_NOERR) continue;
    check(nc_def_dim(group, name.c_str(), is_unlimited ? NC_UNLIMITED : extents[axis], &dimensions[axis]));
  }
  int id = 0;
  check(nc_def_var(group, variable.name.c_str(), variable.type, static_cast<int>(extents.size()), dimensions.data(),
                   &id));
  if (!variable.is_prefilled) check(nc_def_var_fill(group, id, NC_NOFILL, nullptr));
  if (!variable.chunk.empty()) {
    check(nc_def_var_chunking(group, id, NC_CHUNKED, variable.chunk.data()));
    check(nc_def_var_fletcher32(group, id, NC_FLETCHER32));
  }
  for (const Attribute& attribute : variable.attributes) add_attribute(group, id, attribute);
  if (variable.values.empty()) return;
  check(nc_enddef(group));
  const std::vector<std::size_t> origin(extents.size());
  check(nc_put_vara_double(group, id, origin.data(), extents.data(), variable.values.data()));
  check(nc_redef(group));
}

/// A file that lasts as long as this does.
class Sample {
 public:
  /// `define` is given the open file.
  template <std::invocable<int> Define>
  Sample(int format, Define define) {
    int file = 0;
    check(nc_create(path.c_str(), format, &file));
    define(file);
    check(nc_close(file));
  }

  Sample(int format, const std::vector<Variable>& variables)
      : Sample(format, [&](int file) {
          for (const Variable& variable : variables) add_variable(file, variable);
        }) {}

  file_bytes::Folder folder;
  std::filesystem::path path = folder / "sample.nc";
};

/// Why a variable does not load; empty if it does.
template <class T = double>
std::string refusal(const std::filesystem::path& path, const std::string& variable) {
  return file_bytes::io_error_of(path, [&] { std::ignore = mt::load_netcdf<T>(path, variable); });
}

}  // namespace netcdf_files
