// Records of filling with a limit, interpolation, exponential smoothing and fits. The hint is the axis.
#include "reference/series.hpp"

#include <algorithm>
#include <cmath>

#include "table/typed.hpp"

namespace mt::test {
namespace {

std::vector<Outline> large_series() {
  return {{{70001}, {{0}}},        // one long line, in many blocks or chunks
          {{130, 521}, {{1}}},     // many rows
          {{131, 530}, {{0}}},     // columns, in several tiles
          {{3001, 5}, {{1}}},      // very short rows
          {{22001, 3}, {{0}}},     // a few very long columns
          {{5, 140, 21}, {{1}}}};  // lines on both sides
}

std::vector<Outline> large_fits() {
  return {{{66001}, {{0}}},     // one line in all the lanes, and in chunks
          {{2101, 35}, {{0}}},  // lines side by side, in chunks
          {{300, 70}, {{1}}},   // many tiles
          {{5, 40, 21}, {{1}}}};
}

struct Along {
  int axis;
  index_t length;
};

Along draw_axis(Draw& draw) {
  draw.fit_rank(1, max_rank);
  const int axis = draw.hint ? static_cast<int>(draw.hint->front()) : draw.axis(draw.rank());
  return {axis, draw.shape[from_start(axis, draw.rank())]};
}

index_t draw_limit(Draw& draw, const char* name, index_t length) {
  return draw.note(name, draw.random.pick<index_t>({0, 1, 1, 2, 3, length / 8, length / 2, length}));
}

template <bool IsBackward>
Trial draw_fill(Draw& draw) {
  const Along along = draw_axis(draw);
  const index_t limit = draw_limit(draw, "limit", along.length);
  const Array x = draw.array();
  const auto rule = [&](const plain::Line& line, DType /*result*/) {
    return plain::fill_at_most(line, limit, IsBackward);
  };
  return {{x}, plain::along(x, along.axis, x.type, rule), typed(draw, [=](auto in) {
            return IsBackward ? fill_backward_at_most(in[0], along.axis, limit)
                              : fill_forward_at_most(in[0], along.axis, limit);
          })};
}

template <bool HasCoordinates>
Trial draw_interpolate(Draw& draw) {
  const Along along = draw_axis(draw);
  std::optional<index_t> max_gap;
  if (draw.random.chance(0.4)) max_gap = draw_limit(draw, "max_gap", along.length);
  Real place = HasCoordinates ? 1958 : 0;
  const Array coordinates = tabulate(DType::float64, {along.length}, [&](const Position&) {
    return place += HasCoordinates ? 0.01 + draw.random.uniform() : 1;
  });
  const Array x = draw.array();
  const auto rule = [&](const plain::Line& line, DType result) {
    return plain::interpolate(line, result, coordinates.values, max_gap.value_or(along.length));
  };
  Trial trial{{x}, plain::along(x, along.axis, type_of_mean(x.type), rule), typed(draw, [=](auto in) {
                InterpolateOptions options{.max_gap = max_gap};
                if (HasCoordinates) options.coordinates = Inputs<double>{in.tensors}[1];
                return interpolate(in[0], along.axis, options);
              })};
  if (HasCoordinates) trial.inputs.push_back(coordinates);
  return trial;
}

Trial draw_ewm_mean(Draw& draw) {
  const Along along = draw_axis(draw);
  const double alpha = draw.random.pick({1.0, 0.999, 0.5, 0.5, 0.1, 0.1, 0.003, 1e-20});
  draw.notes += " alpha=" + std::to_string(alpha);
  const Array x = draw.array();
  const auto rule = [&](const plain::Line& line, DType result) { return plain::ewm_mean(line, result, alpha); };
  return {{x}, plain::along(x, along.axis, type_of_mean(x.type), rule), typed(draw, [=](auto in) {
            return ewm_mean(in[0], along.axis, alpha);
          })};
}

/// Whole numbers from `least` to `most`, as doubles or as `int16`, and at times with a few gaps.
Array draw_design(Draw& draw, const Extents& shape, index_t least, index_t most) {
  const double share_of_gaps = draw.random.pick({0.0, 0.0, 0.05});
  return tabulate(draw.random.chance(0.7) ? DType::float64 : DType::int16, shape, [&](const Position&) {
    return draw.random.chance(share_of_gaps) ? gap : Cell(draw.random.between(least, most));
  });
}

/// Calls `function(design, y)` with both in their own types.
template <class Function>
Call with_design(const Draw& draw, DType design, Function function) {
  return typed(draw, [=](auto in) {
    if (design == DType::float64) return function(Inputs<double>{in.tensors}[1], in[0]);
    return function(Inputs<std::int16_t>{in.tensors}[1], in[0]);
  });
}

Trial draw_lstsq(Draw& draw) {
  const Along along = draw_axis(draw);
  const index_t most_columns = draw.random.chance(0.1) ? 6 : std::min<index_t>(along.length, 3);
  const index_t columns = draw.random.between(std::min<index_t>(most_columns, 1), most_columns);
  // With so few different values, the rows of a line are often dependent.
  const Array design = draw_design(draw, {along.length, columns}, -1, 2);
  const Array y = without_extremes(draw.array());
  const auto rule = [&](const plain::Line& line, DType /*result*/) { return plain::lstsq(line, design); };
  return {{y, design},
          plain::along(y, along.axis, type_of_mean(y.type), rule),
          with_design(draw, design.type, [=](const auto& a, const auto& b) { return lstsq(a, b, along.axis); })};
}

Trial draw_polyfit(Draw& draw) {
  const Along along = draw_axis(draw);
  const index_t degree = draw.note("degree", draw.random.between(0, std::min<index_t>(along.length, 3)));
  // The coefficients for years would overflow a half type.
  const index_t first = info(type_of_mean(draw.type)).bytes > 2 ? draw.random.pick({-2, 1958}) : -2;
  const Array t = draw_design(draw, {along.length}, first, first + draw.random.pick({4, 43}));
  const Array y = without_extremes(draw.array());
  const auto rule = [&](const plain::Line& line, DType /*result*/) { return plain::polyfit(line, t, degree); };
  return {{y, t},
          plain::along(y, along.axis, type_of_mean(y.type), rule),
          with_design(draw, t.type, [=](const auto& a, const auto& b) { return polyfit(a, b, degree, along.axis); })};
}

}  // namespace

void add_series(Table& records) {
  // These are made of two fills and a comparison, whose paths have their own cases.
  const std::vector<Outline> large_fills = {{{330, 421}, {{0}}}};
  const Table added = {
      {"fill_forward_at_most", Types::every, large_fills, draw_fill<false>},
      {"fill_backward_at_most", Types::every, large_fills, draw_fill<true>},
      {"interpolate", Types::every, large_series(), draw_interpolate<false>},
      {"interpolate by coordinates", Types::every, {{{4201, 9}, {{0}}}}, draw_interpolate<true>},
      {"ewm_mean", Types::every, large_series(), draw_ewm_mean},
  };
  records.insert(records.end(), added.begin(), added.end());
}

void add_fits(Table& records) {
  records.push_back({"lstsq", Types::every, large_fits(), draw_lstsq});
  records.push_back({"polyfit", Types::every, large_fits(), draw_polyfit});
}

}  // namespace mt::test
