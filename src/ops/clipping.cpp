// `sigma_clip`. A *line* here is the elements along the clipped axes, at one position of the others.
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/dtype.hpp"
#include "core/layout.hpp"
#include "math/split.hpp"
#include "mt/arithmetic.hpp"
#include "mt/create.hpp"
#include "mt/distributions.hpp"
#include "mt/functions.hpp"
#include "mt/fuse.hpp"
#include "mt/logic.hpp"
#include "mt/masks.hpp"
#include "mt/order.hpp"
#include "mt/reductions.hpp"
#include "mt/selection.hpp"
#include "mt/views.hpp"
#include "ops/arguments.hpp"
#include "ops/fusion/recording.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/plane_maps.hpp"
#include "ops/steps.hpp"
#include "ops/views.hpp"

namespace mt::detail {
namespace {

using Doubles = MaskedTensor<double>;

constexpr const char* call = "sigma_clip";
constexpr DType real = DType::float64;

/// The standard deviation of a normal distribution whose median absolute deviation is 1.
constexpr double deviations_to_spread = 1.482602218505602;

/// Picking lines out and putting them back costs about as much as a round on three times as many.
constexpr index_t worth_picking_one_in = 3;

/// 64-bit integers less an integer near the median of their line. A `double` holds that exactly for the values near the
/// median, which it may not tell apart as they are.
Tensor from_median(const Tensor& x, const Axes& axes) {
  using Unsigned = MaskedTensor<std::uint64_t>;
  return unwrap(fuse([&] {
    // Adding 2^63 to signed integers keeps their order.
    const Unsigned values =
        wrap<std::uint64_t>(cast(call, x, DType::uint64)) + (x.dtype == DType::int64 ? 1ULL << 63U : 0);
    const Unsigned near = mt::cast<std::uint64_t>(median(values, axes, {.keepdims = true}));
    return where(values < near, -mt::cast<double>(near - values), mt::cast<double>(values - near));
  }));
}

/// One round.
Tensor without_outliers(const Tensor& given, const Axes& axes, const ClipOptions& options) {
  const Tensor x = math::is_long_integer(given.dtype) ? from_median(given, axes) : given;
  // Doubles are halved, so that no distance overflows.
  const auto scaled = [&](const Doubles& values) { return x.dtype == real ? values / 2 : values; };
  const auto distance_from = [&](const Doubles& centre) {
    return abs(scaled(wrap<double>(cast(call, x, real))) - centre);
  };
  const auto median_of = [&](const Tensor& values) {
    return wrap<double>(quantile(call, values, real, 0.5, axes, {.keepdims = true}));
  };
  // By themselves, so that they are worked out once for each line and not for each element.
  const std::pair<Doubles, Doubles> centre_and_reach = fuse([&] {
    const Doubles centre = scaled(median_of(x));
    const Doubles spread =
        options.robust ? deviations_to_spread * median_of(unwrap(distance_from(centre)))
                       : scaled(wrap<double>(reduce(call, Reduction::stddev, x, real, axes, {.keepdims = true})));
    return std::pair(centre, options.sigma * spread);
  });
  return fuse([&] {
    return narrow(call, given, unwrap(distance_from(centre_and_reach.first) > centre_and_reach.second), false);
  });
}

Tensor clip(Tensor x, AxisSet is_clipped, ClipOptions options);

/// Clips only the `count` lines for which `chosen` is true, as a matrix of their own.
Tensor clip_chosen(Tensor x, AxisSet is_clipped, const Tensor& chosen, index_t count, const ClipOptions& options) {
  // The picked elements make a matrix if the clipped axes all come first, or all come last.
  const bool are_last = is_clipped[x.shape.size() - 1];
  std::vector<int> order;
  for (const bool is_late : {false, true}) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if ((is_clipped[axis] == are_last) == is_late) order.push_back(axis);
    }
  }
  x = permute(std::move(x), order);
  const Tensor selector = permute(chosen, order);
  const index_t length = x.size() / chosen.size();
  const Tensor picked =
      with_shape(call, masked_select(x, selector), are_last ? Shape{count, length} : Shape{length, count});
  const Tensor kept = mask_of(clip(picked, AxisSet().set(are_last ? 1 : 0), options));
  Tensor flags = mask_of(x);
  x.mask = {};  // so that the flags can be written in place
  x.mask = masked_scatter(std::move(flags), selector, kept, {}).data;
  return permute(std::move(x), inverse_order(order));
}

Tensor clip(Tensor x, AxisSet is_clipped, ClipOptions options) {
  const std::vector<int> axes = axes_in(is_clipped);
  while (options.max_iterations-- > 0) {
    const Mask before = wrap<bool>(mask_of(x));
    x = without_outliers(x, axes, options);
    fusion::catch_up();  // inside the caller's `fuse`, planning a round together with its test is slower
    if (options.max_iterations == 0) break;
    // A line in which a round hides nothing is finished.
    const Tensor changed = unwrap(any(before != wrap<bool>(mask_of(x)), axes, {.keepdims = true}));
    const index_t count = count_true(frame_of(call, changed), changed.data);
    if (count == 0) break;
    if (count <= changed.size() / worth_picking_one_in) {
      return clip_chosen(std::move(x), is_clipped, changed, count, options);
    }
  }
  return x;
}

}  // namespace

Tensor sigma_clip(Tensor x, const Axes& axes, ClipOptions options) {
  if (is_traced(x)) return gradients::record_copy(call, x, sigma_clip(untraced(x), axes, options));
  const AxisSet is_clipped = resolve_set(call, axes, x.shape);
  if (std::isnan(options.sigma) || options.sigma < 0) {
    fail<ValueError>(call, "sigma is ", options.sigma, ", but must be a number that is not negative");
  }
  check_not_negative(call, "max_iterations", options.max_iterations);
  if (x.size() == 0 || is_all_false(x.mask) || std::isinf(options.sigma)) return x;
  return clip(std::move(x), is_clipped, options);
}

}  // namespace mt::detail
