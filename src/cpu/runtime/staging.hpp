// Staging: moving elements between planes, which have any layout and type, and the dense tiles that kernels work on.
//
//     Reader reader(job.data, DType::float32);
//     Writer writer(job.out, DType::float32, /*stream=*/false);
//     kernel(writer.open(out_region), reader.read(data_region), size);
//     writer.close(out_region);
//
// A region that is already dense and of the kernel's type is used in place. Any other goes through a buffer of one
// tile. So views and narrow types need no kernels of their own.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/conversion.hpp"
#include "backend/jobs.hpp"
#include "cpu/runtime/kernels.hpp"
#include "cpu/runtime/scratch.hpp"
#include "cpu/runtime/tiling.hpp"

namespace mt::cpu {

/// An output this large would push most of itself out of the caches before anything could read it.
inline bool is_worth_streaming(index_t bytes) { return bytes >= index_t{8} << 20; }

inline bool is_aligned(const std::byte* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer) % widest_vector == 0;
}

/// Copies `bytes`, with streaming stores if `stream` is set and there are enough of them.
void copy_bytes(std::byte* out, const std::byte* input, index_t bytes, bool stream);

/// Copies a region of `source` to dense memory.
void gather(std::byte* dense, const detail::Source& source, const Region& region);

/// Reads regions of one plane as dense arrays of type `as`. A region that has to be copied must fit in `tile_bytes`.
class Reader {
 public:
  Reader(const detail::Source& source, DType as);

  /// The region's elements, dense and converted. Valid until the next read.
  const std::byte* read(const Region& region);

  const bool* read_flags(const Region& region) { return reinterpret_cast<const bool*>(read(region)); }

  struct Rows {
    const std::byte* pointer;
    index_t step;
    Forecast next;
  };

  /// One dense row of `columns` for each element of `rows`; the two regions' offsets add up.
  Rows read_rows(const Region& rows, const Region& columns);

  /// `read` of `size` elements `step` apart.
  const std::byte* read_line(index_t offset, index_t size, index_t step) {
    return lies_dense(step) ? address(offset) : read(Region(offset).add_axis(size, step));
  }

  /// `read_line` of any size. If the line cannot be read in place, it is copied to `room`.
  const std::byte* read_line(index_t offset, index_t size, index_t step, std::byte* room) {
    return lies_dense(step) ? address(offset) : copy_line(offset, size, step, room);
  }

  /// A prefetch hint for a row of elements `step` apart, from `offset` on.
  [[nodiscard]] Forecast forecast(index_t offset, index_t step) const {
    if (source_.pointer == nullptr) return {};
    return {reinterpret_cast<std::uintptr_t>(source_.pointer) + offset * element_bytes_, 0, step * element_bytes_};
  }

  /// Whether a line with that step is read in place, with no copy.
  [[nodiscard]] bool lies_dense(index_t step) const {
    return step == 1 && source_.pointer != nullptr && convert_ == nullptr;
  }

  /// Whether a line with that step stays valid over later reads: it is read in place, or the plane is a constant.
  [[nodiscard]] bool is_stable(index_t step) const { return lies_dense(step) || source_.pointer == nullptr; }

 private:
  const std::byte* copy_line(index_t offset, index_t size, index_t step, std::byte* room);
  [[nodiscard]] const std::byte* address(index_t offset) const { return source_.pointer + offset * element_bytes_; }

  detail::Source source_;
  index_t element_bytes_;
  index_t converted_bytes_;
  ConvertKernel convert_;
  Region held_;  ///< the region in the buffers, remembered because a broadcast operand is read again and again
  index_t last_offset_ = 0;
  index_t last_move_ = 0;  ///< the last change of offset in `read_rows`; the forecast assumes that it repeats
  TileBuffer gathered_;
  TileBuffer converted_;
};

/// `mask` has no pointer if all are specified.
inline Block block_of(const Reader::Rows& data, const Reader::Rows& mask, index_t rows, index_t columns) {
  return {.data = data.pointer,
          .mask = reinterpret_cast<const bool*>(mask.pointer),
          .data_step = data.step,
          .mask_step = mask.step,
          .rows = rows,
          .columns = columns,
          .next_data = data.next,
          .next_mask = mask.next};
}

/// Writes dense arrays to regions of one plane, converting them to its type.
class Writer {
 public:
  /// The kernel makes elements of type `from`.
  Writer(detail::Target target, DType from, bool stream);

  /// Dense memory for the kernel to write the region's elements to: the target itself if possible, else a buffer.
  std::byte* open(const Region& region);

  /// Whether `open` gave the target itself, and it should be filled with streaming stores.
  [[nodiscard]] bool is_streaming() const { return stream_ && in_place_; }

  /// Copies the buffer to the region, if `open` gave a buffer.
  void close(const Region& region);

  /// Writes elements from the caller's own dense array, with no `open` or `close`.
  void write(const Region& region, const std::byte* dense);

 private:
  detail::Target target_;
  index_t element_bytes_;
  ConvertKernel convert_;
  bool stream_;
  bool in_place_ = false;
  TileBuffer made_;
  TileBuffer converted_;
};

}  // namespace mt::cpu
