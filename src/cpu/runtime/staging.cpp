#include "cpu/runtime/staging.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/dtype.hpp"

namespace mt::cpu {
namespace {

/// A streamed row has up to two partial cache lines, which must be a small part of it.
constexpr index_t shortest_streamed_row = 256;

ConvertKernel converter(DType to, DType from) {
  return has_same_bits(to, from) ? nullptr : kernels::find_convert(to, from);
}

/// Calls `function(call, dense offset, region offset)` on two-axis pieces of a region, with `call.out_steps` for the
/// dense side and `call.input_steps` for the region. The axes are the innermost and the longest other.
template <class Function>
void for_each_grid(const Region& region, index_t element_bytes, Function function) {
  CopyCall call{.out = nullptr,
                .input = nullptr,
                .element_bytes = element_bytes,
                .rows = 1,
                .columns = 1,
                .out_steps = {0, 1},
                .input_steps = {0, 1}};
  if (region.rank == 0) return function(call, 0, region.offset);
  const int inner = region.rank - 1;
  call.columns = region.extents[inner];
  call.input_steps.column = region.strides[inner];
  if (region.rank == 1) return function(call, 0, region.offset);

  index_t dense_strides[max_rank];
  dense_strides[inner] = 1;
  for (int axis = inner; axis > 0; --axis) dense_strides[axis - 1] = dense_strides[axis] * region.extents[axis];
  const auto longest = std::max_element(region.extents, region.extents + inner) - region.extents;
  call.rows = region.extents[longest];
  call.out_steps.row = dense_strides[longest];
  call.input_steps.row = region.strides[longest];
  for (index_t grid = 0; grid < region.size / (call.rows * call.columns); ++grid) {
    index_t dense = 0;
    index_t offset = region.offset;
    index_t rest = grid;
    for (int axis = inner; axis-- > 0 && rest > 0;) {
      if (axis == longest) continue;
      dense += rest % region.extents[axis] * dense_strides[axis];
      offset += rest % region.extents[axis] * region.strides[axis];
      rest /= region.extents[axis];
    }
    function(call, dense, offset);
  }
}

bool is_same_region(const Region& a, const Region& b) {
  return a.offset == b.offset && a.size == b.size && a.rank == b.rank &&
         std::equal(a.extents, a.extents + a.rank, b.extents) && std::equal(a.strides, a.strides + a.rank, b.strides);
}

}  // namespace

void copy_bytes(std::byte* out, const std::byte* input, index_t bytes, bool stream) {
  if (stream && bytes >= shortest_streamed_row) return kernels::stream(out, input, bytes);
  std::memcpy(out, input, bytes);
}

void gather(std::byte* dense, const detail::Source& source, const Region& region) {
  const index_t bytes = size_of(source.dtype);
  const std::byte* origin =
      source.pointer != nullptr ? source.pointer : reinterpret_cast<const std::byte*>(&source.constant);
  for_each_grid(region, bytes, [&](CopyCall call, index_t dense_offset, index_t offset) {
    call.out = dense + dense_offset * bytes;
    call.input = origin + offset * bytes;
    kernels::copy(call);
  });
}

Reader::Reader(const detail::Source& source, DType as)
    : source_(source),
      element_bytes_(size_of(source.dtype)),
      converted_bytes_(size_of(as)),
      convert_(converter(as, source.dtype)) {
  held_.size = 0;
}

const std::byte* Reader::read(const Region& region) {
  const bool is_dense = source_.pointer != nullptr && region.is_contiguous();
  const std::byte* dense = is_dense ? address(region.offset) : gathered_.bytes();
  if (is_dense && convert_ == nullptr) return dense;
  if (!is_same_region(held_, region)) {
    if (!is_dense) gather(gathered_.bytes(), source_, region);
    if (convert_ != nullptr) convert_(converted_.bytes(), dense, region.size);
    held_ = region;
  }
  return convert_ == nullptr ? dense : converted_.bytes();
}

const std::byte* Reader::copy_line(index_t offset, index_t size, index_t step, std::byte* room) {
  if (convert_ == nullptr) {
    gather(room, source_, Region(offset).add_axis(size, step));
  } else if (step == 1 && source_.pointer != nullptr) {
    convert_(room, address(offset), size);
  } else {
    constexpr index_t piece = tile_bytes / sizeof(double);
    held_.size = 0;
    for (index_t first = 0; first < size; first += piece) {
      const index_t count = std::min(piece, size - first);
      gather(gathered_.bytes(), source_, Region(offset + first * step).add_axis(count, step));
      convert_(room + first * converted_bytes_, gathered_.bytes(), count);
    }
  }
  return room;
}

Reader::Rows Reader::read_rows(const Region& rows, const Region& columns) {
  const index_t offset = rows.offset + columns.offset;
  const index_t row_step = rows.inner_stride();
  const index_t column_step = columns.inner_stride();
  if (offset != last_offset_) last_move_ = offset - std::exchange(last_offset_, offset);
  // A block that is larger than a tile prefetches its own later rows: the first-level cache could not hold all of the
  // next block.
  const index_t row_bytes = columns.size * element_bytes_;
  const bool is_large = rows.size > 1 && rows.size * row_bytes > tile_bytes;
  Forecast next = forecast(offset + (is_large ? math::divide_up(tile_bytes, row_bytes) * row_step : last_move_), 1);
  if (row_step != 0 && column_step == rows.size * row_step) {
    // A transposed block, whose columns follow each other in memory. Any order of prefetching will do that covers it
    // once, so go in the order of memory.
    next.column_bytes *= row_step;
    next.row_bytes = columns.size * next.column_bytes;
  } else {
    next.row_bytes = row_step * next.column_bytes;
    next.column_bytes *= column_step;
  }

  if (lies_dense(1) && rows.rank <= 1 && columns.is_contiguous()) return {address(offset), row_step, next};
  return {read(rows.around(columns)), columns.size, next};
}

Writer::Writer(detail::Target target, DType from, bool stream)
    : target_(target),
      element_bytes_(size_of(target.dtype)),
      convert_(converter(target.dtype, from)),
      stream_(stream) {}

std::byte* Writer::open(const Region& region) {
  std::byte* place = target_.pointer + region.offset * element_bytes_;
  in_place_ = convert_ == nullptr && region.is_contiguous() && (!stream_ || is_aligned(place));
  return in_place_ ? place : made_.bytes();
}

void Writer::close(const Region& region) {
  if (!in_place_) write(region, made_.bytes());
}

void Writer::write(const Region& region, const std::byte* dense) {
  if (convert_ != nullptr) {
    const bool in_place = region.is_contiguous() && !stream_;
    convert_(in_place ? target_.pointer + region.offset * element_bytes_ : converted_.bytes(), dense, region.size);
    if (in_place) return;
    dense = converted_.bytes();
  }
  if (region.is_contiguous()) {
    return copy_bytes(target_.pointer + region.offset * element_bytes_, dense, region.size * element_bytes_, stream_);
  }
  for_each_grid(region, element_bytes_, [&](CopyCall call, index_t dense_offset, index_t offset) {
    std::swap(call.out_steps, call.input_steps);
    call.out = target_.pointer + offset * element_bytes_;
    call.input = dense + dense_offset * element_bytes_;
    const index_t row_bytes = call.columns * element_bytes_;
    if (!stream_ || call.out_steps.column != 1 || row_bytes < shortest_streamed_row) return kernels::copy(call);
    for (index_t row = 0; row < call.rows; ++row) {
      kernels::stream(call.out + row * call.out_steps.row * element_bytes_,
                      call.input + row * call.input_steps.row * element_bytes_, row_bytes);
    }
  });
}

}  // namespace mt::cpu
