#include "ops/sliding.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "core/cache_line.hpp"
#include "math/interval.hpp"
#include "mt/views.hpp"

namespace mt::detail {
namespace {

/// With no overlap yet.
std::optional<Sliding> sliding_along(const Tensor& x, std::size_t kept, std::size_t reduced) {
  Sliding sliding{.kept = kept, .reduced = reduced, .step = 0, .dilation = 0, .overlap = 0};
  for (const Plane* plane : {&x.data, &x.mask}) {
    const index_t to_window = plane->strides[kept];
    const index_t to_slot = plane->strides[reduced];
    if (to_window == 0 && to_slot == 0) continue;
    // Ordinary tensors stop here: one axis steps over the whole of the other.
    if (to_window == 0 || to_slot == 0 || std::abs(to_window / to_slot) >= x.shape[reduced] ||
        std::abs(to_slot / to_window) >= x.shape[kept]) {
      return {};
    }
    const index_t cell = std::gcd(to_window, to_slot) * (to_window < 0 ? -1 : 1);
    if (sliding.step != 0 && (sliding.step != to_window / cell || sliding.dilation != to_slot / cell)) return {};
    sliding.step = to_window / cell;
    sliding.dilation = to_slot / cell;
  }
  if (sliding.step != 0) return sliding;
  // A count reads only the mask, which may be broadcast along both axes. Any step then describes it.
  sliding.step = sliding.dilation = 1;
  return x.dtype == DType::boolean ? std::optional(sliding) : std::nullopt;
}

}  // namespace

bool is_dense_axis(const Tensor& x, std::size_t axis) {
  constexpr index_t distance = cache_line / sizeof(float);
  return x.shape[axis] > 1 && std::abs(x.data.strides[axis]) < distance && std::abs(x.mask.strides[axis]) < distance;
}

std::optional<Sliding> find_sliding(const Tensor& x, const AxisSet& is_reduced, index_t least_overlap,
                                    index_t fewest_parts) {
  index_t outputs = 1;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) outputs *= is_reduced[axis] ? 1 : x.shape[axis];
  const auto gain = [&](const Sliding& pair) { return pair.overlap / (is_dense_axis(x, pair.reduced) ? 2 : 1); };
  std::optional<Sliding> best;
  if (outputs < least_overlap * fewest_parts) return best;
  for (std::size_t reduced = 0; reduced < x.shape.size(); ++reduced) {
    const index_t length = x.shape[reduced];
    if (!is_reduced[reduced] || length < least_overlap) continue;
    for (std::size_t kept = 0; kept < x.shape.size(); ++kept) {
      std::optional<Sliding> found = is_reduced[kept] ? std::nullopt : sliding_along(x, kept, reduced);
      if (!found) continue;
      const index_t lines = outputs / math::divide_up(x.shape[kept], std::abs(found->dilation));
      const double cells = static_cast<double>(outputs) * static_cast<double>(found->step) +
                           static_cast<double>(std::max(lines, fewest_parts) * length);
      found->overlap = static_cast<double>(outputs * length) / cells;
      if (found->overlap >= static_cast<double>(least_overlap) && (!best || gain(*found) > gain(*best))) best = found;
    }
  }
  return best;
}

Tensor with_forward_windows(Tensor x, const Sliding& sliding) {
  return sliding.dilation < 0 ? flip(std::move(x), static_cast<int>(sliding.reduced)) : x;
}

Tensor cells_of(const Tensor& x, const Sliding& sliding) {
  Tensor cells = with_forward_windows(x, sliding);
  cells.shape[sliding.kept] =
      (x.shape[sliding.kept] - 1) * sliding.step + (x.shape[sliding.reduced] - 1) * std::abs(sliding.dilation) + 1;
  cells.shape[sliding.reduced] = 1;
  for (Shape* strides : {&cells.data.strides, &cells.mask.strides}) (*strides)[sliding.kept] /= sliding.step;
  return cells;
}

Tensor windows_of(Tensor cells, const Sliding& sliding, const Shape& like) {
  cells.shape[sliding.kept] = like[sliding.kept];
  cells.shape[sliding.reduced] = like[sliding.reduced];
  for (Shape* strides : {&cells.data.strides, &cells.mask.strides}) {
    (*strides)[sliding.reduced] = (*strides)[sliding.kept] * std::abs(sliding.dilation);
    (*strides)[sliding.kept] *= sliding.step;
  }
  return cells;
}

}  // namespace mt::detail
