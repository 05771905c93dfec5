#include "ops/gradients/rolling.hpp"

#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "math/rolling.hpp"
#include "mt/windows.hpp"
#include "ops/fusion/recording.hpp"
#include "ops/views.hpp"

namespace mt::detail::gradients {
namespace {

/// With fewer slots than this for each cell, going through the windows' own cotangent is faster.
constexpr index_t least_overlap = 6;

/// Null unless `x` is the result of `unfold_axis`.
const Unfolding* unfolding_of(const Tensor& x) {
  const Rule* const rule = rule_of(x);
  return rule == nullptr ? nullptr : rule->windows.get();
}

/// The input of that call. Its axis steps through memory as the last axis of the windows does.
Tensor input_of(Tensor windows, const Unfolding& call) {
  const std::size_t last = windows.shape.size() - 1;
  for (Shape* values : {&windows.shape, &windows.data.strides, &windows.mask.strides}) {
    *values = with_extent(with_removed(*values, last), call.axis, (*values)[last]);
  }
  windows.shape[call.axis] = call.length;
  windows.trace = call.input;
  return windows;
}

Tensor windows_of(Tensor cells, std::size_t axis, index_t size, index_t step = 1) {
  return unfold_axis(std::move(cells), static_cast<int>(axis), size, step);
}

/// The shape of the result, with an axis for each of the cells'.
Shape result_shape(const Windows& windows) {
  Shape shape = windows.cells.shape;
  for (const WindowLevel& level : windows.levels) shape[level.axis] = level.count;
  return with_ones(shape, windows.is_reduced);
}

/// From a value for each window, a line in which the `size` elements from each position on are the values of the
/// windows that hold the cell at that position.
Tensor by_cells(Tensor each, const WindowLevel& level) {
  each = expanded(each, with_extent(each.shape, level.axis, level.count));
  Tensor line = unspecified(step_name, each.dtype, with_extent(each.shape, level.axis, level.length + level.size - 1),
                            each.device);
  assign(line, region_along(level.axis, level.size - 1, level.count, level.step), std::move(each));
  return line;
}

Groups groups_of(const Windows& windows) {
  const auto reduce = [&](Reduction reduction, Tensor values) {
    AxisSet is_reduced = windows.is_reduced;
    for (const WindowLevel& level : windows.levels) {
      is_reduced.set(values.shape.size());
      values = windows_of(std::move(values), level.axis, level.size, level.step);
    }
    return reshaped(reduced(reduction, values, axes_in(is_reduced)), result_shape(windows));
  };
  const auto spread = [&](Tensor each) {
    for (const WindowLevel& level : std::views::reverse(windows.levels)) {
      each = squeeze(reduced(Reduction::sum, windows_of(by_cells(std::move(each), level), level.axis, level.size), -1),
                     -1);
    }
    return each;
  };
  return {reduce, spread};
}

/// The smallest or the largest of some keys, and the sum of the amounts that belong to the keys that equal it. It has
/// no gaps and no key is NaN, which makes merging several times as fast.
struct Extreme {
  Tensor key;
  Tensor amount;

  /// A key that is a gap or NaN gets the amount 0, and a value that loses to every other.
  static Extreme of(Operation choice, const Tensor& keys, const Tensor& amounts) {
    const Tensor used = hide_where(keys, is_nan(keys));
    const double infinity = std::numeric_limits<double>::infinity();
    return {filled(used, choice == Operation::minimum ? infinity : -infinity), filled(within(amounts, used), 0)};
  }

