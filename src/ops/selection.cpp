#include "mt/selection.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "backend/selection.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "math/interval.hpp"
#include "ops/addresses.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/gradients/trace.hpp"
#include "ops/operands.hpp"
#include "ops/plane_maps.hpp"
#include "ops/runtime.hpp"

namespace mt::detail {
namespace {

/// Flags that repeat along leading axes are counted before they are expanded, if they repeat this often and the tensor
/// is large enough for a second count not to matter.
constexpr index_t many_repeats = 8;
constexpr index_t smallest_counted_twice = 16384;

/// Flags over a tensor's shape, counted. Along the trailing axes that they are broadcast over they are not expanded:
/// each stands for a whole row. Nor are they along leading axes, if they select few elements.
class Selector {
 public:
  Selector(const Frame& frame, const Plane& flags, bool by_rows = true) : frame_(frame), last_(frame.shape.size()) {
    if (frame.size() == 0 || is_all_false(flags)) return;
    const auto is_broadcast = [&](std::size_t axis) { return flags.strides[axis] == 0 || frame.shape[axis] == 1; };
    while (by_rows && last_ > 0 && is_broadcast(last_ - 1)) --last_;
    while (by_rows && first_ < last_ && is_broadcast(first_)) ++first_;
    if (repeats() >= many_repeats && frame.size() >= smallest_counted_twice) {
      select(flags);
      if (is_sparse()) return;
    }
    first_ = 0;
    select(flags);
  }

  /// The number of selected elements.
  [[nodiscard]] index_t count() const { return repeats() * selection_.count * selection_.row; }

  /// Whether so few are selected that a pass over the tensor would be out of proportion. Each row's address costs more
  /// here than an index's does, since it is found from coordinates.
  [[nodiscard]] bool is_sparse() const {
    return is_worth_addressing(count() + 2 * repeats() * selection_.count, frame_.size());
  }

  [[nodiscard]] Frame packed_frame() const { return {frame_.call, frame_.device, {count()}}; }

  [[nodiscard]] Plane compress(const Plane& plane, DType dtype) const {
    if (is_constant(plane)) return packed_frame().constant(plane.constant);
    if (count() == 0) return packed_frame().allocate(dtype);
    if (needs_addresses(plane)) {
      return {.buffer = addresses(plane).read(plane, dtype).buffer, .strides = {1}};
    }
    Plane out = packed_frame().allocate(dtype);
    frame_.backend().compress(selection_, {out.pointer(), dtype}, dense_plane(frame_, plane, dtype).pointer());
    return out;
  }

  /// `packed` is row-major. It may be a constant if `base` is writable and the selection is sparse.
  [[nodiscard]] Plane expand(Plane base, Plane packed, DType dtype) const {
    const bool is_in_place = is_writable(frame_.shape, base);
    if (first_ > 0 || (is_in_place && (needs_addresses(base) || is_constant(packed)))) {
      if (!is_in_place) base = copy_plane(frame_, base, dtype);
      const Frame picked = picked_frame();
      packed.strides = is_constant(packed) ? picked.all_true().strides : row_major_strides(picked.shape);
      addresses(base).write(base, std::move(packed), dtype);
      return base;
    }
    if (!is_row_major(frame_.shape, base)) base = copy_plane(frame_, base, dtype);
    Plane out = base.buffer.is_exclusive() ? base : frame_.allocate(dtype);
    frame_.backend().expand(selection_, {out.pointer(), dtype}, base.pointer(), packed.pointer());
    return out;
  }

  /// The position of each true flag, along the axes that the flags were counted over.
  [[nodiscard]] Tensor coordinates() const {
    const Shape counted = std::span(frame_.shape.begin() + first_, last_ - first_);
    const Frame frame{frame_.call, frame_.device, {selection_.count, counted.size()}};
    Plane out = frame.allocate(DType::int64);
    if (frame.size() > 0) frame.backend().coordinates(selection_, counted, reinterpret_cast<index_t*>(out.pointer()));
    return frame.tensor(DType::int64, std::move(out), frame.all_true());
  }

 private:
  [[nodiscard]] index_t repeats() const { return product(frame_.shape, 0, first_); }

  void select(const Plane& flags) {
    Frame counted = frame_;
    std::fill_n(counted.shape.begin(), first_, 1);
    std::fill(counted.shape.begin() + last_, counted.shape.end(), 1);
    dense_ = dense_plane(counted, flags, DType::boolean);
    selection_ = frame_.backend().select(frame_.call, reinterpret_cast<const bool*>(dense_.pointer()), counted.size(),
                                         product(frame_.shape, last_, frame_.shape.size()));
  }

  /// The back ends move selected rows only between row-major planes, and by flags that do not repeat.
  [[nodiscard]] bool needs_addresses(const Plane& plane) const {
    return first_ > 0 || (is_sparse() && !is_row_major(frame_.shape, plane));
  }

