// The rules of unfolding, folding and pooling. Each of `unfold` and the sum that `fold` takes is the pull of the other.
#include "mt/windows.hpp"

#include <algorithm>
#include <utility>

#include "ops/gradients/recorder.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/window_geometry.hpp"

namespace mt::detail::gradients {
namespace {

/// The extents of an image's spatial axes.
Shape cells_of(const Shape& image, const Window& window) {
  return std::span(image.end() - window.kernel.size(), image.end());
}

/// A cell is S, S / N or (L / N) S, so each of its specified slots gets its cotangent times 1, 1 / N or L / N.
template <class Sum, class Unfold>
Pull pull_fold(const Tensor& x, FoldMode mode, Sum sum, Unfold unfold) {
  return [=, x = outline(x)](Tensor dy, Cotangents& d) {
    const auto specified = [&] { return sum(ones_on(x, dy.dtype)); };
    if (mode == FoldMode::mean) dy = dy / specified();
    if (mode == FoldMode::rescale && !is_all_true(x.mask)) dy = dy * (sum(ones_on(mask_of(x), dy.dtype)) / specified());
    d.add(0, within(unfold(std::move(dy)), x));
  };
}

/// A view of the windows of `[lines, *spatial]`, as `[lines, *blocks, *kernel]`.
Tensor window_view(Tensor x, std::span<const math::WindowAxis> axes) {
  for (std::size_t i = 0; i < axes.size(); ++i) x = padded(x, 1 + i, axes[i].padding, axes[i].padding);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const math::WindowAxis& axis = axes[i];
    x = unfold_axis(std::move(x), static_cast<int>(1 + i), (axis.kernel - 1) * axis.dilation + 1, axis.stride);
    x = part(x, x.shape.size() - 1, 0, axis.kernel, axis.dilation);
    x = part(std::move(x), 1 + i, 0, axis.blocks);
  }
  return x;
}

/// The row-major position in its image of each window's tap with the row-major number `taps`.
Tensor cells_at(Tensor taps, std::span<const math::WindowAxis> axes) {
  std::optional<Tensor> cells;
  index_t stride = 1;
  for (std::size_t i = axes.size(); i-- > 0; stride *= axes[i].cells) {
    const math::WindowAxis& axis = axes[i];
    const Tensor starts = (positions(taps, 1 + i) * axis.stride - axis.padding) * stride;
    Tensor own = starts + compute(Operation::remainder, taps, axis.kernel) * (axis.dilation * stride);
    cells = cells ? *std::move(cells) + std::move(own) : std::move(own);
    if (i > 0) taps = compute(Operation::floor_divide, std::move(taps), axis.kernel);
  }
  return cells.value_or(taps);
}

}  // namespace

Tensor record_unfold(const Tensor& x, const Window& window, Tensor y) {
  return Recorder("unfold", {&x})
      .finish(std::move(y), [window, cells = cells_of(x.shape, window)](const Tensor& dy, Cotangents& d) {
        d.add(0, fold(dy, cells, window, FoldMode::sum, {}));
      });
}

Tensor record_fold(const Tensor& x, const Window& window, FoldMode mode, Tensor y) {
  const auto sum = [window, cells = cells_of(y.shape, window)](const Tensor& slots) {
    return fold(slots, cells, window, FoldMode::sum, {});
  };
  const auto undo = [window](const Tensor& dy) { return unfold(dy, window, {}); };
  return Recorder("fold", {&x}).finish(std::move(y), pull_fold(x, mode, sum, undo));
}

Tensor record_unfold_axis(const Tensor& x, int axis, index_t step, Tensor y) {
  Recorder recorder("unfold_axis", {&x});
  const std::size_t along = axis_of(x, axis);
  const index_t length = x.shape[along];
  step = std::min(step, length);  // a longer one is never taken, and could overflow
  recorder.rule.windows = std::make_unique<Unfolding>(Unfolding{along, step, length, innermost(x.trace)});
  return recorder.finish(std::move(y), [=](const Tensor& dy, Cotangents& d) {
    d.add(0, fold_axis(dy, static_cast<int>(along), length, step, FoldMode::sum, {}));
  });
}

Tensor record_fold_axis(const Tensor& x, int axis, index_t step, FoldMode mode, Tensor y) {
  const auto sum = [=, length = extent(y, axis)](const Tensor& slots) {
    return fold_axis(slots, axis, length, step, FoldMode::sum, {});
  };
  const auto undo = [=, size = extent(x, -1)](Tensor dy) { return unfold_axis(std::move(dy), axis, size, step); };
  return Recorder("fold_axis", {&x}).finish(std::move(y), pull_fold(x, mode, sum, undo));
}

Tensor record_pool(const char* call, Reduction reduction, const Tensor& x, const Window& window, Tensor y) {
  const bool is_mean = reduction == Reduction::mean;
  Pull pull = [=, x = saved_if(!is_mean, untraced(x))](Tensor dy, Cotangents& d) {
    const Geometry geometry = image_geometry(call, window, x.shape);
    const std::span axes = std::span(geometry.axes).last(window.kernel.size());
    const Shape cells = cells_of(x.shape, window);
    const index_t lines = x.size() / product(cells);
    const Tensor windows = window_view(reshaped(x, with_inserted(cells, 0, lines)), axes);
    const Tensor found = reduced(is_mean ? Reduction::count : Reduction::argmax, windows,
                                 axes_in(AxisSet((1U << axes.size()) - 1) << (1 + axes.size())));
    if (is_mean) {
      const Shape each{lines, 1, geometry.blocks};
      const Tensor slots =
          expanded(reshaped(std::move(dy), each) / reshaped(found, each), with_extent(each, 1, geometry.taps));
      return d.add(0, within(reshaped(fold(slots, cells, window, FoldMode::sum, {}), x.shape), x));
    }
    // The first of equal values gets it all.
    const Shape each{lines, geometry.blocks};
    Tensor total = no_part({lines, product(cells)}, dy);
    d.add(0, add_at(std::move(total), 1, reshaped(cells_at(found, axes), each), reshaped(std::move(dy), each)));
  };
  return Recorder(call, {&x}).finish(std::move(y), std::move(pull));
}

}  // namespace mt::detail::gradients
