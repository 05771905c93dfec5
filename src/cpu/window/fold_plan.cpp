#include "cpu/window/fold_plan.hpp"
#include "backend/window_jobs.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>

namespace mt::cpu {
namespace {

using detail::FoldJob;
using detail::window_rank;

/// A segment shorter than this costs more to set up than to add.
constexpr index_t shortest_segment = 8;

FoldLine line_along(const FoldJob& job, int axis) {
  const math::WindowAxis& along = job.axes[axis];
  const Series blocks{along.blocks, along.stride, {job.data.block_strides[axis], job.mask.block_strides[axis]}};
  const Series taps{along.kernel, along.dilation, {job.data.tap_strides[axis], job.mask.tap_strides[axis]}};
  const bool are_taps_denser = std::abs(taps.memory_step.data) < std::abs(blocks.memory_step.data);
  const bool are_both_long = std::min(taps.count, blocks.count) >= shortest_segment;
  return (are_both_long ? are_taps_denser : taps.count > blocks.count) ? FoldLine{axis, blocks, taps}
                                                                       : FoldLine{axis, taps, blocks};
}

}  // namespace

FoldLine choose_line(const FoldJob& job) {
  FoldLine best = line_along(job, window_rank - 1);
  for (int axis = window_rank - 2; axis >= 0 && best.inner.count < shortest_segment; --axis) {
    const FoldLine line = line_along(job, axis);
    if (line.inner.count > best.inner.count) best = line;
  }
  return best;
}

std::array<int, window_rank - 1> axes_across(const FoldJob& job, int line_axis) {
  std::array<int, window_rank - 1> axes{};
  for (int axis = window_rank - 1, i = 0; axis >= 0; --axis) {
    if (axis != line_axis) axes[i++] = axis;
  }
  const auto distance = [&](int axis) {
    return std::tuple(job.axes[axis].cells == 1, detail::spacing(job.data.block_strides[axis]), -axis);
  };
  std::ranges::sort(axes, {}, distance);
  return axes;
}

}  // namespace mt::cpu
