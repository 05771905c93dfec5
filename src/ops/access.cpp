// Reading and writing elements.
#include <cstdint>
#include <utility>
#include <vector>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/views.hpp"
#include "ops/edits.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/gradients/trace.hpp"
#include "ops/operands.hpp"
#include "ops/planes.hpp"
#include "ops/runtime.hpp"
#include "ops/value.hpp"
#include "ops/views.hpp"
#include "ops/writes.hpp"

namespace mt::detail {
namespace {

Shape resolve(const char* call, const Tensor& x, Shape position) {
  if (position.size() != x.shape.size()) {
    fail<IndexError>(call, "position ", position, " does not have one entry for each axis of shape ", x.shape);
  }
  for (std::size_t axis = 0; axis < position.size(); ++axis) {
    position[axis] = resolve_position(call, position[axis], x.shape, axis);
  }
  return position;
}

Shape only_position(const char* call, const Tensor& x) {
  if (x.size() != 1) fail<ShapeError>(call, "shape ", x.shape, " has ", x.size(), " elements, not one");
  return repeated(x.shape.size(), 0);
}

std::byte* locate(const Plane& plane, DType dtype, const Shape& position) {
  index_t offset = 0;
  for (std::size_t axis = 0; axis < position.size(); ++axis) offset += position[axis] * plane.strides[axis];
  return plane.pointer() + offset * size_of(dtype);
}

Bits read(const char* call, Device device, const Plane& plane, DType dtype, const Shape& position) {
  if (is_constant(plane)) return plane.constant;
  Bits bits = 0;
  backend_of(call, device)
      .download(reinterpret_cast<std::byte*>(&bits), locate(plane, dtype, position), size_of(dtype));
  return bits;
}

bool read_mask(const char* call, const Tensor& x, const Shape& position) {
  return read(call, x.device, x.mask, DType::boolean, position) != 0;
}

Bits read_value(const char* call, const Tensor& x, const Shape& position, const char* way_out) {
  if (!read_mask(call, x, position)) {
    fail<GapError>(call, "the element at ", position, " of shape ", x.shape, " is unspecified; ", way_out);
  }
  return read(call, x.device, x.data, x.dtype, position);
}

/// The shape in which the mask of `x` is written. It has extent 1 along each axis over which the mask can stay
/// broadcast, because the write gives the same flag to all of the axis. So a cache that is filled a token at a time has
/// one flag for each token.
Shape written_mask_shape(const char* call, const Tensor& x, const std::vector<Slice>& region, const Tensor& values) {
  const RegionAxes slices(call, region, x.shape);
  Shape shape = x.shape;
  for (std::size_t axis = 0, own = 0; axis < shape.size(); ++axis) {
    if (slices[axis] != nullptr && slices[axis]->drops_axis) continue;
    if (x.mask.strides[axis] == 0 && values.mask.strides[own] == 0 && values.shape[own] == shape[axis]) shape[axis] = 1;
    ++own;
  }
  return shape;
}

/// Whether writing `flags` could change `mask`.
bool may_change(const Plane& mask, const Plane& flags) { return !(is_constant(mask) && is_same_plane(mask, flags)); }

/// Copy on write: how one plane gets its new values.
enum class Way : std::uint8_t { untouched, in_place, in_a_copy, deferred };

Way way_to_write(const Frame& whole, const Plane& plane, DType dtype, index_t elements) {
  if (is_writable(whole.shape, plane)) return Way::in_place;
  return is_worth_deferring(whole, plane, dtype, elements) ? Way::deferred : Way::in_a_copy;
}

/// Writes `values`, which have the shape of `region` and are not empty. `x` is changed only once every allocation has
/// succeeded.
void write(const char* call, Tensor& x, const std::vector<Slice>& region, const Tensor& values) {
  compute_now({&x.data, &x.mask, &values.data, &values.mask});
  const Frame whole = frame_of(call, x);
  const Frame whole_mask{call, x.device, written_mask_shape(call, x, region, values)};
  const Frame part = frame_of(call, values);
  const Way data = is_all_false(values.mask) ? Way::untouched : way_to_write(whole, x.data, x.dtype, part.size());
  const Way mask = !may_change(x.mask, values.mask)
                       ? Way::untouched
                       : way_to_write(whole_mask, x.mask, DType::boolean, part.size() / (x.size() / whole_mask.size()));

  const auto is_due = [](Way way) { return way == Way::in_place || way == Way::in_a_copy; };
  const auto flags_of = [&](const Tensor& target) {
    return Frame{call, x.device, compact_shape(part.shape, {&target.mask})};
  };
  const auto copy_values = [&](const Tensor& target) {
    const Frame flags = flags_of(target);  // allocates at high ranks, and so comes first
    if (is_due(data)) copy_into(part, target.data, values.data, x.dtype);
    if (is_due(mask)) copy_into(flags, target.mask, values.mask, DType::boolean);
  };
  if (data == Way::in_place && (mask == Way::in_place || mask == Way::untouched))
    return copy_values(slice(call, x, region));

  Tensor written = x;
  if (data == Way::in_a_copy) {
    written.data = copy_plane(whole, x.data, x.dtype);
  } else if (data == Way::untouched && is_only_for_views(x.shape, x.data, x.dtype)) {
    // Whether the owner of borrowed memory can still change `x` must not depend on the value written.
    written.data = compact_copy(whole, x.data, x.dtype);
  }
  if (mask == Way::in_a_copy) {
    written.mask = copy_plane(whole_mask, x.mask, DType::boolean);
    if (whole_mask.shape != x.shape) written.mask = spread(std::move(written.mask), whole_mask.shape);
  }
  const Tensor target = slice(call, written, region);
  if (data == Way::deferred) written.data = with_deferred_write(whole, x.data, x.dtype, part, target.data, values.data);
  if (mask == Way::deferred) {
    written.mask = with_deferred_write(whole_mask, x.mask, DType::boolean, flags_of(target), target.mask, values.mask);
  }
  copy_values(target);
  x = std::move(written);
}

/// The values of an assignment, in memory that the target does not share, and over the region's shape.
Tensor detached_values(const Frame& region, const Tensor& target, Operand operand) {
  if (operand.kind != Operand::Kind::tensor) {
    const bool specified = operand.kind == Operand::Kind::number;
    return region.tensor(target.dtype, region.constant(to_element(region.call, operand.number, target.dtype)),
                         region.constant(specified ? 1 : 0));
  }
  Tensor values = std::move(operand.tensor);
  check_same_device(region.call, target.device, values.device);
  const Shape given = values.shape;
  while (values.shape.size() > region.shape.size() && values.shape[0] == 1) values = squeeze(std::move(values), 0);
  if (!broadcasts_to(values.shape, region.shape)) {
    fail<ShapeError>(region.call, "values of shape ", given, " do not broadcast to the region's ", region.shape);
  }
  // Copying the values rather than the target keeps x.assign({i}, slice(x, {i - 1})) proportional to one row.
  detach_from(region.call, values, target);
  expand_to(values, region.shape);
  return values;
}

}  // namespace

Tensor mask_of(const Tensor& x) {
  const Frame frame{"mask", x.device, x.shape};
  return frame.tensor(DType::boolean, x.mask, frame.all_true());
}

const void* address(const Plane& plane, Device device) {
  return is_constant(plane) ? backend_of("raw_data", device).constant(plane.constant != 0) : plane.pointer();
}

Bits value_at(const Tensor& x, const Shape& position) {
  return read_value("at", x, resolve("at", x, position), "ask is_specified first");
}

bool is_specified(const Tensor& x, const Shape& position) {
  return read_mask("is_specified", x, resolve("is_specified", x, position));
}

Bits item(const Tensor& x) { return read_value("item", x, only_position("item", x), "item_or takes a fallback"); }

Bits item_or(const Tensor& x, Value fallback) {
  const char* call = "item_or";
  const Shape position = only_position(call, x);
  const Bits otherwise = to_element(call, fallback, x.dtype);
  return read_mask(call, x, position) ? read(call, x.device, x.data, x.dtype, position) : otherwise;
}

void set(Tensor& x, const Shape& position, const Literal& value) {
  const char* call = "set";
  if (is_traced(x)) {
    Tensor none;
    return gradients::record_write(call, x, {position.begin(), position.end()}, none, [&] { set(x, position, value); });
  }
  check_not_edited(call, x);
  if (value.kind == Literal::Kind::list) fail<ValueError>(call, "it takes a number or na, not a list; use assign");
  const Shape place = resolve(call, x, position);
  const Bits element = to_element(call, value.number, x.dtype);
  const Bits specified = value.kind == Literal::Kind::number ? 1 : 0;
  compute_now({&x.data, &x.mask});
  const bool writes_mask = may_change(x.mask, {.buffer = {}, .strides = {}, .constant = specified});
  if (!is_writable(x.shape, x.data) || (writes_mask && !is_writable(x.shape, x.mask))) {
    const Frame one{call, x.device, {}};
    return write(call, x, {place.begin(), place.end()},
                 one.tensor(x.dtype, one.constant(element), one.constant(specified)));
  }
  const auto store = [&](const Plane& plane, DType dtype, const Bits& bits) {
    backend_of(call, x.device)
        .upload(locate(plane, dtype, place), reinterpret_cast<const std::byte*>(&bits), size_of(dtype));
  };
  if (specified != 0) store(x.data, x.dtype, element);
  if (writes_mask) store(x.mask, DType::boolean, specified);
}

void assign(Tensor& x, const std::vector<Slice>& region, Operand values) {
  if (is_traced(x) || is_traced(values.tensor)) {
    return gradients::record_write("assign", x, region, values.tensor, [&] { assign(x, region, std::move(values)); });
  }
  check_not_edited("assign", x);
  const Frame frame = frame_of("assign", slice("assign", x, region));
  const Tensor source = detached_values(frame, x, std::move(values));
  if (frame.size() > 0) write(frame.call, x, region, source);
}

}  // namespace mt::detail
