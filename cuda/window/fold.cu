// fold, as a gather with no atomics. A thread takes a few cells that lie one stride apart on the innermost axis: they
// meet the same taps of consecutive blocks, which it reads as a packet. `math/window.hpp` has the vocabulary; a block
// here is a window, and not a block of threads.
#include <algorithm>
#include <numeric>

#include "backend/window_jobs.hpp"
#include "core/dtype.hpp"
#include "cuda/runtime/typed.cuh"
#include "math/split.hpp"

namespace mt::cuda {
namespace {

using detail::FoldJob;
using detail::window_rank;

constexpr int width = 4;
constexpr int channel = 1;
constexpr int inner = window_rank - 1;

/// Channels share the search for the slots, which costs as much as adding nine of them.
constexpr int channels_at_once = 4;

/// Slots of the innermost axis that a thread loads before it adds any, which keeps enough bytes in flight.
constexpr int slots_at_once = 3;

/// The offsets of a slot in the data and in the mask. `moved` adds the part of one axis.
struct Slot {
  index_t data;
  index_t mask;

  [[nodiscard]] MT_SHARED_CODE Slot moved(const FoldJob& job, int axis, index_t block, index_t tap) const {
    return {data + block * job.data.block_strides[axis] + tap * job.data.tap_strides[axis],
            mask + block * job.mask.block_strides[axis] + tap * job.mask.tap_strides[axis]};
  }

  MT_DEVICE Slot operator+(Slot other) const { return {data + other.data, mask + other.mask}; }
};

/// The slots on a cell, along one axis. They are evenly spaced, so the first stands for them all.
struct Slots {
  index_t block;
  index_t tap;
  index_t count;
};

/// Finds them by multiplying, since a 64-bit division is a call to a subroutine.
struct SlotFinder {
  index_t blocks;
  index_t padding;
  index_t reach;
  Divisor stride;
  Divisor dilation;
  Divisor block_step;  ///< from one slot on a cell to the next
  Slot step;
  bool is_plain;  ///< each cell is a block

  SlotFinder() = default;

  /// `extra` blocks are put before the first.
  SlotFinder(const FoldJob& job, int number, index_t extra = 0) {
    const math::WindowAxis& axis = job.axes[number];
    const index_t common = std::gcd(axis.stride, axis.dilation);
    blocks = axis.blocks + extra;
    padding = axis.padding + extra * axis.stride;
    reach = (axis.kernel - 1) * axis.dilation;
    stride = Divisor(axis.stride);
    dilation = Divisor(axis.dilation);
    // A longer step is never taken, and its offsets could overflow.
    block_step = Divisor(std::min(axis.dilation / common, blocks));
    step = Slot{}.moved(job, number, block_step.value(), -std::min(axis.stride / common, axis.kernel));
    is_plain = blocks == axis.cells && reach == 0 && padding == 0 && axis.stride == 1;
  }

  [[nodiscard]] MT_DEVICE Slots on(index_t cell) const {
    if (is_plain) return {cell, 0, 1};
    const index_t padded = cell + padding;
    const index_t last = stride.quotient(padded);
    const index_t end = last < blocks ? last + 1 : blocks;
#pragma unroll 1
    for (index_t block = padded > reach ? stride.quotient(padded - reach - 1) + 1 : 0; block < end; ++block) {
      index_t tap = padded - block * stride.value();
      if (dilation.value() == 1) return {block, tap, end - block};
      if (dilation.take(tap) == 0) return {block, tap, block_step.quotient(end - block - 1) + 1};
    }
    return {};
  }
};

struct FoldTask {
  FoldJob job;
  SlotFinder depth;
  SlotFinder height;
  /// The innermost axis with `width - 1` blocks put before its first, so that the slots of a packet's first cell stand
  /// for those of all its cells.
  SlotFinder extended;
  Divisor packets;   ///< among the cells of a row that are whole strides apart
  Divisor residues;  ///< such sets in a row
  Divisor outer_cells[inner];
  index_t channel_cells;
  index_t threads;
};

/// The element types that have so many bytes.
template <std::size_t Bytes>
using OfSize = std::conditional_t<Bytes <= 2,
                                  std::conditional_t<Bytes == 1, Among<bool, std::int8_t, std::uint8_t>,
                                                     Among<float16, bfloat16, std::int16_t, std::uint16_t>>,
                                  std::conditional_t<Bytes == 4, Among<float, std::int32_t, std::uint32_t>,
                                                     Among<double, std::int64_t, std::uint64_t>>>;

/// The counts fit in 32 bits: 2^32 slots on one cell would take an input of 2^64 elements.
template <class Bits>
struct Sums {
  static constexpr bool splits = sizeof(Bits) == sizeof(double);

