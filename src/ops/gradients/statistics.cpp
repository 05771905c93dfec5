#include "ops/gradients/statistics.hpp"

namespace mt::detail::gradients {
namespace {

/// Each factor gets the product of the others. Where that has a zero in it, it gets a gap.
Tensor pull_product(const Tensor& x, const Tensor& dy, const Groups& groups) {
  const Tensor is_zero = !x;
  const Tensor factors = choose(is_zero, 1, as_double(x));
  const Tensor zeros = groups.reduce(Reduction::sum, as_type(is_zero, DType::int64));
  const Tensor others = groups.spread(groups.reduce(Reduction::prod, factors)) / factors;
  return keep_where(groups.spread(dy) * others, equals(groups.spread(zeros), is_zero));
}

/// Ties share equally.
Tensor pull_extreme(Reduction reduction, const Tensor& x, const Tensor& dy, const Groups& groups) {
  const Tensor ties = keep_where(x, same(x, groups.spread(groups.reduce(reduction, x))));
  return within(groups.spread(dy / groups.reduce(Reduction::count, ties)), ties);
}

}  // namespace

Tensor deviation_weights(Statistic statistic, const Tensor& x, const Tensor& dy, const Groups& groups) {
  const Tensor count = as_double(groups.reduce(Reduction::count, x));
  const Tensor divisor = within(count, dy) - statistic.ddof;
  if (statistic.reduction == Reduction::var) return dy * as_type(2 / divisor, dy.dtype);
  // A spread of 0 is a corner, like `abs` at 0.
  const Tensor spread = groups.reduce(Reduction::stddev, x);
  return hide_where(dy, !spread) * as_type(compute(Operation::rsqrt, count * divisor), dy.dtype) / spread;
}

Tensor pull_statistic(Statistic statistic, const Tensor& x, const Tensor& dy, const Groups& groups) {
  switch (statistic.reduction) {
    case Reduction::sum: return within(groups.spread(dy), x);
    case Reduction::mean: return within(groups.spread(dy / groups.reduce(Reduction::count, x)), x);
    case Reduction::prod: return pull_product(x, dy, groups);
    case Reduction::amin:
    case Reduction::amax: return pull_extreme(statistic.reduction, x, dy, groups);
    case Reduction::var:
    case Reduction::stddev:
      return (x - groups.spread(groups.reduce(Reduction::mean, x))) *
             groups.spread(deviation_weights(statistic, x, dy, groups));
    default: unhandled(statistic.reduction);
  }
}

}  // namespace mt::detail::gradients
