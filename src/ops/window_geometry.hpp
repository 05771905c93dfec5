// Checking a `Window`, and counting its blocks along each axis. `math/window.hpp` says what cells, blocks and taps are.
#pragma once

#include <array>
#include <cstddef>

#include "backend/window_jobs.hpp"
#include "mt/windows.hpp"

namespace mt::detail {

using WindowAxes = std::array<math::WindowAxis, window_rank>;

struct Geometry {
  WindowAxes axes;
  index_t taps;    ///< in a window
  index_t blocks;  ///< in one channel
};

/// An axis on which each cell is a window.
inline math::WindowAxis plain_axis(index_t cells) { return {.cells = cells, .blocks = cells}; }

/// The one axis of `unfold_axis` or `fold_axis`.
math::WindowAxis single_axis(const char* call, index_t cells, index_t size, index_t step);

void check_spatial_rank(const char* call, const Window& window);

bool is_padded(const Window& window);

/// The windows over `cells`, in the last axes of the result; batch and channel are left to the caller.
Geometry make_geometry(const char* call, const Window& window, const Shape& cells);

/// The windows over an image of `[N, C, *spatial]` or `[C, *spatial]`, batch and channel included.
Geometry image_geometry(const char* call, const Window& window, const Shape& image);

/// Copies the strides of such an image into `placed`, at the indices that its axes have in a `Geometry`. The entries of
/// axes that it lacks are left alone.
void place_strides(index_t (&placed)[window_rank], const Shape& strides, std::size_t spatial);

/// A row-major copy of `x` with one axis moved to another place. A plane stays broadcast where it was.
Tensor with_axis_moved(const char* call, Tensor x, std::size_t from, std::size_t to);

}  // namespace mt::detail
