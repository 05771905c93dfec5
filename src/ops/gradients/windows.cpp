// The rules of unfolding and folding. Each of `unfold` and the sum that `fold` takes is the pull of the other.
#include "mt/windows.hpp"

#include <algorithm>
#include <utility>

#include "ops/gradients/recorder.hpp"
#include "ops/gradients/rules.hpp"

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

}  // namespace mt::detail::gradients
