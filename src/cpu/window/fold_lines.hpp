// Folds lines of cells. It gathers rather than scatters: each cell collects the slots that land on it, so there are no
// atomics and no tensor of counts. `fold_kernels.hpp` defines cells, slots, segments and grids.
//
// A tile is a few whole lines, or a *piece* of a long one. Tiles are independent, so any thread may take any:
//
//     const FoldTiles tiles(job, order, out_strides, pass);
//     tiles.fold(0, tiles.count());
#pragma once

#include <atomic>

#include "cpu/window/fold_plan.hpp"

namespace mt::cpu {

/// How all the tiles of a job are to be folded.
struct FoldPass {
  bool stream = false;
  bool splits = false;                    ///< the careful way of `fold_split.hpp`
  std::atomic<bool> needs_split = false;  ///< set by a tile that the plain way may have got wrong
};

struct FoldTiles {
  /// The results go to `job.out` and `job.out_mask` with these strides.
  FoldTiles(const detail::FoldJob& whole, const FoldOrder& walk, const PerAxis& strides, FoldPass& shared);

  [[nodiscard]] index_t count() const { return tiles; }
  void fold(index_t begin, index_t end) const;

  const detail::FoldJob& job;
  FoldOrder order;
  PerAxis out_strides;
  FoldPass& pass;
  FoldAxis along;  ///< the lines
  index_t piece;   ///< cells of each line in a tile, at most
  index_t band;    ///< lines in a tile, at most
  index_t tiles;
};

}  // namespace mt::cpu
