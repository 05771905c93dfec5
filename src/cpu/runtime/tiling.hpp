// Cutting a planned loop into tiles that fit the first-level cache.
//
// A `Tile` is a box of the loop's positions, the same for all operands. A `Region` says where one operand's elements
// for that box are in its plane, which is what a `Reader` or `Writer` needs:
//
//     const Tiling tiles(loop, capacity);
//     for (index_t i = 0; i < tiles.count(); ++i) use(reader.read(tiles[i].region(operand)));
#pragma once

#include <algorithm>

#include "core/loop.hpp"
#include "math/interval.hpp"
#include "mt/element.hpp"

namespace mt::cpu {

using math::part_of;
using math::round_up;

/// The elements of one plane that a tile covers, in the tile's row-major order.
struct Region {
  index_t offset = 0;
  index_t size = 1;
  int rank = 0;
  index_t extents[max_rank];
  index_t strides[max_rank];

  /// One element. Regions are made in inner loops, so the later axes are not cleared.
  explicit Region(index_t start = 0) : offset(start) {
    extents[0] = 1;
    strides[0] = 1;
  }

  /// Adds an innermost axis, merging it with the one before if it can.
  Region& add_axis(index_t extent, index_t stride) {
    if (extent == 1) return *this;
    size *= extent;
    if (rank > 0 && strides[rank - 1] == extent * stride) {
      extents[rank - 1] *= extent;
    } else {
      extents[rank++] = extent;
    }
    strides[rank - 1] = stride;
    return *this;
  }

  /// The region that has all of `inner` at each element of this one.
  [[nodiscard]] Region around(const Region& inner) const {
    Region whole(offset + inner.offset);
    for (int axis = 0; axis < rank; ++axis) whole.add_axis(extents[axis], strides[axis]);
    for (int axis = 0; axis < inner.rank; ++axis) whole.add_axis(inner.extents[axis], inner.strides[axis]);
    return whole;
  }

  [[nodiscard]] index_t inner_stride() const { return rank == 0 ? 0 : strides[rank - 1]; }
  [[nodiscard]] bool is_contiguous() const { return rank <= 1 && strides[0] == 1; }
};

/// A box within a loop.
struct Tile {
  const detail::Loop* loop;
  index_t corner[max_rank];
  index_t extents[max_rank];
  index_t size;

  [[nodiscard]] Region region(int operand) const;

  /// The row-major index of the tile's first element within the loop.
  [[nodiscard]] index_t position() const;
};

class Tiling {
 public:
  /// Tiles of at most `capacity` elements, each of them consecutive in the loop's order. But given a `transposed` axis
  /// (see `transposed_axis`), tiles span part of that axis too, so that they use whole cache lines of every operand.
  Tiling(const detail::Loop& loop, index_t capacity, int transposed = -1);

  [[nodiscard]] index_t count() const { return count_; }

  /// The elements in a tile that is not cut short by an edge.
  [[nodiscard]] index_t full_size() const { return full_size_; }

  Tile operator[](index_t index) const;

 private:
  const detail::Loop* loop_;
  index_t sides_[max_rank];
  index_t counts_[max_rank];
  index_t count_ = 1;
  index_t full_size_ = 1;
};

}  // namespace mt::cpu
