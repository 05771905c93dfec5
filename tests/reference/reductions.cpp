#include "reference/reductions.hpp"

#include <algorithm>
#include <cmath>

#include "reference/elementwise.hpp"

namespace mt::test::plain {
namespace {

/// The place in the group of its first NaN, else of the first value that is largest when multiplied by `sign`.
std::size_t extreme(const Group& group, Real sign) {
  std::size_t best = 0;
  for (std::size_t i = 0; i < group.values.size(); ++i) {
    if (std::isnan(group.values[i])) return i;
    if (sign * group.values[i] > sign * group.values[best]) best = i;
  }
  return best;
}

Estimate extreme_value(const Group& group, Real sign) {
  return {group.values.empty() ? gap : Cell(group.values[extreme(group, sign)])};
}

Estimate extreme_position(const Group& group, Real sign) {
  return {group.values.empty() ? gap : Cell(group.positions[extreme(group, sign)])};
}

Real length(const Group& group) { return static_cast<Real>(group.values.size()); }

}  // namespace

Array reduce(const Array& x, DType result, const ReductionOptions& options, Reducer reducer) {
  ReductionOptions applied = options;
  if (reducer == count) applied.min_count = 0;
  return reduce_by(x, result, applied, reducer);
}

Array reduce_by(const Array& x, DType result, const ReductionOptions& options,
                const std::function<Estimate(const Group&)>& rule) {
  std::vector<bool> is_reduced(x.shape.size(), false);
  for (const int axis : options.axes) is_reduced[from_start(axis, x.rank())] = true;
  Extents kept = x.shape;
  Extents reduced = x.shape;
  Extents shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    (is_reduced[axis] ? kept : reduced)[axis] = 1;
    if (!is_reduced[axis] || options.keepdims) shape.push_back(kept[axis]);
  }

  const Extents strides = row_major_strides(x.shape);
  const std::vector<index_t> within_group = offsets(reduced, strides);
  Array output(result, shape);
  Group group{result, options.ddof, {}, {}};
  for (const index_t first : offsets(kept, strides)) {
    group.values.clear();
    group.positions.clear();
    for (index_t position = 0; position < std::ssize(within_group); ++position) {
      if (const Cell cell = x[first + within_group[position]]) {
        group.values.push_back(*cell);
        group.positions.push_back(position);
      }
    }
    const bool too_few = std::ssize(group.values) < options.min_count;
    push(output, too_few ? Estimate{} : rule(group));
  }
  return output;
}

Real sum_accuracy(DType type) { return type == DType::float64 ? 1e-14L : 1e-6L; }

void push(Array& array, const Estimate& estimate) {
  array.push(estimate.value);
  array.slack.push_back(estimate.slack > 0 ? estimate.slack + ulp(array.values.back(), array.type) : 0);
}

Estimate count(const Group& group) { return {length(group)}; }

Estimate sum(const Group& group) {
  if (!is_floating_type(group.result)) {
    Wide total = 0;
    for (const Real value : group.values) total += to_wide(value);
    return {wrapped(total, group.result)};
  }
  Real total = 0;
  Real magnitudes = 0;
  for (const Real value : group.values) {
    total += value;
    magnitudes += std::abs(value);
  }
  return {total, sum_accuracy(group.result) * magnitudes};
}

Estimate prod(const Group& group) {
  if (!is_floating_type(group.result)) {
    Wide total = 1;
    for (const Real value : group.values) total = times(total, to_wide(value));
    return {wrapped(total, group.result)};
  }
  Real total = 1;
  for (const Real value : group.values) total *= value;
  return {total, length(group) * ulp(total, compute_type(group.result))};
}

Estimate mean(const Group& group) {
  if (group.values.empty()) return {};
  const Estimate total = sum(group);
  return {total.value.value_or(0) / length(group), total.slack / length(group)};
}

Estimate var(const Group& group) {
  const Real divisor = length(group) - static_cast<Real>(group.ddof);
  if (divisor <= 0) return {};
  // A second pass takes out the rounding of the first, which for a long constant line is more than the slack below.
  const Real rough = mean(group).value.value_or(0);
  Real excess = 0;
  for (const Real value : group.values) excess += value - rough;
  const Real centre = rough + excess / length(group);
  Real squares = 0;
  for (const Real value : group.values) squares += (value - centre) * (value - centre);
  // The second term is what rounding the mean does to values that are all but equal.
  const Real resolution = ulp(centre, compute_type(group.result));
  const Real slack = 10 * sum_accuracy(group.result) * squares + length(group) * resolution * resolution;
  return {squares / divisor, slack / divisor};
}

Estimate stddev(const Group& group) {
  const Estimate variance = var(group);
  if (!variance.value) return {};
  const Real root = std::sqrt(*variance.value);
  return {root, std::sqrt(*variance.value + variance.slack) - root};
}

Estimate amin(const Group& group) { return extreme_value(group, -1); }

Estimate amax(const Group& group) { return extreme_value(group, 1); }

Estimate argmin(const Group& group) { return extreme_position(group, -1); }

Estimate argmax(const Group& group) { return extreme_position(group, 1); }

Estimate all(const Group& group) { return {std::ranges::count(group.values, Real{0}) == 0}; }

Estimate any(const Group& group) { return {std::ranges::count(group.values, Real{0}) < std::ssize(group.values)}; }

}  // namespace mt::test::plain
