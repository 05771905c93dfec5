// Where the taps of a convolution lie in its image. The columns of its product are cut into *lines*, in each of which
// one tap is evenly spaced in memory, and can be copied at once. `math/window.hpp` has the other words.
#pragma once

#include "backend/matmul_jobs.hpp"

namespace mt::cpu {

/// A line runs along the last axis, or across the images if those are side by side.
struct ImageLines {
  explicit ImageLines(const detail::ConvolutionJob& convolution)
      : job(convolution),
        outer_rank(job.images > 1 ? job.rank : job.rank - 1),
        along(job.images > 1 ? math::WindowAxis{.cells = job.images, .blocks = job.images} : job.axes[job.rank - 1]),
        taps(job.axes[0].kernel * job.axes[1].kernel * job.axes[2].kernel) {}

  /// Those of a line's `blocks` in which `tap` lies on a cell. It moves `image` there, with a column for each.
  math::Interval find_tap(detail::MaskedMatrix& image, index_t line, index_t tap, math::Interval blocks) const {
    const index_t start = along.cell(0, tap % along.kernel);
    tap /= along.kernel;
    for (int number = outer_rank - 1; number >= 0; --number) {
      const math::WindowAxis& axis = job.axes[number];
      const index_t cell = number == 0 ? axis.cell(line, tap) : axis.cell(line % axis.blocks, tap % axis.kernel);
      if (cell < 0 || cell >= axis.cells) return {blocks.end, blocks.end};
      image.data.offset += cell * job.data_steps[number];
      image.mask.offset += cell * job.mask_steps[number];
      line /= axis.blocks;
      tap /= axis.kernel;
    }
    const math::Interval inside = math::steps_within(blocks, start, along.stride, {0, along.cells});
    if (inside.size() == 0) return {blocks.end, blocks.end};
    image = image.from(0, start + inside.begin * along.stride);
    image.data.column_step *= along.stride;
    image.mask.column_step *= along.stride;
    return inside;
  }

  const detail::ConvolutionJob& job;
  int outer_rank;  ///< the axes that number the lines
  math::WindowAxis along;
  index_t taps;
};

}  // namespace mt::cpu
