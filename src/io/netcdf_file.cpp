#include "io/netcdf_file.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <span>
#include <system_error>

#include "core/layout.hpp"
#include "io/input_file.hpp"
#include "io/netcdf_classic.hpp"
#include "ops/value.hpp"

namespace mt::detail::io {
namespace {

constinit std::mutex turn_mutex;

// `fork` waits for another thread's turn to end, or the child would wait for ever.
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { turn_mutex.lock(); }, [] { turn_mutex.unlock(); }, [] { turn_mutex.unlock(); });

/// By the format's number for each type. The others are text, or are defined in the file.
std::optional<DType> numeric_type(int type) {
  switch (type) {
    case 1: return DType::int8;
    case 3: return DType::int16;
    case 4: return DType::int32;
    case 5: return DType::float32;
    case 6: return DType::float64;
    case 7: return DType::uint8;
    case 8: return DType::uint16;
    case 9: return DType::uint32;
    case 10: return DType::int64;
    case 11: return DType::uint64;
    default: return std::nullopt;
  }
}

/// A path that netCDF-C takes for this very file. It would fetch one such as "http://a/b", but a canonical path has no
/// "//". It also turns backslashes into slashes, so a file that has one goes by its descriptor.
std::string plain_path(const InputFile& file, const std::filesystem::path& path) {
  std::error_code error;
  const std::string canonical = std::filesystem::canonical(path, error).string();
  return error || canonical.find('\\') != std::string::npos ? text("/dev/fd/", file.descriptor()) : canonical;
}

std::array<std::size_t, max_rank> to_sizes(const Shape& values) {
  std::array<std::size_t, max_rank> sizes{};
  std::ranges::copy(values, sizes.begin());
  return sizes;
}

}  // namespace

NetcdfFile::NetcdfFile(const char* call, const NetcdfCalls& calls, const std::filesystem::path& path) : calls_(&calls) {
  const InputFile file(call, path);
  name_ = file.name();
  if (file.size() == 0) refuse(name_, "is empty");
  check_classic_length(file);
  const std::string local_path = plain_path(file, path);

  turn_ = std::unique_lock(turn_mutex);
  const int status = calls.open(local_path.c_str(), netcdf::read_only, &id_);
  // HDF5 checks the length of a netCDF-4 file itself, but netCDF-C does not pass on the reason.
  if (status == netcdf::hdf5_failed) {
    refuse(name_, "is cut short, is corrupt, or is open for writing: ", calls.strerror(status));
  }
  if (status != 0) refuse(name_, "cannot be opened as netCDF: ", calls.strerror(status));
}

NetcdfFile::~NetcdfFile() { calls_->close(id_); }

// This only adds to an error's message, so it leaves out whatever it cannot read.
void NetcdfFile::list_variables(int group, const std::string& prefix, std::vector<std::string>& names) const {
  std::vector<char> name(netcdf::longest_name + 1);
  int count = 0;
  if (calls_->inq_nvars(group, &count) != 0) return;
  for (int variable = 0; variable < count; ++variable) {
    if (calls_->inq_var(group, variable, name.data(), nullptr, nullptr, nullptr, nullptr) != 0) continue;
    names.push_back(prefix + name.data());
  }
  if (calls_->inq_grps(group, &count, nullptr) != 0) return;
  std::vector<int> children(count);
  if (calls_->inq_grps(group, nullptr, children.data()) != 0) return;
  for (const int child : children) {
    if (calls_->inq_grpname(child, name.data()) == 0) list_variables(child, prefix + name.data() + '/', names);
  }
}

NetcdfVariable::NetcdfVariable(const NetcdfFile& file, const std::string& name)
    : calls_(file.calls_),
      name_{file.name_.call, text("variable '", name, "' of ", file.name_.words)},
      group_(file.id_) {
  const std::size_t last_part = name.rfind('/') + 1;  // 0 if there is no slash
  const bool has_group =
      last_part <= 1 || calls_->inq_grp_full_ncid(file.id_, name.substr(0, last_part - 1).c_str(), &group_) == 0;
  if (!has_group || calls_->inq_varid(group_, name.c_str() + last_part, &id_) != 0) {
    std::vector<std::string> names;
    file.list_variables(file.id_, "", names);
    refuse(file.name_, "has no variable '", name, "'; it has ",
           listing("variables", names.size(), [&](std::size_t i) { return names[i]; }));
  }

  int type = 0;
  int rank = 0;
  check(calls_->inq_var(group_, id_, nullptr, &type, &rank, nullptr, nullptr));
  if (type == netcdf::char_type || type == netcdf::string_type) refuse(name_, "holds text, but a tensor holds numbers");
  const std::optional<DType> dtype = element_type(type);
  if (!dtype) refuse(name_, "has a compound, opaque or variable-length type, but a tensor holds plain numbers");
  dtype_ = *dtype;
  is_enumeration_ = !numeric_type(type);

  if (rank > max_rank) refuse(name_, "has ", rank, " axes, but a tensor has at most ", max_rank);
  std::array<int, max_rank> dimensions{};
  check(calls_->inq_var(group_, id_, nullptr, nullptr, nullptr, dimensions.data(), nullptr));
  const std::vector<int> unlimited = unlimited_dimensions();
  for (const int dimension : std::span(dimensions).first(rank)) {
    if (!shape_.empty() && std::ranges::count(unlimited, dimension) > 0) open_axes_.push_back(shape_.size());
    std::size_t length = 0;
    check(calls_->inq_dimlen(group_, dimension, &length));
    shape_.push_back(Index(length).value);
  }
  try {
    checked_size(name_.call, shape_);
  } catch (const ShapeError&) {
    refuse(name_, "has shape ", shape_, ", which is more elements than a tensor can have");
  }
}

