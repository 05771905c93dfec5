// Recognising a view of overlapping windows. No view is marked as one, but its strides tell: a kept axis and a reduced
// one step through the same memory, in the data and in the mask. For `unfold_axis(x, 0, 100, 2)` of a series the
// strides are 2 and 1, so window `i` is the *cells* `2 * i` to `2 * i + 99`.
#pragma once

#include <cstddef>
#include <optional>

#include "core/layout.hpp"
#include "mt/detail/tensor.hpp"

namespace mt::detail {

/// Slot `j` of window `i` is cell `i * step + j * dilation` of a line. The two have no common factor.
struct Sliding {
  std::size_t kept;     ///< the axis that counts the windows
  std::size_t reduced;  ///< the axis that runs through each
  index_t step;
  index_t dilation;  ///< negative if the two axes run in opposite directions
  double overlap;    ///< the slots of all windows, divided by the cells that are read to reduce them together
};

/// Whether neighbours along `axis` are nearer in memory than a cache line of floats is long. Lines along such an axis
/// must be transposed to lie side by side, which takes longer than rolling them.
bool is_dense_axis(const Tensor& x, std::size_t axis);

/// The pair of axes whose windows gain most from being rolled, of those that overlap by `least_overlap` or more. Lines
/// are taken to be cut into at least `fewest_parts` in all, each of which reads its first window whole.
std::optional<Sliding> find_sliding(const Tensor& x, const AxisSet& is_reduced, index_t least_overlap,
                                    index_t fewest_parts);

/// `x` with its windows reversed if need be, so that the dilation is positive. No statistic depends on that order.
Tensor with_forward_windows(Tensor x, const Sliding& sliding);

/// A view of the cells, along the kept axis, with extent 1 along the reduced one. The step or the dilation must be 1,
/// so that each cell is in some window.
Tensor cells_of(const Tensor& x, const Sliding& sliding);

/// The reverse: a view of `cells` with windows as in a tensor of shape `like`.
Tensor windows_of(Tensor cells, const Sliding& sliding, const Shape& like);

}  // namespace mt::detail
