#include "ops/rolling.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "backend/rolling_job.hpp"
#include "math/interval.hpp"
#include "math/rolling.hpp"
#include "ops/sliding.hpp"
#include "ops/views.hpp"
#include "ops/window_stages.hpp"

namespace mt::detail {
namespace {

/// How many windows must share each cell, on average, for rolling to beat reducing each window afresh. Short quantiles
/// are quick afresh, in a sorting network.
constexpr index_t least_overlap = 6;
constexpr index_t least_transposed_overlap = 20;
constexpr index_t least_quantile_overlap = 32;

/// A few lines are cut into at least this many parts, one for each SIMD lane.
constexpr index_t fewest_parts = 16;

/// With fewer slots than this in all, one call is quicker than the several of `reduce_in_stages`.
constexpr index_t fewest_staged_slots = 16384;

/// Whether the lines run along memory, rather than lie side by side in it.
bool is_transposed(const Tensor& x, const AxisSet& is_reduced, const Sliding& sliding) {
  AxisSet is_dense;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    is_dense[axis] = axis != sliding.kept && is_dense_axis(x, axis);
  }
  return is_dense[sliding.reduced] || (is_dense.any() && (is_dense & ~is_reduced).none());
}

/// Runs a `RollingJob`: of the quantile `q` if there is one, else of the request's reduction.
std::optional<Tensor> roll(const Frame& frame, const ReduceRequest& request, std::optional<double> q,
                           const Tensor& view, const AxisSet& is_reduced, const Sliding& sliding) {
  const Tensor x = with_forward_windows(view, sliding);
  const std::size_t kept = sliding.kept;
  const index_t length = x.shape[sliding.reduced];
  Shape lines = x.shape;
  Shape across = x.shape;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) (is_reduced[axis] ? lines : across)[axis] = 1;
  across[sliding.reduced] = 1;
  const Shape out_strides = row_major_strides(lines);

  // At each of its cells, a line runs through the whole of any other reduced axes.
  const Loop cell = plan_loop(across, {&x.data.strides, &x.mask.strides}, Traversal::memory);
  const auto around_cell = [&](index_t outermost, const index_t* inner) {
    Shape values{outermost};
    for (int axis = 0; axis < cell.rank; ++axis) values.push_back(inner[axis]);
    return values;
  };
  const Shape data_steps = around_cell(x.data.strides[sliding.reduced], cell.strides[RollingJob::data_operand].data());
  const Shape mask_steps = around_cell(x.mask.strides[sliding.reduced], cell.strides[RollingJob::mask_operand].data());

  Plane data = frame.allocate(request.result);
  Plane mask = is_constant(x.mask) || request.min_count == 0 ? frame.all_true() : frame.allocate(DType::boolean);
  // Dilated windows share cells only with those a multiple of the dilation away, so each *phase* is a line of its own.
  // The first few phases may have one window more than the rest, and are then a job of their own.
  const index_t phases = std::abs(sliding.dilation);
  const index_t longer = x.shape[kept] % phases;
  for (const math::Interval part : {math::Interval{0, longer}, math::Interval{longer, phases}}) {
    if (part.size() == 0) continue;
    const index_t windows = math::divide_up(x.shape[kept] - part.begin, phases);
    const Shape line = around_cell((windows - 1) * sliding.step + length, cell.extents);
    const index_t first_out = part.begin * out_strides[kept];
    Tensor first_windows = x;
    narrow_axis(first_windows, kept, part.begin, part.size());
    lines[kept] = part.size();
    const RollingJob job{
        .call = request.call,
        .reduction = request.reduction,
        .q = q,
        .lines = plan_loop(lines, {&x.data.strides, &x.mask.strides, &out_strides}, Traversal::memory),
        .along = plan_loop(line, {&data_steps, &mask_steps}, Traversal::logical),
        .length = length * cell.size(),
        .step = sliding.step * cell.size(),
        .windows = windows,
        .window_strides = {phases * x.data.strides[kept], phases * x.mask.strides[kept], phases * out_strides[kept]},
        .data = source_of(first_windows.data, x.dtype),
        .mask = source_of(first_windows.mask, DType::boolean),
        .out = {data.pointer() + first_out * size_of(request.result), request.result},
        .out_mask = is_constant(mask) ? nullptr : reinterpret_cast<bool*>(mask.pointer()) + first_out,
        .min_count = request.min_count,
        .ddof = request.ddof};
    if (!frame.backend().roll(job)) return {};
  }
  return frame.tensor(request.result, std::move(data), std::move(mask));
}

}  // namespace

std::optional<Tensor> reduce_windows(const Frame& frame, const ReduceRequest& request, const Tensor& x,
                                     const AxisSet& is_reduced) {
  if (frame.size() < least_overlap) return {};
  if (request.reduction == Reduction::count) {
    return reduce_windows(frame, {request.call, Reduction::sum, request.result, request.keepdims, 0}, mask_of(x),
                          is_reduced);
  }
  if (!math::can_roll(request.reduction)) return {};
  if (request.reduction != Reduction::var && request.reduction != Reduction::stddev && is_reduced.count() > 1 &&
      x.size() >= fewest_staged_slots) {
    const std::optional<Sliding> sliding = find_sliding(x, is_reduced, least_overlap, 1);
    if (sliding && x.size() > frame.size() * x.shape[sliding->reduced] &&
        (sliding->step == 1 || std::abs(sliding->dilation) == 1)) {
      return reduce_in_stages(frame, request, x, is_reduced, *sliding);
    }
  }
  const std::optional<Sliding> sliding = find_sliding(x, is_reduced, least_overlap, fewest_parts);
  if (!sliding || (sliding->overlap < least_transposed_overlap && is_transposed(x, is_reduced, *sliding))) return {};
  return roll(frame, request, {}, x, is_reduced, *sliding);
}

std::optional<Tensor> quantile_of_windows(const Frame& frame, DType result, double q, index_t min_count,
                                          const Tensor& x, const AxisSet& is_reduced) {
  const std::optional<Sliding> sliding = find_sliding(x, is_reduced, least_quantile_overlap, 1);
  if (!sliding) return {};
  return roll(frame, {frame.call, Reduction::sum, result, false, min_count}, q, x, is_reduced, *sliding);
}

}  // namespace mt::detail