  /// The tensor's shape, with one axis of true flags in place of those that were counted over.
  [[nodiscard]] Frame picked_frame() const {
    Frame picked = frame_;
    for (std::size_t axis = first_ + 1; axis < last_; ++axis) picked.shape = with_removed(picked.shape, first_);
    picked.shape[first_] = selection_.count;
    return picked;
  }

  [[nodiscard]] Addresses addresses(const Plane& plane) const {
    const Frame picked = picked_frame();
    std::vector<Tensor> places(last_ - first_, coordinates());
    for (std::size_t i = 0; i < places.size(); ++i) {
      narrow_axis(places[i], 1, static_cast<index_t>(i), 1);
      places[i] = with_shape(frame_.call, places[i], with_ones(picked.shape, ~AxisSet().set(first_)));
    }
    return {picked, frame_.shape, plane.strides, first_, places};
  }

  const Frame& frame_;
  /// The flags are counted over the axes from `first_` up to `last_`.
  std::size_t first_ = 0;
  std::size_t last_;
  Plane dense_;
  Selection selection_{};
};

/// The shape of a box at the start of `shape` that holds its first `count` elements, and fewer than twice as many.
Shape box_of_first(Shape shape, index_t count) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = math::divide_up(count, product(shape, axis + 1, shape.size()));
    if (shape[axis] > 1) break;
  }
  return shape;
}

Tensor expanded_selector(const Frame& frame, Tensor selector) {
  check_same_device(frame.call, frame.device, selector.device);
  if (!broadcasts_to(selector.shape, frame.shape)) {
    fail<ShapeError>(
        frame.call, "a selector of shape ", selector.shape, " does not broadcast to shape ", frame.shape,
        selector.shape.size() < frame.shape.size() ? "; to select whole rows, unsqueeze its last axis" : "");
  }
  expand_to(selector, frame.shape);
  return selector;
}

}  // namespace

Tensor masked_scatter(Tensor x, const Tensor& selector, const Tensor& source, MaskedScatterOptions options) {
  if (is_traced(x) || is_traced(source)) {
    return gradients::record_masked_scatter(x, selector, source,
                                            masked_scatter(untraced(x), selector, untraced(source), options));
  }
  const Frame frame = frame_of("masked_scatter", x);
  check_same_device(frame.call, x.device, source.device);
  const Tensor condition = expanded_selector(frame, selector);
  const Plane flags = both(frame, condition.data, condition.mask);
  const Selector places(frame, flags);
  if (source.size() < places.count() || (source.size() > places.count() && !options.allow_extra)) {
    fail<ShapeError>(frame.call, "the selector picks ", places.count(), " elements but the source, of shape ",
                     source.shape, ", has ", source.size());
  }
  const auto scattered = [&](Plane base, const Plane& values, DType dtype) {
    if (places.count() == 0) return base;
    if (!is_constant(values)) {
      const Frame used{frame.call, frame.device, box_of_first(source.shape, places.count())};
      return places.expand(std::move(base), dense_plane(used, values, dtype), dtype);
    }
    if (places.is_sparse() && is_writable(frame.shape, base)) return places.expand(std::move(base), values, dtype);
    return choose_planes(frame, dtype, flags, {frame.constant(values.constant), dtype}, {std::move(base), dtype});
  };
  Plane data = scattered(std::move(x.data), source.data, x.dtype);
  Plane mask = both(frame, scattered(std::move(x.mask), source.mask, DType::boolean), condition.mask);
  return computed(frame, x.dtype, std::move(data), std::move(mask));
}

Tensor masked_select(const Tensor& x, const Tensor& selector) {
  if (is_traced(x))
    return gradients::record_selection("masked_select", x, selector, masked_select(untraced(x), selector));
  const Frame frame = frame_of("masked_select", x);
  const Tensor condition = expanded_selector(frame, selector);
  const Selector places(frame, both(frame, condition.data, condition.mask));
  return places.packed_frame().tensor(x.dtype, places.compress(x.data, x.dtype),
                                      places.compress(x.mask, DType::boolean));
}

Tensor compressed(const Tensor& x) {
  if (is_traced(x)) return gradients::record_selection("compressed", x, mask_of(x), compressed(untraced(x)));
  const Frame frame = frame_of("compressed", x);
  const Selector places(frame, x.mask);
  const Frame packed = places.packed_frame();
  return packed.tensor(x.dtype, places.compress(x.data, x.dtype), packed.all_true());
}

Tensor nonzero(const Tensor& x) {
  const Frame frame{"nonzero", x.device, x.shape};
  const Plane flags = both(frame, convert_plane(frame, DType::boolean, {x.data, x.dtype}, x.mask), x.mask);
  return Selector(frame, flags, false).coordinates();
}

}  // namespace mt::detail
