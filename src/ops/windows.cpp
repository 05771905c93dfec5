#include "mt/windows.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "backend/window_jobs.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/create.hpp"
#include "mt/stacking.hpp"
#include "ops/arguments.hpp"
#include "ops/fusion/recording.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/planes.hpp"
#include "ops/runtime.hpp"
#include "ops/views.hpp"
#include "ops/window_geometry.hpp"
#include "ops/window_parts.hpp"

namespace mt::detail {
namespace {

using math::WindowAxis;

/// `describe(plane, dtype)` gives the windows of each plane of `x`. `lay_out()` gives the `FoldLayout`.
template <class Describe, class LayOut>
Tensor run_fold(const Frame& frame, const Tensor& x, const WindowAxes& axes, FoldMode mode, WindowOptions options,
                const Describe& describe, const LayOut& lay_out) {
  check_enumerator(frame.call, "a FoldMode", mode, FoldMode::strict);
  check_not_negative(frame.call, "min_count", options.min_count);
  const DType result = is_floating(x.dtype) ? x.dtype : DType::float64;
  const auto run = [=, call = frame.call, device = x.device, dtype = x.dtype](
                       const WindowAxes& own, std::span<const Plane> windows, std::span<const Plane> out) {
    FoldJob job{.axes = {},
                .data = describe(windows[0], dtype),
                .mask = describe(windows[1], DType::boolean),
                .mode = mode,
                .min_count = std::max<index_t>(options.min_count, mode == FoldMode::sum ? 0 : 1),
                .out = {out[0].pointer(), result},
                .out_mask = reinterpret_cast<bool*>(out[1].pointer())};
    std::copy(own.begin(), own.end(), job.axes);
    backend_of(call, device).fold(job);
  };
  if (checked_size(frame.call, frame.shape) > 0 &&
      fusion::can_put_off_alone(frame_of(frame.call, x), {&x.data, &x.mask})) {
    return put_off_fold(frame, axes, lay_out(), x, result, run);
  }
  std::array out{frame.allocate(result), frame.allocate(DType::boolean)};
  // With no channels, nothing bounds the number of taps, and their strides could overflow.
  if (frame.size() > 0) run(axes, std::array{x.data, x.mask}, out);
  return frame.tensor(result, std::move(out[0]), std::move(out[1]));
}

/// The input is `[N, C * taps, blocks]`, so only the first spatial axis can be cut.
FoldLayout image_layout(const Geometry& geometry, std::size_t spatial, bool is_batched) {
  FoldLayout layout{.axes = is_batched ? Shape{0, 1} : Shape{1}, .crossed = {}, .input_box = {}};
  const std::size_t first = layout.axes.size();
  for (std::size_t i = 0; i < spatial; ++i) {
    layout.axes.push_back(static_cast<index_t>(window_rank - spatial + i));
    layout.crossed[first + i] = i > 0;
  }
  const index_t row = geometry.blocks / geometry.axes[window_rank - spatial].blocks;
  layout.input_box = [=, taps = geometry.taps](const fusion::Box& blocks) {
    const auto scaled = [&](const Shape& values) {
      const Shape last_two{values[first - 1] * taps, values[first] * row};
      return is_batched ? with_inserted(last_two, 0, values[0]) : last_two;
    };
    return fusion::Box{scaled(blocks.corner), scaled(blocks.extents)};
  };
  return layout;
}

}  // namespace

Tensor unfold(const Tensor& x, const Window& window, const std::optional<Value>& pad_value) {
  if (is_traced(x)) return gradients::record_unfold(x, window, unfold(untraced(x), window, pad_value));
  const char* call = "unfold";
  const Geometry geometry = image_geometry(call, window, x.shape);
  const std::size_t spatial = window.kernel.size();
  const index_t batch = geometry.axes[0].cells;
  const index_t channels = geometry.axes[1].cells;
  checked_size(call, {batch, channels, geometry.taps, geometry.blocks});
  Frame frame{call, x.device, {channels * geometry.taps, geometry.blocks}};
  if (x.shape.size() == spatial + 2) frame.shape = with_inserted(frame.shape, 0, batch);

  const auto unfolded = [&](const Plane& plane, DType dtype, Bits padding) {
    const auto run = [=, device = x.device](const WindowAxes& axes, const Plane& image, const Plane& out) {
      UnfoldJob job{
          .axes = {}, .input = source_of(image, dtype), .strides = {}, .padding = padding, .out = out.pointer()};
      std::copy(axes.begin(), axes.end(), job.axes);
      place_strides(job.strides, image.strides, spatial);
      backend_of(call, device).unfold(job);
    };
    if (x.size() > 0 && fusion::can_put_off_alone(frame, {&plane})) {
      return put_off_unfold(frame, geometry.axes, spatial, plane, dtype, x.shape, run);
    }
    Plane out = frame.allocate(dtype);
    if (frame.size() > 0) run(geometry.axes, plane, out);
    return out;
  };
  const Bits padding = to_element(call, pad_value.value_or(0), x.dtype);
  const bool stays_uniform =
      is_constant(x.mask) && (!is_padded(window) || is_all_true(x.mask) == pad_value.has_value());
  return frame.tensor(
      x.dtype, unfolded(x.data, x.dtype, padding),
      stays_uniform ? frame.constant(x.mask.constant) : unfolded(x.mask, DType::boolean, pad_value ? 1 : 0));
}

Tensor fold(const Tensor& x, const Shape& output_size, const Window& window, FoldMode mode, WindowOptions options) {
  if (is_traced(x))
    return gradients::record_fold(x, window, mode, fold(untraced(x), output_size, window, mode, options));
  const char* call = "fold";
  check_spatial_rank(call, window);
  if (output_size.size() != window.kernel.size()) {
    fail<ShapeError>(call, "output size ", output_size, " and kernel ", window.kernel, " must have as many axes");
  }
  if (x.rank() != 2 && x.rank() != 3) {
    fail<ShapeError>(call, "the input must be [N, C * taps, blocks] or [C * taps, blocks], but has shape ", x.shape);
  }
  checked_size(call, output_size);
  Geometry geometry = make_geometry(call, window, output_size);
  if (extent(x, -1) != geometry.blocks) {
    fail<ShapeError>(call, "output size ", output_size, " with kernel ", window.kernel, " needs ", geometry.blocks,
                     " blocks, but the input has ", extent(x, -1));
  }
  if (extent(x, -2) % geometry.taps != 0) {
    fail<ShapeError>(call, "kernel ", window.kernel, " needs a multiple of ", geometry.taps,
                     " rows, but the input, of shape ", x.shape, ", has ", extent(x, -2));
  }
  const bool is_batched = x.rank() == 3;
  geometry.axes[0] = plain_axis(is_batched ? x.shape[0] : 1);
  geometry.axes[1] = plain_axis(extent(x, -2) / geometry.taps);
  Frame frame{call, x.device, with_inserted(output_size, 0, geometry.axes[1].cells)};
  if (is_batched) frame.shape = with_inserted(frame.shape, 0, x.shape[0]);

  const auto describe = [geometry, is_batched](const Plane& plane, DType dtype) {
    WindowSource windows{source_of(plane, dtype), {}, {}};
    index_t tap_stride = plane.strides[plane.strides.size() - 2];
    index_t block_stride = plane.strides[plane.strides.size() - 1];
    for (int axis = window_rank - 1; axis >= 2; --axis) {
      windows.tap_strides[axis] = std::exchange(tap_stride, tap_stride * geometry.axes[axis].kernel);
      windows.block_strides[axis] = std::exchange(block_stride, block_stride * geometry.axes[axis].blocks);
    }
    windows.block_strides[1] = tap_stride;
    windows.block_strides[0] = is_batched ? plane.strides[0] : 0;
    return windows;
  };
  return run_fold(frame, x, geometry.axes, mode, options, describe,
                  [&] { return image_layout(geometry, output_size.size(), is_batched); });
}

Tensor unfold_axis(Tensor x, int axis, index_t size, index_t step) {
  if (is_traced(x)) return gradients::record_unfold_axis(x, axis, step, unfold_axis(untraced(x), axis, size, step));
  const char* call = "unfold_axis";
  const std::size_t along = resolve_axis(call, axis, x.shape);
  const WindowAxis windows = single_axis(call, x.shape[along], size, step);
  x.shape[along] = windows.blocks;
  x.shape.push_back(size);
  checked_size(call, x.shape);
  for (Shape* strides : {&x.data.strides, &x.mask.strides}) {
    strides->push_back((*strides)[along]);
    (*strides)[along] *= windows.stride;
  }
  return x;
}

Tensor rolling(Tensor x, int axis, index_t length, RollingOptions options) {
  const char* call = "rolling";
  const std::size_t along = resolve_axis(call, axis, x.shape);
  if (length < 1) fail<ValueError>(call, "length ", length, " must be at least 1");
  const Shape shape = with_inserted(x.shape, x.shape.size(), length);
  if (checked_size(call, shape) == 0) return unspecified(call, x.dtype, shape, x.device);
  const auto gaps = [&](index_t cells) {
    Shape extents = x.shape;
    extents[along] = cells;
    return unspecified(call, x.dtype, extents, x.device);
  };
  const index_t before = options.center ? length / 2 : length - 1;
  if (length > 1) x = cat(call, {gaps(before), x, gaps(length - 1 - before)}, axis);
  return unfold_axis(std::move(x), axis, length, 1);
}

Tensor fold_axis(const Tensor& x, int axis, index_t length, index_t step, FoldMode mode, WindowOptions options) {
  if (is_traced(x))
    return gradients::record_fold_axis(x, axis, step, mode, fold_axis(untraced(x), axis, length, step, mode, options));
  const char* call = "fold_axis";
  if (x.rank() < 2) fail<ShapeError>(call, "shape ", x.shape, " needs an axis of windows and a last axis through each");
  const std::size_t rank = x.shape.size() - 1;
  Frame frame{call, x.device, with_removed(x.shape, rank)};
  const std::size_t along = resolve_axis(call, axis, frame.shape);
  frame.shape[along] = length;
  checked_size(call, frame.shape);
  const WindowAxis windows = single_axis(call, length, x.shape[rank], step);
  if (windows.blocks != x.shape[along]) {
    fail<ShapeError>(call, "length ", length, " with size ", windows.kernel, " and step ", step, " needs ",
                     windows.blocks, " windows, but the input, of shape ", x.shape, ", has ", x.shape[along]);
  }
  // The axes on either side are window axes too, with a kernel of 1.
  const index_t before = product(x.shape, 0, along);
  const index_t after = product(x.shape, along + 1, rank);
  const Tensor grouped = with_shape(call, x, {before, windows.blocks, after, windows.kernel});
  const WindowAxes axes{{{}, {}, plain_axis(before), windows, plain_axis(after)}};
  const auto describe = [](const Plane& plane, DType dtype) {
    const Shape& strides = plane.strides;
    return WindowSource{source_of(plane, dtype), {0, 0, strides[0], strides[1], strides[2]}, {0, 0, 0, strides[3], 0}};
  };
  const auto input_box = [taps = windows.kernel](const fusion::Box& blocks) {
    return fusion::Box{with_inserted(blocks.corner, 3, 0), with_inserted(blocks.extents, 3, taps)};
  };
  return run_fold(frame, grouped, axes, mode, options, describe, [&] { return FoldLayout{{2, 3, 4}, {}, input_box}; });
}

}  // namespace mt::detail
