#include "io/npy_type.hpp"

#include <algorithm>
#include <array>

#include "core/dtype.hpp"
#include "io/source.hpp"

namespace mt::detail::io {
namespace {

struct Spelling {
  DType dtype;
  std::string_view code;    ///< what NumPy writes
  std::string_view letter;  ///< what it also reads, and other programs write
};

constexpr std::array<Spelling, 12> spellings = {{{DType::boolean, "b1", "?"},
                                                 {DType::int8, "i1", "b"},
                                                 {DType::uint8, "u1", "B"},
                                                 {DType::int16, "i2", "h"},
                                                 {DType::uint16, "u2", "H"},
                                                 {DType::int32, "i4", "i"},
                                                 {DType::uint32, "u4", "I"},
                                                 {DType::int64, "i8", "q"},
                                                 {DType::uint64, "u8", "Q"},
                                                 {DType::float16, "f2", "e"},
                                                 {DType::float32, "f4", "f"},
                                                 {DType::float64, "f8", "d"}}};

std::string_view kind_of_values(std::string_view code) {
  switch (code.empty() ? ' ' : code.front()) {
    case 'c': return "complex numbers";
    case 'O': return "pickled Python objects";
    case 'S':
    case 'U': return "strings";
    case 'M': return "dates";
    case 'm': return "time spans";
    case 'V': return "raw bytes";
    default: return "values of an unknown type";
  }
}

}  // namespace

NpyType parse_type(std::string_view description, const Subject& subject) {
  NpyType type;
  std::string_view code = description;
  if (code.starts_with('<')) type.byte_order = std::endian::little;
  if (code.starts_with('>')) type.byte_order = std::endian::big;
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);

  for (const Spelling& spelling : spellings) {
    if (code == spelling.code || code == spelling.letter || description == name_of(spelling.dtype)) {
      type.dtype = spelling.dtype;
      return type;
    }
  }
  // '<f16' is padded 80-bit on x86, IEEE quadruple on ARM and a pair of doubles on POWER: a guess would load noise.
  if (code == "f12" || code == "f16") {
    refuse(subject, "holds long double (", excerpt(description),
           "), whose layout depends on the machine that wrote it; save it as float64");
  }
  refuse(subject, "holds ", kind_of_values(code), " (", excerpt(description),
         "), but a tensor holds bool, integers or floating numbers");
}

std::string describe_type(DType dtype) {
  constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';
  std::string description(1, size_of(dtype) == 1 ? '|' : native_order);
  const auto spelling = std::ranges::find(spellings, dtype, &Spelling::dtype);
  if (spelling == spellings.end()) unhandled(dtype);
  description += spelling->code;
  return description;
}

}  // namespace mt::detail::io
