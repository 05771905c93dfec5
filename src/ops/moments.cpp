// Norms, log-sum-exp and weighted means.
#include "mt/moments.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "math/split.hpp"
#include "mt/create.hpp"
#include "ops/arguments.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/operands.hpp"
#include "ops/reductions.hpp"
#include "ops/runtime.hpp"

namespace mt::detail {
namespace {

/// For a power this large, that root of any count rounds to 1, so the norm is the largest or smallest magnitude.
constexpr double as_good_as_infinite = 0x1p60;

Reduction norm_reduction(double p) {
  if (p == 0) return Reduction::zero_norm;
  if (p == 1) return Reduction::one_norm;
  if (p == 2) return Reduction::two_norm;
  if (std::abs(p) >= as_good_as_infinite) return p > 0 ? Reduction::largest_magnitude : Reduction::smallest_magnitude;
  return p > 0 ? Reduction::positive_norm : Reduction::negative_norm;
}

/// For the floating reductions that need at least one value.
ReduceRequest request_for(const char* call, Reduction reduction, DType result, ReduceOptions options) {
  check_not_negative(call, "min_count", options.min_count);
  return {.call = call,
          .reduction = reduction,
          .result = result,
          .keepdims = options.keepdims,
          .min_count = std::max<index_t>(options.min_count, 1),
          .compute = compute_type(result)};
}

}  // namespace

Tensor norm(const Tensor& x, DType result, const Axes& axes, NormOptions options) {
  if (std::isnan(options.p)) fail<ValueError>("norm", "p is NaN, but must be a number or an infinity");
  check_not_negative("norm", "min_count", options.min_count);
  // Taking the root multiplies the error of the sum by 1 / p.
  const bool needs_double = options.p != 0 && std::abs(options.p) < 1;
  return reduce({.call = "norm",
                 .reduction = norm_reduction(options.p),
                 .result = result,
                 .keepdims = options.keepdims,
                 .min_count = options.min_count,
                 .identity = options.p < 0 ? std::numeric_limits<double>::infinity() : 0,
                 .power = std::clamp(options.p, -as_good_as_infinite, as_good_as_infinite),
                 .compute = needs_double ? DType::float64 : compute_type(result)},
                x, axes);
}

Tensor logsumexp(const Tensor& x, DType result, const Axes& axes, ReduceOptions options) {
  return reduce(request_for("logsumexp", Reduction::logsumexp, result, options), x, axes);
}

Tensor average(const Tensor& x, Tensor weights, DType result, const Axes& axes, ReduceOptions options) {
  if (is_traced(x) || is_traced(weights)) {
    return gradients::record_average(x, weights, axes, average(untraced(x), untraced(weights), result, axes, options));
  }
  check_same_device("average", x.device, weights.device);
  if (!broadcasts_to(weights.shape, x.shape)) {
    fail<ShapeError>("average", "weights of shape ", weights.shape, " do not broadcast to shape ", x.shape);
  }
  expand_to(weights, x.shape);

  // Back ends can AND two masks that are in memory as they go. If one mask is enough, the values get it and the weights
  // get none.
  Tensor values = x;
  if (is_constant(values.mask) || is_constant(weights.mask) || is_same_plane(values.mask, weights.mask)) {
    if (is_all_true(values.mask) || is_all_false(weights.mask)) values.mask = weights.mask;
    weights.mask = frame_of("average", x).all_true();
  }
  ReduceRequest request = request_for("average", Reduction::average, result, options);
  request.second = &weights;
  if (math::is_long_integer(x.dtype)) request.compute = x.dtype;
  return reduce(request, values, axes);
}

}  // namespace mt::detail
