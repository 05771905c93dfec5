// Loading a .npy or an .npz: which arrays it must have, and how they become a tensor of the type asked for.
#include <algorithm>
#include <bit>
#include <cstddef>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/dtype.hpp"
#include "core/layout.hpp"
#include "io/input_file.hpp"
#include "io/npy_header.hpp"
#include "io/zip_reader.hpp"
#include "mt/create.hpp"
#include "mt/io.hpp"
#include "mt/reductions.hpp"
#include "mt/views.hpp"
#include "ops/steps.hpp"

namespace mt::detail {
namespace {

template <std::size_t Width>
void reverse_each(std::span<std::byte> bytes) {
  for (std::size_t start = 0; start < bytes.size(); start += Width) {
    for (std::size_t i = 0; i < Width / 2; ++i) std::swap(bytes[start + i], bytes[start + Width - 1 - i]);
  }
}

/// Turns the bytes of a file into valid elements of this machine.
void decode(std::span<std::byte> bytes, io::NpyType type) {
  if (type.dtype == DType::boolean) {
    // NumPy takes any byte but zero as true; a C++ bool must be 0 or 1.
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(byte != std::byte{0});
  } else if (type.byte_order != std::endian::native) {
    visit(type.dtype, [&]<class T>(std::type_identity<T>) { reverse_each<sizeof(T)>(bytes); });
  }
}

Tensor read_array(io::Source& source) {
  io::NpyHeader header = io::read_header(source);
  // A Fortran array is the transpose of a row-major one, so a view gives it with no copy.
  const bool is_transposed = header.fortran_order && header.shape.size() > 1;
  if (is_transposed) std::ranges::reverse(header.shape);

  Tensor x = uninitialized("load", header.type.dtype, header.shape);
  const std::span<std::byte> bytes(x.data.pointer(), io::data_bytes(x.dtype, x.shape));
  source.read(bytes.data(), bytes.size(), "the data");
  decode(bytes, header.type);
  if (!is_transposed) return x;

  std::vector<int> backwards(x.shape.size());
  std::iota(backwards.rbegin(), backwards.rend(), 0);
  return permute(std::move(x), backwards);
}

Tensor read_member(io::ZipReader& archive, unsigned index) {
  io::ZipMember member(archive, index);
  Tensor x = read_array(member);
  member.verify();
  return x;
}

/// `data` with a gap wherever `missing`, NumPy's mask, is not zero.
Tensor hide_missing(Tensor data, Tensor missing, const io::Subject& file) {
  if (is_floating(missing.dtype)) io::refuse(file, "has a mask of ", missing.dtype, ", but a mask is bool or integer");
  if (!broadcasts_to(missing.shape, data.shape)) {
    io::refuse(file, "has a mask of shape ", missing.shape, ", which does not broadcast to its data of shape ",
               data.shape);
  }
  const Signature is_zero = {"load", Operation::equal, missing.dtype, DType::boolean};
  Tensor specified = binary(is_zero, std::move(missing), Value(0), Join::both);
  // A tensor with no gaps gets no mask, which saves memory and time in all that follows.
  if (from_bits<bool>(item_or(reduce("load", Reduction::all, specified, DType::boolean, all_axes, {}), true))) {
    return data;
  }
  return with_mask("load", std::move(data), std::move(specified));
}

/// Whether a member is called `name`, with or without ".npy": `numpy.load` drops that suffix.
bool is_named(io::ZipReader& archive, unsigned index, std::string_view name) {
  const std::string member = archive.member_name(index);
  return member == name || member == text(name, ".npy");
}

std::string list_members(io::ZipReader& archive) {
  constexpr unsigned most_listed = 32;
  const unsigned count = archive.member_count();
  if (count == 0) return "no members";
  std::string list = "the members ";
  for (unsigned i = 0; i < std::min(count, most_listed); ++i) {
    list += text(i == 0 ? "" : ", ", io::excerpt(archive.member_name(i)));
  }
  return count > most_listed ? text(list, " and ", count - most_listed, " more") : list;
}

Tensor read_archive(const io::InputFile& file) {
  io::ZipReader archive(file);
  if (archive.member_count() == 1) return read_member(archive, 0);
  if (archive.member_count() == 2) {
    const unsigned data_index = is_named(archive, 0, "data") ? 0 : 1;
    const unsigned mask_index = 1 - data_index;
    if (is_named(archive, data_index, "data") && is_named(archive, mask_index, "mask")) {
      Tensor data = read_member(archive, data_index);
      return hide_missing(std::move(data), read_member(archive, mask_index), file.name());
    }
  }
  io::refuse(file.name(), "has ", list_members(archive), ", but must have just one array, or 'data' and 'mask'");
}

Tensor read_file(const io::InputFile& file) {
  const std::string start = file.peek(0, io::npy_signature.size());
  if (start.empty()) io::refuse(file.name(), "is empty");
  if (start.starts_with("PK")) return read_archive(file);
  // From its second protocol on, a pickle starts with this byte and the protocol's number.
  if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) {
    io::refuse(file.name(), "is a Python pickle; save the array with numpy.savez(path, data=x.data, mask=x.mask)");
  }
  if (!io::npy_signature.starts_with(start)) {
    io::refuse(file.name(), "is neither a .npy nor an .npz file: it starts with ", io::excerpt(start));
  }
  io::WholeFile source(file);
  return read_array(source);
}

/// Whether the floating type `to` holds every value of the integer or bool type `from`.
bool always_fits(DType from, DType to) { return from == DType::boolean || size_of(from) < size_of(to); }

/// `x` as `dtype`, unless a specified value would change.
std::optional<Tensor> cast_exactly(const Tensor& x, DType dtype) {
  try {
    Tensor converted = cast_checked("load", x, dtype);
    // The way back is checked too: a plain cast would saturate 2^63 to the very integer that was rounded up to it.
    if (is_floating(dtype) && !identical(cast_checked("load", converted, x.dtype), x)) return std::nullopt;
    return converted;
  } catch (const ValueError&) {
    return std::nullopt;
  }
}

Tensor convert(Tensor x, DType dtype, const io::Subject& file) {
  if (x.dtype == dtype) return x;
  if (is_floating(dtype) && (is_floating(x.dtype) || always_fits(x.dtype, dtype))) {
    return cast("load", std::move(x), dtype);
  }
  if (std::optional<Tensor> converted = cast_exactly(x, dtype)) return *std::move(converted);
  io::refuse(file, "holds ", x.dtype, " values that would change as ", dtype, "; load it as ", x.dtype, " and cast it");
}

}  // namespace

Tensor load(const std::filesystem::path& path, DType dtype) {
  const io::InputFile file("load", path);
  return convert(read_file(file), dtype, file.name());
}

}  // namespace mt::detail