void NetcdfVariable::check(int status) const {
  if (status != 0) refuse(name_, "cannot be read: ", calls_->strerror(status));
}

std::optional<DType> NetcdfVariable::element_type(int type) const {
  if (type <= netcdf::string_type) return numeric_type(type);
  int base = 0;
  int kind = 0;
  check(calls_->inq_user_type(group_, type, nullptr, nullptr, &base, nullptr, &kind));
  return kind == netcdf::enum_kind ? numeric_type(base) : std::nullopt;
}

std::vector<int> NetcdfVariable::unlimited_dimensions() const {
  std::vector<int> dimensions;
  int group = group_;
  do {
    int count = 0;
    check(calls_->inq_unlimdims(group, &count, nullptr));
    dimensions.resize(dimensions.size() + count);
    check(calls_->inq_unlimdims(group, &count, dimensions.data() + dimensions.size() - count));
  } while (calls_->inq_grp_parent(group, &group) == 0);
  return dimensions;
}

Value NetcdfVariable::default_fill() const {
  switch (dtype_) {
    case DType::int8: return -127;
    case DType::uint8: return 255;
    case DType::int16: return -32767;
    case DType::uint16: return 65535;
    case DType::int32: return -2147483647;
    case DType::uint32: return 4294967295U;
    case DType::int64: return -9223372036854775806;
    case DType::uint64: return 18446744073709551614U;
    default: return 0x1.ep122;  // about 9.97e36, in both floating types
  }
}

bool NetcdfVariable::is_prefilled() const {
  int is_unfilled = 0;
  check(calls_->inq_var_fill(group_, id_, &is_unfilled, nullptr));
  return is_unfilled == 0;
}

std::optional<Shape> NetcdfVariable::chunk_shape() const {
  int storage = netcdf::chunked;
  std::array<std::size_t, max_rank> extents{};
  // Some versions of netCDF-C refuse the question for a classic file.
  if (calls_->inq_var_chunking(group_, id_, &storage, extents.data()) != 0) return std::nullopt;
  Shape shape = std::span(extents).first(shape_.size());
  if (storage != netcdf::chunked || std::ranges::count(shape, 0) > 0) return std::nullopt;
  return shape;
}

NetcdfAttribute NetcdfVariable::attribute(const char* name) const {
  NetcdfAttribute attribute;
  int type = 0;
  std::size_t length = 0;
  const int status = calls_->inq_att(group_, id_, name, &type, &length);
  if (status == netcdf::no_attribute) return attribute;
  check(status);
  attribute.is_present = true;
  if (length == 0) return attribute;

  if (type == netcdf::char_type) {
    attribute.text.resize(length);
    check(calls_->get_att(group_, id_, name, attribute.text.data()));
    std::erase(attribute.text, '\0');  // some writers store the end of a C string
  } else if (type == netcdf::string_type && length == 1) {
    char* letters = nullptr;
    check(calls_->get_att(group_, id_, name, static_cast<void*>(&letters)));
    const auto release = [&](char* string) { calls_->free_string(1, &string); };
    const std::unique_ptr<char, decltype(release)> owner(letters, release);
    if (letters != nullptr) attribute.text = letters;
  } else if (const std::optional<DType> dtype = element_type(type)) {
    attribute.dtype = *dtype;
    const std::size_t width = size_of(*dtype);
    std::vector<std::byte> bytes(length * width);
    check(calls_->get_att(group_, id_, name, bytes.data()));
    for (std::size_t start = 0; start < bytes.size(); start += width) {
      Bits element = 0;
      std::memcpy(&element, &bytes[start], width);
      attribute.numbers.push_back(to_value(element, *dtype));
    }
  }
  return attribute;
}

void NetcdfVariable::read(const Shape& start, const Shape& extents, void* destination) const {
  check(calls_->get_vara(group_, id_, to_sizes(start).data(), to_sizes(extents).data(), destination));
}

}  // namespace mt::detail::io
