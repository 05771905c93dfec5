// matmul, outer and tensordot. The data and the mask of a matrix product are separate jobs, and most masks are found
// without theirs.
#include "mt/products.hpp"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "backend/matmul_jobs.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/views.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/matrices.hpp"
#include "ops/operands.hpp"
#include "ops/plane_maps.hpp"
#include "ops/runtime.hpp"
#include "ops/views.hpp"

namespace mt::detail {
namespace {

/// Batches that share their right operand, as inputs share a layer's weights, are more rows of one product.
void join_batches_to_rows(MatmulJob& job) {
  if (job.batches.rank == 0) return;
  const int last = job.batches.rank - 1;
  const auto continues = [&](const Matrices& plane) {
    return job.rows == 1 || plane.batch_steps[last] == job.rows * plane.first.row_step;
  };
  if (job.right.data.batch_steps[last] != 0 || job.right.mask.batch_steps[last] != 0) return;
  if (!continues(job.left.data) || !continues(job.left.mask) || !continues(job.used_rows)) return;
  for (Matrices* plane : {&job.left.data, &job.left.mask, &job.used_rows})
    plane->first.row_step = plane->batch_steps[last] / job.rows;
  job.rows *= pop_batch_axis(job.batches);
}

/// `used_rows` is `any_specified` of the rows of `a`, if that has been found.
MatmulJob plan_matmul(const Frame& frame, const Tensor& a, const Tensor& b, Target out,
                      const std::optional<Tensor>& used_rows) {
  const Shape batch = batch_shape(frame.shape);
  MatmulJob job{.call = frame.call,
                .batches = {},
                .rows = frame.shape[batch.size()],
                .columns = last_of(frame.shape),
                .depth = last_of(a.shape),
                .left = matrices_of(a, batch),
                .right = matrices_of(b, batch),
                .out = out,
                .used_rows = used_rows ? matrices_of(*used_rows, batch).data : Matrices{}};
  Matrices* const planes[] = {&job.left.data, &job.left.mask, &job.right.data, &job.right.mask, &job.used_rows};
  job.batches = merge_batches(batch, planes);
  join_batches_to_rows(job);
  return job;
}

/// A tensor whose data and mask are both the mask of `x`. Each axis that the mask is broadcast over has extent 1,
/// except `depth_axis`.
Tensor compact_mask(const Tensor& x, std::size_t depth_axis) {
  Shape shape = compact_shape(x.shape, {&x.mask});
  shape[depth_axis] = x.shape[depth_axis];
  return {DType::boolean, x.device, std::move(shape), x.mask, x.mask};
}

Plane product_mask(const Frame& frame, const Tensor& a, const Tensor& b, const std::optional<Tensor>& used_rows) {
  const std::size_t a_depth = a.shape.size() - 1;
  const std::size_t b_depth = b.shape.size() - 2;
  if (a.shape[a_depth] == 1 || a.mask.strides[a_depth] == 0 || b.mask.strides[b_depth] == 0) {
    // One factor is specified all along the sum or not at all, so the two need not be matched up.
    Tensor rows = used_rows ? *used_rows : any_specified(frame.call, a, -1);
    Tensor columns = any_specified(frame.call, b, -2);
    expand_to(rows, frame.shape);
    expand_to(columns, frame.shape);
    return both(frame, rows.data, columns.data);
  }
  const Tensor left = compact_mask(a, a_depth);
  const Tensor right = compact_mask(b, b_depth);
  const Shape batch = broadcast_shapes(frame.call, batch_shape(left.shape), batch_shape(right.shape));
  const Frame compact{frame.call, frame.device, matrix_shape(batch, extent(left, -2), extent(right, -1))};
  Plane mask = compact.allocate(DType::boolean);
  frame.backend().matmul_mask(plan_matmul(compact, left, right, {mask.pointer(), DType::boolean}, used_rows));
  return spread(std::move(mask), compact.shape);
}

/// Whether to look for rows of `a` that are all gaps. In a small product, or one of short rows, finding and listing
/// them would take longer than multiplying them.
bool may_skip_rows(const Frame& frame, const Tensor& a) {
  constexpr index_t least_products_in_row = 256;
  constexpr index_t least_products = 1 << 16;
  const index_t depth = last_of(a.shape);
  return !is_constant(a.mask) && last_of(frame.shape) >= least_products_in_row / depth &&
         frame.size() >= least_products / depth;
}

Tensor multiply_matrices(const Frame& frame, DType result, Tensor a, Tensor b) {
  if (checked_size(frame.call, frame.shape) == 0 || last_of(a.shape) == 0) return all_gaps(frame, result);
  std::optional<Tensor> used_rows;
  if (may_skip_rows(frame, a)) used_rows = any_specified(frame.call, a, -1);
  Plane mask = product_mask(frame, a, b, used_rows);
  if (is_all_false(mask)) return all_gaps(frame, result);
  // Convert straight to the type of the sums, as an integer may be too large for the half type that it is promoted to.
  for (Tensor* x : {&a, &b}) {
    if (x->dtype != result) *x = converted(frame.call, *x, is_floating(result) ? matmul_type(result) : result);
  }
  Plane data = frame.allocate(result);
  frame.backend().matmul(plan_matmul(frame, a, b, {data.pointer(), result}, used_rows));
  return computed(frame, result, std::move(data), std::move(mask));
}

Tensor matrix_product(const char* call, DType result, Tensor a, Tensor b) {
  if (is_traced(a) || is_traced(b))
    return gradients::record_matmul(a, b, matrix_product(call, result, untraced(a), untraced(b)));
  check_same_device(call, a.device, b.device);
  if (a.rank() == 0 || b.rank() == 0) {
    fail<ShapeError>(call, "shapes ", a.shape, " and ", b.shape, " must each have an axis; use * to scale");
  }
  const bool is_row = a.rank() == 1;
  const bool is_column = b.rank() == 1;
  const index_t b_depth = extent(b, is_column ? -1 : -2);
  if (last_of(a.shape) != b_depth) {
    fail<ShapeError>(call, "shapes ", a.shape, " and ", b.shape, " do not match: the first has ", last_of(a.shape),
                     " columns and the second ", b_depth, " rows");
  }
  if (!is_row && !is_column && !batches_match(batch_shape(a.shape), batch_shape(b.shape))) {
    fail<ShapeError>(call, "shapes ", a.shape, " and ", b.shape,
                     " do not broadcast together before their last two axes");
  }
  if (is_row) a = unsqueeze(call, std::move(a), 0);
  if (is_column) b = unsqueeze(call, std::move(b), 1);
  const Shape batch = broadcast_shapes(call, batch_shape(a.shape), batch_shape(b.shape));
  const Frame frame{call, a.device, matrix_shape(batch, extent(a, -2), extent(b, -1))};
  Tensor out = multiply_matrices(frame, result, std::move(a), std::move(b));
  if (is_row) out = squeeze(std::move(out), -2);
  if (is_column) out = squeeze(std::move(out), -1);
  return out;
}

/// An operand of `tensordot`, with its axes divided into those that are summed over and those that the result keeps.
struct Factor {
  std::vector<int> order;  ///< the kept axes, and then the summed ones as they were given
  Shape kept;              ///< extents
  Shape summed;

