#include "reference/scans.hpp"

#include <algorithm>
#include <cmath>

#include "reference/elementwise.hpp"

namespace mt::test::plain {
namespace {

/// `next(value)` for each specified value in turn, and a gap for each gap.
template <class Next>
std::vector<Estimate> over_values(const Line& line, Next next) {
  std::vector<Estimate> results;
  for (const Cell& cell : line) results.push_back(cell ? next(*cell) : Estimate{});
  return results;
}

std::vector<Estimate> running_extreme(const Line& line, Real sign) {
  Cell best;
  return over_values(line, [&](Real value) {
    if (!best || std::isnan(value) || sign * value > sign * *best) best = value;
    return Estimate{best};
  });
}

/// The largest value, and the sum of the exponentials of each value less that.
struct Shifted {
  Real largest = -infinity;
  Real total = 0;

  explicit Shifted(const Line& line) {
    for (const Cell& cell : line) largest = std::max(largest, cell.value_or(-infinity));
    for (const Cell& cell : line) total += cell ? std::exp(*cell - largest) : 0;
  }
};

/// The error of a logarithm of softmax: that of the sum, and the rounding of the distance from the largest value.
Real logit_slack(Real distance, DType result) {
  return sum_accuracy(result) + (std::isfinite(distance) ? ulp(distance, compute_type(result)) : 0);
}

}  // namespace

Array along(const Array& x, int axis, DType result, const LineRule& rule) {
  const index_t position = from_start(axis, x.rank());
  Extents lines = x.shape;
  lines[position] = 1;
  Extents shape = x.shape;
  shape[position] = std::ssize(rule(Line(x.shape[position]), result));
  const Extents strides = row_major_strides(x.shape);
  const Extents out_strides = row_major_strides(shape);
  const std::vector<index_t> starts = offsets(lines, strides);
  const std::vector<index_t> out_starts = offsets(lines, out_strides);

  std::vector<Estimate> estimates(product(shape));
  Line line(x.shape[position]);
  for (std::size_t i = 0; i < starts.size(); ++i) {
    for (index_t k = 0; k < std::ssize(line); ++k) line[k] = x[starts[i] + k * strides[position]];
    const std::vector<Estimate> results = rule(line, result);
    for (index_t k = 0; k < std::ssize(results); ++k) estimates[out_starts[i] + k * out_strides[position]] = results[k];
  }
  Array output(result, shape);
  for (const Estimate& estimate : estimates) push(output, estimate);
  if (std::ranges::all_of(output.slack, [](Real slack) { return slack == 0; })) output.slack.clear();
  return output;
}

std::vector<Estimate> cumsum(const Line& line, DType result) {
  if (!is_floating_type(result)) {
    Wide total = 0;
    return over_values(line, [&](Real value) { return Estimate{wrapped(total += to_wide(value), result)}; });
  }
  Real total = -0.0;
  Real magnitudes = 0;
  Real roundings = 0;
  return over_values(line, [&](Real value) {
    total += value;
    magnitudes += std::abs(value);
    roundings += 0x1p-53L;
    return Estimate{total, std::max(sum_accuracy(result), roundings) * magnitudes};
  });
}

std::vector<Estimate> cumprod(const Line& line, DType result) {
  if (!is_floating_type(result)) {
    Wide total = 1;
    return over_values(line, [&](Real value) {
      total = times(total, to_wide(value));
      return Estimate{wrapped(total, result)};
    });
  }
  Real total = 1;
  Real roundings = 0;
  return over_values(line, [&](Real value) {
    total *= value;
    roundings += 0x1p-53L;
    return Estimate{total, std::isfinite(total) ? roundings * std::abs(total) : 0};
  });
}

std::vector<Estimate> cummin(const Line& line, DType /*result*/) { return running_extreme(line, -1); }

std::vector<Estimate> cummax(const Line& line, DType /*result*/) { return running_extreme(line, 1); }

std::vector<Estimate> diff(const Line& line, DType result) {
  std::vector<Estimate> results;
  for (std::size_t i = 1; i < line.size(); ++i) {
    const Cell earlier = line[i - 1];
    const Cell later = line[i];
    if (!earlier || !later) {
      results.emplace_back();
    } else if (is_floating_type(result)) {
      results.push_back({rounded(static_cast<double>(*later) - static_cast<double>(*earlier), compute_type(result))});
    } else {
      results.push_back({wrapped(to_wide(*later) - to_wide(*earlier), result)});
    }
  }
  return results;
}

std::vector<Estimate> fill_forward(const Line& line, DType /*result*/) {
  std::vector<Estimate> results;
  for (const Cell& cell : line) results.push_back(cell || results.empty() ? Estimate{cell} : results.back());
  return results;
}

std::vector<Estimate> fill_backward(const Line& line, DType result) {
  const std::vector<Estimate> reversed = fill_forward({line.rbegin(), line.rend()}, result);
  return {reversed.rbegin(), reversed.rend()};
}

std::vector<Estimate> softmax(const Line& line, DType result) {
  const Shifted shifted(line);
  return over_values(line, [&](Real value) {
    const Real share = std::exp(value - shifted.largest) / shifted.total;
    return Estimate{share, share > 0 ? share * logit_slack(value - shifted.largest, result) : 0};
  });
}

std::vector<Estimate> log_softmax(const Line& line, DType result) {
  const Shifted shifted(line);
  const Real logarithm = std::log(shifted.total);
  return over_values(line, [&](Real value) {
    const Real answer = value - shifted.largest - logarithm;
    return Estimate{answer, logit_slack(answer, result)};
  });
}

}  // namespace mt::test::plain
