#include "cpu/window/fold_plan.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <tuple>

namespace mt::cpu {
namespace {

using detail::FoldJob;
using detail::window_rank;

/// A segment shorter than this costs more to set up than to add.
constexpr index_t shortest_segment = 8;

/// Fewer taps than this do not fill a vector. They are transposed rather than taken as a segment.
constexpr index_t fewest_dense_taps = 16;

bool has_better_taps(const FoldJob& job, int axis) {
  const math::WindowAxis& along = job.axes[axis];
  if (std::min(along.kernel, along.blocks) < fewest_dense_taps) return along.kernel > along.blocks;
  return std::abs(job.data.tap_strides[axis]) < std::abs(job.data.block_strides[axis]);
}

}  // namespace

FoldAxis fold_axis_of(const FoldJob& job, int axis, bool is_inner_taps) {
  const math::WindowAxis& along = job.axes[axis];
  const Series blocks{along.blocks, along.stride, {job.data.block_strides[axis], job.mask.block_strides[axis]}};
  const Series taps{along.kernel, along.dilation, {job.data.tap_strides[axis], job.mask.tap_strides[axis]}};
  return {.outer = is_inner_taps ? blocks : taps,
          .inner = is_inner_taps ? taps : blocks,
          .padding = along.padding,
          .common_step = std::gcd(along.stride, along.dilation)};
}

Landing FoldAxis::landing(index_t cell, index_t cells) const {
  const index_t padded = cell + padding;
  const math::Interval starts{padded - (inner.count - 1) * inner.cell_step, padded + (cells - 1) * inner.cell_step + 1};
  math::Interval steps{std::max<index_t>(starts.begin, 0), std::min(starts.end, outer.count)};
  Landing found{.count = steps.size(), .first = steps.begin - padded, .shift = 1, .offset = {}, .step = {}};
  index_t period = 1;
  if (outer.cell_step > 1 || inner.cell_step > 1) {
    // Of the segments that start near enough, one in each `period` lands on these cells and not between them.
    period = inner.cell_step / common_step;
    steps = math::steps_within({0, outer.count}, 0, outer.cell_step, starts);
    if (padded % common_step != 0) return {};
    while (steps.size() > 0 && (steps.begin * outer.cell_step - padded) % inner.cell_step != 0) ++steps.begin;
    if (steps.size() == 0) return {};
    found.count = math::divide_up(steps.size(), period);
    found.first = (steps.begin * outer.cell_step - padded) / inner.cell_step;
    // A step that is never taken may be large enough to overflow.
    if (found.count > 1) found.shift = outer.cell_step / common_step;
  }
  if (found.count <= 0) return {};
  found.offset = Offsets{}.plus(steps.begin, outer.memory_step).plus(-found.first, inner.memory_step);
  if (found.count > 1) found.step = Offsets{}.plus(period, outer.memory_step).plus(-found.shift, inner.memory_step);
  return found;
}

FoldOrder choose_order(const FoldJob& job) {
  const auto segment_length = [&](int axis) {
    return has_better_taps(job, axis) ? job.axes[axis].kernel : job.axes[axis].blocks;
  };
  int line = window_rank - 1;
  for (int axis = window_rank - 2; axis >= 0 && segment_length(line) < shortest_segment; --axis) {
    if (segment_length(axis) > segment_length(line)) line = axis;
  }
  FoldOrder order{.line = line, .is_inner_taps = has_better_taps(job, line), .across = {}};
  for (int axis = window_rank - 1, i = 0; axis >= 0; --axis) {
    if (axis != line) order.across[i++] = axis;
  }
  const auto distance = [&](int axis) {
    return std::tuple(job.axes[axis].cells == 1, detail::spacing(job.data.block_strides[axis]), -axis);
  };
  std::ranges::sort(order.across, {}, distance);
  return order;
}

}  // namespace mt::cpu
