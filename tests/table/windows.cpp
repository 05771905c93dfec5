// Records of unfold, fold and pooling. The shape is always that of the image. The hint is {spatial axes, kernel,
// stride, padding, dilation}, or {axis, size, step} for the pair that works along one axis.
#include "reference/windows.hpp"

#include <algorithm>

#include "reference/groups.hpp"
#include "table/typed.hpp"

namespace mt::test {
namespace {

using plain::Geometry;

std::vector<Outline> large_windows() {
  return {{{2, 12001}, {{1, 3, 1, 1, 1}}},         // rows of many pieces
          {{2, 12001}, {{1, 5, 2, 3, 2}}},         // every tap in one stride phase
          {{1, 2, 9, 2501}, {{2, 3, 2, 1, 1}}},    // taps in both phases
          {{1, 7, 4301}, {{2, 2, 3, 0, 1}}},       // cells that no window covers
          {{2, 3, 41, 43}, {{2, 3, 1, 1, 1}}},     // many short rows
          {{1, 270, 37}, {{2, 3, 1, 1, 1}}},       // bands of lines that repeat their runs
          {{1, 21, 45}, {{2, 5, 1, 2, 1}}},        // more runs than are added at once
          {{3, 120, 200}, {{2, 8, 8, 0, 1}}},      // patches that do not overlap
          {{1, 2, 7, 9, 61}, {{3, 3, 1, 2, 2}}}};  // three axes
}

std::vector<Outline> large_axis_windows() {
  return {{{30001}, {{0, 4, 1}}}, {{5, 9001}, {{1, 5, 3}}}, {{3, 11, 1501}, {{1, 3, 2}}}, {{9001, 3}, {{0, 3, 1}}}};
}

Geometry draw_geometry(Draw& draw) {
  Random& random = draw.random;
  draw.fit_rank(2, 5);
  const index_t axes = draw.hint ? draw.hint->at(0) : std::clamp<index_t>(draw.rank() - random.between(1, 2), 1, 3);
  const auto choose = [&](std::size_t entry, std::initializer_list<index_t> choices) {
    return draw.hint ? draw.hint->at(entry) : random.pick(choices);
  };
  Geometry geometry;
  for (auto size = draw.shape.end() - axes; size != draw.shape.end(); ++size) {
    *size = std::max<index_t>(*size, 1);
    index_t kernel = choose(1, {1, 2, 2, 3, axes == 1 ? 5 : 3});
    geometry.stride.push_back(choose(2, {1, 1, 1, 2, 2, 3, 4}));
    geometry.padding.push_back(choose(3, {0, 0, 1, axes < 3 ? 3 : 1}));
    geometry.dilation.push_back(choose(4, {1, 1, 2, 3}));
    while (geometry.dilation.back() * (kernel - 1) >= *size + 2 * geometry.padding.back()) --kernel;
    geometry.kernel.push_back(kernel);
    geometry.size.push_back(*size);
  }
  return geometry;
}

/// One entry for all axes, where they agree.
Shape shortened(const Extents& entries) {
  return std::ranges::count(entries, entries[0]) == std::ssize(entries) ? Shape{entries[0]} : Shape(entries);
}

Window window_of(Draw& draw, const Geometry& geometry) {
  return {draw.note("kernel", geometry.kernel), shortened(draw.note("stride", geometry.stride)),
          shortened(draw.note("padding", geometry.padding)), shortened(draw.note("dilation", geometry.dilation))};
}

struct AxisWindow {
  int axis;
  index_t length;
  index_t size;
  index_t step;
};

AxisWindow draw_axis_window(Draw& draw) {
  draw.fit_rank(1, max_rank - 1);
  const int axis = draw.hint ? static_cast<int>(draw.hint->at(0)) : draw.axis(draw.rank());
  index_t& length = draw.shape[from_start(axis, draw.rank())];
  length = std::max<index_t>(length, 1);
  if (draw.hint) return {axis, length, draw.hint->at(1), draw.hint->at(2)};
  return {axis, draw.note("length", length), draw.note("size", draw.random.between(1, std::min<index_t>(length, 5))),
          draw.note("step", draw.random.pick({1, 1, 2, 3, 6}))};
}

WindowOptions draw_options(Draw& draw) { return {draw.note("min_count", draw.random.pick({0, 1, 1, 1, 2}))}; }

Trial unfold_trial(Draw& draw) {
  const Geometry geometry = draw_geometry(draw);
  const Window window = window_of(draw, geometry);
  const Array x = draw.array();
  const Cell value = draw.random.chance(0.5) ? Cell(draw.number(draw.type)) : gap;
  return {{x}, plain::unfold(x, geometry, value), typed(draw, [=](auto in) {
            return value ? unfold(in[0], window, in.number(*value)) : unfold(in[0], window);
          })};
}

Trial fold_trial(Draw& draw, FoldMode mode) {
  const Geometry geometry = draw_geometry(draw);
  const Window window = window_of(draw, geometry);
  const Shape size = draw.note("size", geometry.size);
  const WindowOptions options = draw_options(draw);
  draw.shape.resize(draw.shape.size() - size.size());
  draw.shape.back() *= product(geometry.kernel);
  draw.shape.push_back(product(geometry.blocks()));
  const Array x = without_extremes(draw.array());
  return {{x}, plain::fold(x, geometry, mode, options.min_count), typed(draw, [=](auto in) {
            return fold(in[0], size, window, mode, options);
          })};
}

Trial unfold_axis_trial(Draw& draw) {
  const AxisWindow window = draw_axis_window(draw);
  const Array x = draw.array();
  return {{x}, plain::unfold_axis(x, window.axis, window.size, window.step), typed(draw, [=](auto in) {
            return unfold_axis(in[0], window.axis, window.size, window.step);
          })};
}

Trial rolling_trial(Draw& draw) {
  draw.fit_rank(1, max_rank - 1);
  const int axis = draw.axis(draw.rank());
  const index_t length = draw.note("length", draw.random.between(1, 6));
  const bool center = draw.note("center", draw.random.between(0, 1)) != 0;
  const Array x = draw.array();
  return {{x}, plain::rolling(x, axis, length, center), typed(draw, [=](auto in) {
            return rolling(in[0], axis, length, {center});
          })};
}

Trial fold_axis_trial(Draw& draw, FoldMode mode) {
  const AxisWindow window = draw_axis_window(draw);
  const WindowOptions options = draw_options(draw);
  draw.shape[from_start(window.axis, draw.rank())] = (window.length - window.size) / window.step + 1;
  draw.shape.push_back(window.size);
  const Array x = without_extremes(draw.array());
  return {
      {x},
      plain::fold_axis(x, window.axis, window.length, window.step, mode, options.min_count),
      typed(draw, [=](auto in) { return fold_axis(in[0], window.axis, window.length, window.step, mode, options); })};
}

std::vector<Outline> large_pools() {
  std::vector<Outline> outlines = large_windows();
  outlines.push_back({{2, 5, 9001}, {{2, 2, 2, 0, 1}}});     // the usual halving
  outlines.push_back({{2, 9001}, {{1, 3, 1500, 9, 1100}}});  // steps that are longer than a tile
  outlines.push_back({{3, 9001}, {{1, 70, 33, 0, 2}}});      // long windows, which the reductions take
  outlines.push_back({{50, 9, 9}, {{2, 9, 9, 0, 1}}});       // and whole images
  return outlines;
}

/// `pool(x, window, options)` is the call, and `reduce(windows, options)` its last part, along axis 1.
template <class Pool, class Reduce>
Trial pool_trial(Draw& draw, plain::Reducer reducer, Pool pool, Reduce reduce) {
  const Geometry geometry = draw_geometry(draw);
  const Window window = window_of(draw, geometry);
  const WindowOptions options = draw_options(draw);
  const bool is_mean = reducer == plain::mean;
  const Array x = is_mean ? without_extremes(draw.array()) : draw.array();
  const Array expected = plain::pool(x, geometry, is_mean ? type_of_mean(x.type) : x.type, options.min_count, reducer);
  const index_t channels = product(Extents(x.shape.begin(), x.shape.end() - std::ssize(geometry.size)));
  const Shape by_tap{channels, product(geometry.kernel), product(geometry.blocks())};
  const Shape pooled = expected.shape;
  return {{x}, expected, typed(draw, [=](auto in) { return pool(in[0], window, options); }), typed(draw, [=](auto in) {
            return reshape(reduce(reshape(unfold(in[0], window), by_tap), ReduceOptions{options.min_count}), pooled);
          })};
}

Trial avg_pool_trial(Draw& draw) {
  return pool_trial(
      draw, plain::mean, [](const auto&... arguments) { return avg_pool(arguments...); },
      [](const auto& windows, ReduceOptions options) { return mean(windows, 1, options); });
}

Trial max_pool_trial(Draw& draw) {
  return pool_trial(
      draw, plain::amax, [](const auto&... arguments) { return max_pool(arguments...); },
      [](const auto& windows, ReduceOptions options) { return amax(windows, 1, options); });
}

void add_folds(Table& records, const std::string& name, FoldMode mode) {
  records.push_back(
      {"fold " + name, Types::every, large_windows(), [=](Draw& draw) { return fold_trial(draw, mode); }});
  records.push_back({"fold_axis " + name, Types::every, large_axis_windows(),
                     [=](Draw& draw) { return fold_axis_trial(draw, mode); }});
}

}  // namespace

void add_windows(Table& records) {
  records.push_back({"unfold", Types::every, large_windows(), unfold_trial});
  records.push_back({"unfold_axis", Types::every, {}, unfold_axis_trial});
  records.push_back({"rolling", Types::every, {}, rolling_trial});
  add_folds(records, "rescale", FoldMode::rescale);
  add_folds(records, "sum", FoldMode::sum);
  add_folds(records, "mean", FoldMode::mean);
  add_folds(records, "strict", FoldMode::strict);
  records.push_back({"avg_pool", Types::every, large_pools(), avg_pool_trial});
  records.push_back({"max_pool", Types::every, large_pools(), max_pool_trial});
}

}  // namespace mt::test
