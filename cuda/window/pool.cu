// Pooling. A thread takes a few consecutive windows of the innermost axis, and reads each tap of them as a packet. The
// cells that windows share come from the first-level cache. `math/window.hpp` has the vocabulary; a block here is a
// window, and not a block of threads.
#include "backend/window_jobs.hpp"
#include "cuda/runtime/typed.cuh"
#include "math/pooling.hpp"

namespace mt::cuda {
namespace {

using detail::PoolJob;
using detail::window_rank;
using math::Interval;
using math::WindowAxis;

constexpr int width = 4;
constexpr int inner = window_rank - 1;

struct PoolTask {
  PoolJob job;
  Divisor packets;  ///< in a row
  Divisor outer_blocks[inner];
  index_t threads;
};

/// The offsets of a cell in the data and in the mask. `moved` adds the part of one axis.
struct Cell {
  index_t data;
  index_t mask;

  [[nodiscard]] MT_DEVICE Cell moved(const PoolJob& job, int axis, index_t cells) const {
    return {data + cells * job.data_strides[axis], mask + cells * job.mask_strides[axis]};
  }
};

template <class Pool>
struct Windows {
  using Partial = typename Pool::Partial;

  std::conditional_t<Pool::splits, math::SplitTotal<double>, Partial> partials[width];
  index_t counts[width];

  [[nodiscard]] MT_DEVICE Partial result(int k) const {
    if constexpr (Pool::splits) {
      return partials[k].over(static_cast<double>(counts[k]));
    } else {
      return Pool::divides ? partials[k] / static_cast<Partial>(counts[k]) : partials[k];
    }
  }
};

/// Adds the `taps` of one row to the windows that are the `lanes` from `block` on.
template <class Pool>
MT_DEVICE void add_row(Windows<Pool>& windows, const PoolJob& job, Cell row, index_t block, unsigned lanes,
                       Interval taps) {
  const WindowAxis& axis = job.axes[inner];
  const Cell step = Cell{}.moved(job, inner, axis.stride);
  for (index_t tap = taps.begin; tap < taps.end; ++tap) {
    const index_t first = axis.cell(block, tap);
    unsigned inside = 0;
#pragma unroll
    for (int k = 0; k < width; ++k) {
      const index_t cell = first + k * axis.stride;
      inside |= (cell >= 0 && cell < axis.cells ? 1U : 0U) << k;
    }
    inside &= lanes;
    if (inside == 0) continue;
    const Cell start = row.moved(job, inner, first);
    const auto flags = load_flags<width>(job.mask, {start.mask, step.mask, inside});
    const auto values = read<typename Pool::Input, width>(job.data, {start.data, step.data, inside});
#pragma unroll
    for (int k = 0; k < width; ++k) {
      Pool::merge(windows.partials[k], Pool::partial(math::carried<typename Pool::Lane>(values[k]), flags[k]));
      windows.counts[k] += flags[k] ? 1 : 0;
    }
  }
}

template <class Pool>
MT_KERNEL pool_windows(MT_PARAMETER(PoolTask) task) {
  using Partial = typename Pool::Partial;
  const PoolJob& job = task.job;
  const WindowAxis& axis = job.axes[inner];
  for (index_t i = thread_index(); i < task.threads; i += thread_count()) {
    index_t row = i;
    const index_t block = task.packets.take(row) * width;
    const Stretch out{row * axis.blocks + block, 1, first_lanes(axis.blocks - block, width)};
    index_t blocks[inner];
#pragma unroll
    for (int outer = inner - 1; outer >= 0; --outer) blocks[outer] = task.outer_blocks[outer].take(row);

    Windows<Pool> windows{};
#pragma unroll
    for (int k = 0; k < width; ++k) windows.partials[k] = {Pool::identity};
    const Cell image = Cell{}.moved(job, 0, blocks[0]).moved(job, 1, blocks[1]);
    const Interval depth_taps = job.axes[2].taps_on_cells(blocks[2], blocks[2]);
    const Interval height_taps = job.axes[3].taps_on_cells(blocks[3], blocks[3]);
    const Interval taps = axis.taps_on_cells(block, block + __popc(out.lanes) - 1);
    for (index_t depth_tap = depth_taps.begin; depth_tap < depth_taps.end; ++depth_tap) {
      const Cell slice = image.moved(job, 2, job.axes[2].cell(blocks[2], depth_tap));
      for (index_t tap = height_taps.begin; tap < height_taps.end; ++tap) {
        add_row(windows, job, slice.moved(job, 3, job.axes[3].cell(blocks[3], tap)), block, out.lanes, taps);
      }
    }

    const auto specified = make_packet<bool, width>([&](int k) { return windows.counts[k] >= job.min_count; });
    if (job.out_mask != nullptr) store(job.out_mask, out, specified);
    write(job.out, out,
          make_packet<Partial, width>([&](int k) { return specified[k] ? windows.result(k) : Partial{0}; }));
  }
}

}  // namespace

void CudaBackend::pool(const PoolJob& job) {
  PoolTask task{};
  task.job = job;
  task.packets = Divisor(divide_up(job.axes[inner].blocks, width));
  task.threads = task.packets.value();
  for (int outer = 0; outer < inner; ++outer) {
    task.outer_blocks[outer] = Divisor(job.axes[outer].blocks);
    task.threads *= job.axes[outer].blocks;
  }
  math::visit_pool(job.reduction, job.data.dtype, true,
                   [&]<class Pool>(Pool) { launch(*this, pool_windows<Pool>, task.threads, task); });
}

}  // namespace mt::cuda
