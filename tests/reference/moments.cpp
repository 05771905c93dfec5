#include "reference/moments.hpp"

#include <algorithm>
#include <cmath>

#include "reference/elementwise.hpp"

namespace mt::test::plain {
namespace {

/// A result that is out of range has no neighbours.
Estimate near(Real value, Real slack) { return {value, std::isfinite(slack) ? slack : 0}; }

Estimate norm_of(const Group& group, Real p) {
  const std::vector<Real>& values = group.values;
  if (p == 0) return {static_cast<Real>(std::ranges::count_if(values, [](Real value) { return value != 0; }))};
  Real extreme = p > 0 ? 0 : infinity;
  for (const Real value : values)
    extreme = p > 0 ? larger(extreme, std::abs(value)) : smaller(extreme, std::abs(value));
  if (std::isinf(p) || extreme == 0 || !std::isfinite(extreme)) return {extreme};
  Real total = 0;
  for (const Real value : values) {
    const Real ratio = std::abs(value) / extreme;
    total += p == 1 ? ratio : (p == 2 ? ratio * ratio : std::exp(p * std::log(ratio)));
  }
  const Real result = extreme * std::pow(total, 1 / p);
  return near(result, sum_accuracy(group.result) * result / std::min<Real>(std::abs(p), 1));
}

Estimate logsumexp_of(const Group& group) {
  if (group.values.empty()) return {};
  Real largest = -infinity;
  for (const Real value : group.values) largest = larger(largest, value);
  if (!std::isfinite(largest)) return {largest};
  Real total = 0;
  for (const Real value : group.values) total += std::exp(value - largest);
  return {largest + std::log(total), sum_accuracy(group.result)};
}

/// Over the observations that two variables share.
struct PairSums {
  Real count = 0;
  Real x_squares = 0;
  Real y_squares = 0;
  Real products = 0;
};

PairSums pair_sums(const Array& x, index_t row, index_t column) {
  const index_t length = x.shape.back();
  // Measured from the first observation, since a mean near 2^64 would have no digits after the point.
  const auto for_each_shared = [&](const auto& function) {
    index_t first = -1;
    for (index_t i = row * length, j = column * length; i < (row + 1) * length; ++i, ++j) {
      if (x.specified[i] == 0 || x.specified[j] == 0) continue;
      if (first < 0) first = i;
      function(x.values[i] - x.values[first], x.values[j] - x.values[first + j - i]);
    }
  };
  PairSums sums;
  Real x_mean = 0;
  Real y_mean = 0;
  for_each_shared([&](Real /*a*/, Real /*b*/) { sums.count += 1; });
  // The second pass takes out the rounding of the first, so that a constant deviates by exactly 0.
  for (int pass = 0; pass < 2; ++pass) {
    Real x_excess = 0;
    Real y_excess = 0;
    for_each_shared([&](Real a, Real b) {
      x_excess += a - x_mean;
      y_excess += b - y_mean;
    });
    x_mean += x_excess / sums.count;
    y_mean += y_excess / sums.count;
  }
  for_each_shared([&](Real a, Real b) {
    sums.x_squares += (a - x_mean) * (a - x_mean);
    sums.y_squares += (b - y_mean) * (b - y_mean);
    sums.products += (a - x_mean) * (b - y_mean);
  });
  return sums;
}

Array for_each_pair(const Array& x, const std::function<Estimate(const PairSums&, DType)>& rule) {
  const DType type = type_of_mean(x.type);
  const index_t variables = x.rank() == 2 ? x.shape[0] : 1;
  std::vector<Estimate> estimates(variables * variables);
  for (index_t row = 0; row < variables; ++row) {
    for (index_t column = row; column < variables; ++column) {
      estimates[row * variables + column] = estimates[column * variables + row] = rule(pair_sums(x, row, column), type);
    }
  }
  Array result(type, Extents(x.rank() == 2 ? 2 : 0, variables));
  for (const Estimate& estimate : estimates) push(result, estimate);
  return result;
}

}  // namespace

Array norm(const Array& x, double p, const ReductionOptions& options) {
  return reduce_by(x, type_of_mean(x.type), options, [p](const Group& group) { return norm_of(group, p); });
}

Array logsumexp(const Array& x, const ReductionOptions& options) {
  return reduce(x, type_of_mean(x.type), options, logsumexp_of);
}

Array average(const Array& x, const Array& weights, const ReductionOptions& options) {
  const DType result = type_of_mean(promoted(x.type, weights.type));
  // 64-bit integers are not rounded.
  const Array values = info(x.type).bytes == 8 ? x : cast(x, compute_type(result));
  const Array spread = cast(broadcast_to(weights, x.shape), compute_type(result));
  // Each group is given the places of its elements.
  Array places(DType::int64, x.shape);
  for (index_t i = 0; i < x.size(); ++i) places.push(values[i] && spread[i] ? Cell(i) : gap);
  return reduce_by(places, result, options, [&](const Group& group) -> Estimate {
    if (group.values.empty()) return {};
    Real products = 0;
    Real total = 0;
    Real product_magnitudes = 0;
    Real weight_magnitudes = 0;
    for (const Real place : group.values) {
      const Real weight = spread.values[static_cast<index_t>(place)];
      const Real product = values.values[static_cast<index_t>(place)] * weight;
      products += product;
      total += weight;
      product_magnitudes += std::abs(product);
      weight_magnitudes += std::abs(weight);
    }
    const Real mean = products / total;
    return near(mean,
                sum_accuracy(result) * (product_magnitudes + std::abs(mean) * weight_magnitudes) / std::abs(total));
  });
}

Array cov(const Array& x, index_t ddof) {
  return for_each_pair(x, [ddof](const PairSums& sums, DType type) -> Estimate {
    const Real divisor = sums.count - static_cast<Real>(ddof);
    if (divisor <= 0) return {};
    return near(sums.products / divisor,
                10 * sum_accuracy(type) * std::sqrt(sums.x_squares * sums.y_squares) / divisor);
  });
}

Array corrcoef(const Array& x) {
  return for_each_pair(x, [](const PairSums& sums, DType type) -> Estimate {
    if (sums.count < 2) return {};
    return {sums.products / std::sqrt(sums.x_squares * sums.y_squares), 10 * sum_accuracy(type)};
  });
}

}  // namespace mt::test::plain
