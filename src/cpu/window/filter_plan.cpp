#include "cpu/window/filter_plan.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/layout.hpp"

namespace mt::cpu {
namespace {

using detail::FilterPass;
using detail::product;

/// The cells of a box and its halo. A task holds three doubles for each, or four if values are split.
constexpr double wanted_room = 16384;

/// The kernel is slower on rows of fewer cells. Longer sides are multiples of it, so that results fill cache lines.
constexpr index_t long_row = 32;

/// A box is cut further while it has more products than this, so that a large kernel on a small tensor has tasks for
/// several threads; but not below `smallest_box` cells.
constexpr double most_products = 1 << 21;
constexpr index_t smallest_box = 1024;

// Times, in units of one tap on one cell: to load a cell, and to start on a row that is not in the cache.
constexpr double cell_cost = 6;
constexpr double row_cost = 100;

/// The cells of a box with its halo, which an absurd kernel could take past the range of integers.
double room_of(const Shape& sides, const Shape& halo) {
  double cells = 1;
  for (std::size_t axis = 0; axis < sides.size(); ++axis) cells *= static_cast<double>(sides[axis] + halo[axis]);
  return cells;
}

/// The least that a box needs if it is to be no thinner than its halo.
double least_room(const Shape& shape, const Shape& halo) {
  Shape sides = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) sides[axis] = std::min(shape[axis], halo[axis] + 1);
  return room_of(sides, halo);
}

/// An estimate of the stage's time for each cell of the result.
double cost_of(const FilterStage& stage, const Shape& shape, const Shape& sides) {
  double row = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    row *= static_cast<double>(sides[axis]);
    if (sides[axis] < shape[axis]) break;
  }
  Shape halo = stage.halo;
  double cost = room_of(sides, halo) * (cell_cost + row_cost / row);
  for (std::size_t i = stage.passes.size(); i-- > 0;) {
    for (const int axis : stage.passes[i].axes) halo[axis] = 0;
    cost += room_of(sides, halo) * static_cast<double>(stage.passes[i].taps());
  }
  const index_t inner = sides[stage.innermost];
  const bool has_cut_rows_short = inner < std::min(long_row, shape[stage.innermost]) && stage.halo[stage.innermost] > 0;
  return cost / room_of(sides, halo) * (has_cut_rows_short ? 2 : 1);
}

/// Halves the side that costs least time for the room that it saves.
void halve_box(FilterStage& stage, const Shape& shape) {
  const double cost = cost_of(stage, shape, stage.sides);
  const double room = room_of(stage.sides, stage.halo);
  double lowest_price = std::numeric_limits<double>::infinity();
  Shape best;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Shape sides = stage.sides;
    if (sides[axis] == 1) continue;
    sides[axis] = math::round_up(math::divide_up(sides[axis], 2), sides[axis] > long_row ? long_row : 1);
    const double price = (cost_of(stage, shape, sides) - cost) / std::log(room / room_of(sides, stage.halo));
    if (price < lowest_price) {
      lowest_price = price;
      best = sides;
    }
  }
  stage.sides = best;
}

/// The last axis, unless the rows that the kernel would get along it are short and another axis is longer.
std::size_t choose_innermost(const Shape& shape, const Shape& halo) {
  const std::size_t last = shape.size() - 1;
  index_t row = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    row *= shape[axis];
    if (halo[axis] > 0) break;
  }
  std::size_t longest = last;
  for (std::size_t axis = last; row < long_row && shape[longest] < long_row && axis-- > 0;) {
    if (shape[axis] > shape[longest]) longest = axis;
  }
  return longest;
}

}  // namespace

Shape FilterStage::strides(const Shape& extents) const {
  Shape steps = extents;
  steps[innermost] = 1;
  index_t step = extents[innermost];
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    if (axis == innermost) continue;
    steps[axis] = step;
    step *= extents[axis];
  }
  return steps;
}

FilterStage plan_stage(const Shape& shape, std::span<const FilterPass> passes) {
  FilterStage stage{};
  stage.total = 1;
  stage.before = stage.halo = detail::repeated(shape.size(), 0);
  for (const FilterPass& pass : passes) {
    FilterStage longer = stage;
    for (std::size_t i = 0; i < pass.axes.size(); ++i) {
      const math::Interval reach = pass.reach(i);
      longer.before[pass.axes[i]] = -reach.begin;
      longer.halo[pass.axes[i]] = reach.size() - 1;
    }
    if (!stage.passes.empty() && least_room(shape, longer.halo) > wanted_room / 2) break;
    longer.passes = passes.first(stage.passes.size() + 1);
    longer.taps += pass.taps();
    longer.total *= std::accumulate(pass.shares.begin(), pass.shares.end(), 0.0);
    stage = longer;
  }
  stage.innermost = choose_innermost(shape, stage.halo);
  stage.sides = shape;
  const double most_room = std::max(wanted_room, 2 * least_room(shape, stage.halo));
  const auto is_too_large = [&] {
    const index_t cells = product(stage.sides);
    return room_of(stage.sides, stage.halo) > most_room ||
           (cells > smallest_box && static_cast<double>(cells) * static_cast<double>(stage.taps) > most_products);
  };
  while (is_too_large()) halve_box(stage, shape);
  stage.boxes = stage.room = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    stage.boxes *= math::divide_up(shape[axis], stage.sides[axis]);
    stage.room *= stage.sides[axis] + stage.halo[axis];
  }
  return stage;
}

}  // namespace mt::cpu
