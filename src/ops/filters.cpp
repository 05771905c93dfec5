// convolve and gaussian_filter. Each turns its kernel into lists of taps on the host, for one `FilterJob`.
#include "mt/filters.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "backend/filter_job.hpp"
#include "core/dtype.hpp"
#include "math/elementary/floating.hpp"
#include "mt/create.hpp"
#include "ops/arguments.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/planes.hpp"
#include "ops/runtime.hpp"
#include "ops/steps.hpp"

namespace mt::detail {
namespace {

/// Each of a Gaussian's weights is computed, even where the axis is far shorter. This many take about a second.
constexpr double largest_sigma = 1e7;

struct FilteredAxis {
  int axis;  ///< of the job
  index_t extent;
  Boundary boundary;

  /// An offset no larger than the extent that reads the same cells as `offset`, or none if that reads only gaps.
  [[nodiscard]] std::optional<index_t> shortened(index_t offset) const {
    if (std::abs(offset) < extent) return offset;
    switch (boundary) {
      case Boundary::gaps: return std::nullopt;
      case Boundary::wrap: return offset % extent;
      case Boundary::reflect: return (offset % (2 * extent) + 3 * extent) % (2 * extent) - extent;
      case Boundary::nearest: return std::clamp(offset, 1 - extent, extent - 1);
    }
    unhandled(boundary);
  }

