// From a thread's number to its offset in each operand of a `Loop`, in 64 bits and with no division.
//
// The host builds an indexer from the loop, and passes it in the kernel's parameter. An `Indexer` counts elements. A
// `PacketIndexer` counts packets, and gives for each operand the `Stretch` that `load` and `store` take:
//
//     for (index_t i = thread_index(); i < task.packets.size; i += thread_count()) {
//       const auto place = task.packets[i];
//       store(task.out, place[0], load<T, width>(task.input, place[1]));
//     }
//
// Here a *lane* is an element of a packet, and not a thread of a warp.
#pragma once

#include <bit>
#include <cstdint>

#include "core/invariant.hpp"
#include "core/loop.hpp"
#include "cuda/runtime/launch.cuh"

namespace mt::cuda {

/// Divides by multiplying (Granlund and Montgomery, 1994), which is exact for dividends below 2^63.
class Divisor {
 public:
  Divisor() = default;

  explicit Divisor(index_t value) : value_(value), shift_(std::bit_width(static_cast<std::uint64_t>(value - 1))) {
    multiplier_ = static_cast<std::uint64_t>((__uint128_t{1} << (63 + shift_)) / static_cast<std::uint64_t>(value)) + 1;
  }

  [[nodiscard]] MT_SHARED_CODE index_t value() const { return value_; }

  [[nodiscard]] MT_DEVICE index_t quotient(index_t dividend) const {
    return static_cast<index_t>(__umul64hi(multiplier_, static_cast<std::uint64_t>(dividend) << 1U) >> shift_);
  }

  /// Gives the remainder, and leaves the quotient in `dividend`. So each call takes one coordinate off a flat index.
  MT_DEVICE index_t take(index_t& dividend) const {
    const index_t whole = dividend;
    dividend = quotient(whole);
    return whole - dividend * value_;
  }

 private:
  index_t value_;
  std::uint64_t multiplier_;
  std::uint64_t shift_;
};

template <int Operands>
struct Axis {
  Divisor extent;
  index_t strides[Operands];
};

/// An offset for each operand, in elements.
template <int Operands>
struct Offsets {
  index_t values[Operands];

  MT_DEVICE index_t operator[](int operand) const { return values[operand]; }
};

/// Where step `index` of a loop is. The axes come innermost first.
template <int Operands>
MT_DEVICE Offsets<Operands> locate(const Axis<Operands>* axes, int rank, index_t index) {
  Offsets<Operands> offsets{};
#pragma unroll 1
  for (int axis = 0; axis < rank; ++axis) {
    const index_t position = axis + 1 < rank ? axes[axis].extent.take(index) : index;
#pragma unroll
    for (int operand = 0; operand < Operands; ++operand)
      offsets.values[operand] += position * axes[axis].strides[operand];
  }
  return offsets;
}

/// The first `Operands` of a planned loop, element by element.
template <int Operands>
struct Indexer {
  index_t size;
  int rank;
  Axis<Operands> axes[max_rank];

  Indexer() = default;

  explicit Indexer(const detail::Loop& loop) : size(loop.size()), rank(loop.rank), axes{} {
    assert(Operands <= loop.operands());
    for (int axis = 0; axis < rank; ++axis) {
      axes[axis].extent = Divisor(loop.extents[rank - 1 - axis]);
      for (int operand = 0; operand < Operands; ++operand) {
        axes[axis].strides[operand] = loop.strides[operand][rank - 1 - axis];
      }
    }
  }

  MT_DEVICE Offsets<Operands> operator[](index_t index) const { return locate(axes, rank, index); }
};

/// Where a packet lies in a plane: lane `k` is at `offset + k * step`. Only the lanes whose bits are set in `lanes`
/// exist, and there is at least one.
struct Stretch {
  index_t offset;
  index_t step;
  unsigned lanes;

  [[nodiscard]] MT_DEVICE bool has(int lane) const { return ((lanes >> static_cast<unsigned>(lane)) & 1U) != 0; }
};

/// The bits of the first `count` lanes of `width`.
MT_DEVICE unsigned first_lanes(index_t count, int width) {
  return (1U << static_cast<unsigned>(count < width ? count : width)) - 1;
}

/// Where one packet of a loop's innermost axis lies in every operand.
template <int Operands>
struct Place {
  Offsets<Operands> offsets;
  Offsets<Operands> steps;
  unsigned lanes;
  index_t position;  ///< of the first, in the loop's order

  MT_DEVICE Stretch operator[](int operand) const { return {offsets[operand], steps[operand], lanes}; }
};

/// A loop's innermost axis, cut into packets of `width` elements; the last of each row may be short.
template <int Operands>
struct PacketRows {
  Divisor packets;
  index_t extent;
  Offsets<Operands> steps;
  int width;

  PacketRows() = default;

  PacketRows(const detail::Loop& loop, int packet_width)
      : packets(divide_up(loop.inner_extent(), packet_width)), extent(loop.inner_extent()), width(packet_width) {
    for (int operand = 0; operand < Operands; ++operand) steps.values[operand] = loop.inner_stride(operand);
  }

  /// Packet number `index`, given the loop's other axes.
  MT_DEVICE Place<Operands> place(const Axis<Operands>* outer_axes, int outer_rank, index_t index) const {
    const index_t column = packets.take(index) * width;
    Place<Operands> result{locate(outer_axes, outer_rank, index), steps, first_lanes(extent - column, width),
                           index * extent + column};
#pragma unroll
    for (int operand = 0; operand < Operands; ++operand) result.offsets.values[operand] += column * steps[operand];
    return result;
  }
};

/// The first `Operands` of a planned loop, packet by packet.
template <int Operands>
struct PacketIndexer {
  PacketRows<Operands> rows;
  Indexer<Operands> outer;
  index_t size;  ///< in packets

  PacketIndexer() = default;

  PacketIndexer(detail::Loop loop, int width) : rows(loop, width) {
    --loop.rank;
    outer = Indexer<Operands>(loop);
    size = outer.size * rows.packets.value();
  }

  MT_DEVICE Place<Operands> operator[](index_t index) const { return rows.place(outer.axes, outer.rank, index); }
};

}  // namespace mt::cuda
