#include "reference/sampling.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "reference/order.hpp"

namespace mt::test::plain {
namespace {

/// Calls `function(start, step, length)` for each line, in row-major order.
void for_each_line(const Array& x, int axis, const std::function<void(index_t, index_t, index_t)>& function) {
  const index_t along = from_start(axis, x.rank());
  const Extents strides = row_major_strides(x.shape);
  Extents kept = x.shape;
  kept[along] = 1;
  for (const index_t start : offsets(kept, strides)) function(start, strides[along], x.shape[along]);
}

/// Keeps `how_many(values)` of each line, given its values in descending order.
Array keep_first(const Array& x, int axis, const std::function<index_t(const std::vector<Real>&)>& how_many) {
  const Sorted order = sorted(x, axis, true, x.shape[from_start(axis, x.rank())]);
  Array result = x;
  for_each_line(x, axis, [&](index_t start, index_t step, index_t length) {
    std::vector<Real> values;
    for (index_t i = 0; i < length && order.values[start + i * step]; ++i) {
      values.push_back(order.values.values[start + i * step]);
    }
    for (index_t rank = values.empty() ? 0 : how_many(values); rank < std::ssize(values); ++rank) {
      result.specified[start + static_cast<index_t>(order.positions.values[start + rank * step]) * step] = 0;
    }
  });
  return result;
}

}  // namespace

Array keep_top_k(const Array& x, index_t k, int axis) {
  return keep_first(x, axis, [k](const std::vector<Real>& /*values*/) { return k; });
}

Array keep_top_p(const Array& x, Real p, int axis, Real& margin) {
  return keep_first(x, axis, [&](const std::vector<Real>& values) {
    if (p == 1 || !std::isfinite(values.front())) return std::ssize(values);
    const auto weight = [&](Real value) { return std::exp(static_cast<double>(value - values.front())); };
    Real total = 0;
    for (const Real value : values) total += weight(value);
    Real mass = 0;
    index_t count = 0;
    do {
      mass += weight(values[count++]) / total;
      margin = std::min(margin, p == 0 ? 1 : std::abs(mass - p));
    } while (mass < p && count < std::ssize(values));
    return count;
  });
}

Array sample(const Array& weights, const Array& uniforms, int axis, Real& margin) {
  Array result(DType::int64, uniforms.shape);
  for_each_line(weights, axis, [&](index_t start, index_t step, index_t length) {
    const auto weight = [&](index_t i) { return weights[start + i * step].value_or(0); };
    const Cell uniform = uniforms[result.size()];
    Real total = 0;
    for (index_t i = 0; i < length; ++i) total += weight(i);
    Real so_far = 0;
    for (index_t i = 0; uniform && i < length; ++i) {
      if (weight(i) == 0) continue;
      so_far += weight(i);
      margin = std::min(margin, std::abs(so_far / total - *uniform));
      if (so_far / total > *uniform) return result.push(i);
    }
    result.push(gap);
  });
  return result;
}

}  // namespace mt::test::plain
