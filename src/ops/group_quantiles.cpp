// Quantiles of groups. Groups of about one size are laid out as the rows of a table, padded with gaps, and each table
// takes one ordinary quantile. So the time grows with the input, however many groups there are and however uneven.
#include <algorithm>
#include <utility>
#include <vector>

#include "core/layout.hpp"
#include "mt/arithmetic.hpp"
#include "mt/create.hpp"
#include "mt/fuse.hpp"
#include "mt/groups.hpp"
#include "mt/indexing.hpp"
#include "mt/logic.hpp"
#include "mt/masks.hpp"
#include "mt/order.hpp"
#include "mt/scans.hpp"
#include "mt/selection.hpp"
#include "mt/views.hpp"
#include "ops/arguments.hpp"
#include "ops/gradients/trace.hpp"
#include "ops/groups.hpp"
#include "ops/steps.hpp"
#include "ops/views.hpp"

namespace mt::detail {
namespace {

/// Where the members of each group are along the axis.
class Members {
 public:
  Members(const Tensor& labels, const Indices& sizes)
      : positions_(wrap<index_t>(argsort(labels, 0, Order::ascending))),
        sizes_(sizes),
        starts_(cumsum(sizes, 0) - sizes) {}

  /// A row of `width` positions or gaps for each of `groups`.
  [[nodiscard]] Indices table(const Indices& groups, index_t width) const {
    const auto column_of = [&](const Indices& values) { return mt::index_select(values, 0, mt::unsqueeze(groups, 1)); };
    const Indices slots = mt::arange<index_t>(width, groups.device());
    return mt::index_select(positions_, 0, keep_where(column_of(starts_) + slots, slots < column_of(sizes_)));
  }

 private:
  Indices positions_;  ///< of the first group, then of the second, and so on
  Indices sizes_;
  Indices starts_;
};

}  // namespace

Tensor quantile_by(const char* call, const Tensor& x, DType result, double q, int axis, const Tensor& labels,
                   index_t groups, GroupOptions options) {
  const Frame frame = grouped_frame(call, untraced(x), axis, labels, groups);
  check_share(call, "q", q);
  check_not_negative(call, "min_count", options.min_count);
  const Indices sizes = wrap<index_t>(reduce_by(call, Reduction::count, labels, DType::int64, 0, labels, groups, {}));
  const Indices occupied = mt::flatten(mt::nonzero(sizes > 0));
  if (frame.size() == 0 || occupied.size() == 0) return unspecified(call, result, frame.shape, x.device);
  const TopK<index_t> by_size = mt::topk(mt::index_select(sizes, 0, occupied), occupied.size());
  const Indices largest_first = mt::index_select(occupied, 0, by_size.indices);
  const std::vector<index_t> widths = to_vector(by_size.values, 0);

  // Three axes, so that there is room for the one that a table adds.
  const std::size_t along = resolve_axis(call, axis, x.shape);
  const Tensor lines =
      with_shape(call, x, {product(x.shape, 0, along), x.shape[along], product(x.shape, along + 1, x.shape.size())});
  const Members members(labels, sizes);
  std::vector<Tensor> parts;
  for (auto first = widths.begin(); first != widths.end();) {
    // Less than half of a table is padding.
    const auto end = std::partition_point(first, widths.end(), [&](index_t width) { return width > *first / 2; });
    const Indices chosen = mt::slice(largest_first, {range(first - widths.begin(), end - widths.begin())});
    const Indices table = members.table(chosen, *first);
    parts.push_back(fuse([&] {
      return quantile(call, index_select(lines, 1, unwrap(table)), result, q, 2, {.min_count = options.min_count});
    }));
    first = end;
  }
  const Indices places = mt::scatter(wrap<index_t>(unspecified(call, DType::int64, {groups}, x.device)), 0,
                                     largest_first, mt::arange<index_t>(occupied.size(), x.device));
  return with_shape(call, index_select(cat(call, parts, 1), 1, unwrap(places)), frame.shape);
}

}  // namespace mt::detail
