// A chain (see `backend/chain_jobs.hpp`) in the form that fits a kernel's parameter.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "backend/chain_jobs.hpp"
#include "core/dtype.hpp"
#include "cuda/runtime/packet.cuh"

namespace mt::cuda::chain {

using detail::Action;
using detail::Operation;

inline constexpr int most_instructions = detail::cuda_chain_limits.instructions;
inline constexpr int most_inputs = detail::cuda_chain_limits.inputs;
inline constexpr int most_outputs = detail::cuda_chain_limits.outputs;

/// Where a value is: a slot, or from `first_constant` on, an entry of `Program::constants`.
using Home = std::uint8_t;
inline constexpr Home first_constant = 128;

/// The unsigned type of the same size, as which an element is moved.
inline DType moved_as(DType dtype) {
  return detail::visit_size(size_of(dtype), []<class U>(std::type_identity<U>) { return detail::dtype_of<U>; });
}

struct Step {
  Action action;
  Operation operation;
  DType from;  ///< for a `choose`, the type that it moves elements as
  DType dtype;
  Home operands[3];
  Home home;
};

struct Input {
  const std::byte* pointer;
  DType moved_as;
  Home home;
};

/// The operands are the outputs, and from `most_outputs` on, the inputs.
using ChainAxis = Axis<most_outputs + most_inputs>;

/// It numbers the packets of a loop in row-major order.
struct Program {
  int steps = 0;
  int inputs = 0;
  int rank = 0;
  index_t inner_extent = 0;
  /// A *flat* operand lies in memory as an array of aligned packets, in their order, so it needs no position. This many
  /// leading packets are whole, and `flat` has a bit for each such operand.
  index_t whole_packets = 0;
  unsigned flat = 0;
  bool is_all_flat = false;
  Home results[most_outputs] = {};
  Step step[most_instructions] = {};
  detail::Bits constants[most_instructions] = {};
  Input input[most_inputs] = {};
  /// Innermost first. The first counts packets, though its strides are from element to element.
  ChainAxis axes[max_rank + 1] = {};

  Program(const detail::Chain& chain, std::span<const Source> sources) : inputs(chain.inputs) {
    const auto home = [&](int value) {
      if (value == detail::Instruction::none) return first_constant;
      const detail::Instruction& instruction = chain.instructions[value];
      return static_cast<Home>(instruction.action == Action::constant ? first_constant + value : instruction.slot);
    };
    for (int i = 0; i < std::ssize(chain.instructions); ++i) {
      const detail::Instruction& each = chain.instructions[i];
      const auto& [a, b, c] = each.operands;
      if (each.action == Action::read) {
        input[i] = {sources[i].pointer, moved_as(each.dtype), home(i)};
      } else if (each.action == Action::constant) {
        constants[i] = each.constant;
      } else {
        const DType from = each.action == Action::choose ? moved_as(each.dtype) : each.from;
        step[steps++] = {each.action, each.operation, from, each.dtype, {home(a), home(b), home(c)}, home(i)};
      }
    }
    std::ranges::transform(chain.results, results, home);
  }

  /// Puts the axes of `loop` outside those that it has, and gives the number of packets or positions that they have.
  /// The loop's operands are some to skip, from `first_output` on the outputs, and then the inputs.
  index_t add_axes(const detail::Loop& loop, int first_output, int width) {
    const int first_input = loop.operands() - inputs;
    index_t count = 1;
    for (int axis = loop.rank; axis-- > 0;) {
      if (rank > 0 && loop.extents[axis] == 1) continue;
      if (rank == 0) inner_extent = loop.extents[axis];
      ChainAxis& added = axes[rank];
      added.extent = Divisor(rank++ == 0 ? divide_up(inner_extent, width) : loop.extents[axis]);
      count *= added.extent.value();
      for (int i = first_output; i < first_input; ++i) added.strides[i - first_output] = loop.strides[i][axis];
      for (int i = 0; i < inputs; ++i) added.strides[most_outputs + i] = loop.strides[first_input + i][axis];
    }
    return count;
  }

  /// Finds the flat operands among the inputs and these outputs, once it has all its axes.
  void find_flat(std::span<const Target> outputs, int width) {
    whole_packets = inner_extent / width;
    for (int axis = 1; axis < rank; ++axis) whole_packets *= inner_extent % width == 0 ? axes[axis].extent.value() : 0;
    is_all_flat = true;
    const auto test = [&](int operand, const std::byte* pointer) {
      bool is_flat = reinterpret_cast<std::uintptr_t>(pointer) % vector_bytes == 0;
      for (index_t axis = 0, stride = 1; axis < rank; ++axis) {
        is_flat = is_flat && axes[axis].strides[operand] == stride;
        stride *= axis == 0 ? inner_extent : axes[axis].extent.value();
      }
      flat |= static_cast<unsigned>(is_flat) << static_cast<unsigned>(operand);
      is_all_flat = is_all_flat && is_flat;
    };
    for (int i = 0; i < std::ssize(outputs); ++i) test(i, outputs[i].pointer);
    for (int i = 0; i < inputs; ++i) test(most_outputs + i, input[i].pointer);
  }
};

/// The position of one packet. Few loops have more than three axes, and the others are worked out for each operand.
class Position {
 public:
  /// With `is_for_all`, `stretch` will be asked of operands that `find_flat` did not see.
  MT_DEVICE Position(const Program& program, index_t packet, int width, bool is_for_all = false)
      : packet_(packet),
        rest_(packet),
        lanes_(first_lanes(width, width)),
        flat_(packet < program.whole_packets ? program.flat : 0) {
    if (flat_ != 0 && program.is_all_flat && !is_for_all) return;
    column_ = (program.rank > 1 ? program.axes[0].extent.take(rest_) : packet) * width;
    row_ = program.rank > 2 ? program.axes[1].extent.take(rest_) : rest_;
    lanes_ = first_lanes(program.inner_extent - column_, width);
  }

  [[nodiscard]] MT_DEVICE index_t packet() const { return packet_; }
  [[nodiscard]] MT_DEVICE bool is_flat(int operand) const {
    return ((flat_ >> static_cast<unsigned>(operand)) & 1U) != 0;
  }

  /// For an operand that is not flat.
  [[nodiscard]] MT_DEVICE Stretch stretch(const Program& program, int operand) const {
    const index_t step = program.axes[0].strides[operand];
    index_t offset = column_ * step;
    if (program.rank > 1) offset += row_ * program.axes[1].strides[operand];
    index_t rest = rest_;
#pragma unroll 1
    for (int axis = 2; axis < program.rank; ++axis) {
      const ChainAxis& along = program.axes[axis];
      offset += (axis + 1 < program.rank ? along.extent.take(rest) : rest) * along.strides[operand];
    }
    return {offset, step, lanes_};
  }

  [[nodiscard]] MT_DEVICE bool has(int lane) const { return Stretch{0, 0, lanes_}.has(lane); }

 private:
  index_t packet_;
  index_t column_ = 0;
  index_t row_ = 0;
  index_t rest_;
  unsigned lanes_;
  unsigned flat_;
};

}  // namespace mt::cuda::chain
