// Chooses the axis along which fold walks the cells, and how it cuts the slots into segments. `fold_kernels.hpp`
// defines these words.
//
// Along one axis the slots form a grid of blocks by taps. A segment is either one tap of successive blocks, or the
// successive taps of one block. Long segments are faster, and so are those that are dense in memory.
#pragma once

#include <array>

#include "backend/window_jobs.hpp"

namespace mt::cpu {

struct Offsets {
  index_t data;
  index_t mask;
};

/// The blocks or the taps of one axis: how many, and how far apart successive ones are in cells and in the input.
struct Series {
  index_t count;
  index_t cell_step;
  Offsets memory_step;
};

/// The axis along which lines of cells lie. There is one segment for each step of `outer`, and it goes along `inner`.
struct FoldLine {
  int axis;
  Series outer;
  Series inner;
};

/// The innermost axis whose segments are long enough, or else the one with the longest.
FoldLine choose_line(const detail::FoldJob& job);

/// The other axes, in the order in which lines advance: first the one whose slots lie closest, and so may share cache
/// lines.
std::array<int, detail::window_rank - 1> axes_across(const detail::FoldJob& job, int line_axis);

}  // namespace mt::cpu