  Factor(const char* call, const Shape& shape, const Axes& axes) {
    const Shape given = AxesAccess::resolve(call, axes, shape);
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (std::ranges::find(given, axis) != given.end()) continue;
      order.push_back(axis);
      kept.push_back(shape[axis]);
    }
    for (const index_t axis : given) {
      order.push_back(static_cast<int>(axis));
      summed.push_back(shape[axis]);
    }
  }
};

}  // namespace

Tensor matmul(DType result, Tensor a, Tensor b) { return matrix_product("matmul", result, std::move(a), std::move(b)); }

Tensor outer(DType result, const Tensor& a, const Tensor& b) {
  const char* call = "outer";
  check_same_device(call, a.device, b.device);
  return binary({call, Operation::multiply, result, result}, with_shape(call, a, {a.size(), 1}),
                with_shape(call, b, {1, b.size()}), Join::both);
}

Tensor tensordot(DType result, const Tensor& a, const Tensor& b, const Axes& a_axes, const Axes& b_axes) {
  const char* call = "tensordot";
  check_same_device(call, a.device, b.device);
  const Factor left(call, a.shape, a_axes);
  Factor right(call, b.shape, b_axes);
  if (left.summed != right.summed) {
    fail<ShapeError>(call, "the paired axes of shapes ", a.shape, " and ", b.shape, " must match, but have extents ",
                     left.summed, " and ", right.summed);
  }
  Shape shape = left.kept;
  for (const index_t length : right.kept) shape.push_back(length);
  checked_size(call, shape);
  std::ranges::rotate(right.order, right.order.begin() + std::ssize(right.kept));
  const index_t depth = product(left.summed);
  Tensor rows = with_shape(call, permute(a, left.order), {product(left.kept), depth});
  Tensor columns = with_shape(call, permute(b, right.order), {depth, product(right.kept)});
  return with_shape(call, matrix_product(call, result, std::move(rows), std::move(columns)), shape);
}

}  // namespace mt::detail
