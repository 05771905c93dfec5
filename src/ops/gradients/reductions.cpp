// The rules of reductions along axes and by labels, and of weighted means.
#include <utility>

#include "mt/groups.hpp"
#include "mt/indexing.hpp"
#include "mt/moments.hpp"
#include "ops/gradients/rolling.hpp"
#include "ops/gradients/statistics.hpp"

namespace mt::detail::gradients {
namespace {

/// `dy` has the axes that were reduced, with extent 1.
Tensor pull_reduction(Statistic statistic, const Tensor& x, const Tensor& dy, const Axes& axes) {
  const Groups lines{
      .reduce = [&](Reduction reduction, const Tensor& values) { return reduced(reduction, values, axes); },
      .spread = [](const Tensor& each) { return each; }};
  const auto sign = [&] { return compute(Operation::sign, x); };
  const auto magnitude = [&] { return compute(Operation::abs, x); };
  // The result is computed again, since it may have been rounded to a half type.
  const auto length = [&] { return norm(x, dy.dtype, axes, {.p = statistic.power, .keepdims = true}); };
  switch (statistic.reduction) {
    case Reduction::one_norm: return dy * sign();
    case Reduction::two_norm: return dy * (x / hide_zeros(length()));
    case Reduction::positive_norm:
    case Reduction::negative_norm: {
      const Tensor base = statistic.power < 2 ? hide_where(magnitude(), !x) : magnitude();
      return dy * sign() * compute(Operation::pow, base / hide_zeros(length()), statistic.power - 1);
    }
    case Reduction::largest_magnitude: return pull_statistic({Reduction::amax}, magnitude(), dy, lines) * sign();
    case Reduction::smallest_magnitude: return pull_statistic({Reduction::amin}, magnitude(), dy, lines) * sign();
    case Reduction::logsumexp: {
      const Tensor weights = compute(Operation::exp, x - reduced(Reduction::amax, untraced(x), axes));
      return weights * (dy / reduced(Reduction::sum, weights, axes));
    }
    default: return pull_statistic(statistic, x, dy, lines);
  }
}

}  // namespace

Tensor record_reduce(const char* call, Statistic statistic, const Tensor& x, const Axes& axes, Tensor y) {
  if (!is_floating(y.dtype) || statistic.reduction == Reduction::zero_norm) return y;
  const AxisSet is_reduced = resolve_set(call, axes, x.shape);
  if (auto rolled = record_rolling(call, statistic, x, is_reduced, y)) return *std::move(rolled);
  Recorder recorder(call, {&x});
  recorder.rule.is_first_order = statistic.reduction == Reduction::prod;
  return recorder.finish(std::move(y), [statistic, is_reduced, x = saved_if(needs_values(statistic.reduction), x)](
                                           Tensor dy, Cotangents& d) {
    d.add(0,
          pull_reduction(statistic, x, reshaped(std::move(dy), with_ones(x.shape, is_reduced)), axes_in(is_reduced)));
  });
}

Tensor record_reduce_by(const char* call, Statistic statistic, const Tensor& x, int axis, const Tensor& labels,
                        Tensor y) {
  if (!is_floating(y.dtype)) return y;
  Pull pull = [=, x = saved_if(needs_values(statistic.reduction), x), labels = saved(labels)](const Tensor& dy,
                                                                                              Cotangents& d) {
    const auto reduce = [&](Reduction reduction, const Tensor& values) {
      const DType dtype =
          reduction == Reduction::count ? DType::int64 : (reduction == Reduction::mean ? dy.dtype : x.dtype);
      return reduce_by(step_name, reduction, values, dtype, axis, labels, extent(dy, axis), {});
    };
    const auto spread = [&](const Tensor& each) { return index_select(each, axis, labels); };
    d.add(0, pull_statistic(statistic, x, dy, {reduce, spread}));
  };
  return Recorder(call, {&x}).finish(std::move(y), std::move(pull));
}

Tensor record_average(const Tensor& x, const Tensor& weights, const Axes& axes, Tensor y) {
  Recorder recorder("average", {&x, &weights});
  Pull pull = [axes, x = saved_if(recorder.wants(1), x), weights = saved(weights)](Tensor dy, Cotangents& d) {
    const Tensor used = within(as_type(weights, dy.dtype), x);
    // The sum of the weights may overflow where their mean does not.
    const Tensor usual = reduced(Reduction::mean, used, axes);
    dy = reshaped(std::move(dy), usual.shape) / reduced(Reduction::count, used, axes);
    if (d.wants(0)) d.add(0, dy * (used / usual));
    if (d.wants(1)) d.add(1, dy * within((x - average(x, weights, dy.dtype, axes, {.keepdims = true})) / usual, used));
  };
  return recorder.finish(std::move(y), std::move(pull));
}

}  // namespace mt::detail::gradients
