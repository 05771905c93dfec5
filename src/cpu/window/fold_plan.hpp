// The direction in which fold walks the cells.
#pragma once

#include <array>

#include "backend/window_jobs.hpp"

namespace mt::cpu {

struct Offsets {
  index_t data;
  index_t mask;
};

/// The blocks or the taps of one axis.
struct Series {
  index_t count;
  index_t cell_step;
  Offsets memory_step;
};

/// The axis along which lines of cells lie. Its slots are taken as one run of `inner` for each of `outer`.
struct FoldLine {
  int axis;
  Series outer;
  Series inner;
};

/// The innermost axis whose runs are long enough, or else the one with the longest.
FoldLine choose_line(const detail::FoldJob& job);

/// The other axes, in the order in which lines advance: first the one whose slots lie closest, and so may share cache
/// lines.
std::array<int, detail::window_rank - 1> axes_across(const detail::FoldJob& job, int line_axis);

}  // namespace mt::cpu
