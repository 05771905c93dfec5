#include "reference/elementwise.hpp"

#include <algorithm>
#include <cmath>

namespace mt::test::plain {
namespace {

Extents common_shape(Extents a, Extents b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] == 1) a[axis] = b[axis];
  }
  return a;
}

/// For each position of `shape`, the element of `x` that is repeated there.
std::vector<index_t> sources(const Array& x, const Extents& shape) {
  Extents strides = row_major_strides(x.shape);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), shape.size() - strides.size(), 0);
  return offsets(shape, strides);
}

Real converted(Real value, DType from, DType to) {
  if (to == DType::boolean) return value != 0 ? 1 : 0;
  if (is_floating_type(to)) return value;
  if (!is_floating_type(from)) return wrapped(to_wide(value), to);
  if (std::isnan(value)) return 0;
  return wrapped(to_wide(std::clamp(std::trunc(value), info(to).lowest, info(to).highest)), to);
}

}  // namespace

Array broadcast_to(const Array& x, const Extents& shape) {
  Array result(x.type, shape);
  for (const index_t source : sources(x, shape)) result.push(x[source]);
  return result;
}

Array map(DType result, const Array& x, const std::function<Cell(Cell)>& rule) {
  Array mapped(result, x.shape);
  for (index_t i = 0; i < x.size(); ++i) mapped.push(rule(x[i]));
  return mapped;
}

Array map(DType result, const Array& a, const Array& b, const std::function<Cell(Cell, Cell)>& rule) {
  Array mapped(result, common_shape(a.shape, b.shape));
  const auto in_a = sources(a, mapped.shape);
  const auto in_b = sources(b, mapped.shape);
  for (std::size_t i = 0; i < in_a.size(); ++i) mapped.push(rule(a[in_a[i]], b[in_b[i]]));
  return mapped;
}

Array map(DType result, const Array& a, const Array& b, const Array& c,
          const std::function<Cell(Cell, Cell, Cell)>& rule) {
  Array mapped(result, common_shape(common_shape(a.shape, b.shape), c.shape));
  const auto in_a = sources(a, mapped.shape);
  const auto in_b = sources(b, mapped.shape);
  const auto in_c = sources(c, mapped.shape);
  for (std::size_t i = 0; i < in_a.size(); ++i) mapped.push(rule(a[in_a[i]], b[in_b[i]], c[in_c[i]]));
  return mapped;
}

Array within(std::optional<int> ulps, Array expected) {
  if (!ulps || !is_floating_type(expected.type)) return expected;
  // A half result is the `float` result rounded, so an error of a few `float` ulp moves it by one step at most.
  const int steps = compute_type(expected.type) == expected.type ? *ulps : std::min(*ulps, 1);
  for (const Real value : expected.values) expected.slack.push_back(steps * ulp(value, expected.type));
  return expected;
}

Array arithmetic(const Arithmetic& rule, DType common, const Array& a, const Array& b, Cell identity) {
  const DType result = rule.on_integers ? common : type_of_mean(common);
  const DType compute = compute_type(result);
  return within(rule.ulps, map(result, a, b, [&](Cell left, Cell right) -> Cell {
                  if (!left && !right) return gap;
                  if (!left) left = identity;
                  if (!right) right = identity;
                  if (!left || !right) return gap;
                  if (is_floating_type(result)) {
                    const auto operand = [&](Real value) { return static_cast<double>(rounded(value, compute)); };
                    return rounded(rule.on_floating(operand(*left), operand(*right)), compute);
                  }
                  const std::optional<Wide> exact = rule.on_integers(to_wide(*left), to_wide(*right));
                  return exact ? Cell(wrapped(*exact, result)) : gap;
                }));
}

Array compare(const std::function<bool(Real, Real)>& rule, DType common, const Array& a, const Array& b) {
  const DType compute = compute_type(common);
  return map(DType::boolean, a, b, [&](Cell left, Cell right) {
    return left && right ? Cell(rule(rounded(*left, compute), rounded(*right, compute))) : gap;
  });
}

Array cast(const Array& x, DType type) {
  return map(type, x, [&](Cell cell) { return cell ? Cell(converted(*cell, x.type, type)) : gap; });
}

Wide times(Wide a, Wide b) {
  const std::uint64_t low_bits = static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b);
  return low_bits;
}

std::optional<Wide> integer_floor_divide(Wide a, Wide b) {
  const std::optional<Wide> rest = integer_remainder(a, b);
  if (!rest) return gap;
  return (a - *rest) / b;
}

std::optional<Wide> integer_remainder(Wide a, Wide b) {
  if (b == 0) return gap;
  return (a % b + b) % b;
}

std::optional<Wide> integer_fmod(Wide a, Wide b) {
  if (b == 0) return gap;
  return a % b;
}

std::optional<Wide> integer_pow(Wide base, Wide exponent) {
  if (exponent < 0) return gap;
  Wide power = 1;
  for (; exponent > 0; exponent /= 2, base = times(base, base)) {
    if (exponent % 2 == 1) power = times(power, base);
  }
  return power;
}

double floor_divide(double a, double b) {
  if (b == 0) return a / b;
  const Real rest = std::fmod(a, b);
  const bool rounds_down = rest != 0 && (rest < 0) != (b < 0);
  return static_cast<double>(std::round((a - rest) / b) - (rounds_down ? 1 : 0));
}

double remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

Real smaller(Real a, Real b) { return std::isnan(a) || a < b ? a : b; }

Real larger(Real a, Real b) { return std::isnan(a) || a > b ? a : b; }

Cell kleene(Cell a, Cell b, Real decisive) {
  if (a == decisive || b == decisive) return decisive;
  return a && b ? Cell(1 - decisive) : gap;
}

}  // namespace mt::test::plain
