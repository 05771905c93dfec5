// Reading and writing elements.
#include <optional>
#include <utility>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/views.hpp"
#include "ops/fusion/recording.hpp"
#include "ops/operands.hpp"
#include "ops/planes.hpp"
#include "ops/runtime.hpp"
#include "ops/value.hpp"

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

/// Which planes a write has to touch, and the copies that its target must take first.
struct Writes {
  bool data;
  bool mask;
  std::optional<Plane> data_copy;
  std::optional<Plane> mask_copy;

  void give_copies_to(Tensor& x) noexcept {
    if (data_copy) x.data = *std::move(data_copy);
    if (mask_copy) x.mask = *std::move(mask_copy);
  }
};

/// Copy on write. Copies each plane that the write will change, unless `x` may write to it in place. Borrowed data is
/// copied even if only gaps are written: whether its owner's later writes show in `x` must not depend on the value
/// written. For the same reason the copies are returned, and `x` takes none until every allocation has succeeded.
Writes prepare_write(const char* call, const Tensor& x, const Plane& new_mask) {
  // Nothing may be left to compute once the write has begun, since that could fail.
  fusion::catch_up();
  for (const Plane* plane : {&x.data, &x.mask, &new_mask}) static_cast<void>(plane->pointer());
  Writes writes;
  writes.data = !is_all_false(new_mask);
  writes.mask = !(is_constant(x.mask) && is_same_plane(x.mask, new_mask));
  if (writes.data && !is_writable(x.shape, x.data)) {
    writes.data_copy = copy_plane(frame_of(call, x), x.data, x.dtype);
  } else if (x.data.buffer.is_borrowed()) {
    writes.data_copy = compact_copy(frame_of(call, x), x.data, x.dtype);
  }
  if (writes.mask && !is_writable(x.shape, x.mask)) {
    writes.mask_copy = copy_plane(frame_of(call, x), x.mask, DType::boolean);
  }
  return writes;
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
  const auto detach = [&](Plane& plane, DType dtype) {
    if (plane.buffer.shares_with(target.data.buffer) || plane.buffer.shares_with(target.mask.buffer)) {
      plane = compact_copy(frame_of(region.call, values), plane, dtype);
    }
  };
  detach(values.data, values.dtype);
  detach(values.mask, DType::boolean);
  expand_to(values, region.shape);
  return values;
}

}  // namespace

Tensor mask_of(const Tensor& x) {
  const Frame frame = frame_of("mask", x);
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
  if (value.kind == Literal::Kind::list) fail<ValueError>(call, "it takes a number or na, not a list; use assign");
  const Shape place = resolve(call, x, position);
  const Bits element = to_element(call, value.number, x.dtype);
  const Bits specified = value.kind == Literal::Kind::number ? 1 : 0;
  Writes writes = prepare_write(call, x, {.buffer = {}, .strides = {}, .constant = specified});
  writes.give_copies_to(x);
  const auto write = [&](const Plane& plane, DType dtype, const Bits& bits) {
    backend_of(call, x.device)
        .upload(locate(plane, dtype, place), reinterpret_cast<const std::byte*>(&bits), size_of(dtype));
  };
  if (writes.data) write(x.data, x.dtype, element);
  if (writes.mask) write(x.mask, DType::boolean, specified);
}

void assign(Tensor& x, const std::vector<Slice>& region, Operand values) {
  const Frame frame = frame_of("assign", slice("assign", x, region));
  const Tensor source = detached_values(frame, x, std::move(values));
  if (frame.size() == 0) return;
  static_cast<void>(source.data.pointer());
  Writes writes = prepare_write(frame.call, x, source.mask);
  // Slicing allocates at high ranks, so `x` is replaced only afterwards.
  Tensor written = x;
  writes.give_copies_to(written);
  const Tensor target = slice(frame.call, written, region);
  x = std::move(written);
  if (writes.data) copy_into(frame, target.data, source.data, x.dtype);
  if (writes.mask) copy_into(frame, target.mask, source.mask, DType::boolean);
}

}  // namespace mt::detail
