// The geometry of sliding windows along one axis, and the value that fold gives to a cell.
//
// A *cell* is a position in the image, a *block* is one placement of the window, and a *tap* is a position within the
// window. A *slot* is one tap of one block: `unfold` copies cells to slots, and `fold` adds slots back onto cells. With
// a kernel of 3, a stride of 2 and a padding of 1:
//
//     cell       pad  0   1   2   3
//     block 0    t0   t1  t2
//     block 1             t0  t1  t2        two slots lie on cell 1
#pragma once

#include "core/invariant.hpp"
#include "math/interval.hpp"
#include "math/lanes.hpp"
#include "mt/element.hpp"
#include "mt/modes.hpp"

namespace mt::math {

/// Those `i` of `candidates` for which `start + i * step` lies in `range`. An empty answer is still within
/// `candidates`.
MT_SHARED_CODE Interval steps_within(Interval candidates, index_t start, index_t step, Interval range) {
  const auto first_reaching = [&](index_t bound) {
    const index_t i = bound > start ? divide_up(bound - start, step) : 0;
    return i < candidates.begin ? candidates.begin : (i > candidates.end ? candidates.end : i);
  };
  return {first_reaching(range.begin), first_reaching(range.end)};
}

/// Tap `t` of block `b` lies on cell `b * stride + t * dilation - padding`.
struct WindowAxis {
  index_t cells = 1;
  index_t blocks = 1;
  index_t kernel = 1;
  index_t stride = 1;
  index_t padding = 0;
  index_t dilation = 1;

  [[nodiscard]] MT_SHARED_CODE index_t cell(index_t block, index_t tap) const {
    return block * stride + tap * dilation - padding;
  }

  /// The taps that may lie on a cell, rather than on padding, in some block from `first` to `last`. They go from the
  /// first that is past the leading padding in block `last`, up to the first that is in the trailing padding in block
  /// `first`. For one block, those are exactly the taps that lie on cells.
  [[nodiscard]] MT_SHARED_CODE Interval taps_on_cells(index_t first, index_t last) const {
    return steps_within({0, kernel}, cell(last, 0), dilation, {0, cells + (last - first) * stride});
  }

  /// Whether the slots on `cell` are those on the cell before it, each one block further on.
  [[nodiscard]] MT_SHARED_CODE bool repeats_at(index_t cell) const {
    return stride == 1 && cell + padding > (kernel - 1) * dilation && cell + padding < blocks;
  }

  /// Calls `function(block, tap)` for each slot that lies on `cell`.
  template <class Function>
  MT_SHARED_CODE void for_each_slot(index_t cell, Function&& function) const {
    const index_t padded = cell + padding;
    const Interval reaching = steps_within({0, blocks}, 0, stride, {padded - (kernel - 1) * dilation, padded + 1});
    for (index_t block = reaching.begin; block < reaching.end; ++block) {
      const index_t distance = padded - block * stride;
      if (dilation == 1) {
        function(block, distance);
      } else if (distance % dilation == 0) {
        function(block, distance / dilation);
      }
    }
  }
};

/// Whether a cell on which `slots` land, `count` of them specified, has a value. `min_count` is at least 1, except in
/// `FoldMode::sum`.
template <class V>
MT_SHARED_CODE mask_t<V> fold_is_specified(FoldMode mode, V slots, V count, V min_count) {
  const mask_t<V> enough = count >= min_count;
  return mode == FoldMode::strict ? enough && count == slots : enough;
}

/// The value of such a cell, in double, from the `total` of its specified slots. `MayBeHuge` can be false for totals of
/// floats, which cannot come near overflow.
template <class V, bool MayBeHuge = true>
MT_SHARED_CODE V fold_value(FoldMode mode, V slots, V count, V total) {
  if (mode == FoldMode::sum || mode == FoldMode::strict) return total;
  const V one(1);
  if (mode == FoldMode::mean) return total / math::select<V>(count == V(0), one, count);
  MT_KERNEL_ASSERT(mode == FoldMode::rescale);
  // A cell with no gaps is left as the plain sum. Elsewhere multiplying first makes the result exact whenever it is a
  // small whole number, as `(slots / count) * total` is not; only where that could overflow does the division come
  // first.
  const mask_t<V> as_is = count == slots || count == V(0);
  const V factor = math::select<V>(as_is, one, slots);
  if constexpr (!MayBeHuge) return total * factor / math::select<V>(as_is, one, count);
  const mask_t<V> huge = Lanes<V>::abs(total) > V(0x1p960);
  return total * math::select<V>(huge, one, factor) / math::select<V>(as_is, one, count) *
         math::select<V>(huge, factor, one);
}

}  // namespace mt::math
