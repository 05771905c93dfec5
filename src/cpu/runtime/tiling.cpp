#include "cpu/runtime/tiling.hpp"
#include "core/invariant.hpp"

#include <algorithm>

namespace mt::cpu {
namespace {

/// A cache line of the narrowest elements, so that no line of a transposed plane is fetched twice.
constexpr index_t transposed_side = 64;

}  // namespace

Region Tile::region(int operand) const {
  assert(operand < loop->operands());
  const auto& strides = loop->strides[operand];
  Region region;
  for (int axis = 0; axis < loop->rank; ++axis) {
    region.offset += corner[axis] * strides[axis];
    region.add_axis(extents[axis], strides[axis]);
  }
  return region;
}

index_t Tile::position() const {
  index_t position = 0;
  for (int axis = 0; axis < loop->rank; ++axis) position = position * loop->extents[axis] + corner[axis];
  return position;
}

Tiling::Tiling(const detail::Loop& loop, index_t capacity, int transposed) : loop_(&loop) {
  assert(capacity > 0 && transposed < loop.rank);
  index_t reserved = transposed < 0 ? 1 : std::min(loop.extents[transposed], transposed_side);
  for (int axis = loop.rank; axis-- > 0;) {
    if (axis == transposed) reserved = 1;
    sides_[axis] = std::min(loop.extents[axis], capacity / (full_size_ * reserved));
    counts_[axis] = math::divide_up(loop.extents[axis], sides_[axis]);
    full_size_ *= sides_[axis];
    count_ *= counts_[axis];
  }
}

Tile Tiling::operator[](index_t index) const {
  Tile tile;
  tile.loop = loop_;
  tile.size = 1;
  for (int axis = loop_->rank; axis-- > 0;) {
    const index_t outer = axis == 0 ? 0 : index / counts_[axis];
    tile.corner[axis] = (index - outer * counts_[axis]) * sides_[axis];
    tile.extents[axis] = std::min(sides_[axis], loop_->extents[axis] - tile.corner[axis]);
    tile.size *= tile.extents[axis];
    index = outer;
  }
  return tile;
}

}  // namespace mt::cpu
