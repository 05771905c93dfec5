// The loop planner: from a shape and the strides of its operands to the fewest and longest nested loops.
//
// An *operand* is one plane that a job reads or writes. A row-major (4, 5, 6) tensor plus a (6) vector has three:
//
//     extents  4   5  6                extents  20  6
//     output   30  6  1                output   6   1
//     tensor   30  6  1    becomes     tensor   6   1
//     vector   0   0  1                vector   0   1
//
// Both back ends walk the resulting `Loop`, and so never see the tensors' own axes.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <span>

#include "core/small_array.hpp"
#include "mt/element.hpp"
#include "mt/shape.hpp"

namespace mt::detail {

/// Nested loops, the innermost last. There is always at least one axis. Entries past `rank` are unset.
struct Loop {
  /// An output, three inputs and a guard. A loop with no more operands than this allocates nothing.
  static constexpr int usual_operands = 5;

  int rank;
  index_t extents[max_rank];
  SmallArray<std::array<index_t, max_rank>, usual_operands> strides;  ///< of each operand, in elements

  /// One step, at which every operand is at offset zero.
  explicit Loop(int operands = 0) : rank(1), strides(operands) {
    extents[0] = 1;
    for (auto& steps : strides) steps[0] = 0;
  }

  /// A copy with `count` operands. Any that this loop lacks have strides of zero.
  [[nodiscard]] Loop with_operands(int count) const;

  [[nodiscard]] int operands() const { return strides.size(); }
  [[nodiscard]] index_t size() const;
  [[nodiscard]] index_t inner_extent() const { return extents[rank - 1]; }
  [[nodiscard]] index_t inner_stride(int operand) const { return strides[operand][rank - 1]; }
};

/// How far apart the elements along an axis lie, for choosing the densest axis. A broadcast one is the least dense.
constexpr index_t spacing(index_t stride) {
  return stride == 0 ? std::numeric_limits<index_t>::max() : (stride < 0 ? -stride : stride);
}

enum class Traversal : std::uint8_t {
  logical,  ///< row-major, as the caller sees the elements
  memory    ///< whichever order runs through the first operand's memory
};

/// Drops axes of extent 1, orders the rest, and merges neighbours that every operand steps through evenly.
/// A null operand stands for one whose strides are all zero.
Loop plan_loop(const Shape& shape, std::span<const Shape* const> operands, Traversal traversal);

inline Loop plan_loop(const Shape& shape, std::initializer_list<const Shape*> operands, Traversal traversal) {
  return plan_loop(shape, std::span(operands), traversal);
}

/// An outer axis along which some operand runs more densely than along the innermost, or -1.
/// Walking such a loop in order would use one element of each cache line; it needs square tiles.
int transposed_axis(const Loop& loop);

}  // namespace mt::detail
