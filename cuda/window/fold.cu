// fold, as a gather with no atomics. A thread takes a few cells that lie one stride apart on the innermost axis: they
// meet the same taps of consecutive blocks, which it reads as a packet. `math/window.hpp` has the vocabulary; a block
// here is a window, and not a block of threads.
#include <algorithm>

#include "backend/window_jobs.hpp"
#include "core/dtype.hpp"
#include "cuda/runtime/typed.cuh"

namespace mt::cuda {
namespace {

using detail::FoldJob;
using detail::window_rank;

constexpr int width = 4;
constexpr int inner = window_rank - 1;

/// `WindowAxis::for_each_slot` by multiplying, since a 64-bit division is a call to a subroutine.
struct SlotFinder {
  index_t blocks;
  index_t padding;
  index_t reach;
  Divisor stride;
  Divisor dilation;

  SlotFinder() = default;

  explicit SlotFinder(const math::WindowAxis& axis)
      : blocks(axis.blocks),
        padding(axis.padding),
        reach((axis.kernel - 1) * axis.dilation),
        stride(axis.stride),
        dilation(axis.dilation) {}

  template <class Function>
  MT_DEVICE void for_each_slot(index_t cell, const Function& function) const {
    const index_t padded = cell + padding;
    const index_t last = stride.quotient(padded);
    const index_t end = last < blocks ? last + 1 : blocks;
#pragma unroll 1
    for (index_t block = padded > reach ? stride.quotient(padded - reach - 1) + 1 : 0; block < end; ++block) {
      index_t tap = padded - block * stride.value();
      if (dilation.take(tap) == 0) function(block, tap);
    }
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
  index_t threads;
};

/// The offsets of a slot in the data and in the mask. `moved` adds the part of one axis.
struct Slot {
  index_t data;
  index_t mask;

  [[nodiscard]] MT_DEVICE Slot moved(const FoldJob& job, int axis, index_t block, index_t tap) const {
    return {data + block * job.data.block_strides[axis] + tap * job.data.tap_strides[axis],
            mask + block * job.mask.block_strides[axis] + tap * job.mask.tap_strides[axis]};
  }
};

/// The counts fit in 32 bits: 2^32 slots on one cell would take an input of 2^64 elements.
struct Sums {
  double totals[width];
  std::uint32_t slots[width];
  std::uint32_t counts[width];
};

template <class T>
MT_DEVICE void add_row(Sums& sums, const FoldTask& task, Slot row, index_t first_cell) {
  const FoldJob& job = task.job;
  task.extended.for_each_slot(first_cell, [&](index_t extended_block, index_t tap) {
    const index_t block = extended_block - (width - 1);
    const unsigned lanes =
        first_lanes(job.axes[inner].blocks - block, width) & ~first_lanes(block < 0 ? -block : 0, width);
    const Slot slot = row.moved(job, inner, block, tap);
    const Stretch slots{slot.mask, job.mask.block_strides[inner], lanes};
    const auto flags = load<bool, width>(job.mask.source, slots);
    const auto values = read<T, width>(job.data.source, {slot.data, job.data.block_strides[inner], lanes});
#pragma unroll
    for (int k = 0; k < width; ++k) {
      const bool specified = slots.has(k) && flags[k];
      sums.totals[k] += math::keep(specified, values[k]);
      sums.slots[k] += slots.has(k) ? 1 : 0;
      sums.counts[k] += specified ? 1 : 0;
    }
  });
}

template <class T>
MT_KERNEL fold_cells(MT_PARAMETER(FoldTask) task) {
  const FoldJob& job = task.job;
  const math::WindowAxis& axis = job.axes[inner];
  for (index_t i = thread_index(); i < task.threads; i += thread_count()) {
    index_t row = i;
    const index_t packet = task.packets.take(row);
    const index_t first_cell = task.residues.take(row) + packet * width * axis.stride;
    Stretch cells{row * axis.cells + first_cell, axis.stride, 0};
    index_t position[inner];
#pragma unroll
    for (int outer = inner - 1; outer >= 0; --outer) position[outer] = task.outer_cells[outer].take(row);
#pragma unroll
    for (int k = 0; k < width; ++k) cells.lanes |= (first_cell + k * axis.stride < axis.cells ? 1U : 0U) << k;

    Sums sums{};
    const Slot image = Slot{}.moved(job, 0, position[0], 0).moved(job, 1, position[1], 0);
    task.depth.for_each_slot(position[2], [&](index_t outer_block, index_t outer_tap) {
      const Slot slice = image.moved(job, 2, outer_block, outer_tap);
      task.height.for_each_slot(position[3], [&](index_t block, index_t tap) {
        add_row<T>(sums, task, slice.moved(job, 3, block, tap), first_cell);
      });
    });

    const auto specified = make_packet<bool, width>([&](int k) {
      return math::fold_is_specified<double>(job.mode, sums.slots[k], sums.counts[k],
                                             static_cast<double>(job.min_count));
    });
    store(job.out_mask, cells, specified);
    write(job.out, cells, make_packet<double, width>([&](int k) {
            return math::fold_value<double>(job.mode, sums.slots[k], sums.counts[k], sums.totals[k]);
          }));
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
  task.depth = SlotFinder(task.job.axes[2]);
  task.height = SlotFinder(task.job.axes[3]);
  task.extended = SlotFinder(axis);
  task.extended.blocks += width - 1;
  task.extended.padding += (width - 1) * axis.stride;
  task.packets = Divisor(divide_up(divide_up(axis.cells, axis.stride), width));
  task.residues = Divisor(std::min(axis.stride, axis.cells));
  task.threads = task.packets.value() * task.residues.value();
  for (int outer = 0; outer < inner; ++outer) {
    task.outer_cells[outer] = Divisor(task.job.axes[outer].cells);
    task.threads *= task.job.axes[outer].cells;
  }
  const bool is_float = compute_type(job.data.source.dtype) == DType::float32;
  launch(*this, is_float ? fold_cells<float> : fold_cells<double>, task.threads, task);
}

}  // namespace mt::cuda
