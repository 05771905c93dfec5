// partial_conv, as two convolutions. A small one of the masks counts the specified taps of each window. The other is of
// the data, and scales each sum by the number of all taps over that count.
#include <algorithm>
#include <utility>

#include "backend/matmul_jobs.hpp"
#include "backend/window_jobs.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/products.hpp"
#include "mt/reductions.hpp"
#include "mt/views.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/matrices.hpp"
#include "ops/plane_maps.hpp"
#include "ops/runtime.hpp"
#include "ops/value.hpp"
#include "ops/views.hpp"
#include "ops/window_geometry.hpp"

namespace mt::detail {
namespace {

constexpr const char* call = "partial_conv";

/// The CPU unfolds one line of windows at a time. Up to this length that is mostly overhead, and many images are faster
/// laid side by side, so that a line runs across them.
constexpr index_t longest_short_line = 32;

/// `window`, with the kernel of `weight`.
Window window_for(const Tensor& weight, Window window) {
  if (weight.rank() < 3 || weight.rank() > 2 + ConvolutionJob::rank) {
    fail<ShapeError>(call, "the weight must be [out channels, C] and one to three axes of kernel, but has shape ",
                     weight.shape);
  }
  const Shape kernel = std::ranges::subrange(weight.shape.begin() + 2, weight.shape.end());
  if (!window.kernel.empty() && window.kernel != kernel) {
    fail<ShapeError>(call, "kernel ", window.kernel, " is not that of the weight, of shape ", weight.shape);
  }
  window.kernel = kernel;
  return window;
}

/// `[N, out channels, blocks]` with no gaps, from `x` of `[N, C, *spatial]`. If `x` has one more axis, that holds
/// images side by side (see `ConvolutionJob::images`), and each block has a column for each.
Tensor convolve(const Tensor& x, const Tensor& weight, const Geometry& geometry, const Tensor* factors) {
  const index_t images = x.rank() > weight.rank() ? last_of(x.shape) : 1;
  const Frame frame{call, x.device, {x.shape[0], weight.shape[0], geometry.blocks * images}};
  const Shape batch{x.shape[0]};
  const Tensor rows = with_shape(call, weight, {weight.shape[0], weight.shape[1] * geometry.taps});
  Plane data = frame.allocate(x.dtype);
  ConvolutionJob job{};
  job.images = images;
  const auto image = [&](const Plane& plane, DType dtype, index_t* cell_steps) {
    std::copy_backward(plane.strides.begin() + 2, plane.strides.begin() + weight.rank(),
                       cell_steps + ConvolutionJob::rank);
    return Matrices{{source_of(plane, dtype), 0, plane.strides[1], last_of(plane.strides)}, {plane.strides[0]}};
  };
  job.product = {.call = call,
                 .batches = merge_batches(batch, {}),
                 .rows = rows.shape[0],
                 .columns = frame.shape[2],
                 .depth = rows.shape[1],
                 .left = matrices_of(rows, batch),
                 .right = {image(x.data, x.dtype, job.data_steps), image(x.mask, DType::boolean, job.mask_steps)},
                 .out = {data.pointer(), x.dtype}};
  std::copy(geometry.axes.end() - ConvolutionJob::rank, geometry.axes.end(), job.axes);
  if (factors != nullptr) job.factors = matrices_of(*factors, batch).data;
  frame.backend().convolve(job);
  return frame.tensor(x.dtype, std::move(data), frame.all_true());
}

/// How many products of each sum are specified, in `dtype`. The result has just one output channel if the weight's mask
/// is broadcast along those.
Tensor count_taps(Tensor x, Tensor weight, const Geometry& geometry, DType dtype) {
  const auto flags_of = [&](const Tensor& of) {
    const Frame frame = frame_of(call, of);
    return frame.tensor(dtype, convert_plane(frame, dtype, of.mask, frame.all_true()), frame.all_true());
  };
  if (weight.mask.strides[0] == 0) narrow_axis(weight, 0, 0, 1);
  if (weight.mask.strides[1] != 0) return convolve(flags_of(x), flags_of(weight), geometry, nullptr);
  narrow_axis(weight, 1, 0, 1);
  Tensor channels = reduce(call, Reduction::count, x, DType::int64, 1, {.min_count = 0, .keepdims = true});
  return convolve(converted(call, std::move(channels), dtype), flags_of(weight), geometry, nullptr);
}

Tensor rescaled_convolution(const Tensor& x, const Tensor& weight, const Geometry& geometry) {
  const DType dtype = matmul_type(x.dtype);
  Tensor counts = count_taps(x, weight, geometry, dtype);
  const Frame frame = frame_of(call, counts);
  const Plane none = frame.all_true();
  Plane mask = compare_plane(frame, Operation::not_equal, {counts.data, dtype}, 0, none);
  const Plane one = frame.constant(cast_value(1, dtype));
  const Plane taps = frame.constant(cast_value(x.shape[1] * geometry.taps, dtype));
  counts.data = map_planes(frame, {call, Operation::maximum, dtype, dtype}, {take_data(counts), {one, dtype}}, none);
  counts.data = map_planes(frame, {call, Operation::divide, dtype, dtype}, {{taps, dtype}, take_data(counts)}, none);
  Tensor out = convolve(x, weight, geometry, &counts);
  out.mask = spread(std::move(mask), frame.shape);
  return out;
}

}  // namespace

Tensor partial_conv(Tensor x, Tensor weight, const Window& window) {
  check_same_device(call, x.device, weight.device);
  const Window whole = window_for(weight, window);
  if (is_traced(x) || is_traced(weight)) {
    return gradients::record_partial_conv(x, weight, whole, partial_conv(untraced(x), untraced(weight), window));
  }
  const Geometry geometry = image_geometry(call, whole, x.shape);
  if (geometry.axes[1].cells != weight.shape[1]) {
    fail<ShapeError>(call, "the input, of shape ", x.shape, ", has ", geometry.axes[1].cells,
                     " channels, but the weight, of shape ", weight.shape, ", takes ", weight.shape[1]);
  }
  const bool is_batched = x.rank() == weight.rank();
  Frame frame{call, x.device, {weight.shape[0]}};
  if (is_batched) frame.shape = with_inserted(frame.shape, 0, x.shape[0]);
  for (std::size_t axis = window_rank - whole.kernel.size(); axis < window_rank; ++axis) {
    frame.shape.push_back(geometry.axes[axis].blocks);
  }
  const DType result = real_type(x.dtype);
  if (checked_size(call, frame.shape) == 0 || x.size() == 0 || is_all_false(x.mask) || is_all_false(weight.mask)) {
    return all_gaps(frame, result);
  }
  if (!is_batched) x = unsqueeze(call, std::move(x), 0);
  x = converted(call, std::move(x), result);
  weight = converted(call, std::move(weight), result);
  const bool is_plain = is_all_true(x.mask) && is_all_true(weight.mask) && !is_padded(whole);
  const auto convolved = [&](const Tensor& images) {
    return is_plain ? convolve(images, weight, geometry, nullptr) : rescaled_convolution(images, weight, geometry);
  };
  const index_t images = x.shape[0];
  const index_t line = geometry.axes.back().blocks;
  if (x.device.is_cuda() || line > longest_short_line || images < 2 * line)
    return with_shape(call, convolved(x), frame.shape);
  const Tensor side_by_side = convolved(unsqueeze(call, with_axis_moved(call, x, 0, x.shape.size() - 1), 0));
  const Tensor blocks = with_shape(call, side_by_side, {weight.shape[0], geometry.blocks, images});
  return with_shape(call, with_axis_moved(call, blocks, 2, 0), frame.shape);
}

}  // namespace mt::detail
