#include "reference/distributions.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "reference/order.hpp"

namespace mt::test::plain {
namespace {

using Counts = std::map<Real, index_t, bool (*)(Real, Real)>;

Real median_of(const std::vector<Real>& values) {
  return quantile_of({DType::float64, 0, values, {}}, 0.5).value.value_or(0);
}

/// Each value's distance from the median, and last the spread.
std::vector<Real> distances_and_spread(std::vector<Real> values, bool is_robust) {
  const Real centre = median_of(values);
  const Real deviation = stddev({DType::float64, 0, values, {}}).value.value_or(0);
  for (Real& value : values) value = std::abs(value - centre);
  values.push_back(is_robust ? 1.482602218505602L * median_of(values) : deviation);
  return values;
}

}  // namespace

Array bin_labels(const Array& x, const Array& edges) {
  Array labels(DType::int64, x.shape);
  const index_t bins = edges.size() - 1;
  for (index_t i = 0; i < x.size(); ++i) {
    const Real value = x[i].value_or(not_a_number);
    const index_t passed = std::ranges::upper_bound(edges.values, value) - edges.values.begin();
    const bool is_inside = value >= edges.values.front() && value <= edges.values.back();
    labels.push(is_inside ? Cell(std::min(passed, bins) - 1) : gap);
  }
  return labels;
}

Array histogram(const Array& x, const Array& edges) {
  Array counts = tabulate(DType::int64, {edges.size() - 1}, [](const Position&) { return Cell(0); });
  const Array labels = bin_labels(x, edges);
  for (index_t i = 0; i < labels.size(); ++i) {
    if (const Cell label = labels[i]) ++counts.values[static_cast<std::size_t>(*label)];
  }
  return counts;
}

Distinct unique(const Array& x) {
  Counts counts(is_less);
  for (index_t i = 0; i < x.size(); ++i) {
    if (const Cell cell = x[i]) ++counts[*cell];
  }
  Distinct distinct{Array(x.type, {std::ssize(counts)}), Array(DType::int64, {std::ssize(counts)})};
  for (const auto& [value, count] : counts) {
    distinct.values.push(value);
    distinct.counts.push(count);
  }
  return distinct;
}

std::vector<Estimate> rankdata(const Line& line, DType /*result*/) {
  std::vector<Real> values;
  for (const Cell& cell : line) {
    if (cell) values.push_back(*cell);
  }
  std::ranges::sort(values, is_less);
  std::vector<Estimate> ranks(line.size());
  for (std::size_t i = 0; i < line.size(); ++i) {
    const auto ties = std::ranges::equal_range(values, line[i].value_or(0), is_less);
    if (line[i]) ranks[i].value = static_cast<Real>(ties.begin() - values.begin()) + (ties.size() + 1) / 2.0L;
  }
  return ranks;
}

Array sigma_clip(Array x, const std::vector<int>& axes, double sigma, index_t rounds, bool is_robust) {
  Extents kept = x.shape;
  Extents clipped(x.shape.size(), 1);
  for (const int axis : axes) std::swap(kept[from_start(axis, x.rank())], clipped[from_start(axis, x.rank())]);
  const Extents strides = row_major_strides(x.shape);
  for (const index_t first : offsets(kept, strides)) {
    std::vector<index_t> places = offsets(clipped, strides, first);
    for (index_t round = 0; round < rounds; ++round) {
      std::erase_if(places, [&](index_t place) { return !x[place]; });
      std::vector<Real> values(places.size());
      std::ranges::transform(places, values.begin(), [&](index_t place) { return x.values[place]; });
      // Exact, and it leaves room for the half that a median of 64-bit integers may have.
      const Real origin = is_floating_type(x.type) || values.empty() ? 0 : values.front();
      for (Real& value : values) value -= origin;
      const std::vector<Real> distances = distances_and_spread(values, is_robust);
      for (std::size_t i = 0; i < places.size(); ++i)
        x.specified[places[i]] = !(distances[i] > sigma * distances.back());
    }
  }
  return x;
}

}  // namespace mt::test::plain
