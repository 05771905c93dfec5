#include "ops/window_geometry.hpp"

#include <algorithm>

#include "backend/window_jobs.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "ops/planes.hpp"

namespace mt::detail {
namespace {

using math::WindowAxis;

constexpr std::size_t most_spatial_axes = 3;

void check_at_least(const char* call, const char* what, const Shape& values, index_t least) {
  if (std::any_of(values.begin(), values.end(), [&](index_t value) { return value < least; })) {
    fail<ValueError>(call, what, " ", values, " must be at least ", least);
  }
}

/// An axis with its blocks counted: none if the window does not fit. A step that is never taken becomes 1, so that
/// however large it was it cannot overflow.
WindowAxis counted(WindowAxis axis) {
  const index_t room = axis.cells + 2 * axis.padding - 1;
  const bool fits = room >= 0 && axis.kernel - 1 <= room / axis.dilation;
  axis.blocks = fits ? (room - (axis.kernel - 1) * axis.dilation) / axis.stride + 1 : 0;
  if (axis.blocks == 1) axis.stride = 1;
  if (axis.kernel == 1) axis.dilation = 1;
  return axis;
}

}  // namespace

WindowAxis single_axis(const char* call, index_t cells, index_t size, index_t step) {
  if (size < 1 || step < 1) fail<ValueError>(call, "size ", size, " and step ", step, " must be at least 1");
  const WindowAxis axis = counted({.cells = cells, .kernel = size, .stride = step});
  if (axis.blocks == 0) fail<ShapeError>(call, "a window of ", size, " does not fit in an axis of ", cells);
  return axis;
}

void check_spatial_rank(const char* call, const Window& window) {
  if (window.kernel.empty() || window.kernel.size() > most_spatial_axes) {
    fail<ShapeError>(call, "kernel ", window.kernel, " must have one to three axes");
  }
}

bool is_padded(const Window& window) {
  return std::any_of(window.padding.begin(), window.padding.end(), [](index_t cells) { return cells > 0; });
}

Geometry make_geometry(const char* call, const Window& window, const Shape& cells) {
  const std::size_t rank = cells.size();
  const Shape stride = one_for_each(call, "stride", window.stride.empty() ? Shape{1} : window.stride, rank);
  const Shape padding = one_for_each(call, "padding", window.padding, rank);
  const Shape dilation = one_for_each(call, "dilation", window.dilation, rank);
  check_at_least(call, "kernel", window.kernel, 1);
  check_at_least(call, "stride", stride, 1);
  check_at_least(call, "dilation", dilation, 1);
  check_at_least(call, "padding", padding, 0);
  Shape padded = cells;
  for (std::size_t i = 0; i < rank; ++i) padded[i] += 2 * std::min(padding[i], max_elements);
  checked_size(call, padded);

  Geometry geometry{.axes = {}, .taps = 1, .blocks = 1};
  for (std::size_t i = 0; i < rank; ++i) {
    const WindowAxis axis = counted({.cells = cells[i],
                                     .blocks = 0,
                                     .kernel = window.kernel[i],
                                     .stride = stride[i],
                                     .padding = padding[i],
                                     .dilation = dilation[i]});
    if (axis.blocks == 0) {
      fail<ShapeError>(call, "kernel ", window.kernel, " with dilation ", dilation, " does not fit in size ", cells,
                       " with padding ", padding);
    }
    geometry.axes[window_rank - rank + i] = axis;
    geometry.taps *= axis.kernel;
    geometry.blocks *= axis.blocks;
  }
  return geometry;
}

Geometry image_geometry(const char* call, const Window& window, const Shape& image) {
  check_spatial_rank(call, window);
  const std::size_t spatial = window.kernel.size();
  if (image.size() != spatial + 1 && image.size() != spatial + 2) {
    fail<ShapeError>(call, "kernel ", window.kernel, " needs an input of [N, C] or [C] and then ", spatial,
                     " spatial axes, but its shape is ", image);
  }
  const std::size_t leading = image.size() - spatial;
  Geometry geometry = make_geometry(call, window, std::ranges::subrange(image.begin() + leading, image.end()));
  geometry.axes[0] = plain_axis(leading == 2 ? image[0] : 1);
  geometry.axes[1] = plain_axis(image[leading - 1]);
  return geometry;
}

void place_strides(index_t (&placed)[window_rank], const Shape& strides, std::size_t spatial) {
  const std::size_t leading = strides.size() - spatial;
  std::copy_n(strides.begin(), leading, placed + 2 - leading);
  std::copy_n(strides.begin() + leading, spatial, placed + window_rank - spatial);
}

Tensor with_axis_moved(const char* call, Tensor x, std::size_t from, std::size_t to) {
  for (Shape* values : {&x.shape, &x.data.strides, &x.mask.strides}) {
    *values = with_inserted(with_removed(*values, from), to, (*values)[from]);
  }
  const auto lay_out = [&](Plane& plane, DType dtype) {
    const Frame compact{call, x.device, compact_shape(x.shape, {&plane})};
    plane = spread(copy_plane(compact, plane, dtype), compact.shape);
  };
  lay_out(x.data, x.dtype);
  if (!is_constant(x.mask)) lay_out(x.mask, DType::boolean);
  return x;
}

}  // namespace mt::detail
