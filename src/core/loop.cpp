#include "core/loop.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace mt::detail {

Loop::Loop(int operands) : rank(1), strides(operands) {
  extents[0] = 1;
  for (auto& steps : strides) steps[0] = 0;
}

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

  std::array<std::size_t, max_rank> order{};
  std::size_t count = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    std::size_t place = count++;
    for (; traversal == Traversal::memory && place > 0 && distance(order[place - 1]) < distance(axis); --place) {
      order[place] = order[place - 1];
    }
    order[place] = axis;
  }

  Loop loop(static_cast<int>(operands.size()));
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t axis = order[i];
    bool merges = true;
    for (int operand = 0; i > 0 && operand < loop.operands(); ++operand) {
      merges = merges && loop.inner_stride(operand) == stride(operand, axis) * shape[axis];
    }
    if (!merges) loop.extents[loop.rank++] = 1;
    loop.extents[loop.rank - 1] *= shape[axis];
    for (int operand = 0; operand < loop.operands(); ++operand)
      loop.strides[operand][loop.rank - 1] = stride(operand, axis);
  }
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
