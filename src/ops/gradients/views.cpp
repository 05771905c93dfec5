// The rules of views. That of a slice adds to its input's cotangent in place, so a loop over rows stays linear.
//
// A loop may also take a view anew in each round, as in `slice(transpose(x), {i})`, and each of those would get a whole
// cotangent of its own. So every view notes where its elements lie in its *base*, the latest tensor before it that is
// no view, and a small slice of a view adds to the cotangent of that.
#include "ops/views.hpp"

#include <utility>

#include "ops/gradients/recorder.hpp"
#include "ops/gradients/rolling.hpp"
#include "ops/gradients/rules.hpp"

namespace mt::detail::gradients {
namespace {

Placement as_base(const Tensor& x) { return {innermost(x.trace), 0, row_major_strides(x.shape)}; }

/// A recorder for a view of `x`. The caller changes its placement from that of `x` to that of the view.
Recorder view_recorder(const char* call, const Tensor& x) {
  Recorder recorder(call, {&x});
  const Rule* const earlier = rule_of(x);
  recorder.rule.placement = std::make_unique<Placement>(
      earlier != nullptr && earlier->placement != nullptr ? *earlier->placement : as_base(x));
  return recorder;
}

/// Records `y` as elements that were picked from the base of its `placement`.
Tensor record_picks(const char* call, std::unique_ptr<Placement> placement, Tensor y) {
  Tensor base = no_part(placement->base.node()->shape, y);
  base.trace = placement->base;
  Recorder recorder(call, {&base});
  Pull pull = [offset = placement->offset, strides = placement->strides](const Tensor& dy, Cotangents& d) {
    Tensor places = full(step_name, DType::int64, {}, offset, dy.device);
    for (std::size_t axis = 0; axis < strides.size(); ++axis)
      places = std::move(places) + positions(dy, axis) * strides[axis];
    Tensor total = reshaped(d.take(0), {product(d.shape(0))});
    d.add(0, add_at(std::move(total), 0, reshaped(std::move(places), {dy.size()}), reshaped(dy, {dy.size()})));
  };
  recorder.rule.placement = std::move(placement);
  return recorder.finish(std::move(y), std::move(pull));
}

}  // namespace

Tensor record_reshape(const char* call, const Tensor& x, Tensor y) {
  Recorder recorder = view_recorder(call, x);
  Placement& placement = *recorder.rule.placement;
  const std::optional<Shape> strides = restrided(x.shape, placement.strides, y.shape);
  if (!strides) placement = as_base(x);
  placement.strides = strides.value_or(row_major_strides(y.shape));
  return recorder.finish(std::move(y), [](Tensor dy, Cotangents& d) { d.add(0, std::move(dy)); });
}

Tensor record_permute(const char* call, const Tensor& x, const std::vector<int>& order) {
  Recorder recorder = view_recorder(call, x);
  Shape& strides = recorder.rule.placement->strides;
  const Shape before = strides;
  for (std::size_t axis = 0; axis < order.size(); ++axis) strides[axis] = before[order[axis]];
  return recorder.finish(permute(untraced(x), order), [back = inverse_order(order)](Tensor dy, Cotangents& d) {
    d.add(0, permute(std::move(dy), back));
  });
}

Tensor record_flip(const Tensor& x, const Axes& axes) {
  Recorder recorder = view_recorder("flip", x);
  Placement& placement = *recorder.rule.placement;
  for (const index_t axis : AxesAccess::resolve("flip", axes, x.shape)) {
    placement.offset += (x.shape[axis] - 1) * placement.strides[axis];
    placement.strides[axis] *= -1;
  }
  return recorder.finish(flip(untraced(x), axes),
                         [axes](Tensor dy, Cotangents& d) { d.add(0, flip(std::move(dy), axes)); });
}

Tensor record_slice(const char* call, const Tensor& x, const std::vector<Slice>& region, Tensor y) {
  // Picking takes longer for each element than a pass over the view does, and longer to start.
  constexpr index_t most_picked_share = 32;
  constexpr index_t smallest_picked_from = 4096;
  Recorder recorder = view_recorder(call, x);
  if (y.size() == 0) return y;
  if (auto windows = as_windows_of_slice(call, x, region)) return *std::move(windows);
  Placement& placement = *recorder.rule.placement;
  const Shape strides = std::exchange(placement.strides, {});
  for (std::size_t axis = 0; const AxisPart& each : resolve_region(call, region, x.shape)) {
    placement.offset += each.start * strides[axis];
    if (!each.drops_axis) placement.strides.push_back(each.length > 1 ? each.step * strides[axis] : 0);
    ++axis;
  }
  const bool is_of_view = placement.base.node() != innermost(x.trace).node();
  if (is_of_view && x.size() >= smallest_picked_from && y.size() <= x.size() / most_picked_share) {
    return record_picks(call, std::move(recorder.rule.placement), std::move(y));
  }
  return recorder.finish(std::move(y), [region](Tensor dy, Cotangents& d) {
    Tensor total = d.take(0);
    add_to_region(total, region, std::move(dy));
    d.add(0, std::move(total));
  });
}

std::vector<Tensor> record_parts(const char* call, const Tensor& x, int axis, std::vector<Tensor> parts) {
  const std::size_t along = axis_of(x, axis);
  index_t start = 0;
  for (Tensor& piece : parts) {
    const bool keeps_axis = piece.rank() == x.rank();
    const index_t length = keeps_axis ? piece.shape[along] : 1;
    std::vector<Slice> region = region_along(along, start, length);
    if (!keeps_axis) region.back() = start;
    piece = record_slice(call, x, region, std::move(piece));
    start += length;
  }
  return parts;
}

}  // namespace mt::detail::gradients
