#include "mt/fits.hpp"

#include <tuple>
#include <utility>

#include "backend/fit_job.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/create.hpp"
#include "mt/fuse.hpp"
#include "mt/masks.hpp"
#include "mt/reductions.hpp"
#include "mt/views.hpp"
#include "ops/arguments.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/operands.hpp"
#include "ops/plane_maps.hpp"
#include "ops/runtime.hpp"
#include "ops/steps.hpp"
#include "ops/views.hpp"

namespace mt::detail {
namespace {

constexpr DType real = DType::float64;

/// The 1-D `x` as a view of `shape`, along `axis`.
Tensor spread_along(const char* call, const Tensor& x, const Shape& shape, std::size_t axis) {
  Shape line = repeated(shape.size(), 1);
  line[axis] = shape[axis];
  Tensor view = with_shape(call, x, line);
  expand_to(view, shape);
  return view;
}

/// `table` has a row for each column of the design, or only that of a polynomial's variable.
Tensor fit(const char* call, Tensor table, Tensor y, DType result, std::size_t axis, index_t columns,
           bool is_polynomial) {
  check_same_device(call, table.device, y.device);
  const index_t length = y.shape[axis];
  Frame frame = frame_of(call, y);
  frame.shape[axis] = columns;
  if (checked_size(call, frame.shape) == 0 || length < columns || is_all_false(y.mask) || is_all_false(table.mask)) {
    return unspecified(call, result, frame.shape, frame.device);
  }
  const math::Model model{.columns = columns,
                          .is_polynomial = is_polynomial,
                          .scales_design = !is_polynomial && table.dtype == real,
                          .scales_values = y.dtype == real};
  if (!is_all_true(table.mask)) {
    const Tensor is_complete = reduce(call, Reduction::all, mask_of(table), DType::boolean, 0, {});
    y.mask = both(frame_of(call, y), std::move(y.mask), spread_along(call, is_complete, y.shape, axis).data);
  }
  const Frame table_frame = frame_of(call, table);
  const Plane design = dense_plane(table_frame, convert_plane(table_frame, real, take_data(table), table.mask), real);

  const Frame lines{call, frame.device, with_ones(frame.shape, AxisSet().set(axis))};
  Plane lowest = lines.constant(0);
  Plane highest = lowest;
  if (is_polynomial) {
    Tensor t = spread_along(call, table_frame.tensor(real, design, table_frame.all_true()), y.shape, axis);
    t.mask = y.mask;
    const auto extreme = [&](Reduction which) {
      return coalesce(call, real, reduce(call, which, t, real, static_cast<int>(axis), {.keepdims = true}), Value(0))
          .data;
    };
    std::tie(lowest, highest) = fuse([&] { return std::pair(extreme(Reduction::amin), extreme(Reduction::amax)); });
    for (Plane* plane : {&lowest, &highest}) *plane = dense_plane(lines, *plane, real);
  }

  Plane data = frame.allocate(result);
  Plane mask = lines.allocate(DType::boolean);
  // The model has the lowest power first.
  const index_t first = is_polynomial ? (columns - 1) * data.strides[axis] : 0;
  frame.backend().fit({
      .call = call,
      .model = model,
      .lines =
          plan_loop(lines.shape, {&y.data.strides, &y.mask.strides, &data.strides, &mask.strides}, Traversal::memory),
      .length = length,
      .data_step = y.data.strides[axis],
      .mask_step = y.mask.strides[axis],
      .out_step = is_polynomial ? -data.strides[axis] : data.strides[axis],
      .data = source_of(y.data, y.dtype),
      .mask = source_of(y.mask, DType::boolean),
      .design = reinterpret_cast<const double*>(design.pointer()),
      .lowest = source_of(lowest, real),
      .highest = source_of(highest, real),
      .out = {data.pointer() + first * size_of(result), result},
      .is_determined = {mask.pointer(), DType::boolean},
  });
  return frame.tensor(result, std::move(data), spread(std::move(mask), lines.shape));
}

}  // namespace

Tensor lstsq(const Tensor& design, const Tensor& y, DType result, int axis) {
  const char* call = "lstsq";
  const std::size_t along = resolve_axis(call, axis, y.shape);
  if (design.rank() != 2 || design.shape[0] != y.shape[along]) {
    fail<ShapeError>(call, "axis ", axis, " of shape ", y.shape, " needs a design of two axes with ", y.shape[along],
                     " rows, but it has shape ", design.shape);
  }
  if (is_traced(design) || is_traced(y)) {
    return gradients::record_lstsq(design, y, along, lstsq(untraced(design), untraced(y), result, axis));
  }
  return fit(call, transpose(design, 0, 1), y, result, along, design.shape[1], false);
}

Tensor polyfit(const Tensor& t, const Tensor& y, DType result, index_t degree, int axis) {
  const char* call = "polyfit";
  const std::size_t along = resolve_axis(call, axis, y.shape);
  if (t.shape != Shape{y.shape[along]}) {
    fail<ShapeError>(call, "axis ", axis, " of shape ", y.shape, " needs t of shape ", Shape{y.shape[along]},
                     ", but it has shape ", t.shape);
  }
  check_not_negative(call, "degree", degree);
  if (degree >= max_elements) {
    fail<ShapeError>(call, "degree is ", degree, ", but a tensor can have at most ", max_elements, " elements");
  }
  if (is_traced(t) || is_traced(y)) {
    return gradients::record_polyfit(t, y, along, polyfit(untraced(t), untraced(y), result, degree, axis));
  }
  return fit(call, unsqueeze(call, t, 0), y, result, along, degree + 1, true);
}

}  // namespace mt::detail
