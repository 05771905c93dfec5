#include "io/npy_header.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <optional>
#include <system_error>

#include "core/dtype.hpp"
#include "core/layout.hpp"

namespace mt::detail::io {
namespace {

/// Far above the 500 bytes that sixteen extents need, to leave room for any writer's padding.
constexpr std::uint32_t longest_dictionary = 1U << 20U;

/// NumPy pads a header to this, so that the data can be mapped into memory aligned.
constexpr std::size_t header_alignment = 64;

/// Reads the little of Python's syntax that a header uses.
class DictionaryParser {
 public:
  DictionaryParser(std::string_view dictionary, const Subject& subject) : rest_(dictionary), subject_(subject) {}

  NpyHeader parse() {
    std::optional<NpyType> type;
    std::optional<bool> fortran_order;
    std::optional<Shape> shape;
    expect("{");
    parse_items("}", [&] {
      const std::string_view key = parse_string();
      expect(":");
      if (key == "descr" && !type) {
        type = parse_description();
      } else if (key == "fortran_order" && !fortran_order) {
        fortran_order = parse_bool();
      } else if (key == "shape" && !shape) {
        shape = parse_shape();
      } else {
        refuse(subject_, "has a corrupt header: the key ", excerpt(key), " is unknown or repeated");
      }
    });
    skip_space();
    if (!rest_.empty()) refuse_syntax("its end");
    if (!type || !fortran_order || !shape) {
      refuse(subject_, "has a corrupt header: it lacks one of 'descr', 'fortran_order' and 'shape'");
    }
    return {.type = *type, .fortran_order = *fortran_order, .shape = *shape};
  }

 private:
  [[noreturn]] void refuse_syntax(std::string_view expected) const {
    const std::string_view found = rest_.substr(0, rest_.find_last_not_of(" \n") + 1);
    refuse(subject_, "has a corrupt header: expected ", expected, ", but found ", excerpt(found));
  }

  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse_syntax(excerpt(token));
  }

  /// Items between commas, up to and including `closer`, which a last comma may precede.
  template <class ParseItem>
  void parse_items(std::string_view closer, ParseItem parse_item) {
    while (!accept(closer)) {
      parse_item();
      if (!accept(",")) {
        expect(closer);
        return;
      }
    }
  }

  std::string_view parse_string() {
    accept("u");  // Python 2's mark of a Unicode string
    const bool is_quoted = rest_.starts_with('\'') || rest_.starts_with('"');
    const std::size_t end = is_quoted ? rest_.find(rest_.front(), 1) : std::string_view::npos;
    if (end == std::string_view::npos) refuse_syntax("a string");
    const std::string_view content = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return content;
  }

  NpyType parse_description() {
    if (accept("[") || accept("(")) refuse(subject_, "holds a structured array; save each field by itself");
    return parse_type(parse_string(), subject_);
  }

  bool parse_bool() {
    if (accept("True")) return true;
    if (accept("False")) return false;
    refuse_syntax("True or False");
  }

  index_t parse_extent() {
    index_t extent = 0;
    const char* const first = rest_.data();
    const auto [end, error] = std::from_chars(first, first + rest_.size(), extent);
    if (error != std::errc{} || extent < 0) refuse_syntax("an extent from 0 to 2^63 - 1");
    rest_.remove_prefix(static_cast<std::size_t>(end - first));
    accept("L");  // Python 2's mark of a long integer
    return extent;
  }

  Shape parse_shape() {
    Shape shape;
    int rank = 0;
    expect("(");
    parse_items(")", [&] {
      const index_t extent = parse_extent();
      if (++rank <= max_rank) shape.push_back(extent);
    });
    if (rank > max_rank) refuse(subject_, "has ", rank, " axes, but a tensor has at most ", max_rank);
    return shape;
  }

  std::string_view rest_;
  const Subject& subject_;
};

/// Reads what comes before the dictionary, and gives the dictionary's length.
std::uint32_t read_preamble(Source& source) {
  std::string signature(npy_signature.size(), '\0');
  source.read(signature.data(), signature.size(), "the signature");
  if (signature != npy_signature) refuse(source.name(), "is not a NumPy array: it starts with ", excerpt(signature));

  std::array<std::uint8_t, 2> version{};
  source.read(version.data(), version.size(), "the version");
  const auto [major, minor] = version;
  if (major < 1 || major > 3 || minor != 0) {
    refuse(source.name(), "has format ", major, ".", minor, ", but only 1.0, 2.0 and 3.0 are known");
  }

  std::array<std::uint8_t, 4> little_endian{};
  source.read(little_endian.data(), major == 1 ? 2 : 4, "the length of the header");
  std::uint32_t length = 0;
  for (std::size_t i = 0; i < little_endian.size(); ++i) length |= std::uint32_t{little_endian[i]} << (8 * i);
  return length;
}

/// Whether a tensor can be so large. An empty one has strides too, so zeros count as one.
bool is_addressable(const Shape& shape) {
  index_t room = max_elements;
  for (const index_t extent : shape) room /= std::max<index_t>(extent, 1);
  return room > 0;
}

}  // namespace

NpyHeader read_header(Source& source) {
  const std::uint32_t length = read_preamble(source);
  source.require(length, "the header");
  if (length > longest_dictionary) refuse(source.name(), "has a corrupt header: it is ", length, " bytes long");
  std::string dictionary(length, '\0');
  source.read(dictionary.data(), length, "the header");

  NpyHeader header = DictionaryParser(dictionary, source.name()).parse();
  if (!is_addressable(header.shape)) refuse(source.name(), "has the shape ", header.shape, ", which is too large");
  source.require(data_bytes(header.type.dtype, header.shape), text(header.type.dtype, " data of shape ", header.shape));
  return header;
}

std::uint64_t data_bytes(DType dtype, const Shape& shape) { return product(shape) * size_of(dtype); }

std::string format_header(DType dtype, const Shape& shape) {
  std::string extents;
  for (const index_t extent : shape) extents += text(extents.empty() ? "" : ", ", extent);
  if (shape.size() == 1) extents += ',';
  std::string dictionary =
      text("{'descr': '", describe_type(dtype), "', 'fortran_order': False, 'shape': (", extents, "), }");

  constexpr std::size_t preamble_bytes = npy_signature.size() + 4;
  while ((preamble_bytes + dictionary.size() + 1) % header_alignment != 0) dictionary += ' ';
  dictionary += '\n';

  std::string header(npy_signature);
  header += {1, 0, static_cast<char>(dictionary.size() % 256), static_cast<char>(dictionary.size() / 256)};
  return header + dictionary;
}

}  // namespace mt::detail::io
