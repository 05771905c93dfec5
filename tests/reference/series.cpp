#include "reference/series.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

namespace mt::test::plain {
namespace {

using Vector = std::vector<Real>;

constexpr Real epsilon = 0x1p-52L;

Real dot(const Vector& a, const Vector& b) { return std::inner_product(a.begin(), a.end(), b.begin(), Real{0}); }

Real length_of(const Vector& a) { return std::sqrt(dot(a, a)); }

void subtract(Vector& a, Real factor, const Vector& b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] -= factor * b[i];
}

/// The part of column `j` that is orthogonal to all the others, by Gram and Schmidt. Empty if the columns are
/// dependent.
Vector own_part(std::vector<Vector> columns, std::size_t j) {
  std::swap(columns[j], columns.back());
  for (std::size_t next = 0; next < columns.size(); ++next) {
    Vector& column = columns[next];
    const Real before = length_of(column);
    // The second round removes what the first has left by rounding.
    for (int round = 0; round < 2; ++round) {
      for (std::size_t i = 0; i < next; ++i)
        subtract(column, dot(column, columns[i]) / dot(columns[i], columns[i]), columns[i]);
    }
    if (length_of(column) <= 1e-14L * before) return {};
  }
  return columns.back();
}

/// Each coefficient is that of the values on their column's own part alone (Frisch and Waugh).
std::vector<Estimate> least_squares(const std::vector<Vector>& columns, const Vector& values) {
  std::vector<Estimate> results(columns.size());
  std::vector<Vector> parts;
  Real condition = 1;
  for (std::size_t j = 0; j < columns.size(); ++j) {
    parts.push_back(own_part(columns, j));
    if (parts[j].empty()) return results;
    condition = std::max(condition, length_of(columns[j]) / length_of(parts[j]));
  }
  const bool is_finite = std::ranges::all_of(values, [](Real value) { return std::isfinite(value); });
  for (std::size_t j = 0; j < columns.size(); ++j) {
    results[j] = {is_finite ? dot(parts[j], values) / dot(parts[j], parts[j]) : not_a_number,
                  is_finite ? 64 * epsilon * condition * length_of(values) / length_of(parts[j]) : 0};
  }
  return results;
}

}  // namespace

std::vector<Estimate> fill_at_most(const Line& line, index_t limit, bool is_backward) {
  const index_t length = std::ssize(line);
  std::vector<Estimate> results(length);
  Cell latest;
  index_t distance = 0;
  for (index_t done = 0; done < length; ++done) {
    const index_t i = is_backward ? length - 1 - done : done;
    distance = line[i] ? 0 : distance + 1;
    if (line[i]) latest = line[i];
    if (distance <= limit) results[i].value = latest;
  }
  return results;
}

std::vector<Estimate> interpolate(const Line& line, DType result, const Vector& coordinates, index_t max_gap) {
  std::vector<Estimate> results(line.size());
  index_t left = -1;
  Real first = 0;
  for (index_t right = 0; right < std::ssize(line); ++right) {
    const Cell cell = line[right];
    if (!cell) continue;
    const Real last = *cell;
    results[right].value = last;
    for (index_t i = left + 1; left >= 0 && right - left - 1 <= max_gap && i < right; ++i) {
      const Real share = (coordinates[i] - coordinates[left]) / (coordinates[right] - coordinates[left]);
      const Real size = std::abs(first) + std::abs(last);
      results[i] = {(1 - share) * first + share * last,
                    std::isfinite(size) ? 4 * epsilon * size + info(result).smallest : 0};
    }
    left = right;
    first = last;
  }
  return results;
}

std::vector<Estimate> ewm_mean(const Line& line, DType /*result*/, double alpha) {
  std::vector<Estimate> results;
  const Real decay = 1 - Real{alpha};
  Real total = 0;
  Real weights = 0;
  Real magnitudes = 0;
  Real largest = 0;
  // Each step may round the two sums, and those errors fade with them.
  Real total_error = 0;
  Real weight_error = 0;
  for (const Cell& cell : line) {
    if (alpha == 1) {
      results.push_back({cell});
      continue;
    }
    const Real value = cell.value_or(0);
    total = total * decay + value;
    weights = weights * decay + (cell ? 1 : 0);
    magnitudes = magnitudes * decay + std::abs(value);
    largest = std::max(largest, std::abs(value));
    total_error = total_error * decay + 2 * epsilon * magnitudes;
    weight_error = weight_error * decay + 2 * epsilon * weights;
    const Real slack = cell ? (total_error + weight_error * magnitudes / weights) / weights + 0x1p-150L * largest : 0;
    results.push_back(cell ? Estimate{total / weights, slack} : Estimate{});
  }
  return results;
}

std::vector<Estimate> lstsq(const Line& line, const Array& design) {
  const index_t count = design.shape[1];
  std::vector<Vector> columns(count);
  Vector values;
  for (index_t i = 0; i < std::ssize(line); ++i) {
    const Cell cell = line[i];
    const auto flags = design.specified.begin() + i * count;
    if (!cell || std::count(flags, flags + count, 0) > 0) continue;
    values.push_back(*cell);
    for (index_t j = 0; j < count; ++j) columns[j].push_back(design.values[i * count + j]);
  }
  return least_squares(columns, values);
}

std::vector<Estimate> polyfit(const Line& line, const Array& t, index_t degree) {
  Vector places;
  Vector values;
  for (index_t i = 0; i < std::ssize(line); ++i) {
    const Cell cell = line[i];
    if (!cell || !t[i]) continue;
    places.push_back(t.values[i]);
    values.push_back(*cell);
  }
  const std::set<Real> distinct(places.begin(), places.end());
  if (std::ssize(distinct) <= degree) return std::vector<Estimate>(degree + 1);
  const Real centre = (*distinct.begin() + *distinct.rbegin()) / 2;
  std::vector<Vector> columns(degree + 1, Vector(places.size(), 1));
  for (index_t j = 1; j <= degree; ++j) {
    for (std::size_t i = 0; i < places.size(); ++i) columns[j][i] = columns[j - 1][i] * (places[i] - centre);
  }
  const std::vector<Estimate> centred = least_squares(columns, values);
  // The binomial theorem multiplies out each power of `t - centre`.
  std::vector<Estimate> results;
  for (index_t power = degree; power >= 0; --power) {
    Real value = 0;
    Real slack = 0;
    Real factor = 1;
    for (index_t j = power; j <= degree; ++j) {
      value += factor * centred[j].value.value_or(not_a_number);
      slack += std::abs(factor) * centred[j].slack;
      factor *= -centre * static_cast<Real>(j + 1) / static_cast<Real>(j + 1 - power);
    }
    results.push_back({value, slack});
  }
  return results;
}

}  // namespace mt::test::plain
