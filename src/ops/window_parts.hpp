// `unfold` and `fold` as steps of `fuse`. A part of either is the same call on a band of the image, with a geometry of
// its own.
#pragma once

#include <functional>

#include "ops/fusion/recording.hpp"
#include "ops/window_geometry.hpp"

namespace mt::detail {

/// Writes the windows with this geometry of an image's plane to a row-major one.
using RunUnfold = std::function<void(const WindowAxes& axes, const Plane& image, const Plane& out)>;

/// Puts off the unfolding of one plane, of shape `image`, into `frame`.
Plane put_off_unfold(const Frame& frame, const WindowAxes& axes, std::size_t spatial, const Plane& plane, DType dtype,
                     const Shape& image, RunUnfold run);

/// Adds the windows with this geometry, whose data and mask are `windows`, onto row-major cells.
using RunFold = std::function<void(const WindowAxes& axes, std::span<const Plane> windows, std::span<const Plane> out)>;

/// How the axes of a fold's result and input stand for those of its geometry.
struct FoldLayout {
  Shape axes;       ///< for each axis of the result, that of the geometry
  AxisSet crossed;  ///< the axes of the result that `input_box` cannot cut
  /// The box of the input that holds a box of blocks, which has the axes of the result.
  std::function<fusion::Box(const fusion::Box& blocks)> input_box;
};

/// Puts off the folding of `windows`. The result is a tensor of `frame`, whose shape may split axes of the geometry.
Tensor put_off_fold(const Frame& frame, const WindowAxes& axes, const FoldLayout& layout, const Tensor& windows,
                    DType result, RunFold run);

}  // namespace mt::detail
