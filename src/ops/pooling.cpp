#include "mt/pooling.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "backend/window_jobs.hpp"
#include "core/layout.hpp"
#include "mt/create.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/planes.hpp"
#include "ops/reductions.hpp"
#include "ops/views.hpp"
#include "ops/window_geometry.hpp"

namespace mt::detail {
namespace {

/// The pooling kernels work across neighbouring windows. A window with this many taps in a row, or in all if it has no
/// neighbour, is better served by the reductions, which work along it and can share it among threads.
constexpr index_t long_window = 64;

/// The CPU pools one row at a time. Up to this length that is mostly overhead, and so many images or more are faster
/// laid side by side.
constexpr index_t longest_short_row = 16;
constexpr index_t fewest_images = 64;

/// The reduction of a view of the windows, which must have no padding.
Tensor reduce_view(const char* call, Reduction reduction, Tensor x, DType result, const Geometry& geometry,
                   std::size_t spatial, index_t min_count) {
  const std::size_t leading = x.shape.size() - spatial;
  std::vector<int> taps;
  for (std::size_t i = 0; i < spatial; ++i) {
    const math::WindowAxis& axis = geometry.axes[window_rank - spatial + i];
    taps.push_back(x.rank());
    x.shape[leading + i] = axis.blocks;
    x.shape.push_back(axis.kernel);
    for (Shape* strides : {&x.data.strides, &x.mask.strides}) {
      strides->push_back((*strides)[leading + i] * axis.dilation);
      (*strides)[leading + i] *= axis.stride;
    }
  }
  checked_size(call, x.shape);
  return reduce(call, reduction, x, result, Axes(taps), {.min_count = min_count});
}

/// From an `x` that has `spatial` axes after those of batch and channel, to the shape of `frame`.
Tensor run_pool(const Frame& frame, PoolJob job, const Tensor& x, const WindowAxes& axes, std::size_t spatial) {
  const bool is_padded = std::ranges::any_of(axes, [](const math::WindowAxis& axis) { return axis.padding > 0; });
  Plane data = frame.allocate(job.out.dtype);
  Plane mask = is_all_true(x.mask) && !is_padded ? frame.all_true() : frame.allocate(DType::boolean);
  job.data = source_of(x.data, x.dtype);
  job.mask = source_of(x.mask, DType::boolean);
  job.out.pointer = data.pointer();
  job.out_mask = reinterpret_cast<bool*>(mask.pointer());
  std::ranges::copy(axes, job.axes);
  place_strides(job.data_strides, x.data.strides, spatial);
  place_strides(job.mask_strides, x.mask.strides, spatial);
  frame.backend().pool(job);
  return frame.tensor(job.out.dtype, std::move(data), std::move(mask));
}

/// Pools images of one or two axes as one image that has them side by side along a third.
Tensor pool_side_by_side(const Frame& frame, const PoolJob& job, const Tensor& x, const WindowAxes& axes) {
  const auto& [batch, channel, depth, height, width] = axes;
  const index_t images = batch.cells * channel.cells;
  const Tensor cells =
      with_axis_moved(frame.call, with_shape(frame.call, x, {1, images, height.cells, width.cells}), 1, 3);
  const Frame turned{frame.call, frame.device, {height.blocks, width.blocks, images}};
  const Tensor blocks = run_pool(turned, job, cells, {{{}, {}, height, width, plain_axis(images)}}, 3);
  return with_shape(frame.call, with_axis_moved(frame.call, blocks, 2, 0), frame.shape);
}

}  // namespace

Tensor pool(const char* call, Reduction reduction, const Tensor& x, DType result, Window window,
            WindowOptions options) {
  if (window.stride.empty()) window.stride = window.kernel;
  if (is_traced(x))
    return gradients::record_pool(call, reduction, x, window,
                                  pool(call, reduction, untraced(x), result, window, options));
  const Geometry geometry = image_geometry(call, window, x.shape);
  const index_t min_count = fewest_values(call, reduction, {.min_count = options.min_count});
  const std::size_t spatial = window.kernel.size();
  Frame frame = frame_of(call, x);
  for (std::size_t i = 1; i <= spatial; ++i) frame.shape[x.shape.size() - i] = geometry.axes[window_rank - i].blocks;
  if (checked_size(call, frame.shape) == 0 || is_all_false(x.mask) || geometry.taps < min_count) {
    return unspecified(call, result, frame.shape, x.device);
  }
  const math::WindowAxis& inner = geometry.axes.back();
  const bool is_global = geometry.blocks == 1 && !x.device.is_cuda();
  if (!is_padded(window) && (is_global || (inner.blocks == 1 ? geometry.taps : inner.kernel) >= long_window)) {
    return reduce_view(call, reduction, x, result, geometry, spatial, min_count);
  }

  PoolJob job{};
  job.reduction = reduction;
  job.min_count = min_count;
  job.out.dtype = result;
  // Windows that skip most cells would read less than the copy does.
  const bool has_short_rows =
      spatial < 3 && inner.cells <= longest_short_row && frame.size() * 2 >= x.size() / geometry.taps;
  if (has_short_rows && !x.device.is_cuda() && frame.size() / geometry.blocks >= fewest_images)
    return pool_side_by_side(frame, job, x, geometry.axes);
  return run_pool(frame, job, x, geometry.axes, spatial);
}

}  // namespace mt::detail
