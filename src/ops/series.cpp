// Filling with a limit, and interpolation. `ewm_mean` is a scan, and is in `scans.cpp`.
#include "mt/series.hpp"

#include <cstdint>
#include <limits>
#include <utility>

#include "backend/interpolation_job.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "math/interval.hpp"
#include "mt/create.hpp"
#include "mt/fuse.hpp"
#include "mt/masks.hpp"
#include "mt/reductions.hpp"
#include "mt/scans.hpp"
#include "ops/arguments.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/operands.hpp"
#include "ops/planes.hpp"
#include "ops/runtime.hpp"
#include "ops/steps.hpp"
#include "ops/value.hpp"
#include "ops/views.hpp"

namespace mt::detail {
namespace {

constexpr DType real = DType::float64;

Tensor compare(const char* call, Operation predicate, Tensor a, Tensor b) {
  const DType dtype = a.dtype;
  return binary({call, predicate, dtype, DType::boolean}, std::move(a), std::move(b), Join::both);
}

/// The position of the first of some flags that is false or a gap.
index_t first_failure(const char* call, Tensor flags) {
  flags = coalesce(call, DType::boolean, std::move(flags), Value(false));
  return static_cast<index_t>(item(reduce(call, Reduction::argmin, flags, DType::int64, all_axes, {})));
}

void check_coordinates(const char* call, const Tensor& coordinates, const Tensor& x, std::size_t axis) {
  check_same_device(call, x.device, coordinates.device);
  const index_t length = x.shape[axis];
  if (coordinates.shape != Shape{length}) {
    fail<ShapeError>(call, "axis ", axis, " of shape ", x.shape, " needs coordinates of shape ", Shape{length},
                     ", but they have shape ", coordinates.shape);
  }
  if (length == 0) return;
  const auto are_finite = [&] { return unary({call, Operation::isfinite, real, DType::boolean}, coordinates); };
  const auto rise = [&] {
    const Tensor finite = narrow(call, coordinates, are_finite(), true);
    return compare(call, Operation::less, shortened(call, finite, 0, false), shortened(call, finite, 0, true));
  };
  // One number tells whether all is well, so that a GPU is waited for only once.
  const Tensor passed = fuse([&] {
    return reduce(call, Reduction::sum, length == 1 ? are_finite() : rise(), DType::int64, 0, {.min_count = 0});
  });
  if (static_cast<index_t>(item(passed)) == std::max<index_t>(length - 1, 1)) return;

  const char* rule = ", but they must be finite and increasing";
  const auto value = [&](index_t position) { return to_value(value_at(coordinates, {position}), real); };
  const index_t odd = first_failure(call, are_finite());
  if (!is_specified(coordinates, {odd})) fail<ValueError>(call, "the coordinates have a gap at position ", odd, rule);
  if (value_at(are_finite(), {odd}) == 0) {
    fail<ValueError>(call, "the coordinates hold ", value(odd), " at position ", odd, rule);
  }
  const index_t fall = first_failure(call, rise());
  fail<ValueError>(call, "the coordinates go from ", value(fall), " to ", value(fall + 1), " at position ", fall + 1,
                   rule);
}

}  // namespace

Tensor fill_at_most(const char* call, Tensor x, int axis, index_t limit, bool is_backward) {
  if (is_traced(x))
    return gradients::record_fill(call, x, axis, is_backward,
                                  fill_at_most(call, untraced(x), axis, limit, is_backward));
  const std::size_t along = resolve_axis(call, axis, x.shape);
  check_not_negative(call, "limit", limit);
  const Scan fill = is_backward ? Scan::fill_backward : Scan::fill_forward;
  const DType dtype = x.dtype;
  const index_t length = x.shape[along];
  if (limit == 0) return cast(call, std::move(x), dtype);
  if (limit >= length - 1 || x.size() == 0 || x.mask.strides[along] == 0) {
    return scan(call, fill, std::move(x), dtype, axis);
  }
  // The positions are filled as the values are, which tells how far each value has come.
  return fuse([&] {
    const DType index = length <= std::numeric_limits<std::int32_t>::max() / 2 ? DType::int32 : DType::int64;
    Shape line = repeated(x.shape.size(), 1);
    line[along] = length;
    const Tensor positions = with_shape(call, arange(call, index, length, x.device), line);
    Tensor sources = positions;
    expand_to(sources, x.shape);
    sources.mask = x.mask;
    Tensor farthest = binary({call, Operation::add, index, index}, Tensor(positions),
                             Value(is_backward ? limit : -limit), Join::both);
    Tensor is_near = compare(call, is_backward ? Operation::less_equal : Operation::greater_equal,
                             scan(call, fill, std::move(sources), index, axis), std::move(farthest));
    Tensor filled = scan(call, fill, std::move(x), dtype, axis);
    // `is_near` has the same gaps.
    filled.mask = frame_of(call, filled).all_true();
    return narrow(call, std::move(filled), std::move(is_near), true);
  });
}

Tensor interpolate(Tensor x, DType result, int axis, const InterpolateOptions& options) {
  if (const Tensor* const places = options.coordinates ? &unwrap(*options.coordinates) : nullptr;
      is_traced(x) || (places != nullptr && is_traced(*places))) {
    InterpolateOptions constants = options;
    if (places != nullptr) constants.coordinates = wrap<double>(untraced(*places));
    return gradients::record_interpolate(x, axis, places, interpolate(untraced(x), result, axis, constants));
  }
  const char* call = "interpolate";
  const std::size_t along = resolve_axis(call, axis, x.shape);
  const index_t length = x.shape[along];
  const index_t max_gap = options.max_gap.value_or(length);
  check_not_negative(call, "max_gap", max_gap);
  if (options.coordinates) check_coordinates(call, unwrap(*options.coordinates), x, along);
  const Frame frame = frame_of(call, x);
  if (frame.size() == 0 || is_all_false(x.mask)) return unspecified(call, result, frame.shape, frame.device);
  // No gap can be filled.
  if (max_gap == 0 || length < 3 || x.mask.strides[along] == 0) return cast(call, std::move(x), result);

  if (x.dtype != result) x = cast(call, std::move(x), result);
  Plane coordinates;
  if (options.coordinates) {
    coordinates = dense_plane({call, frame.device, {length}}, unwrap(*options.coordinates).data, real);
  }
  const Shape strides = result_strides(frame.shape, std::span(&x.data.strides, 1));
  Plane data = frame.allocate(result, strides);
  Plane mask = frame.allocate(DType::boolean, strides);
  const Shape kept = with_ones(frame.shape, AxisSet().set(along));
  const index_t lines = product(kept);
  const bool is_dense = strides[along] == 1;
  const index_t segments = math::divide_up(length, math::segment_length);
  const Plane words = Frame{call, frame.device, {lines, segments}}.allocate(DType::uint64);
  const Frame ends_frame{call, frame.device, is_dense ? Shape{2, lines, segments} : Shape{2, segments, lines}};
  Plane ends = segments == 1 ? Plane{} : ends_frame.allocate(DType::int64);
  InterpolationJob job{
      .lines = plan_loop(kept, {&x.data.strides, &x.mask.strides, &strides}, Traversal::memory),
      .steps = {x.data.strides[along], x.mask.strides[along], strides[along]},
      .has_dense_lines = is_dense,
      .segments = {.length = length,
                   .count = segments,
                   .line_step = is_dense ? segments : 1,
                   .segment_step = is_dense ? 1 : lines,
                   .words = reinterpret_cast<std::uint64_t*>(words.pointer()),
                   .latest = nullptr,
                   .mirrored = nullptr},
      .max_gap = max_gap,
      .coordinates = reinterpret_cast<const double*>(coordinates.pointer()),
      .data = source_of(x.data, result),
      .mask = source_of(x.mask, DType::boolean),
      .out = {data.pointer(), result},
      .out_mask = {mask.pointer(), DType::boolean},
  };
  const auto point_to_ends = [&] {
    job.segments.latest = reinterpret_cast<index_t*>(ends.pointer());
    job.segments.mirrored = job.segments.latest + lines * segments;
  };
  if (segments > 1) point_to_ends();
  frame.backend().summarise_segments(job);
  if (segments > 1) {
    Tensor table = ends_frame.tensor(DType::int64, std::move(ends), ends_frame.all_true());
    ends = scan(call, Scan::cummax, std::move(table), DType::int64, is_dense ? 2 : 1).data;
    point_to_ends();
  }
  frame.backend().interpolate(job);
  return frame.tensor(result, std::move(data), std::move(mask));
}

}  // namespace mt::detail
