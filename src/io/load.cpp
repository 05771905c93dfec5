// Loading a .npy or an .npz: which arrays it must have, and how they become a tensor.
#include <algorithm>
#include <bit>
#include <cstddef>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/dtype.hpp"
#include "core/layout.hpp"
#include "io/input_file.hpp"
#include "io/loaded.hpp"
#include "io/npy_header.hpp"
#include "io/zip_reader.hpp"
#include "mt/detail/elementwise.hpp"
#include "mt/io.hpp"
#include "mt/views.hpp"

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

  Tensor x = uninitialized(source.name().call, header.type.dtype, header.shape);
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
  return io::without_needless_mask("load", with_mask("load", std::move(data), std::move(specified)));
}

/// The member called `name`, or else `name` and ".npy". As in `numpy.load`, the last of several with one name counts.
std::optional<unsigned> find_member(io::ZipReader& archive, const std::string& name) {
  for (const std::string& spelling : {name, name + ".npy"}) {
    for (unsigned index = archive.member_count(); index-- > 0;) {
      if (archive.member_name(index) == spelling) return index;
    }
  }
  return std::nullopt;
}

std::string list_members(io::ZipReader& archive) {
  return io::listing("members", archive.member_count(), [&](unsigned index) { return archive.member_name(index); });
}

Tensor read_archive(const io::InputFile& file) {
  io::ZipReader archive(file);
  if (archive.member_count() == 1) return read_member(archive, 0);
  const std::optional<unsigned> data_index = find_member(archive, "data");
  const std::optional<unsigned> mask_index = find_member(archive, "mask");
  if (!data_index || !mask_index) {
    io::refuse(file.name(), "has ", list_members(archive),
               ", but must have just one array, or 'data' and 'mask'; load_member reads any one by its name");
  }
  Tensor data = read_member(archive, *data_index);
  return hide_missing(std::move(data), read_member(archive, *mask_index), file.name());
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

}  // namespace

Tensor load(const std::filesystem::path& path, std::optional<DType> dtype) {
  const io::InputFile file("load", path);
  return io::convert(read_file(file), dtype, file.name());
}

Tensor load_member(const std::filesystem::path& path, const std::string& member, std::optional<DType> dtype) {
  const io::InputFile file("load_member", path);
  const std::string start = file.peek(0, io::npy_signature.size());
  if (start.empty()) io::refuse(file.name(), "is empty");
  if (start == io::npy_signature) io::refuse(file.name(), "is a plain .npy, which has no members; load reads it");
  if (!start.starts_with("PK")) io::refuse(file.name(), "is not an .npz file: it starts with ", io::excerpt(start));

  io::ZipReader archive(file);
  const std::optional<unsigned> index = find_member(archive, member);
  if (!index) io::refuse(file.name(), "has no member '", member, "'; it has ", list_members(archive));
  const io::Subject name = {file.name().call, text("member '", member, "' of ", file.name().words)};
  return io::convert(read_member(archive, *index), dtype, name);
}

}  // namespace mt::detail
