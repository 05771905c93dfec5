// unfold: for each tap, a shifted copy of the input with padding round it.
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

/// For one batch, channel, tap and depth: which rows and columns of blocks reach the input, and where the first does.
/// Only cells of the input get an offset, as one far out in the padding could overflow.
struct Sheet {
  index_t offset = 0;
  Interval inside[window_rank] = {};
  bool is_padding = false;
};

Sheet locate(const UnfoldJob& job, index_t index) {
  const auto next = [&](index_t extent) { return std::exchange(index, index / extent) % extent; };
  index_t blocks[window_rank] = {};
  index_t taps[window_rank] = {};
  blocks[first_spatial] = next(job.axes[first_spatial].blocks);
  for (int axis = x_axis; axis >= first_spatial; --axis) taps[axis] = next(job.axes[axis].kernel);
  for (int axis = first_spatial - 1; axis >= 0; --axis) blocks[axis] = next(job.axes[axis].blocks);

  Sheet sheet;
  for (int axis = 0; axis < window_rank; ++axis) {
    const math::WindowAxis& along = job.axes[axis];
    index_t cell = blocks[axis] * along.stride + taps[axis] * along.dilation - along.padding;
    if (axis >= y_axis) {
      sheet.inside[axis] = math::steps_within({0, along.blocks}, cell, along.stride, {0, along.cells});
      cell += sheet.inside[axis].begin * along.stride;
    }
    if (cell < 0 || cell >= along.cells) return {.is_padding = true};
    sheet.offset += cell * job.strides[axis];
  }
  return sheet;
}

/// Fills `out` with the rectangle `tile` of a sheet.
void compose(std::byte* out, const UnfoldJob& job, const Sheet& sheet, const Tile& tile) {
  const index_t bytes = size_of(job.input.dtype);
  const index_t height = tile.extents[0];
  const index_t width = tile.extents[1];
  const auto copy = [&](Interval rows, Interval columns, const void* input, CopyCall::Steps steps) {
    if (rows.size() == 0 || columns.size() == 0) return;
    kernels::copy({out + (rows.begin * width + columns.begin) * bytes,
                   static_cast<const std::byte*>(input),
                   bytes,
                   rows.size(),
                   columns.size(),
                   {width, 1},
                   steps});
  };
  const auto pad = [&](Interval rows, Interval columns) { copy(rows, columns, &job.padding, {0, 0}); };

  const Interval rows = math::steps_within({0, height}, tile.corner[0], 1, sheet.inside[y_axis]);
  const Interval columns = math::steps_within({0, width}, tile.corner[1], 1, sheet.inside[x_axis]);
  if (sheet.is_padding || rows.size() == 0 || columns.size() == 0) return pad({0, height}, {0, width});
  pad({0, rows.begin}, {0, width});
  pad({rows.end, height}, {0, width});
  pad(rows, {0, columns.begin});
  pad(rows, {columns.end, width});
  if (job.input.pointer == nullptr) return copy(rows, columns, &job.input.constant, {0, 0});
  const auto step = [&](int axis) {
    return sheet.inside[axis].size() > 1 ? job.axes[axis].stride * job.strides[axis] : 1;
  };
  const CopyCall::Steps steps{step(y_axis), step(x_axis)};
  const index_t offset = sheet.offset + (tile.corner[0] + rows.begin - sheet.inside[y_axis].begin) * steps.row +
                         (tile.corner[1] + columns.begin - sheet.inside[x_axis].begin) * steps.column;
  copy(rows, columns, job.input.pointer + offset * bytes, steps);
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
      const index_t sheet = index / tiling.count();
      const Tile tile = tiling[index % tiling.count()];
      std::byte* out = job.out + (sheet * blocks.size() + tile.position()) * bytes;
      compose(stream ? buffer.bytes : out, job, locate(job, sheet), tile);
      if (stream) copy_bytes(out, buffer.bytes, tile.size * bytes, true);
    }
  });
}

}  // namespace mt::cpu
