// Records of convolve and gaussian_filter. The hint has an entry for each axis: the kernel's extent along it, or 0 if
// it is not filtered. A Gaussian takes the sigma that gives the largest of those extents.
#include "reference/filters.hpp"

#include <algorithm>
#include <cmath>

#include "table/typed.hpp"

namespace mt::test {
namespace {

/// The reference visits each tap of each cell.
constexpr index_t most_products = 40'000;

std::vector<Outline> large_convolutions() {
  return {{{17001}, {{4}}},                   // a series of several boxes
          {{131, 141}, {{3, 2}}},             // boxes with halos along both axes
          {{5, 41, 90}, {{3, 0, 0}}},         // the first axis of a cube
          {{1801, 3}, {{0, 5}}},              // short rows, which are turned
          {{3, 47, 41, 3}, {{0, 2, 3, 0}}}};  // images with colours last
}

std::vector<Outline> large_gaussians() {
  return {{{17001}, {{5}}}, {{131, 141}, {{3, 3}}}, {{601, 3, 4}, {{0, 3, 3}}}, {{5, 5, 5, 5, 5}, {{3, 3, 3, 3, 3}}}};
}

/// The filtered axes, as the call is given them and in increasing order.
struct FilteredAxes {
  std::vector<int> given;
  Extents sorted;
};

FilteredAxes draw_axes(Draw& draw, std::size_t most) {
  FilteredAxes axes;
  if (draw.hint) {
    for (int axis = 0; axis < draw.rank(); ++axis) {
      if (draw.hint->at(axis) > 0) axes.given.push_back(axis);
    }
  } else {
    axes.given = draw.some_axes();
    axes.given.resize(std::min(axes.given.size(), most));
  }
  for (const int axis : axes.given) axes.sorted.push_back(from_start(axis, draw.rank()));
  std::ranges::sort(axes.sorted);
  draw.note("filtered", axes.sorted);
  return axes;
}

/// No share of small whole weights is near these values of `min_weight`, so rounding decides no gap.
FilterOptions draw_options(Draw& draw, std::size_t axes, bool may_ask_for_weight) {
  FilterOptions options{.boundary = {}};
  Extents boundaries(draw.random.chance(0.5) ? 1 : axes);
  for (index_t& boundary : boundaries) boundary = draw.random.pick({0, 0, 1, 2, 3});
  for (const index_t boundary : draw.note("boundary", boundaries)) {
    options.boundary.push_back(static_cast<Boundary>(boundary));
  }
  const index_t millionths = may_ask_for_weight ? draw.random.pick({0, 0, 314'159, 707'107}) : 0;
  options.min_weight = static_cast<double>(draw.note("min_weight", millionths)) / 1e6;
  return options;
}

Trial convolve_trial(Draw& draw, FoldMode mode) {
  const FilteredAxes axes = draw_axes(draw, 5);
  Extents extents;
  for (const index_t axis : axes.sorted) {
    const index_t extent = draw.hint ? draw.hint->at(axis) : draw.random.pick({1, 2, 3, 3, 4, 5, 12});
    const bool is_affordable = draw.hint || extent * product(extents) * product(draw.shape) <= most_products;
    extents.push_back(is_affordable ? extent : 1);
  }
  const bool is_signed = (mode == FoldMode::sum || mode == FoldMode::strict) && draw.random.chance(0.6);
  const FilterOptions options = draw_options(draw, extents.size(), !is_signed);
  const Array x = without_extremes(draw.array());
  Array kernel = draw.array(DType::float64, draw.note("kernel", extents));
  for (Real& weight : kernel.values) {
    if (!std::isfinite(weight) || std::abs(weight) > 8 || std::abs(weight) < 0x1p-10L) weight = 0;
    if (!is_signed) weight = std::abs(weight);
  }
  // A large case is too dear to spend on a kernel with no taps.
  if (draw.hint) std::ranges::fill(kernel.specified, 1);
  return {{x, kernel}, plain::convolve(x, kernel, axes.sorted, mode, options), typed(draw, [=](auto in) {
            return convolve(in[0], Inputs<double>{in.tensors}[1], axes.given, mode, options);
          })};
}

Trial gaussian_trial(Draw& draw) {
  const FilteredAxes axes = draw_axes(draw, 5);
  const int rank = static_cast<int>(axes.sorted.size());
  index_t radius = draw.hint ? std::ranges::max(*draw.hint) / 2 : draw.random.pick({0, 1, 2, 3, 7});
  while (!draw.hint && radius > 1 && product(Extents(rank, 2 * radius + 1)) * product(draw.shape) > most_products) {
    --radius;
  }
  const double sigma = (static_cast<double>(draw.note("radius", radius)) + 0.25) / 4;
  const FilterOptions options = draw_options(draw, rank, true);
  const Array x = without_extremes(draw.array());
  const Array kernel = plain::gaussian_kernel(sigma, rank);
  const std::vector<double> weights(kernel.values.begin(), kernel.values.end());
  return {{x},
          plain::convolve(x, kernel, axes.sorted, FoldMode::mean, options),
          typed(draw, [=](auto in) { return gaussian_filter(in[0], sigma, axes.given, options); }),
          typed(draw, [=, shape = kernel.shape](auto in) {
            const auto product = from_range(shape, weights).to(in.tensors[0].device);
            return convolve(in[0], product, axes.given, FoldMode::mean, options);
          })};
}

void add_convolve(Table& records, const std::string& name, FoldMode mode, std::vector<Outline> large) {
  records.push_back(
      {"convolve " + name, Types::every, std::move(large), [=](Draw& draw) { return convolve_trial(draw, mode); }});
}

}  // namespace

void add_filters(Table& records) {
  // The modes differ only in their last step, so they share out the large cases.
  const std::vector<Outline> large = large_convolutions();
  add_convolve(records, "rescale", FoldMode::rescale, {large[1], large[3]});
  add_convolve(records, "sum", FoldMode::sum, {large[2]});
  add_convolve(records, "mean", FoldMode::mean, {large[4]});
  add_convolve(records, "strict", FoldMode::strict, {large[0]});
  records.push_back({"gaussian_filter", Types::every, large_gaussians(), gaussian_trial});
}

}  // namespace mt::test
