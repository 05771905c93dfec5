// The rule of quantiles. Each is a weighted mean of two elements, which a stable sort finds.
#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "mt/indexing.hpp"
#include "mt/order.hpp"
#include "mt/windows.hpp"
#include "ops/gradients/rolling.hpp"
#include "ops/views.hpp"

namespace mt::detail::gradients {
namespace {

/// The elements that quantiles are made of, as ranks from 0 within their lines or windows, and the cotangent of each.
struct Picks {
  Tensor ranks;
  Tensor cotangents;
};

/// `counts` and `has_nan` are `[lines, windows]`, where a whole line is one window, and `dy` has that many elements for
/// each q. Along their second axis, the picks have all the windows once for each end of each quantile.
Picks picks_of(const Tensor& counts, const Tensor& has_nan, std::span<const double> qs, const Tensor& dy) {
  const Tensor each = reshaped(dy, with_inserted(counts.shape, 0, std::ssize(qs)));
  std::vector<Tensor> ranks;
  std::vector<Tensor> cotangents;
  for (std::size_t i = 0; i < qs.size(); ++i) {
    const Tensor own = slice(step_name, each, {i});
    const Tensor highest = as_double(within(counts, own) - 1);
    // NaN sorts last, and is the result if there is one.
    const Tensor place = choose(has_nan, highest, highest * qs[i]);
    const Tensor lower = as_type(place, DType::int64);
    const Tensor fraction = place - lower;
    const Tensor is_between = fraction > 0;
    ranks.insert(ranks.end(), {lower, keep_where(lower + 1, is_between)});
    cotangents.insert(cotangents.end(), {own * (1 - fraction), keep_where(own, is_between) * fraction});
  }
  return {joined(ranks, 1), joined(cotangents, 1)};
}

/// Given the `ranks` of the elements of lines, and `wanted` ranks within the windows that start at `begin`, gives those
/// elements' ranks within their lines. This is a search of a wavelet matrix, whose time does not depend on the `size`
/// of a window. Each round sorts the line by one more bit, from the highest, and follows each window into the half that
/// holds its element.
Tensor ranks_in_lines(Tensor ranks, Tensor wanted, Tensor begin, index_t size) {
  const index_t length = ranks.shape[1];
  const Tensor numbers = positions(ranks, 1);
  Tensor end = begin + size;
  for (auto bit = static_cast<index_t>(std::bit_floor(static_cast<std::uint64_t>(length - 1))); bit > 0; bit /= 2) {
    const Tensor is_high = (ranks & bit) > 0;
    const Tensor highs_before = padded(scanned(Scan::cumsum, is_high, 1), 1, 1, 0, Value(0));
    const Tensor lows = length - part(highs_before, 1, length, 1);
    const auto moved = [&](const Tensor& goes_high, const Tensor& place, const Tensor& highs) {
      return choose(goes_high, lows + highs, place - highs);
    };
    {
      const Tensor at_begin = gather(highs_before, 1, begin);
      const Tensor at_end = gather(highs_before, 1, end);
      const Tensor lows_inside = (end - at_end) - (begin - at_begin);
      const Tensor goes_high = wanted >= lows_inside;
      wanted = choose(goes_high, wanted - lows_inside, wanted);
      begin = moved(goes_high, begin, at_begin);
      end = moved(goes_high, end, at_end);
    }
    ranks = scatter(ranks, 1, moved(is_high, numbers, part(highs_before, 1, 0, length)), Tensor(ranks),
                    ScatterMode::update, {});
  }
  return gather(ranks, 1, begin);
}

/// The cotangent of `[lines, length]`, for quantiles of each whole line, or else of each window along it.
Tensor pull_sorted_lines(const Tensor& lines, const WindowLevel* windows, std::span<const double> qs,
                         const Tensor& dy) {
  const auto over_windows = [&](Reduction reduction, const Tensor& x) {
    if (windows == nullptr) return reduced(reduction, x, 1);
    return squeeze(reduced(reduction, unfold_axis(x, 1, windows->size, windows->step), 2), 2);
  };
  Picks picks = picks_of(over_windows(Reduction::count, lines), over_windows(Reduction::any, is_nan(lines)), qs, dy);
  const Tensor order = argsort(lines, 1, Order::ascending);
  if (windows != nullptr) {
    // Gaps get the highest rank, which no value of their line then has.
    Tensor ranks = full(step_name, DType::int64, lines.shape, lines.shape[1] - 1, lines.device);
    ranks = scatter(std::move(ranks), 1, order, expanded(positions(lines, 1), lines.shape), ScatterMode::update, {});
    const Tensor starts = compute(Operation::remainder, positions(picks.ranks, 1), windows->count) * windows->step;
    picks.ranks = ranks_in_lines(std::move(ranks), picks.ranks, within(starts, picks.ranks), windows->size);
  }
  return add_at(no_part(lines.shape, dy), 1, gather(order, 1, picks.ranks), std::move(picks.cotangents));
}

Tensor pull_quantiles(const Tensor& x, AxisSet is_along, const WindowLevel* windows, std::span<const double> qs,
                      Tensor dy) {
  std::vector<int> order(x.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](int axis) { return !is_along[axis]; });
  const Tensor moved = permute(x, order);
  const index_t lines = product(with_ones(x.shape, is_along));
  if (windows != nullptr) {
    const index_t before = product(x.shape, 0, windows->axis);
    dy = transpose(reshaped(std::move(dy), {qs.size(), before, windows->count, lines / before}), 2, 3);
  }
  Tensor dx = pull_sorted_lines(reshaped(moved, {lines, x.size() / lines}), windows, qs, dy);
  return permute(reshaped(std::move(dx), moved.shape), inverse_order(order));
}

}  // namespace

Tensor record_quantiles(const char* call, const Tensor& x, std::vector<double> qs, const Axes& axes, Tensor y) {
  checked_trace(call, x);
  const AxisSet is_reduced = resolve_set(call, axes, x.shape);
  const std::optional<Windows> found = find_windows(x, is_reduced);
  const bool rolls = found && found->levels.size() == 1 && found->is_reduced.none();
  const Tensor& input = rolls ? found->cells : x;
  const auto windows = rolls ? std::optional(found->levels[0]) : std::nullopt;
  const AxisSet is_along = windows ? AxisSet().set(windows->axis) : is_reduced;
  return Recorder(call, {&input})
      .finish(std::move(y),
              [is_along, windows, qs = std::move(qs), x = saved(untraced(input))](Tensor dy, Cotangents& d) {
                d.add(0, pull_quantiles(x, is_along, windows ? &*windows : nullptr, qs, std::move(dy)));
              });
}

}  // namespace mt::detail::gradients
