// The rules of `lstsq` and `polyfit`. A line `v` with the used rows `A` of the design has the coefficients
// `c = (A'A)^-1 A'v` and the residual `r = v - A c`. With `z = (A'A)^-1 dc`, the cotangents are
//
//     dv = A z        dA = r z' - dv c'
//
// Forming A'A would square the condition number, so the columns are made orthogonal instead, by modified Gram-Schmidt,
// for many lines at once. Tensors here are doubles of `[lines, columns, rows]`, or have extent 1 along some of those.
#include <utility>

#include "mt/moments.hpp"
#include "ops/gradients/recorder.hpp"
#include "ops/gradients/rules.hpp"

namespace mt::detail::gradients {
namespace {

struct FitCotangents {
  Tensor values;
  Tensor design;  ///< for each line, if it was asked for
};

Tensor dots(const Tensor& a, const Tensor& b) { return reduced(Reduction::sum, a * b, 2); }

/// `values` has gaps for the rows that are not used. `dc` has the coefficients along its last axis.
FitCotangents pull_lines(const Tensor& design, const Tensor& values, const Tensor& dc, bool wants_design) {
  const index_t columns = design.shape[1];
  // The columns that are left, and each as a combination of the design's. The values go last, and end as the residual.
  Tensor rest = within(design, values);
  Tensor recipes = reshaped(eye(DType::float64, columns, design.device), {1, columns, columns});
  if (wants_design) {
    rest = joined({rest, values}, 1);
    recipes = padded(recipes, 1, 0, 1, Value(0));
  }
  Tensor dv = no_part(values.shape, values);
  Tensor z = no_part(dc.shape, dc);
  for (index_t column = 0; column < columns; ++column) {
    const Tensor first = part(rest, 1, 0, 1);
    const Tensor length = hide_zeros(norm(first, DType::float64, 2, {.keepdims = true}));
    const Tensor unit = first / length;
    const Tensor recipe = part(recipes, 1, 0, 1) / length;
    const Tensor share = dots(recipe, dc);
    dv = plus(std::move(dv), share * unit);
    z = plus(std::move(z), share * recipe);
    const index_t left = rest.shape[1] - 1;
    if (left == 0) break;
    rest = part(std::move(rest), 1, 1, left);
    const Tensor overlaps = dots(rest, unit);
    rest = rest - overlaps * unit;
    recipes = part(std::move(recipes), 1, 1, left) - overlaps * recipe;
  }
  if (!wants_design) return {dv, Tensor()};
  return {dv, rest * transpose(z, 1, 2) + dv * transpose(recipes, 1, 2)};
}

/// The same for a polynomial in `t`. As in the call itself, its variable runs from -1 to 1 over each line's own rows.
FitCotangents pull_polynomials(const Tensor& t, const Tensor& values, const Tensor& dc, bool wants_t) {
  const index_t columns = dc.shape[2];
  const Tensor used = within(t, values);
  const Tensor low = reduced(Reduction::amin, untraced(used), 2) * 0.5;
  const Tensor high = reduced(Reduction::amax, untraced(used), 2) * 0.5;
  const Tensor middle = low + high;
  const Tensor half = hide_where(high - low, equals(low, high));
  const Tensor variable = (used - middle) / half;

  // Each power of the variable, and the cotangent of its coefficient. That follows from the coefficients that the power
  // has as a polynomial in t, the highest first.
  std::vector<Tensor> powers{ones_on(values, DType::float64)};
  Tensor polynomial = as_double(equals(positions(dc, 2), columns - 1));
  std::vector<Tensor> cotangents{dots(polynomial, dc)};
  for (index_t power = 1; power < columns; ++power) {
    powers.push_back(powers.back() * variable);
    polynomial = (padded(part(polynomial, 2, 1, columns - 1), 2, 0, 1, Value(0)) - polynomial * middle) / half;
    cotangents.push_back(dots(polynomial, dc));
  }
  const Tensor design = joined(powers, 1);
  FitCotangents found = pull_lines(design, values, joined(cotangents, 2), wants_t);
  if (!wants_t) return found;
  const Tensor slopes = part(design, 1, 0, columns - 1) * part(positions(design, 1), 1, 1, columns - 1) / half;
  found.design = reduced(Reduction::sum, part(found.design, 1, 1, columns - 1) * slopes, 1);
  return found;
}

using PullLines = FitCotangents (*)(const Tensor& table, const Tensor& values, const Tensor& dc, bool wants_table);

/// `table` has a row for each position along `axis` of the `values`.
Tensor record_fit(const char* call, PullLines pull_some, const Tensor& table, const Tensor& values, std::size_t axis,
                  Tensor y) {
  Recorder recorder(call, {&table, &values});
  Pull pull = [=, table = saved(table), values = saved_if(recorder.wants(0), values)](const Tensor& dy, Cotangents& d) {
    const auto along = static_cast<int>(axis);
    const index_t rows = values.shape[axis];
    const index_t lines = values.size() / rows;
    const auto as_lines = [&](const Tensor& x) { return reshaped(transpose(x, along, -1), {lines, 1, x.shape[axis]}); };
    const Tensor columns = transpose(reshaped(as_double(table), {1, rows, table.size() / rows}), 1, 2);
    const Tensor used = keep_where(as_lines(values), reduced(Reduction::all, mask_of(columns), 1));
    const Tensor dc = as_double(as_lines(dy));
    std::vector<Tensor> of_values;
    for_each_piece(lines, 2 * rows * dc.shape[2], dy.device, [&](index_t first, index_t some) {
      FitCotangents found =
          pull_some(columns, as_double(part(used, 0, first, some)), part(dc, 0, first, some), d.wants(0));
      if (d.wants(0)) d.add(0, transpose(reduced(Reduction::sum, found.design, 0), 1, 2));
      if (d.wants(1)) of_values.push_back(as_type(std::move(found.values), dy.dtype));
    });
    if (d.wants(1)) d.add(1, transpose(reshaped(joined(of_values, 0), transpose(values, along, -1).shape), along, -1));
  };
  return recorder.finish(std::move(y), std::move(pull));
}

}  // namespace

Tensor record_lstsq(const Tensor& design, const Tensor& values, std::size_t axis, Tensor y) {
  return record_fit("lstsq", pull_lines, design, values, axis, std::move(y));
}

Tensor record_polyfit(const Tensor& t, const Tensor& values, std::size_t axis, Tensor y) {
  // A constant does not depend on t.
  const Tensor table = y.shape[axis] == 1 ? untraced(t) : t;
  return record_fit("polyfit", pull_polynomials, table, values, axis, std::move(y));
}

}  // namespace mt::detail::gradients