  [[nodiscard]] FilterEdges edges() const {
    switch (boundary) {
      case Boundary::gaps: return {};
      case Boundary::wrap: return {{extent, 1}, {-extent, 1}};
      case Boundary::reflect: return {{-1, -1}, {2 * extent - 1, -1}};
      case Boundary::nearest: return {{0, 0}, {extent - 1, 0}};
    }
    unhandled(boundary);
  }
};

/// The checked arguments that both calls share.
struct Filter {
  Frame frame;
  Shape strides;                   ///< of the result, which lies in memory as the input does
  std::vector<std::size_t> order;  ///< the axes from the outermost in that memory, which is how the job has them
  std::vector<FilteredAxis> axes;  ///< in the caller's increasing order
  double min_weight;
};

/// A kernel, as the job takes it.
struct Weights {
  std::vector<FilterPass> passes;
  int exponent = 0;  ///< of the power of two that the weights were multiplied by
  double total = 0;  ///< of the shares, even of taps that were left out because they read only gaps
  index_t count = 0;
  bool has_center = false;  ///< whether a cell is one of its own taps
};

Filter checked_filter(const char* call, const Tensor& x, const Axes& axes, const FilterOptions& options) {
  const AxisSet chosen = resolve_set(call, axes, x.shape);
  const std::vector<Boundary>& boundaries = options.boundary;
  if (boundaries.size() != 1 && boundaries.size() != chosen.count()) {
    fail<ShapeError>(call, "there are ", boundaries.size(), " boundaries for ", chosen.count(),
                     " axes; give one for all, or one for each");
  }
  for (const Boundary boundary : boundaries) check_enumerator(call, "a Boundary", boundary, Boundary::nearest);
  check_share(call, "min_weight", options.min_weight);

  Filter filter{frame_of(call, x), result_strides(x.shape, std::span(&x.data.strides, 1)), {}, {}, options.min_weight};
  filter.order.resize(x.shape.size());
  std::iota(filter.order.begin(), filter.order.end(), 0);
  std::ranges::sort(filter.order, std::greater{}, [&](std::size_t axis) {
    return std::pair(x.shape[axis] == 1 ? max_elements : filter.strides[axis], axis);
  });
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (!chosen[axis]) continue;
    const auto place = static_cast<int>(std::ranges::find(filter.order, axis) - filter.order.begin());
    filter.axes.push_back({place, x.shape[axis], boundaries[boundaries.size() == 1 ? 0 : filter.axes.size()]});
  }
  return filter;
}

math::PowerOfTwo power_of_two(int exponent) {
  return {std::ldexp(1.0, exponent / 2), std::ldexp(1.0, exponent - exponent / 2)};
}

math::FilterRule rule_for(const Weights& weights, FoldMode mode, double min_weight) {
  // N and W are both rounded sums, and a cell whose true share is exactly `min_weight` must stay.
  const double rounding = static_cast<double>(2 * weights.count + 4) * std::numeric_limits<double>::epsilon();
  const double least = std::max(min_weight * weights.total * (1 - rounding), math::smallest_normal<double>);
  const int exponent = mode == FoldMode::mean ? 0 : -weights.exponent;
  return {.mode = mode,
          .total = weights.total,
          .least = mode == FoldMode::strict ? weights.total : least,
          .low_unit = power_of_two(exponent),
          .high_unit = power_of_two(exponent + math::filter_high_exponent)};
}

/// For a tensor that is not empty.
Tensor run(const Filter& filter, const Tensor& x, Weights weights, FoldMode mode) {
  const Frame& frame = filter.frame;
  const DType result = real_type(x.dtype);
  if (is_all_false(x.mask) || weights.passes[0].taps() == 0) {
    return unspecified(frame.call, result, frame.shape, frame.device);
  }
  const auto ordered = [&](const Shape& values) {
    Shape entries;
    for (const std::size_t axis : filter.order) entries.push_back(values[axis]);
    return entries.empty() ? Shape{1} : entries;
  };
  const bool one_tap_is_enough = mode != FoldMode::strict && filter.min_weight == 0;
  const bool edges_make_gaps = std::ranges::count(filter.axes, Boundary::gaps, &FilteredAxis::boundary) > 0 &&
                               !(one_tap_is_enough && weights.has_center);
  Plane data = frame.allocate(result, filter.strides);
  Plane mask =
      is_all_true(x.mask) && !edges_make_gaps ? frame.all_true() : frame.allocate(DType::boolean, filter.strides);
  const math::FilterRule rule = rule_for(weights, mode, filter.min_weight);
  FilterJob job{.call = frame.call,
                .shape = ordered(frame.shape),
                .edges = std::vector<FilterEdges>(std::max(x.rank(), 1)),
                .data = source_of(x.data, x.dtype),
                .mask = source_of(x.mask, DType::boolean),
                .data_strides = ordered(x.data.strides),
                .mask_strides = ordered(x.mask.strides),
                .passes = std::move(weights.passes),
                .rule = rule,
                .out = {data.pointer(), result},
                .out_mask = reinterpret_cast<bool*>(mask.pointer())};
  for (const FilteredAxis& axis : filter.axes) job.edges[axis.axis] = axis.edges();
  frame.backend().filter(job);
  return frame.tensor(result, std::move(data), std::move(mask));
}

/// The largest magnitude. Throws unless every weight suits the mode.
double checked_largest(const Filter& filter, std::span<const double> kernel, FoldMode mode) {
  const bool uses_total = mode == FoldMode::rescale || mode == FoldMode::mean || filter.min_weight > 0;
  double largest = 0;
  for (const double weight : kernel) {
    if (!std::isfinite(weight)) {
      fail<ValueError>(filter.frame.call, "the kernel has the weight ", weight, ", but weights must be finite");
    }
    if (weight < 0 && uses_total) {
      fail<ValueError>(filter.frame.call, "the kernel has the negative weight ", weight,
                       ", which needs FoldMode::strict or FoldMode::sum, and no min_weight");
    }
    largest = std::max(largest, std::abs(weight));
  }
  return largest;
}

/// One pass, from a row-major kernel of that shape.
Weights kernel_weights(const Filter& filter, std::span<const double> kernel, const Shape& shape, double largest,
                       FoldMode mode) {
  Weights weights{.passes = {{}},
                  .exponent = largest == 0 ? 0 : math::filter_weight_exponent - 1 - std::ilogb(largest)};
  FilterPass& pass = weights.passes[0];
  for (const FilteredAxis& axis : filter.axes) pass.axes.push_back(axis.axis);
  const Shape strides = row_major_strides(shape);
  // The kernel is flipped, so going backward reads the cells in their order.
  for (index_t index = std::ssize(kernel); index-- > 0;) {
    if (kernel[index] == 0) continue;
    const double size = std::max(std::ldexp(std::abs(kernel[index]), weights.exponent), math::smallest_normal<double>);
    // Counting the taps misses no gap, however little its weight.
    const double share = mode == FoldMode::strict ? 1 : size;
    weights.total += share;
    ++weights.count;
    Shape offsets;
    for (std::size_t i = 0; i < shape.size(); ++i) {
      const auto offset = filter.axes[i].shortened(shape[i] / 2 - index / strides[i] % shape[i]);
      if (offset) offsets.push_back(*offset);
    }
    if (offsets.size() < shape.size()) continue;
    weights.has_center |= std::ranges::count(offsets, 0) == std::ssize(offsets);
    pass.offsets.insert(pass.offsets.end(), offsets.begin(), offsets.end());
    pass.weights.push_back(std::copysign(size, kernel[index]));
    pass.shares.push_back(share);
  }
  return weights;
}

// NOLINTNEXTLINE(bugprone-incorrect-roundings): SciPy's formula, and sigma is not negative
index_t gaussian_radius(double sigma) { return static_cast<index_t>(4 * sigma + 0.5); }

/// Weights that add up to `total`. Taps that read the same cells become one, so the axis limits their number.
FilterPass gaussian_pass(const FilteredAxis& axis, double sigma, index_t radius, double total) {
  const index_t reach = std::min(radius, axis.extent);
  std::vector<double> merged(2 * reach + 1);
  double sum = 0;
  for (index_t offset = -radius; offset <= radius; ++offset) {
    const double deviations = static_cast<double>(offset) / sigma;
    const double weight = std::exp(-0.5 * deviations * deviations);
    sum += weight;
    if (const auto shortened = axis.shortened(offset)) merged[*shortened + reach] += weight;
  }
  FilterPass pass{.axes = {axis.axis}, .offsets = {}, .weights = {}, .shares = {}};
  for (index_t offset = -reach; offset <= reach; ++offset) {
    if (merged[offset + reach] == 0) continue;
    pass.offsets.push_back(offset);
    pass.weights.push_back(merged[offset + reach] / sum * total);
  }
  pass.shares = pass.weights;
  return pass;
}

Weights gaussian_weights(const Filter& filter, double sigma) {
  Weights weights{.passes = {}, .exponent = math::filter_weight_exponent - 1, .has_center = true};
  weights.total = std::ldexp(1.0, weights.exponent);
  const index_t radius = gaussian_radius(sigma);
  std::vector<FilteredAxis> axes = radius == 0 ? std::vector<FilteredAxis>{} : filter.axes;
  std::ranges::sort(axes, std::greater{}, &FilteredAxis::axis);
  for (const FilteredAxis& axis : axes) {
    weights.passes.push_back(gaussian_pass(axis, sigma, radius, weights.passes.empty() ? weights.total : 1));
    weights.count += 2 * radius + 1;
  }
  if (axes.empty())
    weights.passes = {{.axes = {}, .offsets = {}, .weights = {weights.total}, .shares = {weights.total}}};
  return weights;
}

/// Checked arguments, as the rule for gradients takes them.
gradients::Convolution as_convolution(const char* call, Tensor kernel, const Tensor& x, const Axes& axes,
                                      const FilterOptions& options) {
  gradients::Convolution whole{
      .kernel = std::move(kernel), .axes = axes_in(resolve_set(call, axes, x.shape)), .boundaries = options.boundary};
  if (options.boundary.size() == 1) whole.boundaries.assign(whole.axes.size(), options.boundary[0]);
  return whole;
}

/// One for each axis.
std::vector<gradients::Convolution> gaussian_convolutions(const char* call, const Tensor& x, double sigma,
                                                          const Axes& axes, const FilterOptions& options) {
  const gradients::Convolution whole = as_convolution(call, Tensor(), x, axes, options);
  const index_t radius = gaussian_radius(sigma);
  std::vector<gradients::Convolution> passes;
  for (std::size_t i = 0; radius > 0 && i < whole.axes.size(); ++i) {
    const FilteredAxis axis{whole.axes[i], x.shape[whole.axes[i]], whole.boundaries[i]};
    const FilterPass pass = gaussian_pass(axis, sigma, radius, 1);
    const index_t reach = std::min(radius, axis.extent);
    std::vector<double> kernel(2 * reach + 1);
    for (std::size_t tap = 0; tap < pass.weights.size(); ++tap) kernel[reach - pass.offsets[tap]] = pass.weights[tap];
    Tensor weights = cast(call, read_values<double>(call, {kernel.size()}, kernel.begin()), compute_type(x.dtype));
    passes.push_back({to_device(std::move(weights), x.device), {axis.axis}, {axis.boundary}});
  }
  return passes;
}

}  // namespace

