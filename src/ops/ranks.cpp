// `unique` and `rankdata`, which sort the values and then look for the runs of equal ones.
#include <utility>

#include "core/layout.hpp"
#include "mt/arithmetic.hpp"
#include "mt/create.hpp"
#include "mt/distributions.hpp"
#include "mt/fuse.hpp"
#include "mt/indexing.hpp"
#include "mt/masks.hpp"
#include "mt/order.hpp"
#include "mt/scans.hpp"
#include "mt/selection.hpp"
#include "mt/stacking.hpp"
#include "mt/views.hpp"
#include "ops/gradients/trace.hpp"
#include "ops/planes.hpp"
#include "ops/steps.hpp"
#include "ops/views.hpp"

namespace mt::detail {
namespace {

/// For lines of n sorted elements along the last axis, n + 1 flags: whether a run of equal values ends before that
/// position. It has no gaps, and a gap is a run of its own.
Tensor run_borders(const char* call, const Tensor& sorted) {
  Tensor differs = binary({call, Operation::differs, sorted.dtype, DType::boolean}, shortened(call, sorted, -1, true),
                          shortened(call, sorted, -1, false), Join::both);
  Shape one = repeated(sorted.shape.size(), 0);
  one[one.size() - 1] = 1;
  return pad(coalesce(call, DType::boolean, std::move(differs), Value(true)), one, one, Value(true));
}

}  // namespace

std::pair<Tensor, Tensor> unique(const Tensor& x) {
  const char* call = "unique";
  Tensor sorted = sort(compressed(x), 0, Order::ascending);
  if (sorted.size() == 0) return {std::move(sorted), full(call, DType::int64, {0}, 0, x.device)};
  const Tensor borders = run_borders(call, sorted);
  const Indices starts = wrap<index_t>(squeeze(nonzero(borders), 1));
  return {masked_select(sorted, shortened(call, borders, 0, false)), unwrap(diff(starts, 0))};
}

Tensor rankdata(const Tensor& x, int axis) {
  if (is_traced(x)) return rankdata(untraced(x), axis);
  const char* call = "rankdata";
  const index_t length = x.shape[resolve_axis(call, axis, x.shape)];
  if (x.size() == 0 || is_all_false(x.mask)) return unspecified(call, DType::float64, x.shape, x.device);
  // Sorting writes each line densely, and the later steps are fastest if it stays so.
  Sorted sorted = topk(transpose(x, axis, -1), length, -1, Order::ascending);
  const Tensor borders = run_borders(call, std::exchange(sorted.values, Tensor()));
  Tensor in_order = fuse([&] {
    // A run that has the ranks `first` to `last` gets half of each.
    const auto half_rank = (wrap<double>(arange(call, DType::float64, length, x.device)) + 1) / 2;
    const auto first = fill_forward(keep_where(half_rank, wrap<bool>(shortened(call, borders, -1, false))), -1);
    const auto last = fill_backward(keep_where(half_rank, wrap<bool>(shortened(call, borders, -1, true))), -1);
    return unwrap(first + last);
  });
  in_order.mask = frame_of(call, in_order).all_true();  // as each line starts and ends with a border
  Tensor zeros = full(call, DType::float64, in_order.shape, 0, x.device);
  Tensor ranks = scatter(std::move(zeros), -1, sorted.indices, std::move(in_order), ScatterMode::update, {});
  ranks = contiguous(transpose(std::move(ranks), axis, -1));
  return computed(frame_of(call, x), DType::float64, std::move(ranks.data), x.mask);
}

}  // namespace mt::detail
