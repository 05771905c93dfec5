/// \file
/// Cutting a tensor into sliding windows, and putting windows back together.
#pragma once

#include <cstdint>
#include <optional>

#include "mt/modes.hpp"
#include "mt/tensor.hpp"

namespace mt {

/// Windows over one to three spatial axes, as many as `kernel` has. The other members take one entry for each spatial
/// axis, or one entry for all. An empty stride is 1, but the kernel's size in pooling.
struct Window {
  Shape kernel = {};     ///< the number of slots in a window
  Shape stride = {};     ///< the step from one window to the next
  Shape padding = {0};   ///< the cells added at both ends, which are gaps unless `unfold` is given a value
  Shape dilation = {1};  ///< the step from one slot of a window to the next
};

/// The options of folding and pooling.
struct WindowOptions {
  /// An output with fewer specified values than this is a gap. At 0, `FoldMode::sum` gives 0 where there are none.
  index_t min_count = 1;
};

/// The options of `rolling`.
struct RollingOptions {
  /// Put each position in the middle of its window, or just after the middle, rather than at its end.
  bool center = false;
};

namespace detail {

MT_API Tensor unfold(const Tensor& x, const Window& window, const std::optional<Value>& pad_value);
MT_API Tensor fold(const Tensor& x, const Shape& output_size, const Window& window, FoldMode mode,
                   WindowOptions options);
MT_API Tensor unfold_axis(Tensor x, int axis, index_t size, index_t step);
MT_API Tensor rolling(Tensor x, int axis, index_t length, RollingOptions options);
MT_API Tensor fold_axis(const Tensor& x, int axis, index_t length, index_t step, FoldMode mode, WindowOptions options);

}  // namespace detail

/// `[N, C, *spatial]` to `[N, C * prod(kernel), blocks]`, laid out as in `torch.nn.functional.unfold`; `N` is optional.
/// Gaps stay gaps, and padding is gaps unless `pad_value` is given.
template <class T>
[[nodiscard]] MaskedTensor<T> unfold(const MaskedTensor<T>& x, const Window& window,
                                     const std::optional<detail::Value>& pad_value = {}) {
  return detail::wrap<T>(detail::unfold(detail::unwrap(x), window, pad_value));
}

/// The inverse of `unfold`: `[N, C * prod(kernel), blocks]` to `[N, C, *output_size]`. Each cell combines the specified
/// slots that land on it as `mode` says, and is a gap where there are none.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> fold(const MaskedTensor<T>& x, const Shape& output_size, const Window& window,
                                           FoldMode mode = FoldMode::rescale, WindowOptions options = {}) {
  return detail::wrap<real_t<T>>(detail::fold(detail::unwrap(x), output_size, window, mode, options));
}

/// A view, as `torch.Tensor.unfold`: `axis` counts the windows, and a new last axis runs through each.
template <class T>
[[nodiscard]] MaskedTensor<T> unfold_axis(MaskedTensor<T> x, int axis, index_t size, index_t step = 1) {
  return detail::wrap<T>(detail::unfold_axis(detail::take(x), axis, size, step));
}

/// The shape of `x` and a new last axis, which runs through the `length` elements along `axis` that end at each
/// position: `mean(rolling(x, 0, 30), -1)`. Gaps stay gaps, and beyond the ends are gaps.
template <class T>
[[nodiscard]] MaskedTensor<T> rolling(MaskedTensor<T> x, int axis, index_t length, RollingOptions options = {}) {
  return detail::wrap<T>(detail::rolling(detail::take(x), axis, length, options));
}

/// The inverse of `unfold_axis`, combining slots as `fold` does. `axis` is counted in the result, where its extent is
/// `length`.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> fold_axis(const MaskedTensor<T>& x, int axis, index_t length, index_t step = 1,
                                                FoldMode mode = FoldMode::rescale, WindowOptions options = {}) {
  return detail::wrap<real_t<T>>(detail::fold_axis(detail::unwrap(x), axis, length, step, mode, options));
}

}  // namespace mt
