// unfold, which copies out the sliding windows of one plane. A *block* is one window, a *tap* is a position within a
// window, and a *cell* is an element of the input. For a fixed tap, the output over all blocks is a shifted, strided
// copy of the input with padding round it. So it is written by rectangular copies and fills.
#include <cstring>
#include <utility>

#include "backend/window_jobs.hpp"
#include "core/dtype.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/staging.hpp"

namespace mt::cpu {
namespace {

using detail::UnfoldJob;
using detail::window_rank;
using math::Interval;

constexpr int first_spatial = 2;
constexpr int y_axis = window_rank - 2;
constexpr int x_axis = window_rank - 1;

/// A two-dimensional slice of the output: the rows and columns of blocks for one batch, channel, tap and depth. Only
/// cells of the input get an offset, as that of one far out in the padding could overflow.
struct Slice {
  index_t offset = 0;                 ///< in the input, of the first cell that the slice reads
  Interval inside[window_rank] = {};  ///< the rows and columns of blocks whose tap is on the input, not on padding
  bool is_padding = false;            ///< the whole slice is padding
};

Slice locate(const UnfoldJob& job, index_t index) {
  const auto next = [&](index_t extent) { return std::exchange(index, index / extent) % extent; };
  index_t blocks[window_rank] = {};
  index_t taps[window_rank] = {};
  blocks[first_spatial] = next(job.axes[first_spatial].blocks);
  for (int axis = x_axis; axis >= first_spatial; --axis) taps[axis] = next(job.axes[axis].kernel);
  for (int axis = first_spatial - 1; axis >= 0; --axis) blocks[axis] = next(job.axes[axis].blocks);

  Slice slice;
  for (int axis = 0; axis < window_rank; ++axis) {
    const math::WindowAxis& along = job.axes[axis];
    index_t cell = blocks[axis] * along.stride + taps[axis] * along.dilation - along.padding;
    if (axis >= y_axis) {
      slice.inside[axis] = math::steps_within({0, along.blocks}, cell, along.stride, {0, along.cells});
      cell += slice.inside[axis].begin * along.stride;
    }
    if (cell < 0 || cell >= along.cells) return {.is_padding = true};
    slice.offset += cell * job.strides[axis];
  }
  return slice;
}

/// Fills `out` with the rectangle `tile` of a slice.
void compose(std::byte* out, const UnfoldJob& job, const Slice& slice, const Tile& tile) {
  const index_t bytes = size_of(job.input.dtype);
  const index_t height = tile.extents[0];
  const index_t width = tile.extents[1];
  const auto copy = [&](Interval rows, Interval columns, const void* input, CopyCall::Steps steps) {
    if (rows.size() == 0 || columns.size() == 0) return;
    kernels::copy({.out = out + (rows.begin * width + columns.begin) * bytes,
                   .input = static_cast<const std::byte*>(input),
                   .element_bytes = bytes,
                   .rows = rows.size(),
                   .columns = columns.size(),
                   .out_steps = {width, 1},
                   .input_steps = steps});
  };
  const auto pad = [&](Interval rows, Interval columns) { copy(rows, columns, &job.padding, {0, 0}); };

  const Interval rows = math::steps_within({0, height}, tile.corner[0], 1, slice.inside[y_axis]);
  const Interval columns = math::steps_within({0, width}, tile.corner[1], 1, slice.inside[x_axis]);
  if (slice.is_padding || rows.size() == 0 || columns.size() == 0) return pad({0, height}, {0, width});
  const auto step = [&](int axis) {
    return slice.inside[axis].size() > 1 ? job.axes[axis].stride * job.strides[axis] : 1;
  };
  const CopyCall::Steps steps{step(y_axis), step(x_axis)};
  const index_t offset = slice.offset + (tile.corner[0] + rows.begin - slice.inside[y_axis].begin) * steps.row +
                         (tile.corner[1] + columns.begin - slice.inside[x_axis].begin) * steps.column;
  if (job.input.pointer == nullptr) {
    copy(rows, columns, &job.input.constant, {0, 0});
  } else if (steps.column == 1 && steps.row == width && width == job.axes[x_axis].cells) {
    // The rows are as far apart in the input as in the output, so one copy does for all. What it puts between them is
    // padded over below.
    const index_t size = (rows.size() - 1) * width + columns.size();
    std::memcpy(out + (rows.begin * width + columns.begin) * bytes, job.input.pointer + offset * bytes, size * bytes);
  } else {
    copy(rows, columns, job.input.pointer + offset * bytes, steps);
  }
  pad({0, rows.begin}, {0, width});
  pad({rows.end, height}, {0, width});
  pad(rows, {0, columns.begin});
  pad(rows, {columns.end, width});
}

}  // namespace

void CpuBackend::unfold(const UnfoldJob& job) {
  const index_t bytes = size_of(job.input.dtype);
  detail::Loop blocks;
  blocks.rank = 2;
  blocks.extents[0] = job.axes[y_axis].blocks;
  blocks.extents[1] = job.axes[x_axis].blocks;
  const Tiling tiling(blocks, tile_bytes / bytes);
  index_t elements = 1;
  for (const math::WindowAxis& axis : job.axes) elements *= axis.blocks * axis.kernel;
  const bool stream = is_worth_streaming(elements * bytes);

  parallel_for(elements / blocks.size() * tiling.count(), elements, [&](index_t begin, index_t end) {
    TileBuffer buffer;
    for (index_t index = begin; index < end; ++index) {
      const index_t slice = index / tiling.count();
      const Tile tile = tiling[index % tiling.count()];
      std::byte* out = job.out + (slice * blocks.size() + tile.position()) * bytes;
      compose(stream ? buffer.bytes() : out, job, locate(job, slice), tile);
      if (stream) copy_bytes(out, buffer.bytes(), tile.size * bytes, true);
    }
  });
}

}  // namespace mt::cpu
