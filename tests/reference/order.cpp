#include "reference/order.hpp"

#include <algorithm>
#include <cmath>

namespace mt::test::plain {

bool is_less(Real a, Real b) { return !std::isnan(a) && (std::isnan(b) || a < b); }

Estimate quantile_of(const Group& group, double q) {
  if (group.values.empty()) return {};
  std::vector<Real> values = group.values;
  std::ranges::sort(values, [](Real a, Real b) { return a == b ? std::signbit(a) > std::signbit(b) : is_less(a, b); });
  if (std::isnan(values.back())) return {not_a_number};
  const double place = q * static_cast<double>(values.size() - 1);
  const Real low = values[static_cast<std::size_t>(std::floor(place))];
  const Real high = values[static_cast<std::size_t>(std::ceil(place))];
  const Real fraction = place - std::floor(place);
  if (low == high && std::signbit(low) == std::signbit(high)) return {low};
  if (std::isinf(low) && std::isinf(high)) return {fraction == 0.5 ? 0 : fraction < 0.5 ? low : high};
  if (std::isinf(low) || std::isinf(high)) return {low + high};
  return {low + (high - low) * fraction, 2 * ulp(std::max(std::abs(low), std::abs(high)), DType::float64)};
}

Array quantile(const Array& x, double q, const ReductionOptions& options) {
  return reduce_by(x, type_of_mean(x.type), options, [q](const Group& group) { return quantile_of(group, q); });
}

Sorted sorted(const Array& x, int axis, bool descending, index_t k) {
  const index_t along = from_start(axis, x.rank());
  Extents kept = x.shape;
  Extents shape = x.shape;
  kept[along] = 1;
  shape[along] = k;
  const auto all_gaps = [&](DType type) { return tabulate(type, shape, [](const Position&) { return gap; }); };
  Sorted result{all_gaps(x.type), all_gaps(DType::int64)};
  const Extents strides = row_major_strides(x.shape);
  const std::vector<index_t> starts = offsets(kept, strides);
  const std::vector<index_t> out_starts = offsets(kept, row_major_strides(shape));
  const index_t step = strides[along];
  for (std::size_t line = 0; line < starts.size(); ++line) {
    const auto value = [&](index_t position) { return x.values[starts[line] + position * step]; };
    std::vector<index_t> positions;
    for (index_t position = 0; position < x.shape[along]; ++position) {
      if (x[starts[line] + position * step]) positions.push_back(position);
    }
    std::ranges::stable_sort(positions, [&](index_t a, index_t b) {
      return descending ? is_less(value(b), value(a)) : is_less(value(a), value(b));
    });
    for (index_t rank = 0; rank < std::min<index_t>(k, std::ssize(positions)); ++rank) {
      const index_t place = out_starts[line] + rank * step;
      result.values.values[place] = value(positions[rank]);
      result.positions.values[place] = static_cast<Real>(positions[rank]);
      result.values.specified[place] = result.positions.specified[place] = 1;
    }
  }
  return result;
}

Array searchsorted(const Array& line, const Array& values, bool counts_equal) {
  return tabulate(DType::int64, values.shape, [&](const Position& position) -> Cell {
    const Cell value = values.at(position);
    if (!value) return gap;
    index_t count = 0;
    for (index_t i = 0; i < line.size(); ++i) {
      if (line[i] && (counts_equal ? !is_less(*value, line.values[i]) : is_less(line.values[i], *value))) ++count;
    }
    return count;
  });
}

}  // namespace mt::test::plain