  std::conditional_t<splits, math::SplitTotal<double>, double> totals[width];
  std::uint32_t slots[width];
  std::uint32_t counts[width];

  template <class T>
  MT_DEVICE void add(int k, T x) {
    if constexpr (splits) {
      totals[k] += math::SplitTotal<double>::of_element<T>(math::carried<double>(x));
    } else {
      totals[k] += math::convert<double>(x);
    }
  }

  [[nodiscard]] MT_DEVICE double value(FoldMode mode, int k) const {
    const auto of = [&](double total) { return math::fold_value<double, splits>(mode, slots[k], counts[k], total); };
    if constexpr (splits) {
      return of(totals[k].in_units()) * totals[k].unit();
    } else {
      return of(totals[k]);
    }
  }
};

/// Loads the `lanes` of a plane, each into a register of its own, so that none is waited for until it is used.
template <class Bits, bool IsDense, class Register>
MT_DEVICE void load_lanes(Register (&values)[width], const detail::WindowSource& plane, index_t offset,
                          unsigned lanes) {
  const auto* elements = reinterpret_cast<const Bits*>(plane.source.pointer);
  const index_t step = IsDense ? 1 : plane.block_strides[inner];
#pragma unroll
  for (int k = 0; k < width; ++k) {
    values[k] = 0;
    if ((lanes >> k & 1U) == 0) continue;
    values[k] = IsDense || elements != nullptr ? elements[offset + k * step] : static_cast<Bits>(plane.source.constant);
  }
}

/// Adds `slots_at_once` slots of the innermost axis, from `slot` on. Those that do not exist have no `lanes`.
template <class Bits, bool IsDense>
MT_DEVICE void add_row(Sums<Bits>& sums, const FoldTask& task, Slot slot, const unsigned (&lanes)[slots_at_once]) {
  unsigned flags[slots_at_once][width];
  std::common_type_t<Bits, unsigned> values[slots_at_once][width];
#pragma unroll
  for (int i = 0; i < slots_at_once; ++i, slot = slot + task.extended.step) {
    load_lanes<std::uint8_t, IsDense>(flags[i], task.job.mask, slot.mask, lanes[i]);
    load_lanes<Bits, IsDense>(values[i], task.job.data, slot.data, lanes[i]);
  }
  OfSize<sizeof(Bits)>::visit(task.job.data.source.dtype, [&]<class T>(std::type_identity<T>) {
#pragma unroll
    for (int i = 0; i < slots_at_once; ++i) {
#pragma unroll
      for (int k = 0; k < width; ++k) {
        sums.add(k, element_of<T>(flags[i][k] != 0 ? values[i][k] : 0));
        sums.counts[k] += flags[i][k];
      }
    }
  });
}

/// The slots on the cells of a packet.
struct Box {
  Slot first;
  index_t block;  ///< of the first slot, on the innermost axis
  std::uint32_t slices;
  std::uint32_t rows;
  std::uint32_t columns;

