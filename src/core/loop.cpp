#include "core/loop.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace mt::detail {

Loop Loop::with_operands(int count) const {
  Loop copy(count);
  copy.rank = rank;
  std::copy_n(extents, rank, copy.extents);
  for (int operand = 0; operand < count; ++operand) {
    for (int axis = 0; axis < rank; ++axis)
      copy.strides[operand][axis] = operand < operands() ? strides[operand][axis] : 0;
  }
  return copy;
}

index_t Loop::size() const {
  index_t total = 1;
  for (int axis = 0; axis < rank; ++axis) total *= extents[axis];
  return total;
}

Loop plan_loop(const Shape& shape, std::span<const Shape* const> operands, Traversal traversal) {
  const auto stride = [&](int operand, std::size_t axis) {
    const Shape* strides = operands[operand];
    return strides == nullptr ? 0 : (*strides)[axis];
  };
  // A broadcast axis goes outermost, so that the inner loop does move through memory.
  const auto distance = [&](std::size_t axis) { return spacing(stride(0, axis)); };

  std::array<std::size_t, max_rank> order;
  std::size_t count = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    std::size_t place = count++;
    for (; traversal == Traversal::memory && place > 0 && distance(order[place - 1]) < distance(axis); --place) {
      order[place] = order[place - 1];
    }
    order[place] = axis;
  }

  const int operand_count = static_cast<int>(operands.size());
  Loop loop(operand_count);
  int inner = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t axis = order[i];
    const index_t extent = shape[axis];
    bool merges = true;
    for (int operand = 0; i > 0 && merges && operand < operand_count; ++operand) {
      merges = loop.strides[operand][inner] == stride(operand, axis) * extent;
    }
    if (!merges) loop.extents[++inner] = 1;
    loop.extents[inner] *= extent;
    for (int operand = 0; operand < operand_count; ++operand) loop.strides[operand][inner] = stride(operand, axis);
  }
  loop.rank = inner + 1;
  return loop;
}

int transposed_axis(const Loop& loop) {
  for (int operand = 0; operand < loop.operands(); ++operand) {
    int densest = -1;
    index_t shortest = std::abs(loop.inner_stride(operand));
    for (int axis = 0; axis + 1 < loop.rank; ++axis) {
      const index_t step = std::abs(loop.strides[operand][axis]);
      if (step != 0 && step < shortest) {
        densest = axis;
        shortest = step;
      }
    }
    if (densest >= 0) return densest;
  }
  return -1;
}

}  // namespace mt::detail
