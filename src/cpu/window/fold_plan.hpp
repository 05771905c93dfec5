// The geometry of fold on the CPU: along which axis it walks the cells, and which slots land on them.
// `fold_kernels.hpp` defines these words.
//
// Along one axis the slots form a grid of blocks by taps. A segment is either one tap of successive blocks, or the
// successive taps of one block. Long segments are faster, and so are those that are dense in memory.
#pragma once

#include <array>

#include "backend/window_jobs.hpp"

namespace mt::cpu {

/// One number for each axis of a `FoldJob`.
using PerAxis = std::array<index_t, detail::window_rank>;

struct Offsets {
  index_t data;
  index_t mask;

  [[nodiscard]] Offsets plus(index_t count, Offsets step) const {
    return {data + count * step.data, mask + count * step.mask};
  }
};

/// The blocks or the taps of one axis: how many, and how far apart successive ones are in cells and in the input.
struct Series {
  index_t count;
  index_t cell_step;
  Offsets memory_step;
};

/// The segments that land on some evenly spaced cells, which are numbered from 0.
struct Landing {
  index_t count;
  index_t first;   ///< the cell on which the first segment starts, which may be negative
  index_t shift;   ///< how many cells later each of the others starts
  Offsets offset;  ///< of the first segment's slot on cell 0, if the segment were that long
  Offsets step;    ///< from one segment's slot on a cell to the next segment's
};

/// The slots of one axis. There is one segment for each step of `outer`, and it goes along `inner`.
struct FoldAxis {
  Series outer;
  Series inner;
  index_t padding;
  index_t common_step;  ///< the greatest common divisor of the two steps in cells

  /// The segments that land on any of `cells` cells, `inner.cell_step` apart from `cell` on.
  [[nodiscard]] Landing landing(index_t cell, index_t cells) const;
};

/// The order in which the axes are walked. A *line* of cells lies along `line`. Lines advance first along `across[0]`,
/// whose slots lie closest, and so may share cache lines.
struct FoldOrder {
  int line;
  bool is_inner_taps;  ///< along `line`
  std::array<int, detail::window_rank - 1> across;
};

/// Lines lie along the innermost axis whose segments are long enough, or else the one with the longest.
FoldOrder choose_order(const detail::FoldJob& job);

FoldAxis fold_axis_of(const detail::FoldJob& job, int axis, bool is_inner_taps);

}  // namespace mt::cpu
