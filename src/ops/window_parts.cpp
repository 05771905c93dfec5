#include "ops/window_parts.hpp"

#include <algorithm>
#include <utility>

namespace mt::detail {
namespace {

using fusion::Box;
using math::WindowAxis;

/// Some of the cells and blocks of an axis, each numbered from 0 again.
struct Band {
  WindowAxis axis;
  index_t first_cell;
  index_t first_block;
};

index_t span_of(const WindowAxis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

Band band_of(WindowAxis axis, math::Interval cells, math::Interval blocks) {
  axis.padding += cells.begin - blocks.begin * axis.stride;
  axis.cells = cells.end - cells.begin;
  axis.blocks = blocks.end - blocks.begin;
  return {axis, cells.begin, blocks.begin};
}

/// These blocks, and the cells that they cover. Each block must cover some.
Band band_of_blocks(const WindowAxis& axis, index_t first, index_t count) {
  const index_t end = std::min(axis.cell(first + count - 1, 0) + span_of(axis), axis.cells);
  return band_of(axis, {std::max<index_t>(axis.cell(first, 0), 0), end}, {first, first + count});
}

/// These cells, and the blocks that cover them. There is always one, which starts no later than the cells do.
Band band_of_cells(const WindowAxis& axis, index_t first, index_t count) {
  const index_t padded = first + axis.padding;
  const index_t reaching = math::divide_up(std::max<index_t>(padded - span_of(axis) + 1, 0), axis.stride);
  const index_t begin = std::min({reaching, padded / axis.stride, axis.blocks - 1});
  const index_t end = std::min((padded + count - 1) / axis.stride + 1, axis.blocks);
  return band_of(axis, {first, first + count}, {begin, end});
}

}  // namespace

Plane put_off_unfold(const Frame& frame, const WindowAxes& axes, std::size_t spatial, const Plane& plane, DType dtype,
                     const Shape& image, RunUnfold run) {
  // A part has whole rows of blocks, and all channels.
  const std::size_t last = frame.shape.size() - 1;
  const WindowAxis outermost = axes[window_rank - spatial];
  const index_t row = frame.shape[last] / outermost.blocks;
  const auto step = fusion::new_step(frame);
  step->crossed.set(last - 1).set(last, outermost.padding >= span_of(outermost));
  const auto band_in = [=, is_whole = step->crossed.test(last)](const Box& box) {
    return is_whole ? Band{outermost, 0, 0}
                    : band_of_blocks(outermost, box.corner[last] / row, box.extents[last] / row);
  };
  step->read(plane, dtype, image);
  step->widen = [=](Box& box) {
    const index_t end = math::round_up(box.corner[last] + box.extents[last], row);
    box.corner[last] = box.corner[last] / row * row;
    box.extents[last] = end - box.corner[last];
  };
  step->reach = [=](const Box& box, std::size_t /*input*/) {
    Box cells = fusion::whole_box(image);
    if (last == 2) cells.corner[0] = box.corner[0];
    if (last == 2) cells.extents[0] = box.extents[0];
    const Band band = band_in(box);
    cells.corner[last] = band.first_cell;
    cells.extents[last] = band.axis.cells;
    return cells;
  };
  step->writes_row_major = true;
  step->run = [=, run = std::move(run)](const fusion::Part& part) {
    WindowAxes own = axes;
    if (last == 2) own[0] = plain_axis(part.box.extents[0]);
    own[window_rank - spatial] = band_in(part.box).axis;
    run(own, part.inputs[0], part.outputs[0]);
  };
  return fusion::put_off(step, frame.shape, frame, dtype, false).data;
}

Tensor put_off_fold(const Frame& frame, const WindowAxes& axes, const FoldLayout& layout, const Tensor& windows,
                    DType result, RunFold run) {
  Frame cells{frame.call, frame.device, {}};
  for (const index_t axis : layout.axes) cells.shape.push_back(axes[axis].cells);
  const auto band_in = [=](const Box& box, std::size_t i) {
    const WindowAxis& axis = axes[layout.axes[i]];
    return box.extents[i] == axis.cells ? Band{axis, 0, 0} : band_of_cells(axis, box.corner[i], box.extents[i]);
  };
  const auto step = fusion::new_step(cells, layout.crossed, windows);
  step->reach = [=](const Box& box, std::size_t /*input*/) {
    Box blocks = box;
    for (std::size_t i = 0; i < layout.axes.size(); ++i) {
      const Band band = band_in(box, i);
      blocks.corner[i] = band.first_block;
      blocks.extents[i] = band.axis.blocks;
    }
    return layout.input_box(blocks);
  };
  step->writes_row_major = true;
  step->run = [=, run = std::move(run)](const fusion::Part& part) {
    WindowAxes own = axes;
    for (std::size_t i = 0; i < layout.axes.size(); ++i) own[layout.axes[i]] = band_in(part.box, i).axis;
    run(own, part.inputs, part.outputs);
  };
  return fusion::put_off(step, cells.shape, frame, result, true);
}

}  // namespace mt::detail
