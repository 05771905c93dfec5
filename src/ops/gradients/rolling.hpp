// Reductions of windows. The cotangent of the windows would be as large as all their slots, so a reduction of the
// result of `unfold_axis` is recorded as one call on that call's input, whose elements are the *cells*.
#pragma once

#include <optional>
#include <vector>

#include "ops/gradients/statistics.hpp"

namespace mt::detail::gradients {

/// The windows of one `unfold_axis`.
struct WindowLevel {
  std::size_t axis;
  index_t length;  ///< of its input along `axis`
  index_t size;
  index_t step;
  index_t count;
};

struct Windows {
  Tensor cells;
  std::vector<WindowLevel> levels;  ///< in the order of the calls
  AxisSet is_reduced;               ///< the axes of the cells that are reduced too
};

/// The cells of `x`, if it came from one or more calls of `unfold_axis`, the axes that those added are all reduced, and
/// the windows overlap enough.
std::optional<Windows> find_windows(const Tensor& x, AxisSet is_reduced);

/// A slice of windows, made as windows of a slice so that `find_windows` still finds them. Gives nothing unless `x` is
/// the result of `unfold_axis`, and the region, which is not empty, goes forwards and keeps adjacent slots of a range
/// of windows.
std::optional<Tensor> as_windows_of_slice(const char* call, const Tensor& x, const std::vector<Slice>& region);

/// `y` traced, if `find_windows` finds some and the statistic has a rule for them.
std::optional<Tensor> record_rolling(const char* call, Statistic statistic, const Tensor& x, AxisSet is_reduced,
                                     const Tensor& y);

}  // namespace mt::detail::gradients
