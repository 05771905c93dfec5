#include "cpu/window/filter_sweeps.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "cpu/runtime/tiling.hpp"

namespace mt::cpu {
namespace {

using detail::FilterPass;

/// The doubles in the widest batch.
constexpr index_t batch_cells = widest_vector / sizeof(double);

/// The innermost axis of the pass whose positions are worth taking as the kernel's rows, or -1.
int choose_row_axis(const FilterStage& stage, const FilterPass& pass, const Shape& extents, const Shape& strides) {
  int best = -1;
  for (const int axis : pass.axes) {
    const bool suits = stage.halo[axis] > 0 && extents[axis] >= block_rows && strides[axis] >= 2 * batch_cells;
    if (suits && (best < 0 || strides[axis] < strides[best])) best = axis;
  }
  return best;
}

/// The rows to cut a dense line into: whole batches, and if the line has room, also a multiple of the taps' spacing.
index_t choose_row_length(const FilterPass& pass, const Shape& strides, index_t length) {
  index_t closest = length;
  for (const int axis : pass.axes) closest = std::min(closest, strides[axis]);
  const index_t both = std::lcm(closest, batch_cells);
  return both * block_rows <= length ? both : std::min(batch_cells, length);
}

/// Lists the taps of `pass`, with as many as possible in chains whose links are `link` apart.
void chain_taps(Sweep& sweep, const FilterPass& pass, const Shape& strides, index_t start, index_t link) {
  struct Tap {
    index_t remainder;
    index_t distance;
    index_t index;
  };
  std::vector<Tap> taps(pass.taps());
  for (index_t i = 0; i < pass.taps(); ++i) {
    const index_t distance = start + pass.distance(i, strides);
    taps[i] = {distance % link, distance, i};
  }
  std::ranges::sort(taps, {}, [](const Tap& tap) { return std::tuple(tap.remainder, tap.distance, tap.index); });
  const auto append = [&](const Tap& tap) {
    sweep.distances.push_back(tap.distance);
    sweep.weights.push_back(pass.weights[tap.index]);
    sweep.shares.push_back(pass.shares[tap.index]);
  };
  const auto is_broken = [&](const Tap& tap, const Tap& next) { return next.distance != tap.distance + link; };
  std::vector<Tap> single;
  for (auto tap = taps.begin(); tap != taps.end();) {
    const auto end = tap + std::min(chain_length, taps.end() - tap);
    if (end - tap == chain_length && std::adjacent_find(tap, end, is_broken) == end) {
      std::for_each(std::exchange(tap, end), end, append);
    } else {
      single.push_back(*tap++);
    }
  }
  sweep.layout.chained = std::ssize(sweep.distances);
  sweep.layout.taps = pass.taps();
  std::ranges::for_each(single, append);
}

/// Takes the halo of `pass` off `extents`.
Sweep plan_sweep(const FilterStage& stage, const FilterPass& pass, Shape& extents) {
  const Shape from = stage.strides(extents);
  index_t start = 0;
  for (const int axis : pass.axes) {
    start += stage.before[axis] * from[axis];
    extents[axis] -= stage.halo[axis];
  }
  const Shape to = stage.strides(extents);
  const int row_axis = choose_row_axis(stage, pass, extents, to);
  Shape others = extents;
  if (row_axis >= 0) others[row_axis] = 1;
  detail::Loop loop = plan_loop(others, {&to, &from}, detail::Traversal::memory);
  const bool is_dense = loop.inner_stride(0) == 1 && loop.inner_stride(1) == 1;
  const index_t dense_cells = is_dense ? std::exchange(loop.extents[loop.rank - 1], 1) : 1;

  Sweep sweep{};
  TapCall& layout = sweep.layout;
  if (row_axis >= 0) {
    layout.length = extents[row_axis];
    layout.step = {to[row_axis], from[row_axis]};
    layout.spacing = 1;
    layout.columns = dense_cells;
  } else {
    layout.length = dense_cells;
    layout.step = {1, 1};
    layout.spacing = layout.columns = choose_row_length(pass, from, dense_cells);
  }
  const Tiling lines(loop, 1);
  layout.line_count = lines.count();
  for (index_t i = 0; i < lines.count(); ++i) {
    const Tile line = lines[i];
    sweep.lines.push_back({line.region(0).offset, line.region(1).offset});
  }
  chain_taps(sweep, pass, from, start, layout.spacing * layout.step.input);
  return sweep;
}

}  // namespace

std::vector<Sweep> plan_sweeps(const FilterStage& stage, Shape extents) {
  std::vector<Sweep> sweeps;
  // The outermost axis goes first, while the rows are still long with the halos of the others.
  for (auto pass = stage.passes.rbegin(); pass != stage.passes.rend(); ++pass) {
    sweeps.push_back(plan_sweep(stage, *pass, extents));
  }
  return sweeps;
}

}  // namespace mt::cpu