Tensor convolve(const Tensor& x, const Tensor& kernel, const Axes& axes, FoldMode mode, const FilterOptions& options) {
  constexpr const char* call = "convolve";
  if (is_traced(x) || is_traced(kernel)) {
    Tensor y = convolve(untraced(x), untraced(kernel), axes, mode, options);
    // One over a sum of tiny weights may not fit a float.
    const bool divides = mode == FoldMode::mean || mode == FoldMode::rescale;
    const Tensor weights = divides ? cast(call, kernel, DType::float64) : kernel;
    return gradients::record_filter(call, x, {as_convolution(call, weights, x, axes, options)}, mode, std::move(y));
  }
  check_same_device(call, x.device, kernel.device);
  check_enumerator(call, "a FoldMode", mode, FoldMode::strict);
  const Filter filter = checked_filter(call, x, axes, options);
  if (kernel.shape.size() != filter.axes.size()) {
    fail<ShapeError>(call, "the kernel has shape ", kernel.shape, ", but needs one axis for each of the ",
                     filter.axes.size(), " filtered axes of shape ", x.shape);
  }
  if (kernel.size() == 0) fail<ShapeError>(call, "the kernel is empty, with shape ", kernel.shape);
  const Tensor on_host = to_host_values(call, cast(kernel, DType::float64), 0);
  const std::span values(reinterpret_cast<const double*>(on_host.data.pointer()), kernel.size());
  const double largest = checked_largest(filter, values, mode);
  if (x.size() == 0) return unspecified(call, real_type(x.dtype), x.shape, x.device);
  return run(filter, x, kernel_weights(filter, values, kernel.shape, largest, mode), mode);
}

Tensor gaussian_filter(const Tensor& x, double sigma, const Axes& axes, const FilterOptions& options) {
  constexpr const char* call = "gaussian_filter";
  if (is_traced(x)) {
    Tensor y = gaussian_filter(untraced(x), sigma, axes, options);
    return gradients::record_filter(call, x, gaussian_convolutions(call, x, sigma, axes, options), FoldMode::mean,
                                    std::move(y));
  }
  const Filter filter = checked_filter(call, x, axes, options);
  if (std::isnan(sigma) || sigma < 0 || sigma > largest_sigma) {
    fail<ValueError>(call, "sigma is ", sigma, ", but must be from 0 to ", largest_sigma);
  }
  if (x.size() == 0) return unspecified(call, real_type(x.dtype), x.shape, x.device);
  return run(filter, x, gaussian_weights(filter, sigma), FoldMode::mean);
}

}  // namespace mt::detail
