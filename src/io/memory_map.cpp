// A .npy as a tensor that borrows the file's own pages.
#include "mt/memory_map.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "core/dtype.hpp"
#include "core/layout.hpp"
#include "io/input_file.hpp"
#include "io/npy_header.hpp"
#include "ops/planes.hpp"

namespace mt::detail {
namespace {

void check_signature(const io::InputFile& file) {
  const std::string start = file.peek(0, io::npy_signature.size());
  if (start.empty()) io::refuse(file.name(), "is empty");
  if (start.starts_with("PK")) io::refuse(file.name(), "is an .npz, but only a plain .npy can be mapped; load it");
  if (!io::npy_signature.starts_with(start)) {
    io::refuse(file.name(), "is not a .npy file: it starts with ", io::excerpt(start));
  }
}

/// The elements are used as they lie, so nothing can be converted.
void check_elements(const io::InputFile& file, io::NpyType type, std::uint64_t start, DType wanted) {
  if (type.dtype != wanted && !(type.dtype == DType::boolean && wanted == DType::uint8)) {
    io::refuse(file.name(), "holds ", type.dtype, ", not ", wanted, "; map it as ", type.dtype, " and cast each chunk");
  }
  const index_t width = size_of(wanted);
  if (width > 1 && type.byte_order != std::endian::native) {
    io::refuse(file.name(), "is ", type.byte_order == std::endian::big ? "big" : "little",
               "-endian, unlike this machine; load it, or save it in this machine's byte order");
  }
  if (start % width != 0) {
    io::refuse(file.name(), "has its data at byte ", start, ", which is not aligned for ", wanted,
               "; load it, or save it again with NumPy");
  }
}

/// NumPy takes any byte but zero as true; a C++ bool must be 0 or 1. The check reads the file, because going through
/// the mapping would leave all its pages resident.
void check_bools(const io::InputFile& file, std::uint64_t start, std::uint64_t end) {
  constexpr std::uint64_t block = 1U << 16U;
  for (std::uint64_t position = start; position < end; position += block) {
    std::string bytes(std::min(block, end - position), '\0');
    file.read_at(position, bytes.data(), bytes.size());
    unsigned char every_bit = 0;
    for (const char byte : bytes) every_bit |= static_cast<unsigned char>(byte);
    if (every_bit <= 1) continue;
    const std::size_t fault = bytes.find_first_not_of(std::string{0, 1});
    io::refuse(file.name(), "has a bool of ", static_cast<unsigned char>(bytes[fault]), " at byte ", position + fault,
               "; map it as uint8 and compare each chunk with 0");
  }
}

/// Maps the first `bytes` of the file. Read-only pages need no swap behind them, and do not count as the process's
/// data.
std::shared_ptr<void> map_start(const io::InputFile& file, std::size_t bytes) {
  void* const pages = ::mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (pages == MAP_FAILED) io::refuse(file.name(), "cannot be mapped (", bytes, " bytes): ", io::system_message());
  return {pages, [bytes](void* first) { ::munmap(first, bytes); }};
}

Shape strides_of(const io::NpyHeader& header) {
  if (!header.fortran_order) return row_major_strides(header.shape);
  Shape backwards = header.shape;
  std::ranges::reverse(backwards);
  Shape strides = row_major_strides(backwards);
  std::ranges::reverse(strides);
  return strides;
}

}  // namespace

Tensor memory_map(const std::filesystem::path& path, std::optional<DType> wanted) {
  const char* const call = "memory_map";
  const io::InputFile file(call, path);
  check_signature(file);
  io::WholeFile source(file);
  const io::NpyHeader header = io::read_header(source);
  const std::uint64_t start = file.size() - source.remaining();
  const std::uint64_t end = start + io::data_bytes(header.type.dtype, header.shape);
  const DType dtype = wanted.value_or(header.type.dtype);
  check_elements(file, header.type, start, dtype);
  if (start == end) return uninitialized(call, dtype, header.shape);
  if (dtype == DType::boolean) check_bools(file, start, end);

  const std::shared_ptr<void> pages = map_start(file, end);
  const Frame frame{call, Device::cpu(), header.shape};
  Plane data = {borrowed_buffer(pages.get(), pages), static_cast<index_t>(start), strides_of(header)};
  return frame.tensor(dtype, std::move(data), frame.all_true());
}

}  // namespace mt::detail
