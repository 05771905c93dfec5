// Records of bins, whose hint is their number, of `rankdata`, whose hint is the axis, of `sigma_clip`, whose hint is
// the axes, and of `unique`.
#include "reference/distributions.hpp"

#include <algorithm>
#include <cmath>

#include "table/typed.hpp"

namespace mt::test {
namespace {

/// Of the type of the case, or else doubles. Some are equal to values of `x`, and to each other.
Array draw_edges(Draw& draw, const Array& x) {
  const bool are_alike = draw.random.chance(0.5);
  draw.notes += are_alike ? " edges=alike" : " edges=double";
  const index_t bins = draw.hint ? draw.hint->front() : draw.random.pick({1, 2, 3, 7});
  Array edges = draw.array(are_alike ? x.type : DType::float64, {bins + 1});
  std::ranges::fill(edges.specified, 1);
  for (Real& edge : edges.values) {
    if (x.size() > 0 && draw.random.chance(0.3))
      edge = rounded(x.values[draw.random.between(0, x.size() - 1)], edges.type);
    if (std::isnan(edge)) edge = 0;
  }
  std::ranges::sort(edges.values);
  return edges;
}

template <bool Counts>
Trial draw_bins(Draw& draw) {
  const Array x = draw.array();
  const Array edges = draw_edges(draw, x);
  return {{x, edges}, Counts ? plain::histogram(x, edges) : plain::bin_labels(x, edges), typed(draw, [](auto in) {
            const auto by = [&](const auto& given) {
              return Counts ? histogram(in[0], given) : bin_labels(in[0], given);
            };
            return in.tensors[1].dtype == DType::float64 ? by(Inputs<double>{in.tensors}[1]) : by(in[1]);
          })};
}

Trial draw_unique_values(Draw& draw) {
  const Array x = draw.array();
  return {{x}, plain::unique(x).values, typed(draw, [](auto in) { return unique(in[0]).values; })};
}

Trial draw_unique_counts(Draw& draw) {
  const Array x = draw.array();
  return {{x}, plain::unique(x).counts, typed(draw, [](auto in) { return unique(in[0]).counts; })};
}

Trial draw_rankdata(Draw& draw) {
  draw.fit_rank(1, max_rank);
  const int axis = draw.hint ? static_cast<int>(draw.hint->front()) : draw.axis(draw.rank());
  const Array x = draw.array();
  return {{x}, plain::along(x, axis, DType::float64, plain::rankdata), typed(draw, [=](auto in) {
            return rankdata(in[0], axis);
          })};
}

Trial draw_sigma_clip(Draw& draw) {
  const ReducedAxes reduced = draw.reduced_axes();
  // With such factors no value lies exactly on a bound, where rounding would decide.
  const ClipOptions options{.sigma = draw.random.pick({0.8317, 1.3719, 1.9173, 2.2391}),
                            .max_iterations = draw.note("rounds", draw.random.pick({1, 2, 5})),
                            .robust = draw.note("robust", draw.random.between(0, 1)) != 0};
  draw.notes += " sigma=" + std::to_string(options.sigma);
  const Axes axes = reduced.is_every_axis ? all_axes : Axes(reduced.axes);
  const Array x = without_extremes(draw.array());
  return {{x},
          plain::sigma_clip(x, reduced.axes, options.sigma, options.max_iterations, options.robust),
          typed(draw, [=](auto in) { return sigma_clip(in[0], axes, options); })};
}

}  // namespace

void add_distributions(Table& records) {
  const std::vector<Outline> large_bins = {{{130, 521}, {{100}}},  // a table of many cells
                                           {{66001}, {{5000}}}};   // more bins than a block of a GPU counts by itself
  const Table added = {
      {"bin_labels", Types::every, large_bins, draw_bins<false>},
      {"histogram", Types::every, large_bins, draw_bins<true>},
      {"unique values", Types::every, {{{70, 301}}}, draw_unique_values},
      {"unique counts", Types::every, {{{9001}}}, draw_unique_counts},
      {"rankdata", Types::every, {{{13, 1100}, {{0}}}, {{3, 4500}, {{1}}}}, draw_rankdata},
      {"sigma_clip", Types::every, {{{15, 4400}, {{0}}}, {{9, 40, 11}, {{0, 2}}}}, draw_sigma_clip},
  };
  records.insert(records.end(), added.begin(), added.end());
}

}  // namespace mt::test
