// A netCDF file and one of its variables. Every call of netCDF-C is made here.
#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "io/source.hpp"
#include "mt/detail/netcdf_calls.hpp"

namespace mt::detail::io {

/// An open file. netCDF-C is not safe for threads, even on different files, so only one of these lives at a time.
class NetcdfFile {
 public:
  NetcdfFile(const char* call, const NetcdfCalls& calls, const std::filesystem::path& path);
  NetcdfFile(const NetcdfFile&) = delete;
  NetcdfFile& operator=(const NetcdfFile&) = delete;
  ~NetcdfFile();

 private:
  friend class NetcdfVariable;

  /// Adds the names of the variables in `group` and below it, each after `prefix`.
  void list_variables(int group, const std::string& prefix, std::vector<std::string>& names) const;

  const NetcdfCalls* calls_;
  Subject name_{};
  std::unique_lock<std::mutex> turn_;
  int id_ = -1;
};

struct NetcdfAttribute {
  bool is_present = false;
  DType dtype = DType::float64;
  std::vector<Value> numbers;  ///< none unless the attribute is numeric
  std::string text;
};

/// A numeric variable whose shape a tensor can have. Any other is refused.
class NetcdfVariable {
 public:
  /// `name` may start with groups, as in "forecast/wind".
  NetcdfVariable(const NetcdfFile& file, const std::string& name);

  [[nodiscard]] const Subject& name() const { return name_; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] bool is_enumeration() const { return is_enumeration_; }

  /// The axes after the first whose dimensions are unlimited. The variable may end before such a dimension does.
  [[nodiscard]] const std::vector<std::size_t>& open_axes() const { return open_axes_; }

  /// What netCDF gives for a value that was never written, if the variable has no `_FillValue`.
  [[nodiscard]] Value default_fill() const;

  /// Whether the writer let netCDF fill the values that it left unwritten.
  [[nodiscard]] bool is_prefilled() const;

  /// The extents of the pieces in which the values are stored, if they are not in one row-major block.
  [[nodiscard]] std::optional<Shape> chunk_shape() const;

  [[nodiscard]] NetcdfAttribute attribute(const char* name) const;

  /// Copies a box of stored values, in row-major order. `netcdf_box.hpp` says when that is not enough.
  void read(const Shape& start, const Shape& extents, void* destination) const;

 private:
  void check(int status) const;

  /// Those of the variable's group and of the groups above it.
  [[nodiscard]] std::vector<int> unlimited_dimensions() const;

  /// That of a numeric type or an enumeration.
  [[nodiscard]] std::optional<DType> element_type(int type) const;

  const NetcdfCalls* calls_;
  Subject name_;
  int group_;
  int id_ = -1;
  DType dtype_ = DType::float64;
  Shape shape_;
  std::vector<std::size_t> open_axes_;
  bool is_enumeration_ = false;
};

}  // namespace mt::detail::io
