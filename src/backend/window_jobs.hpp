// The jobs that work on sliding windows. `math/window.hpp` says what cells, blocks, taps and slots are.
#pragma once

#include <cstddef>

#include "backend/jobs.hpp"
#include "math/window.hpp"
#include "mt/detail/kinds.hpp"
#include "mt/modes.hpp"

namespace mt::detail {

/// Batch, channel and three spatial axes. Those that a call lacks have extent 1, and the first two have a kernel of 1.
inline constexpr int window_rank = 5;

/// One plane from `[batch, channel, *cells]` to row-major `[batch, channel, *taps, *blocks]`.
struct UnfoldJob {
  math::WindowAxis axes[window_rank];
  Source input;
  index_t strides[window_rank];
  Bits padding;
  std::byte* out;
};

/// A plane of windows, with a stride from block to block and one from tap to tap on each axis.
struct WindowSource {
  Source source;
  index_t block_strides[window_rank];
  index_t tap_strides[window_rank];
};

/// From windows to row-major cells.
struct FoldJob {
  math::WindowAxis axes[window_rank];
  WindowSource data;
  WindowSource mask;
  FoldMode mode;
  index_t min_count;
  Target out;
  bool* out_mask;
};

/// The mean or the largest value of each window, from `[batch, channel, *cells]` to row-major
/// `[batch, channel, *blocks]`.
struct PoolJob {
  Reduction reduction;
  math::WindowAxis axes[window_rank];
  Source data;
  Source mask;
  index_t data_strides[window_rank];
  index_t mask_strides[window_rank];
  index_t min_count;  ///< at least 1
  Target out;
  bool* out_mask;  ///< null if it is all true
};

}  // namespace mt::detail