  [[nodiscard]] Extreme cut(std::size_t axis, index_t start, index_t length, index_t step = 1) const {
    return {part(key, axis, start, length, step), part(amount, axis, start, length, step)};
  }
  [[nodiscard]] Tensor amount_at(const Tensor& best) const { return choose(equals(key, best), amount, 0); }
};

/// The `Extreme` of each `size` neighbours along `axis`. It doubles a width until that reaches `size`, and so takes a
/// pass or two for each bit of that.
Extreme rolled(Extreme x, Operation choice, std::size_t axis, index_t size) {
  const auto merge = [&](const Extreme& a, const Extreme& b) {
    const Tensor best = compute(choice, a.key, b.key);
    return Extreme{best, a.amount_at(best) + b.amount_at(best)};
  };
  const index_t count = x.key.shape[axis] - size + 1;
  Extreme total;
  for (index_t width = 1;; width *= 2) {
    fusion::catch_up();  // else each round would compute the one before it twice
    if ((size & width) != 0) {
      const Extreme next = x.cut(axis, size % width, count);
      total = size % width == 0 ? next : merge(total, next);
    }
    if (2 * width > size) return total;
    const index_t rest = x.key.shape[axis] - width;
    x = merge(x.cut(axis, 0, rest), x.cut(axis, width, rest));
  }
}

/// Ties share equally. For `amax`: no window of a cell has a smaller result than the cell's value, so the windows that
/// the cell wins are those with the smallest result among its own, if that equals its value. A NaN wins all its
/// windows.
Tensor pull_rolling_extreme(Reduction reduction, const Windows& windows, const Tensor& dy) {
  const Operation choice = reduction == Reduction::amax ? Operation::maximum : Operation::minimum;
  const Operation opposite = reduction == Reduction::amax ? Operation::minimum : Operation::maximum;
  const Tensor x = untraced(windows.cells);
  const Groups groups = groups_of(windows);
  const Tensor y = within(groups.reduce(reduction, x), dy);
  Extreme ties = Extreme::of(choice, x, ones_on(x, dy.dtype));
  for (const WindowLevel& level : windows.levels) {
    ties = rolled(std::move(ties), choice, level.axis, level.size).cut(level.axis, 0, level.count, level.step);
  }
  const Tensor shares = dy / choose(is_nan(y), groups.reduce(Reduction::sum, is_nan(x)),
                                    reduced(Reduction::sum, ties.amount_at(y), axes_in(windows.is_reduced)));

  Extreme won{y, shares};
  for (const WindowLevel& level : std::views::reverse(windows.levels)) {
    won = rolled(Extreme::of(opposite, by_cells(std::move(won.key), level), by_cells(std::move(won.amount), level)),
                 opposite, level.axis, level.size);
  }
  const Tensor all = groups.spread(shares);
  return choose(is_nan(x), all, within(keep_where(won.amount, equals(won.key, x)), all));
}

Tensor pull_windows(Statistic statistic, const Windows& windows, const Tensor& dy) {
  const Groups groups = groups_of(windows);
  if (!needs_values(statistic.reduction)) return pull_statistic(statistic, windows.cells, dy, groups);
  if (statistic.reduction == Reduction::amin || statistic.reduction == Reduction::amax) {
    return pull_rolling_extreme(statistic.reduction, windows, dy);
  }
  // The sum of weight * (x - mean) over a cell's windows, in two parts. They cancel, and so are doubles.
  const Tensor x = as_double(windows.cells);
  const Tensor weights = deviation_weights(statistic, x, as_double(dy), groups);
  return x * groups.spread(weights) - groups.spread(weights * groups.reduce(Reduction::mean, x));
}

}  // namespace

std::optional<Windows> find_windows(const Tensor& x, AxisSet is_reduced) {
  Windows windows{.cells = x, .levels = {}, .is_reduced = is_reduced};
  Tensor& cells = windows.cells;
  while (const Unfolding* const call = unfolding_of(cells)) {
    const std::size_t last = cells.shape.size() - 1;
    if (!windows.is_reduced[last] || std::ranges::count(windows.levels, last, &WindowLevel::axis) != 0) break;
    windows.levels.insert(windows.levels.begin(), {.axis = call->axis,
                                                   .length = call->length,
                                                   .size = cells.shape[last],
                                                   .step = call->step,
                                                   .count = cells.shape[call->axis]});
    windows.is_reduced.reset(last);
    cells = input_of(cells, *call);
  }
  if (x.size() / least_overlap < cells.size()) return {};
  return windows;
}

std::optional<Tensor> as_windows_of_slice(const char* call, const Tensor& x, const std::vector<Slice>& region) {
  const Unfolding* const unfolding = unfolding_of(x);
  if (unfolding == nullptr) return {};
  std::vector<AxisPart> parts = resolve_region(call, region, x.shape);
  const AxisPart slots = parts.back();
  const AxisPart windows = parts[unfolding->axis];
  const auto is_backward = [](const AxisPart& each) { return each.step < 0; };
  if (std::ranges::any_of(parts, is_backward) || slots.drops_axis || slots.step != 1 || windows.drops_axis) return {};

  const index_t step = windows.length == 1 ? 1 : unfolding->step * windows.step;
  parts.pop_back();
  parts[unfolding->axis] = {.start = windows.start * unfolding->step + slots.start,
                            .length = (windows.length - 1) * step + slots.length};
  std::vector<Slice> cells;
  std::size_t axis = unfolding->axis;
  for (const AxisPart& each : parts) {
    if (each.drops_axis && cells.size() < unfolding->axis) --axis;
    cells.push_back(each.drops_axis ? Slice(each.start)
                                    : range(each.start, each.start + (each.length - 1) * each.step + 1, each.step));
  }
  return windows_of(slice(call, input_of(x, *unfolding), cells), axis, slots.length, step);
}

std::optional<Tensor> record_rolling(const char* call, Statistic statistic, const Tensor& x, AxisSet is_reduced,
                                     const Tensor& y) {
  checked_trace(call, x);
  std::optional<Windows> found = math::can_roll(statistic.reduction) ? find_windows(x, is_reduced) : std::nullopt;
  if (!found) return {};
  Recorder recorder(call, {&found->cells});
  found->cells = saved_if(needs_values(statistic.reduction), found->cells);
  return recorder.finish(y, [statistic, windows = *std::move(found)](Tensor dy, Cotangents& d) {
    d.add(0, pull_windows(statistic, windows, reshaped(std::move(dy), result_shape(windows))));
  });
}

}  // namespace mt::detail::gradients
