// The driver of fold. `fold_kernels.hpp` defines cells, blocks, taps, slots and segments.
//
// The kernels want each tap's blocks side by side, as `unfold` makes them. In a transposed input it is each block's
// taps that are adjacent, and a segment would take one element from each cache line. There the cells are cut into
// *boxes*. All the slots that land on a box are transposed into the second-level cache, and are then folded as a small
// job of their own. Blocks near the side of a box reach into the next, and so are copied for both.
#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

#include "backend/window_jobs.hpp"
#include "core/dtype.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/staging.hpp"
#include "cpu/window/fold_lines.hpp"

namespace mt::cpu {
namespace {

using detail::FoldJob;
using detail::window_rank;
using detail::WindowSource;
using math::divide_up;
using math::WindowAxis;

constexpr int channel_axis = 1;

/// Room for the data and flags of a box, which stay in the second-level cache.
constexpr index_t box_bytes = 14 * tile_bytes;

/// Blocks along a line of a box: enough to outweigh the setting up of that line.
constexpr index_t shortest_box = 64;

/// A box grows along an axis until no more than one in this many of its blocks is copied for the next box too.
constexpr index_t rare_overlap = 8;

/// Boxes that would copy each slot more often than this are slower than none.
constexpr double most_copies = 4;

/// Whether a plane has taps that lie closer together than the blocks along a line do.
bool is_transposed(const FoldJob& job, const WindowSource& plane, int line) {
  for (int axis = 0; axis < window_rank; ++axis) {
    const bool is_closer = detail::spacing(plane.tap_strides[axis]) < std::abs(plane.block_strides[line]);
    if (job.axes[axis].kernel > 1 && is_closer) return true;
  }
  return false;
}

/// The most blocks that reach `cells` consecutive cells.
index_t blocks_reaching(const WindowAxis& axis, index_t cells) {
  return std::min(axis.blocks, divide_up(cells + (axis.kernel - 1) * axis.dilation, axis.stride));
}

/// The cells of a box along each axis, or nothing if the job is better done without boxes.
std::optional<PerAxis> choose_box(const FoldJob& job, const FoldOrder& order) {
  const int line = order.line;
  if (order.is_inner_taps || !(is_transposed(job, job.data, line) || is_transposed(job, job.mask, line))) return {};
  PerAxis sides{1, 1, 1, 1, 1};
  const auto fits = [&] {
    index_t slots = 1;
    for (int axis = 0; axis < window_rank; ++axis) {
      slots *= job.axes[axis].kernel * blocks_reaching(job.axes[axis], sides[axis]);
    }
    return slots <= (box_bytes - widest_vector) / (size_of(job.data.source.dtype) + 1);
  };
  // Makes one side as long as fits, up to that of so many blocks.
  const auto grow = [&](int axis, index_t blocks) {
    const WindowAxis& along = job.axes[axis];
    index_t longest = blocks > along.cells / along.stride ? along.cells : blocks * along.stride;
    while (sides[axis] < longest) {
      const index_t shorter = std::exchange(sides[axis], (sides[axis] + longest + 1) / 2);
      if (!fits()) longest = std::exchange(sides[axis], shorter) - 1;
    }
  };
  if (!fits()) return {};

  index_t taps = 1;
  for (const WindowAxis& axis : job.axes) taps *= axis.kernel;
  grow(line, shortest_box);
  // A cache line of flags from each block.
  grow(channel_axis, divide_up(cache_line, taps));
  for (const int axis : order.across) grow(axis, rare_overlap * (blocks_reaching(job.axes[axis], 1) - 1) + 1);
  grow(line, job.axes[line].blocks * job.axes[line].kernel);
  for (const int axis : order.across) grow(axis, job.axes[axis].cells);
  if (sides[line] < job.axes[line].cells && sides[line] > shortest_box) sides[line] -= sides[line] % shortest_box;

  double copies = 1;
  for (int axis = 0; axis < window_rank; ++axis) {
    const WindowAxis& along = job.axes[axis];
    const index_t boxes = divide_up(along.cells, sides[axis]);
    copies *= static_cast<double>(boxes) * static_cast<double>(blocks_reaching(along, sides[axis])) /
              static_cast<double>(along.blocks);
  }
  return copies <= most_copies ? std::optional(sides) : std::nullopt;
}

/// Copies the slots of `box` to `room`, with the blocks along `line` innermost, and points `plane` there.
void transpose_into(std::byte* room, WindowSource& plane, const FoldJob& box, int line) {
  const WindowSource given = plane;
  plane.source.pointer = room;
  // The axes that lie within one step along the line are transposed with it, and the others are looped over.
  const auto is_within = [&](int axis) {
    return std::abs(given.block_strides[axis]) < std::abs(given.block_strides[line]);
  };
  Region inner;
  for (int axis = 0; axis < window_rank; ++axis) {
    if (is_within(axis)) inner.add_axis(box.axes[axis].blocks, given.block_strides[axis]);
  }
  for (int axis = 0; axis < window_rank; ++axis) inner.add_axis(box.axes[axis].kernel, given.tap_strides[axis]);
  inner.add_axis(box.axes[line].blocks, given.block_strides[line]);

  index_t stride = 1;
  const auto place = [&](index_t& own, index_t extent) { own = std::exchange(stride, stride * extent); };
  place(plane.block_strides[line], box.axes[line].blocks);
  for (int axis = window_rank; axis-- > 0;) place(plane.tap_strides[axis], box.axes[axis].kernel);
  for (int axis = window_rank; axis-- > 0;) {
    if (is_within(axis)) place(plane.block_strides[axis], box.axes[axis].blocks);
  }
  for (int axis = window_rank; axis-- > 0;) {
    if (axis != line && !is_within(axis)) place(plane.block_strides[axis], box.axes[axis].blocks);
  }

  for (index_t done = 0; done < stride; done += inner.size) {
    inner.offset = 0;
    for (int axis = 0; axis < window_rank; ++axis) {
      if (axis == line || is_within(axis)) continue;
      inner.offset += done / plane.block_strides[axis] % box.axes[axis].blocks * given.block_strides[axis];
    }
    gather(room + done * size_of(given.source.dtype), given.source, inner);
  }
}

/// The part of `job` that makes the cells of one box.
FoldJob part_in(const FoldJob& job, const PerAxis& corner, const PerAxis& sides, const PerAxis& out_strides) {
  FoldJob box = job;
  for (int axis = 0; axis < window_rank; ++axis) {
    WindowAxis& along = box.axes[axis];
    along.cells = std::min(sides[axis], along.cells - corner[axis]);
    const index_t padded = corner[axis] + along.padding;
    const math::Interval blocks = math::steps_within(
        {0, along.blocks}, 0, along.stride, {padded - (along.kernel - 1) * along.dilation, padded + along.cells});
    // A job has at least one block, even if it reaches no cell.
    const index_t first = std::min(blocks.begin, along.blocks - 1);
    along.blocks = std::max<index_t>(blocks.size(), 1);
    along.padding = padded - first * along.stride;
    for (WindowSource* plane : {&box.data, &box.mask}) {
      if (plane->source.pointer == nullptr) continue;
      plane->source.pointer += first * plane->block_strides[axis] * size_of(plane->source.dtype);
    }
    box.out.pointer += corner[axis] * out_strides[axis] * size_of(job.out.dtype);
    box.out_mask += corner[axis] * out_strides[axis];
  }
  return box;
}

void fold_all(const FoldJob& job, FoldPass& pass) {
  PerAxis out_strides{};
  index_t cells = 1;
  index_t slots = 1;
  for (int axis = window_rank; axis-- > 0;) {
    out_strides[axis] = std::exchange(cells, cells * job.axes[axis].cells);
    slots *= job.axes[axis].blocks * job.axes[axis].kernel;
  }
  pass.stream = is_worth_streaming(cells * size_of(job.out.dtype));
  const FoldOrder order = choose_order(job);
  const std::optional<PerAxis> sides = choose_box(job, order);
  if (!sides) {
    const FoldTiles tiles(job, order, out_strides, pass);
    return parallel_for(tiles.count(), cells + slots, [&](index_t begin, index_t end) { tiles.fold(begin, end); });
  }

  const auto boxes_along = [&](int axis) { return divide_up(job.axes[axis].cells, (*sides)[axis]); };
  index_t boxes = 1;
  for (int axis = 0; axis < window_rank; ++axis) boxes *= boxes_along(axis);
  parallel_for(boxes, cells + slots, [&](index_t begin, index_t end) {
    Scratch room(box_bytes);
    const index_t data_bytes = size_of(job.data.source.dtype);
    const index_t flags_start = round_up((box_bytes - widest_vector) / (data_bytes + 1) * data_bytes, widest_vector);
    for (index_t index = begin; index < end; ++index) {
      PerAxis corner{};
      index_t rest = index;
      // Channels go first, as they share cache lines.
      for (const int axis : {channel_axis, 4, 3, 2, 0}) {
        corner[axis] = std::exchange(rest, rest / boxes_along(axis)) % boxes_along(axis) * (*sides)[axis];
      }
      FoldJob box = part_in(job, corner, *sides, out_strides);
      if (is_transposed(job, job.data, order.line)) transpose_into(room.bytes(), box.data, box, order.line);
      if (is_transposed(job, job.mask, order.line))
        transpose_into(room.bytes() + flags_start, box.mask, box, order.line);
      const FoldTiles tiles(box, order, out_strides, pass);
      tiles.fold(0, tiles.count());
    }
  });
}

}  // namespace

void CpuBackend::fold(const FoldJob& job) {
  FoldPass pass;
  fold_all(job, pass);
  pass.splits = pass.needs_split;
  if (pass.splits) fold_all(job, pass);
}

}  // namespace mt::cpu