  MT_DEVICE Box(const FoldTask& task, const index_t (&position)[inner], index_t first_cell) {
    const FoldJob& job = task.job;
    const Slots of_depth = task.depth.on(position[2]);
    const Slots of_height = task.height.on(position[3]);
    const Slots of_width = task.extended.on(first_cell);
    block = of_width.block - (width - 1);
    first = Slot{}.moved(job, 0, position[0], 0).moved(job, channel, position[channel], 0);
    first = first.moved(job, 2, of_depth.block, of_depth.tap).moved(job, 3, of_height.block, of_height.tap);
    first = first.moved(job, inner, block, of_width.tap);
    slices = static_cast<std::uint32_t>(of_depth.count);
    rows = static_cast<std::uint32_t>(of_height.count);
    columns = static_cast<std::uint32_t>(of_width.count);
  }
};

template <class Bits, bool IsDense>
MT_DEVICE Sums<Bits> add_slots(const FoldTask& task, Box box) {
  Sums<Bits> sums{};
#pragma unroll 1
  for (std::uint32_t column = 0; column < box.columns; column += slots_at_once) {
    unsigned lanes[slots_at_once] = {};
    Slot slice = box.first;
#pragma unroll
    for (int i = 0; i < slots_at_once; ++i) {
      if (column + i < box.columns) {
        lanes[i] = first_lanes(task.job.axes[inner].blocks - box.block, width) &
                   ~first_lanes(box.block < 0 ? -box.block : 0, width);
      }
#pragma unroll
      for (int k = 0; k < width; ++k) sums.slots[k] += lanes[i] >> k & 1U;
      box.block += task.extended.block_step.value();
      box.first = box.first + task.extended.step;
    }
#pragma unroll 1
    for (std::uint32_t i = 0; i < box.slices; ++i, slice = slice + task.depth.step) {
      Slot row = slice;
#pragma unroll 1
      for (std::uint32_t j = 0; j < box.rows; ++j, row = row + task.height.step) {
        add_row<Bits, IsDense>(sums, task, row, lanes);
      }
    }
  }
#pragma unroll
  for (std::uint32_t& slots : sums.slots) slots *= box.slices * box.rows;
  return sums;
}

template <class Bits>
MT_DEVICE void write_cells(const FoldJob& job, Stretch cells, const Sums<Bits>& sums) {
  store(job.out_mask, cells, make_packet<bool, width>([&](int k) {
          return math::fold_is_specified<double>(job.mode, sums.slots[k], sums.counts[k],
                                                 static_cast<double>(job.min_count));
        }));
  write(job.out, cells, make_packet<double, width>([&](int k) { return sums.value(job.mode, k); }));
}

/// For data whose elements have the size of `Bits`. `IsDense` says that both planes have a stride of 1 from block to
/// block.
template <class Bits, bool IsDense>
MT_KERNEL fold_cells(MT_PARAMETER(FoldTask) task) {
  const FoldJob& job = task.job;
  const math::WindowAxis& axis = job.axes[inner];
  for (index_t i = thread_index(); i < task.threads; i += thread_count()) {
    index_t row = i;
    const index_t packet = task.packets.take(row);
    const index_t first_cell = task.residues.take(row) + packet * width * axis.stride;
    index_t position[inner];
#pragma unroll
    for (int outer = inner - 1; outer > 0; --outer) position[outer] = task.outer_cells[outer].take(row);
    position[0] = row;
    position[channel] *= channels_at_once;
#pragma unroll
    for (int outer = channel; outer < inner; ++outer) row = row * job.axes[outer].cells + position[outer];
    Stretch cells{row * axis.cells + first_cell, axis.stride, 0};
#pragma unroll
    for (int k = 0; k < width; ++k) cells.lanes |= (first_cell + k * axis.stride < axis.cells ? 1U : 0U) << k;

    Box box(task, position, first_cell);
    const index_t channels = job.axes[channel].cells - position[channel];
#pragma unroll 1
    for (int left = channels < channels_at_once ? static_cast<int>(channels) : channels_at_once; left > 0; --left) {
      write_cells(job, cells, add_slots<Bits, IsDense>(task, box));
      box.first = box.first.moved(job, channel, 1, 0);
      cells.offset += task.channel_cells;
    }
  }
}

/// Moves axes that have one cell and one slot out of the innermost place, where they would leave packets empty.
void drop_trailing_axes(FoldJob& job) {
  const auto shift = [](auto& values) { std::rotate(values, values + inner, values + window_rank); };
  for (int turn = 0; turn < inner; ++turn) {
    const math::WindowAxis& last = job.axes[inner];
    if (last.cells != 1 || last.blocks != 1 || last.kernel != 1 || last.padding != 0) return;
    shift(job.axes);
    for (detail::WindowSource* plane : {&job.data, &job.mask}) {
      shift(plane->block_strides);
      shift(plane->tap_strides);
    }
  }
}

}  // namespace

void CudaBackend::fold(const FoldJob& job) {
  FoldTask task{};
  task.job = job;
  drop_trailing_axes(task.job);
  const math::WindowAxis& axis = task.job.axes[inner];
  task.depth = SlotFinder(task.job, 2);
  task.height = SlotFinder(task.job, 3);
  task.extended = SlotFinder(task.job, inner, width - 1);
  task.packets = Divisor(divide_up(divide_up(axis.cells, axis.stride), width));
  task.residues = Divisor(std::min(axis.stride, axis.cells));
  task.threads = task.packets.value() * task.residues.value();
  for (int outer = 0; outer < inner; ++outer) {
    task.outer_cells[outer] = Divisor(divide_up(task.job.axes[outer].cells, outer == channel ? channels_at_once : 1));
    task.threads *= task.outer_cells[outer].value();
  }
  task.channel_cells = task.job.axes[2].cells * task.job.axes[3].cells * axis.cells;
  const auto is_dense = [](const detail::WindowSource& plane) {
    return plane.source.pointer != nullptr && plane.block_strides[inner] == 1;
  };
  detail::visit_size(size_of(job.data.source.dtype), [&]<class Bits>(std::type_identity<Bits>) {
    const bool are_dense = is_dense(task.job.data) && is_dense(task.job.mask);
    launch(*this, are_dense ? fold_cells<Bits, true> : fold_cells<Bits, false>, task.threads, task);
  });
}

}  // namespace mt::cuda
