#include "mt/pooling.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "backend/window_jobs.hpp"
#include "core/layout.hpp"
#include "mt/create.hpp"
#include "ops/planes.hpp"
#include "ops/reductions.hpp"
#include "ops/window_geometry.hpp"

namespace mt::detail {
namespace {

/// The pooling kernels work across neighbouring windows. A window with this many taps in a row, or in all if it has no
/// neighbour, is better served by the reductions, which work along it and can share it among threads.
constexpr index_t long_window = 64;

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

}  // namespace

Tensor pool(const char* call, Reduction reduction, const Tensor& x, DType result, Window window,
            WindowOptions options) {
  if (window.stride.empty()) window.stride = window.kernel;
  const Geometry geometry = image_geometry(call, window, x.shape);
  const index_t min_count = fewest_values(call, reduction, {.min_count = options.min_count});
  const std::size_t spatial = window.kernel.size();
  Frame frame = frame_of(call, x);
  for (std::size_t i = 1; i <= spatial; ++i) frame.shape[x.shape.size() - i] = geometry.axes[window_rank - i].blocks;
  if (checked_size(call, frame.shape) == 0 || is_all_false(x.mask) || geometry.taps < min_count) {
    return unspecified(call, result, frame.shape, x.device);
  }
  const math::WindowAxis& inner = geometry.axes.back();
  if (!is_padded(window) && (inner.blocks == 1 ? geometry.taps : inner.kernel) >= long_window) {
    return reduce_view(call, reduction, x, result, geometry, spatial, min_count);
  }

  Plane data = frame.allocate(result);
  Plane mask = is_all_true(x.mask) && !is_padded(window) ? frame.all_true() : frame.allocate(DType::boolean);
  PoolJob job{.reduction = reduction,
              .axes = {},
              .data = source_of(x.data, x.dtype),
              .mask = source_of(x.mask, DType::boolean),
              .data_strides = {},
              .mask_strides = {},
              .min_count = min_count,
              .out = {data.pointer(), result},
              .out_mask = reinterpret_cast<bool*>(mask.pointer())};
  std::copy(geometry.axes.begin(), geometry.axes.end(), job.axes);
  place_strides(job.data_strides, x.data.strides, spatial);
  place_strides(job.mask_strides, x.mask.strides, spatial);
  frame.backend().pool(job);
  return frame.tensor(result, std::move(data), std::move(mask));
}

}  // namespace mt::detail
