// Records of the quantiles, whose hint is the axes, of sorting, whose hint is the axis and then `k`, and of
// `searchsorted`.
#include "reference/order.hpp"

#include "reference/moves.hpp"
#include "table/typed.hpp"

namespace mt::test {
namespace {

struct QuantileArguments {
  plain::ReductionOptions plainly;
  Axes axes;
  ReduceOptions options;
};

QuantileArguments draw_quantile(Draw& draw) {
  plain::ReductionOptions options;
  const auto [axes, every_axis, length] = draw.reduced_axes();
  options.axes = axes;
  options.min_count = draw.note("min_count", draw.random.pick<index_t>({0, 1, 1, 1, 2, length * 7 / 10}));
  options.keepdims = draw.random.chance(0.3);
  return {options, every_axis ? all_axes : Axes(options.axes), {options.min_count, options.keepdims}};
}

double draw_share(Draw& draw) {
  const index_t thousandths = draw.random.pick<index_t>({0, 250, 1000, draw.random.between(0, 1000), 900});
  return static_cast<double>(draw.note("1000q", thousandths)) / 1000;
}

Trial median_trial(Draw& draw) {
  const QuantileArguments with = draw_quantile(draw);
  const Array x = draw.array();
  return {{x}, plain::quantile(x, 0.5, with.plainly), typed(draw, [=](auto in) {
            return median(in[0], with.axes, with.options);
          })};
}

Trial quantile_trial(Draw& draw) {
  const double q = draw_share(draw);
  const QuantileArguments with = draw_quantile(draw);
  const Array x = draw.array();
  return {{x}, plain::quantile(x, q, with.plainly), typed(draw, [=](auto in) {
            return quantile(in[0], q, with.axes, with.options);
          })};
}

Trial quantiles_trial(Draw& draw) {
  draw.fit_rank(0, max_rank - 1);
  std::vector<double> qs(draw.hint ? 3 : draw.random.between(1, 4));
  for (double& q : qs) q = draw_share(draw);
  const QuantileArguments with = draw_quantile(draw);
  const Array x = draw.array();
  std::vector<Array> parts;
  std::vector<Real> slack;
  for (const double q : qs) {
    parts.push_back(plain::quantile(x, q, with.plainly));
    slack.insert(slack.end(), parts.back().slack.begin(), parts.back().slack.end());
  }
  Array expected = plain::stack(parts, 0);
  expected.slack = slack;
  return {{x}, expected, typed(draw, [=](auto in) { return quantiles(in[0], qs, with.axes, with.options); })};
}

struct SortArguments {
  int axis;
  Order order;
  index_t k;
};

SortArguments draw_sort(Draw& draw, bool is_partial, Array plain::Sorted::* output, Trial& trial) {
  draw.fit_rank(1, max_rank);
  const int axis = draw.hint ? static_cast<int>(draw.hint->front()) : draw.axis(draw.rank());
  const bool descending = draw.note("descending", draw.random.between(0, 1)) != 0;
  index_t k = draw.shape[from_start(axis, draw.rank())];
  if (is_partial) k = draw.note("k", draw.hint ? draw.hint->back() : draw.random.between(0, k));
  trial.inputs.push_back(draw.array());
  trial.expected = plain::sorted(trial.inputs[0], axis, descending, k).*output;
  return {axis, descending ? Order::descending : Order::ascending, k};
}

template <class Function>
Record sorting(const char* name, const std::vector<Outline>& large, bool is_partial, Array plain::Sorted::* output,
               Function function) {
  return {name, Types::every, large, [=](Draw& draw) {
            Trial trial;
            const SortArguments with = draw_sort(draw, is_partial, output, trial);
            trial.call = typed(draw, [=](auto in) { return function(in[0], with); });
            return trial;
          }};
}

Trial searchsorted_trial(Draw& draw) {
  const Array values = draw.array();
  const index_t length = draw.random.pick<index_t>({1, 2, 8, draw.random.between(0, 40)});
  const Array line = plain::sorted(draw.array(draw.type, {length}), 0, false, length).values;
  const Side side = draw.note("right", draw.random.between(0, 1)) != 0 ? Side::right : Side::left;
  return {{values, line}, plain::searchsorted(line, values, side == Side::right), [=](std::vector<Tensor>& in) {
            return detail::searchsorted(in[0].dtype, in[1], in[0], side);
          }};
}

}  // namespace

void add_order(Table& records) {
  const Table added = {
      {"median",
       Types::every,
       {{{15, 4400}, {{0}}},         // a stack of frames
        {{66001}, {{0}}},            // one line on several threads
        {{7, 5, 9, 30}, {{0, 2}}}},  // short lines over axes that cannot be merged
       median_trial},
      {"quantile",
       Types::every,
       {{{1001, 66}, {{0}}},       // strided lines, read in groups
        {{70, 101}, {{1}}},        // the longest network
        {{90, 2, 95}, {{0, 2}}}},  // long lines over axes that cannot be merged
       quantile_trial},
      {"quantiles",
       Types::every,
       {{{15, 4400}, {{0}}},  // sorted in lanes
        {{300, 70}, {{0}}},   // sorted whole
        {{66001}, {{0}}}},    // thinned first, on several threads
       quantiles_trial},
      sorting("sort", {{{13, 5100}, {{0}}}, {{4500, 2}, {{0}}}, {{100001}, {{0}}}, {{3, 300, 9}, {{1}}}}, false,
              &plain::Sorted::values,
              [](const auto& x, const SortArguments& with) { return sort(x, with.axis, with.order); }),
      sorting("argsort", {{{220, 300}, {{1}}}, {{2, 2100}, {{1}}}}, false, &plain::Sorted::positions,
              [](const auto& x, const SortArguments& with) { return argsort(x, with.axis, with.order); }),
      sorting("topk values", {{{3, 2500}, {{1, 50}}}, {{9000}, {{0, 2100}}}}, true, &plain::Sorted::values,
              [](const auto& x, const SortArguments& with) { return topk(x, with.k, with.axis, with.order).values; }),
      sorting("topk indices", {{{66001}, {{0, 700}}}, {{2100, 3}, {{0, 5}}}}, true, &plain::Sorted::positions,
              [](const auto& x, const SortArguments& with) { return topk(x, with.k, with.axis, with.order).indices; }),
      {"searchsorted", Types::every, {{{70, 301}}}, searchsorted_trial},
  };
  records.insert(records.end(), added.begin(), added.end());
}

}  // namespace mt::test
