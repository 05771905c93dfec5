// Records of the reductions of overlapping windows. The shape is that of the tensor before it is unfolded, and the hint
// is {axis, size, step, dilation}. The reference takes each window by itself, so only some of the small cases are made
// large enough for the rolling path.
#include <algorithm>
#include <cmath>

#include "reference/order.hpp"
#include "support/settings.hpp"
#include "table/typed.hpp"

namespace mt::test {
namespace {

using detail::Reduction;

/// Along `axis`, slot `j` of window `i` is cell `i * step + j * dilation`, before either is reversed.
struct Windows {
  int axis;
  index_t size;
  index_t step;
  index_t dilation;
  bool reverses_windows = false;
  bool reverses_slots = false;

  [[nodiscard]] index_t span() const { return (size - 1) * dilation + 1; }
};

Array plain_view(const Array& x, const Windows& windows) {
  Extents shape = x.shape;
  const index_t count = (shape[windows.axis] - windows.span()) / windows.step + 1;
  shape[windows.axis] = count;
  shape.push_back(windows.size);
  Extents strides = row_major_strides(x.shape);
  const index_t cell = strides[windows.axis];
  strides[windows.axis] *= windows.reverses_windows ? -windows.step : windows.step;
  strides.push_back(cell * (windows.reverses_slots ? -windows.dilation : windows.dilation));
  const index_t first =
      (windows.reverses_windows ? (count - 1) * windows.step : 0) + (windows.reverses_slots ? windows.span() - 1 : 0);
  Array view(x.type, shape);
  for (const index_t offset : offsets(shape, strides, first * cell)) {
    view.values.push_back(x.values[offset]);
    view.specified.push_back(x.specified[offset]);
  }
  return view;
}

Tensor library_view(Tensor x, const Windows& windows) {
  x = detail::unfold_axis(std::move(x), windows.axis, windows.span(), windows.step);
  std::vector<Slice> region(x.rank(), range());
  region.back() = range({}, {}, windows.reverses_slots ? -windows.dilation : windows.dilation);
  if (windows.reverses_windows) region[windows.axis] = range({}, {}, -1);
  return detail::slice("slice", std::move(x), region);
}

/// A case that is not given a hint keeps only whether its shape is empty. Its windows have `size` slots or a few more.
std::vector<Windows> draw_windows(Draw& draw, index_t size) {
  Random& random = draw.random;
  std::vector<Windows> all;
  if (draw.hint) {
    for (auto hint = draw.hint->begin(); hint != draw.hint->end(); hint += 4) {
      all.push_back({static_cast<int>(hint[0]), hint[1], hint[2], hint[3]});
    }
    return all;
  }
  const bool is_empty = product(draw.shape) == 0;
  draw.shape = random.pick<Extents>({{}, {}, {3}, {16}, {17}, {2, 3}});
  const index_t step = random.chance(0.15) ? 2 : 1;
  const index_t dilation = random.chance(0.2) ? 3 : 1;
  const auto axis = static_cast<int>(random.between(0, draw.rank()));
  Windows windows{axis, step * random.between(size, size + 6), step, dilation, random.chance(0.2), random.chance(0.2)};
  const index_t count = size * std::max(15 / product(draw.shape) + 1, dilation) + random.between(0, 9);
  if (is_empty) draw.shape.push_back(0);
  draw.shape.insert(draw.shape.begin() + axis, (count - 1) * step + windows.span());
  draw.note("axis, size, step, dilation", {axis, windows.size, step, dilation});
  return {windows};
}

/// `expect(view, options)` is the answer, and `reduce(view, options)` the call.
template <class Expect, class Reduce>
Trial windows_trial(Draw& draw, index_t size, bool is_summed, const Expect& expect, const Reduce& reduce) {
  const std::vector<Windows> all = draw_windows(draw, size);
  plain::ReductionOptions options;
  index_t slots = 1;
  for (const Windows& windows : all) {
    options.axes.push_back(draw.rank() + static_cast<int>(options.axes.size()));
    slots *= windows.size;
  }
  if (!draw.hint && draw.rank() > 1 && draw.random.chance(0.25)) {
    options.axes.push_back(static_cast<int>(draw.note("also reduced", all[0].axis == 0 ? 1 : 0)));
    slots *= draw.shape[options.axes.back()];
    draw.shape[all[0].axis] *= std::min<index_t>(draw.shape[options.axes.back()], 3);
    draw.shape[all[0].axis] = std::max(draw.shape[all[0].axis], all[0].span());
  }
  options.ddof = draw.note("ddof", draw.random.pick({0, 0, 1, 2}));
  options.min_count = draw.note("min_count", draw.random.pick<index_t>({0, 1, 1, 2, slots * 7 / 10}));
  options.keepdims = draw.random.chance(0.3);

  Array x = is_summed ? without_extremes(draw.array()) : draw.array();
  // Otherwise nearly every window would have a NaN, a zero and a value that is not zero.
  const Real usual = draw.type == DType::boolean && draw.random.chance(0.5) ? 0 : 1;
  for (Real& value : x.values) {
    const bool decides = draw.type == DType::boolean || value == 0 || !std::isfinite(value);
    if (decides && !draw.random.chance(3 / static_cast<double>(slots + 1))) value = usual;
  }
  Array view = x;
  for (const Windows& windows : all) view = plain_view(view, windows);
  return {{x}, expect(view, options), [=](std::vector<Tensor>& inputs) {
            Tensor tensor = std::move(inputs[0]);
            for (const Windows& windows : all) tensor = library_view(std::move(tensor), windows);
            return reduce(tensor, options);
          }};
}

struct Statistic {
  const char* name;
  Reduction reduction;
  plain::Reducer reducer;
  DType result;
};

Trial reduction_trial(Draw& draw) {
  const DType real = type_of_mean(draw.type);
  const std::vector<Statistic> choices = {{"count", Reduction::count, plain::count, DType::int64},
                                          {"sum", Reduction::sum, plain::sum, type_of_sum(draw.type)},
                                          {"mean", Reduction::mean, plain::mean, real},
                                          {"var", Reduction::var, plain::var, real},
                                          {"stddev", Reduction::stddev, plain::stddev, real},
                                          {"amin", Reduction::amin, plain::amin, draw.type},
                                          {"amax", Reduction::amax, plain::amax, draw.type},
                                          {"all", Reduction::all, plain::all, DType::boolean},
                                          {"any", Reduction::any, plain::any, DType::boolean}};
  const Statistic statistic = choices[draw.note("statistic", draw.random.between(0, std::ssize(choices) - 1))];
  const bool is_spread = statistic.reducer == plain::var || statistic.reducer == plain::stddev;
  return windows_trial(
      draw, draw.random.chance(0.4) ? 41 : 2, statistic.reducer != plain::amin && statistic.reducer != plain::amax,
      [&](const Array& view, const plain::ReductionOptions& options) {
        return plain::reduce(view, statistic.result, options, statistic.reducer);
      },
      [=](const Tensor& view, const plain::ReductionOptions& options) {
        return detail::reduce(statistic.name, statistic.reduction, view, statistic.result, options.axes,
                              {is_spread ? options.ddof : 0, options.min_count, options.keepdims});
      });
}

Trial quantile_trial(Draw& draw) {
  const index_t thousandths = draw.random.pick<index_t>({0, 500, 500, 1000, draw.random.between(0, 1000)});
  const double q = static_cast<double>(draw.note("1000q", thousandths)) / 1000;
  const DType result = type_of_mean(draw.type);
  // A GPU has no rolling path for quantiles.
  const index_t size = draw.random.chance(0.1) && !device().is_cuda() ? 65 : 2;
  return windows_trial(
      draw, size, false,
      [=](const Array& view, const plain::ReductionOptions& options) { return plain::quantile(view, q, options); },
      [=](const Tensor& view, const plain::ReductionOptions& options) {
        return detail::quantile("quantile", view, result, q, options.axes, {options.min_count, options.keepdims});
      });
}

}  // namespace

void add_rolling(Table& records) {
  const std::vector<Outline> reductions = {
      {{66'001}, {{0, 130, 6, 1}}},              // one series, in stretches on several threads
      {{1500}, {{0, 150, 1, 1}}},                // windows of several chunks
      {{60, 275}, {{0, 37, 1, 1}}},              // lines side by side, in whole strips and a ragged one
      {{30, 2101}, {{0, 18, 1, 1}}},             // strips whose width depends on the number of threads
      {{400, 16}, {{0, 7, 1, 1}}},               // the shortest windows
      {{45, 50}, {{0, 14, 1, 1, 1, 12, 1, 1}}},  // windows over two axes
  };
  const std::vector<Outline> quantiles = {
      {{3001}, {{0, 41, 1, 1}}},                // one series, in pieces on several threads
      {{150, 19}, {{0, 60, 1, 1}}},             // lines side by side, in two groups
      {{140, 12}, {{0, 66, 1, 1, 1, 3, 1, 1}}}  // windows over two axes
  };
  records.push_back({"rolling reductions", Types::every, reductions, reduction_trial});
  records.push_back(
      {"rolling quantiles", Types::every, device().is_cuda() ? std::vector<Outline>{} : quantiles, quantile_trial});
}

}  // namespace mt::test
