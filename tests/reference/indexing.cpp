#include "reference/indexing.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "reference/elementwise.hpp"

namespace mt::test::plain {
namespace {

index_t place_of(Real index, index_t extent) { return from_start(static_cast<index_t>(index), extent); }

/// `terms` are the element that a mode starts from, if there is one, and then the sources.
Cell joined_integers(const std::vector<Real>& terms, ScatterMode mode, DType type) {
  Wide result = to_wide(terms[0]);
  for (std::size_t i = 1; i < terms.size(); ++i) {
    const Wide term = to_wide(terms[i]);
    if (mode == ScatterMode::div && term == 0) return gap;
    switch (mode) {
      case ScatterMode::sub: result -= term; break;
      case ScatterMode::mul: result = times(result, term); break;
      case ScatterMode::div: result = integer_floor_divide(result, term).value_or(0); break;
      default: result += term;
    }
    if (mode != ScatterMode::mean) result = to_wide(wrapped(result, type));
  }
  if (mode == ScatterMode::mean) result = integer_floor_divide(result, std::ssize(terms)).value_or(0);
  return wrapped(result, type);
}

struct Estimate {
  Real value;
  Real scale;  ///< what rounding errors are relative to
};

Estimate joined_floating(const std::vector<Real>& terms, ScatterMode mode) {
  Real result = terms[0];
  if (mode == ScatterMode::mul || mode == ScatterMode::div) {
    // The exponent is kept apart, as a long product can leave even the range of a long double.
    int exponent = 0;
    for (std::size_t i = 1; i < terms.size(); ++i) {
      int step = 0;
      result = std::frexp(mode == ScatterMode::mul ? result * terms[i] : result / terms[i], &step);
      if (std::isfinite(result)) exponent += step;
    }
    result = std::ldexp(result, exponent);
    return {result, std::abs(result)};
  }
  Real scale = std::abs(result);
  for (std::size_t i = 1; i < terms.size(); ++i) {
    result += mode == ScatterMode::sub ? -terms[i] : terms[i];
    scale += std::abs(terms[i]);
  }
  const Real count = mode == ScatterMode::mean ? static_cast<Real>(terms.size()) : 1;
  return {result / count, scale / count};
}

}  // namespace

Array index_select(const Array& x, int axis, const Array& indices) {
  const index_t along = from_start(axis, x.rank());
  const Extents before(x.shape.begin(), x.shape.begin() + along);
  const Extents after(x.shape.begin() + along + 1, x.shape.end());
  Extents shape = before;
  shape.insert(shape.end(), indices.shape.begin(), indices.shape.end());
  shape.insert(shape.end(), after.begin(), after.end());
  Array result(x.type, shape);
  const index_t extent = x.shape[along];
  const index_t row = product(after);
  for (index_t outer = 0; outer < product(before); ++outer) {
    for (index_t k = 0; k < indices.size(); ++k) {
      const Cell index = indices[k];
      for (index_t i = 0; i < row; ++i)
        result.push(index ? x[(outer * extent + place_of(*index, extent)) * row + i] : gap);
    }
  }
  return result;
}

Array gather(const Array& x, int axis, const Array& indices) {
  const index_t along = from_start(axis, x.rank());
  Position place;
  return tabulate(x.type, indices.shape, [&](const Position& position) {
    const Cell index = indices.at(position);
    if (!index) return index;
    place = position;
    place[along] = place_of(*index, x.shape[along]);
    return x.at(place);
  });
}

Array scatter(const Array& x, int axis, const Array& indices, const Array& source, ScatterMode mode,
              bool include_self) {
  const index_t along = from_start(axis, x.rank());
  Extents strides = row_major_strides(x.shape);
  const index_t step = std::exchange(strides[along], 0);
  const std::vector<index_t> lines = offsets(indices.shape, strides);
  const std::vector<index_t> sources = offsets(indices.shape, row_major_strides(source.shape));

  Array result = x;
  std::vector<std::vector<Real>> arrived(x.size());
  for (index_t k = 0; k < indices.size(); ++k) {
    if (indices.specified[k] == 0) continue;
    const index_t place = lines[k] + place_of(indices.values[k], x.shape[along]) * step;
    if (mode == ScatterMode::update) {
      result.values[place] = source.values[sources[k]];
      result.specified[place] = source.specified[sources[k]];
    } else if (source.specified[sources[k]] != 0) {
      arrived[place].push_back(source.values[sources[k]]);
    }
  }
  if (mode != ScatterMode::update) result.slack.assign(x.size(), 0);
  for (index_t place = 0; place < x.size(); ++place) {
    std::vector<Real>& terms = arrived[place];
    if (terms.empty()) continue;
    if (include_self && x.specified[place] != 0) {
      terms.insert(terms.begin(), x.values[place]);
    } else if (mode == ScatterMode::sub || mode == ScatterMode::div) {
      terms.insert(terms.begin(), mode == ScatterMode::div ? 1 : 0);
    }
    Cell cell;
    if (mode == ScatterMode::min || mode == ScatterMode::max) {
      cell = std::accumulate(terms.begin(), terms.end(), terms[0], mode == ScatterMode::min ? smaller : larger);
    } else if (is_floating_type(x.type)) {
      const auto [value, scale] = joined_floating(terms, mode);
      cell = rounded(value, x.type);
      // One rounding to the type, and one to a double for each term.
      result.slack[place] = ulp(*cell, x.type) + static_cast<Real>(terms.size()) * 0x1p-53L * scale;
    } else {
      cell = joined_integers(terms, mode, x.type);
    }
    result.values[place] = cell.value_or(0);
    result.specified[place] = cell ? 1 : 0;
  }
  return result;
}

}  // namespace mt::test::plain
