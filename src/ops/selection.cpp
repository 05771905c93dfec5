#include "mt/selection.hpp"

#include <utility>

#include "backend/selection.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "ops/operands.hpp"
#include "ops/plane_maps.hpp"
#include "ops/runtime.hpp"

namespace mt::detail {
namespace {

/// Flags over a tensor's shape, counted. Along the trailing axes that they are broadcast over they are not expanded:
/// each stands for a whole row.
class Selector {
 public:
  Selector(const Frame& frame, const Plane& flags, bool by_rows = true) : frame_(frame) {
    if (frame.size() == 0 || is_all_false(flags)) return;
    Frame leading = frame;
    for (std::size_t axis = leading.shape.size(); by_rows && axis-- > 0;) {
      if (flags.strides[axis] != 0 && leading.shape[axis] != 1) break;
      leading.shape[axis] = 1;
    }
    dense_ = dense_plane(leading, flags, DType::boolean);
    selection_ = frame.backend().select(frame.call, reinterpret_cast<const bool*>(dense_.pointer()), leading.size(),
                                        frame.size() / leading.size());
  }

  /// The number of selected elements.
  [[nodiscard]] index_t count() const { return selection_.count * selection_.row; }

  [[nodiscard]] Frame packed_frame() const { return {frame_.call, frame_.device, {count()}}; }

  [[nodiscard]] Plane compress(const Plane& plane, DType dtype) const {
    if (is_constant(plane)) return packed_frame().constant(plane.constant);
    Plane out = packed_frame().allocate(dtype);
    if (count() > 0)
      frame_.backend().compress(selection_, {out.pointer(), dtype}, dense_plane(frame_, plane, dtype).pointer());
    return out;
  }

  [[nodiscard]] Plane expand(Plane base, const Plane& packed, DType dtype) const {
    if (!is_row_major(frame_.shape, base)) base = copy_plane(frame_, base, dtype);
    Plane out = base.buffer.is_exclusive() ? base : frame_.allocate(dtype);
    frame_.backend().expand(selection_, {out.pointer(), dtype}, base.pointer(), packed.pointer());
    return out;
  }

  [[nodiscard]] Tensor coordinates() const {
    const Frame frame{frame_.call, frame_.device, {count(), frame_.shape.size()}};
    Plane out = frame.allocate(DType::int64);
    if (frame.size() > 0)
      frame.backend().coordinates(selection_, frame_.shape, reinterpret_cast<index_t*>(out.pointer()));
    return frame.tensor(DType::int64, std::move(out), frame.all_true());
  }

 private:
  const Frame& frame_;
  Plane dense_;
  Selection selection_{};
};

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
    if (is_constant(values)) {
      return choose_planes(frame, dtype, flags, {frame.constant(values.constant), dtype}, {std::move(base), dtype});
    }
    return places.expand(std::move(base), dense_plane(frame_of(frame.call, source), values, dtype), dtype);
  };
  Plane data = scattered(std::move(x.data), source.data, x.dtype);
  Plane mask = both(frame, scattered(std::move(x.mask), source.mask, DType::boolean), condition.mask);
  return computed(frame, x.dtype, std::move(data), std::move(mask));
}

Tensor masked_select(const Tensor& x, const Tensor& selector) {
  const Frame frame = frame_of("masked_select", x);
  const Tensor condition = expanded_selector(frame, selector);
  const Selector places(frame, both(frame, condition.data, condition.mask));
  return places.packed_frame().tensor(x.dtype, places.compress(x.data, x.dtype),
                                      places.compress(x.mask, DType::boolean));
}

Tensor compressed(const Tensor& x) {
  const Frame frame = frame_of("compressed", x);
  const Selector places(frame, x.mask);
  const Frame packed = places.packed_frame();
  return packed.tensor(x.dtype, places.compress(x.data, x.dtype), packed.all_true());
}

Tensor nonzero(const Tensor& x) {
  const Frame frame = frame_of("nonzero", x);
  const Plane flags = both(frame, convert_plane(frame, DType::boolean, {x.data, x.dtype}, x.mask), x.mask);
  return Selector(frame, flags, false).coordinates();
}

}  // namespace mt::detail
