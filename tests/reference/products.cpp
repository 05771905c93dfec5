#include "reference/products.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "reference/moves.hpp"

namespace mt::test::plain {
namespace {

Extents leading(const Extents& shape, std::size_t dropped) { return {shape.begin(), shape.end() - dropped}; }

Extents broadcast(Extents a, Extents b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (std::size_t i = 0; i < a.size(); ++i) a[i] = a[i] == 1 ? b[i] : a[i];
  return a;
}

/// The place within `shape` of `position`, in a shape `whole` that repeats each of its elements one or more times.
index_t place_within(const Extents& shape, const Position& position, const Extents& whole) {
  index_t place = 0;
  for (std::size_t axis = 0, other = whole.size() - shape.size(); axis < shape.size(); ++axis, ++other) {
    place = place * shape[axis] + position[other] / (whole[other] / shape[axis]);
  }
  return place;
}

struct Sum {
  Real value = 0;
  Real magnitude = 0;
  std::uint64_t low_bits = 0;
  index_t count = 0;

  void add(Real a, Real b) {
    value += a * b;
    magnitude += std::abs(a * b);
    ++count;
  }
};

/// `depth` products, from adjacent elements of `a` and elements of `b` that are `step` apart.
Sum dot(const Array& a, index_t a_first, const Array& b, index_t b_first, index_t step, index_t depth) {
  Sum sum;
  for (index_t k = 0; k < depth; ++k) {
    const Cell x = a[a_first + k];
    const Cell y = b[b_first + k * step];
    if (!x || !y) continue;
    sum.add(*x, *y);
    if (!is_floating_type(a.type) && !is_floating_type(b.type)) {
      sum.low_bits += static_cast<std::uint64_t>(to_wide(*x)) * static_cast<std::uint64_t>(to_wide(*y));
    }
  }
  return sum;
}

Real epsilon(DType type) { return ulp(1, compute_type(type)); }

/// Appends `factor` times a sum whose terms have a relative error of up to `error`.
void push_sum(Array& out, const Sum& sum, Real factor = 1, Real error = 0) {
  if (!is_floating_type(out.type)) return out.push(sum.count == 0 ? gap : Cell(wrapped(sum.low_bits, out.type)));
  out.push(sum.count == 0 ? gap : Cell(sum.value * factor));
  const Real relative = static_cast<Real>(sum.count + 2) * epsilon(out.type) + error;
  const bool is_finite = sum.count > 0 && std::isfinite(sum.value);
  out.slack.push_back(is_finite ? relative * sum.magnitude * factor + ulp(sum.value * factor, out.type) : 0);
}

struct Softmax {
  std::vector<Cell> weights;
  Real error = 0;
};

void normalise(Softmax& softmax) {
  Real peak = -infinity;
  Real total = 0;
  for (const Cell& score : softmax.weights) peak = score && *score > peak ? *score : peak;
  for (const Cell& score : softmax.weights) total += score ? std::exp(*score - peak) : 0;
  for (Cell& score : softmax.weights) {
    if (score) score = std::exp(*score - peak) / total;
  }
}

}  // namespace

Array matmul(Array a, Array b) {
  const bool is_row = a.rank() == 1;
  const bool is_column = b.rank() == 1;
  if (is_row) a.shape.insert(a.shape.begin(), 1);
  if (is_column) b.shape.push_back(1);
  const index_t rows = a.shape.end()[-2];
  const index_t depth = a.shape.back();
  const index_t columns = b.shape.back();
  const Extents batch = broadcast(leading(a.shape, 2), leading(b.shape, 2));
  Extents shape = batch;
  if (!is_row) shape.push_back(rows);
  if (!is_column) shape.push_back(columns);
  Array out(promoted(a.type, b.type), shape);
  Position position(batch.size());
  for (index_t left = product(batch); left > 0; --left, advance(position, batch)) {
    const index_t a_first = place_within(leading(a.shape, 2), position, batch) * rows * depth;
    const index_t b_first = place_within(leading(b.shape, 2), position, batch) * depth * columns;
    for (index_t i = 0; i < rows * columns; ++i) {
      push_sum(out, dot(a, a_first + i / columns * depth, b, b_first + i % columns, columns, depth));
    }
  }
  return out;
}

Array outer(const Array& a, const Array& b) {
  Array out(promoted(a.type, b.type), {a.size(), b.size()});
  for (index_t i = 0; i < a.size() * b.size(); ++i) push_sum(out, dot(a, i / b.size(), b, i % b.size(), 0, 1));
  return out;
}

Array tensordot(const Array& a, const Array& b, const std::vector<int>& a_axes, const std::vector<int>& b_axes) {
  std::vector<int> last_axes(a_axes.size());
  std::iota(last_axes.begin(), last_axes.end(), -static_cast<int>(last_axes.size()));
  const Array left = moveaxis(a, a_axes, last_axes);
  const Array right = moveaxis(b, b_axes, last_axes);
  const Extents rows = leading(left.shape, last_axes.size());
  const Extents columns = leading(right.shape, last_axes.size());
  const index_t depth = product({left.shape.begin() + std::ssize(rows), left.shape.end()});
  Array out(promoted(a.type, b.type), rows);
  out.shape.insert(out.shape.end(), columns.begin(), columns.end());
  for (index_t i = 0; i < product(rows); ++i) {
    for (index_t j = 0; j < product(columns); ++j) push_sum(out, dot(left, i * depth, right, j * depth, 1, depth));
  }
  return out;
}

Array attention(const Array& query, const Array& key, const Array& value, const Attention& options) {
  const index_t queries = query.shape.end()[-2];
  const index_t keys = key.shape.end()[-2];
  const index_t width = key.shape.back();
  const index_t value_width = value.shape.back();
  const Real scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(width)));
  const Extents batch = broadcast(broadcast(leading(query.shape, 2), leading(key.shape, 2)), leading(value.shape, 2));
  Extents rows = batch;
  rows.push_back(queries);
  Extents scores = rows;
  scores.push_back(keys);
  Array out(type_of_mean(query.type), rows);
  out.shape.push_back(value_width);

  Position row(rows.size());
  for (index_t left = product(rows); left > 0; --left, advance(row, rows)) {
    const index_t query_first = place_within(leading(query.shape, 1), row, rows) * width;
    const index_t key_first = place_within(leading(key.shape, 2), row, batch) * keys * width;
    const index_t value_first = place_within(leading(value.shape, 2), row, batch) * keys * value_width;
    const index_t last =
        options.causal == Causal::none ? keys : row.back() + (options.causal == Causal::top_left ? 0 : keys - queries);
    Softmax softmax;
    Position position = row;
    for (position.push_back(0); position.back() < keys; ++position.back()) {
      const auto at = [&](const std::optional<Array>& x, Real absent) {
        return x ? (*x)[place_within(x->shape, position, scores)] : Cell(absent);
      };
      const Sum sum = dot(query, query_first, key, key_first + position.back() * width, 1, width);
      const Cell bias = at(options.bias, 0);
      const bool is_allowed = sum.count > 0 && bias && at(options.mask, 1).value_or(0) != 0 && position.back() <= last;
      const Real score = sum.value * scale + bias.value_or(0);
      softmax.weights.push_back(is_allowed ? Cell(score) : gap);
      if (!is_allowed || !std::isfinite(score)) continue;
      // An error in a score is a relative error in its weight, and again in the total.
      const Real size = static_cast<Real>(width + 4) * sum.magnitude * std::abs(scale) + 4 * std::abs(bias.value_or(0));
      softmax.error = std::max(softmax.error, (2 * size + static_cast<Real>(keys + 8)) * epsilon(out.type));
    }
    normalise(softmax);
    for (index_t column = 0; column < value_width; ++column) {
      Sum sum;
      for (index_t k = 0; k < keys; ++k) {
        const Cell element = value[value_first + k * value_width + column];
        const Cell weight = softmax.weights[k];
        if (weight && element) sum.add(*weight, *element);
      }
      push_sum(out, sum, 1, softmax.error);
    }
  }
  return out;
}

Array partial_conv(const Array& x, const Array& weight, const Geometry& geometry) {
  const Array windows = unfold(x, geometry, gap);
  const index_t depth = windows.shape.end()[-2];
  const index_t blocks = windows.shape.back();
  Extents shape = leading(windows.shape, 2);
  const index_t images = product(shape);
  shape.push_back(weight.shape[0]);
  for (const index_t extent : geometry.blocks()) shape.push_back(extent);
  Array out(type_of_mean(x.type), shape);
  for (index_t row = 0; row < images * weight.shape[0]; ++row) {
    for (index_t block = 0; block < blocks; ++block) {
      const Sum sum = dot(weight, row % weight.shape[0] * depth, windows,
                          row / weight.shape[0] * depth * blocks + block, blocks, depth);
      push_sum(out, sum, static_cast<Real>(depth) / static_cast<Real>(std::max<index_t>(sum.count, 1)));
    }
  }
  return out;
}

}  // namespace mt::test::plain
