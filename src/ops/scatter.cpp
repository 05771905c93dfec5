// Writing by index.
#include <array>
#include <optional>
#include <utility>

#include "mt/indexing.hpp"
#include "ops/addresses.hpp"
#include "ops/arguments.hpp"
#include "ops/fusion/recording.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/indices.hpp"
#include "ops/writes.hpp"

namespace mt::detail {
namespace {

void check_mode(const char* call, ScatterMode mode, DType dtype) {
  constexpr std::array names = {"update", "add", "sub", "mul", "div", "min", "max", "mean"};
  check_enumerator(call, "a ScatterMode", mode, ScatterMode::mean);
  if (dtype == DType::boolean && mode != ScatterMode::update && mode != ScatterMode::min && mode != ScatterMode::max) {
    fail<ValueError>(call, "mode ", names[static_cast<std::size_t>(mode)],
                     " is arithmetic, which bool tensors lack; use max for 'or' and min for 'and', or cast first");
  }
}

/// The source of a scatter into `dtype`, over the shape of `frame`, which is that of the indices.
Tensor aligned_source(const Indexing& indexing, const Frame& frame, Operand source, DType dtype) {
  if (source.kind == Operand::Kind::gap) return frame.tensor(dtype, frame.constant(0), frame.constant(0));
  if (source.kind == Operand::Kind::number) {
    return frame.tensor(dtype, frame.constant(to_element(frame.call, source.number, dtype)), frame.all_true());
  }
  Tensor values = std::move(source.tensor);
  check_same_device(frame.call, frame.device, values.device);
  if (values.rank() == 0) {
    expand_to(values, frame.shape);
  } else {
    indexing.check_within("the source", values.shape, max_rank);
    values.shape = frame.shape;
  }
  return values;
}

/// The arguments of a scatter, apart from its target. `indices` and `values` have one shape.
struct Scattering {
  const Indexing& indexing;
  Tensor indices;
  Tensor values;
  ScatterMode mode;
  ScatterOptions options;
  bool is_checked = false;

  /// Scatters into writable planes with the same strides. If the mask is a constant, it is left alone.
  void write_to(const Plane& data, const Plane& mask) {
    const std::size_t axis = indexing.axis;
    const Frame frame = frame_of(indexing.call, indices);
    Frame reached = frame;
    reached.shape[axis] = indexing.extent();
    if (const std::optional<Triple> strides = Grouping(reached, axis, axis + 1).merged(data.strides)) {
      const Grouping grouping(frame, axis, axis + 1);
      return run(grouping, grouping.lookup(indices, indexing.extent()), data.pointer(), mask.pointer(), *strides);
    }
    if (is_worth_addressing(frame.size(), reached.size())) {
      if (!std::exchange(is_checked, true)) indexing.check_range();
      const Tensor places = places_of(frame.call, indices, indexing.extent());
      const Addresses addresses(frame, reached.shape, data.strides, axis, {&places, 1});
      return run(addresses.grouping(), addresses.lookup(), addresses.origin(data, values.dtype),
                 addresses.origin(mask, DType::boolean), addresses.strides());
    }
    const Plane dense_data = copy_plane(reached, data, values.dtype);
    const Plane dense_mask = is_constant(mask) ? mask : copy_plane(reached, mask, DType::boolean);
    write_to(dense_data, dense_mask);
    copy_into(reached, data, dense_data, values.dtype);
    if (!is_constant(mask)) copy_into(reached, mask, dense_mask, DType::boolean);
  }

  void run(const Grouping& grouping, const Lookup& lookup, std::byte* out, std::byte* out_mask, const Triple& strides) {
    const ScatterJob job{.call = indexing.call,
                         .lookup = lookup,
                         .data = grouping.volume(values.data, values.dtype),
                         .mask = grouping.volume(values.mask, DType::boolean),
                         .out = {out, values.dtype},
                         .out_mask = reinterpret_cast<bool*>(out_mask),
                         .out_strides = strides,
                         .mode = mode,
                         .options = options,
                         .is_checked = is_checked};
    // The target is a copy, or was moved in, so nobody sees what was written before an error.
    Backend& backend = backend_of(job.call, indices.device);
    if (!(mode == ScatterMode::update ? backend.scatter(job) : backend.scatter_reduce(job))) indexing.check_range();
  }
};

/// The shape of `x`, with extent 1 along each axis over which its mask can stay broadcast through an `update`.
Shape updated_mask_shape(const Tensor& x, const Scattering& update) {
  const Tensor& indices = update.indices;
  Shape shape = compact_shape(x.shape, {&x.mask, &indices.data, &indices.mask, &update.values.mask});
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis == update.indexing.axis || indices.shape[axis] != x.shape[axis]) shape[axis] = x.shape[axis];
  }
  return shape;
}

