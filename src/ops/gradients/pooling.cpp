// The rules of pooling, which is recorded as the simpler calls that it stands for.
#include <utility>

#include "mt/indexing.hpp"
#include "mt/windows.hpp"
#include "ops/gradients/recorder.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/window_geometry.hpp"

namespace mt::detail::gradients {
namespace {

/// While a cell is in no more windows than this, unfolding them is the fastest way. Else they are taken an axis at a
/// time.
constexpr index_t most_unfolded_overlap = 4;

/// A view of the windows along an axis of `x`, which has its padding already. Their taps are a new last axis.
Tensor windows_along(const Tensor& x, std::size_t along, const math::WindowAxis& axis) {
  Tensor windows = unfold_axis(x, static_cast<int>(along), (axis.kernel - 1) * axis.dilation + 1, axis.stride);
  if (axis.dilation > 1) windows = part(std::move(windows), x.shape.size(), 0, axis.kernel, axis.dilation);
  return part(std::move(windows), along, 0, axis.blocks);
}

/// `max_pool` along one axis. The first of equal values is the one that is picked.
Tensor largest_along(const Tensor& x, std::size_t along, const math::WindowAxis& axis) {
  const Tensor windows = windows_along(padded(untraced(x), along, axis.padding, axis.padding), along, axis);
  const Tensor taps = squeeze(reduced(Reduction::argmax, windows, -1), -1);
  const Tensor cells = taps * axis.dilation + (positions(taps, along) * axis.stride - axis.padding);
  return gather(x, static_cast<int>(along), cells);
}

}  // namespace

Tensor record_pool(const char* call, Reduction reduction, const Tensor& x, const Window& window, Tensor y) {
  checked_trace(call, x);
  if (y.size() == 0) return y;
  const Geometry geometry = image_geometry(call, window, x.shape);
  if (geometry.taps <= most_unfolded_overlap * (x.size() / y.size())) {
    Tensor slots = reshaped(unfold(x, window, {}), {y.size() / geometry.blocks, geometry.taps, geometry.blocks});
    if (reduction == Reduction::amax)
      slots = keep_where(slots, equals(positions(slots, 1), reduced(Reduction::argmax, slots, 1)));
    return record_reduce(call, {reduction == Reduction::amax ? Reduction::sum : reduction}, slots, 1, std::move(y));
  }
  const std::size_t first = x.shape.size() - window.kernel.size();
  const auto axis_at = [&](std::size_t along) { return geometry.axes[window_rank - x.shape.size() + along]; };
  Tensor steps = x;
  if (reduction == Reduction::amax) {
    // The last axis goes first, so that ties go to the first tap in row-major order.
    for (std::size_t along = x.shape.size(); along-- > first;) steps = largest_along(steps, along, axis_at(along));
    return record_copy(call, steps, std::move(y));
  }
  for (std::size_t along = first; along < x.shape.size(); ++along) {
    steps = padded(steps, along, axis_at(along).padding, axis_at(along).padding);
  }
  std::vector<int> taps;
  for (std::size_t along = first; along < x.shape.size(); ++along) {
    taps.push_back(steps.rank());
    steps = windows_along(steps, along, axis_at(along));
  }
  return record_reduce(call, {reduction}, steps, taps, std::move(y));
}

}  // namespace mt::detail::gradients
