// A classic header has the number of records, and then lists of the dimensions, the file's attributes and the
// variables. Each variable says at which byte it starts. One whose first dimension is unlimited has a piece in each
// *record*, and the records follow one another at the end of the file.
#include "io/netcdf_classic.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "mt/detail/netcdf_calls.hpp"

namespace mt::detail::io {
namespace {

// Sizes saturate, so that a damaged one cannot wrap round to one that the file has.
constexpr std::uint64_t too_large = std::numeric_limits<std::uint64_t>::max();
std::uint64_t plus(std::uint64_t a, std::uint64_t b) { return a > too_large - b ? too_large : a + b; }
std::uint64_t times(std::uint64_t a, std::uint64_t b) { return b != 0 && a > too_large / b ? too_large : a * b; }

/// Names, attributes and variables are padded to a multiple of four bytes.
std::uint64_t padded(std::uint64_t bytes) { return plus(bytes, (4 - bytes % 4) % 4); }

/// Reads the fields of a header from front to back.
class HeaderReader {
 public:
  HeaderReader(const InputFile& file, int version) : file_(&file), version_(version) {}

  void skip(std::uint64_t bytes) {
    position_ = plus(position_, bytes);
    if (position_ > file_->size()) refuse(file_->name(), "is cut short: it ends inside its header");
  }

  void require(bool is_sound, const char* fault) const {
    if (!is_sound) refuse(file_->name(), "is corrupt: its header has ", fault, " before byte ", position_);
  }

  std::uint64_t count() { return number(version_ == 5 ? 8 : 4); }
  std::uint64_t offset() { return number(version_ == 1 ? 4 : 8); }

  /// Steps over the tag that says what a list holds, and gives its length.
  std::uint64_t start_list() {
    skip(4);
    return count();
  }

  void skip_name() {
    const std::uint64_t length = count();
    // netCDF-C would copy a longer one past the end of any buffer that it is given.
    require(length <= netcdf::longest_name, "a name that is too long");
    skip(padded(length));
  }

  /// Reads a type, and gives the size of one value.
  std::uint64_t type_bytes() {
    constexpr std::array<std::uint64_t, 11> sizes = {1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    const std::uint64_t type = number(4);
    require(type >= 1 && type <= sizes.size(), "an unknown type");
    return sizes[type - 1];
  }

  void skip_attributes() {
    for (std::uint64_t left = start_list(); left > 0; --left) {
      skip_name();
      const std::uint64_t bytes = type_bytes();
      skip(padded(times(bytes, count())));
    }
  }

 private:
  /// A big-endian number. A header may have a hundred thousand, so they come from a block that is read ahead.
  std::uint64_t number(std::size_t bytes) {
    constexpr std::size_t block_bytes = 1U << 14U;
    const std::uint64_t start = position_;
    skip(bytes);
    if (position_ > block_start_ + block_.size()) {
      block_ = file_->peek(start, block_bytes);
      block_start_ = start;
    }
    std::uint64_t value = 0;
    for (std::uint64_t i = start; i < position_; ++i) {
      value = (value << 8U) | static_cast<unsigned char>(block_[i - block_start_]);
    }
    return value;
  }

  const InputFile* file_;
  int version_;
  std::uint64_t position_ = 0;
  std::uint64_t block_start_ = 0;
  std::string block_;
};

struct Placement {
  std::uint64_t start = 0;
  std::uint64_t bytes = 1;  ///< of the whole variable, or of its piece of one record
  bool is_in_records = false;
};

/// `lengths` are those of the dimensions, with 0 for the unlimited one.
Placement read_variable(HeaderReader& header, const std::vector<std::uint64_t>& lengths) {
  Placement placement;
  header.skip_name();
  for (std::uint64_t left = header.count(); left > 0; --left) {
    const std::uint64_t dimension = header.count();
    header.require(dimension < lengths.size(), "an unknown dimension");
    placement.is_in_records |= lengths[dimension] == 0;
    placement.bytes = times(placement.bytes, std::max<std::uint64_t>(lengths[dimension], 1));
  }
  header.skip_attributes();
  placement.bytes = times(placement.bytes, header.type_bytes());
  header.count();  // the size again, in a field that is too narrow for a large variable
  placement.start = header.offset();
  return placement;
}

/// Where the last value ends. The padding after it is not needed, and not every writer adds it.
std::uint64_t end_of_values(const std::vector<Placement>& variables, std::uint64_t records) {
  // A record of just one variable is not padded.
  const bool is_padded = std::ranges::count(variables, true, &Placement::is_in_records) > 1;
  std::uint64_t record_bytes = 0;
  for (const Placement& each : variables) {
    if (each.is_in_records) record_bytes = plus(record_bytes, is_padded ? padded(each.bytes) : each.bytes);
  }
  std::uint64_t end = 0;
  for (const Placement& each : variables) {
    const std::uint64_t pieces = each.is_in_records ? records : 1;
    if (pieces > 0) end = std::max(end, plus(plus(each.start, times(pieces - 1, record_bytes)), each.bytes));
  }
  return end;
}

}  // namespace

void check_classic_length(const InputFile& file) {
  const std::string signature = file.peek(0, 4);
  if (signature != "CDF\1" && signature != "CDF\2" && signature != "CDF\5") return;
  HeaderReader header(file, signature.back());
  header.skip(signature.size());
  const std::uint64_t records = header.count();

  std::vector<std::uint64_t> lengths;
  for (std::uint64_t left = header.start_list(); left > 0; --left) {
    header.skip_name();
    lengths.push_back(header.count());
  }
  header.skip_attributes();
  std::vector<Placement> variables;
  for (std::uint64_t left = header.start_list(); left > 0; --left) variables.push_back(read_variable(header, lengths));

  if (const std::uint64_t needed = end_of_values(variables, records); needed > file.size()) {
    refuse(file.name(), "is cut short: its variables need ", needed, " bytes, but it has ", file.size());
  }
}

}  // namespace mt::detail::io