/// Updates the data, and then the mask by itself in the shape `compact`.
void update_apart(Tensor& x, Scattering& update, const Frame& compact) {
  const Frame whole = frame_of(compact.call, x);
  Frame frame = frame_of(compact.call, update.indices);
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (compact.shape[axis] != x.shape[axis]) frame.shape[axis] = 1;
  }
  Scattering flags{.indexing = update.indexing,
                   .indices = frame.tensor(update.indices.dtype, update.indices.data, update.indices.mask),
                   .values = frame.tensor(DType::boolean, update.values.mask, frame.all_true()),
                   .mode = ScatterMode::update,
                   .options = {},
                   .is_checked = true};
  if (!is_writable(x.shape, x.data)) x.data = copy_plane(whole, x.data, x.dtype);
  if (!is_writable(compact.shape, x.mask)) x.mask = spread(copy_plane(compact, x.mask, DType::boolean), compact.shape);
  update.write_to(x.data, whole.all_true());
  flags.write_to(x.mask, whole.all_true());
}

/// Gives `x` writable data, and if it `needs_mask` a writable mask with the same strides.
void make_writable(const Frame& whole, Tensor& x, bool needs_mask) {
  const auto mask_fits = [&] {
    return !needs_mask || (is_writable(x.shape, x.mask) && same_steps(x.shape, x.mask.strides, x.data.strides));
  };
  if (!is_writable(x.shape, x.data) || !(mask_fits() || is_row_major(x.shape, x.data))) {
    x.data = copy_plane(whole, x.data, x.dtype);
  }
  if (!mask_fits()) x.mask = copy_plane(whole, x.mask, DType::boolean);
}

}  // namespace

Tensor scatter(Tensor x, int axis, const Tensor& indices, Operand source, ScatterMode mode, ScatterOptions options) {
  const Indexing indexing("scatter", x, axis, indices);
  check_mode(indexing.call, mode, x.dtype);
  indexing.check_within("the tensor", x.shape, indexing.axis);
  Tensor places = with_an_axis(indices);
  const Frame frame = frame_of(indexing.call, places);
  if (is_traced(x) || is_traced(source.tensor)) {
    // The rule reads the operands before the call does, and an error must still name the call.
    aligned_source(indexing, frame, source, x.dtype);
    if (mode != ScatterMode::update) indexing.check_range();
    return gradients::record_scatter(std::move(x), indexing.axis, indices, std::move(source), mode, options);
  }
  Tensor values = aligned_source(indexing, frame, std::move(source), x.dtype);
  if (frame.size() == 0 || x.size() == 0 || is_all_false(places.mask) ||
      (mode != ScatterMode::update && is_all_false(values.mask))) {
    indexing.check_range();
    return computed(frame_of(frame.call, x), x.dtype, std::move(x.data), std::move(x.mask));
  }

  fusion::catch_up();
  x = with_an_axis(std::move(x));
  const Frame whole = frame_of(frame.call, x);
  detach_from(frame.call, values, x);
  const bool makes_gaps =
      mode == ScatterMode::update ? !is_all_true(values.mask) : mode == ScatterMode::div && !is_floating(x.dtype);
  const bool needs_mask = makes_gaps || !is_all_true(x.mask);
  Scattering scattering{indexing, std::move(places), std::move(values), mode, options};
  const Shape mask_shape = needs_mask && mode == ScatterMode::update ? updated_mask_shape(x, scattering) : x.shape;
  if (mask_shape != x.shape) {
    update_apart(x, scattering, {frame.call, frame.device, mask_shape});
  } else {
    make_writable(whole, x, needs_mask);
    scattering.write_to(x.data, x.mask);
  }
  Tensor result = computed(whole, x.dtype, std::move(x.data), std::move(x.mask));
  return indexing.shape.empty() ? with_shape(frame.call, result, indexing.shape) : std::move(result);
}

}  // namespace mt::detail
