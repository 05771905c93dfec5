// The driver of a chain whose results are stored: it cuts the loop into blocks for the threads' interpreters.
#include <algorithm>
#include <deque>
#include <vector>

#include "cpu/elementwise/chain_worker.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/parallel.hpp"

namespace mt::cpu {
namespace {

using detail::ChainJob;

/// The most elements in a block. It may be larger than a tile if no plane of it goes through a buffer.
index_t block_capacity(const ChainJob& job, const ChainPlan& plan) {
  const detail::Loop& loop = job.loop;
  const index_t tile = tile_bytes / plan.widest;
  bool is_in_place = loop.inner_extent() >= ChainWorker::shortest_row;
  for (int operand = 0; operand < loop.operands(); ++operand) {
    is_in_place = is_in_place && (loop.inner_stride(operand) == 1 || loop.inner_stride(operand) == 0);
  }
  if (!is_in_place) return tile;
  const index_t sheet = loop.inner_extent() * (loop.rank == 1 ? 1 : loop.extents[loop.rank - 2]);
  return std::max(tile, std::min(smallest_task, sheet));
}

class BlockRunner {
 public:
  BlockRunner(const ChainJob& job, const ChainPlan& plan)
      : job_(job),
        tile_elements_(tile_bytes / plan.widest),
        worker_(plan, job.inputs, job.cached),
        outputs_(job.outputs.size()) {
    for (const detail::Target& output : job.outputs) writers_.emplace_back(output, output.dtype, job.streams);
  }

  void run(const Tile& block) {
    const int inner = job_.loop.rank - 1;
    Tile rows = block;
    Tile columns = block;
    rows.corner[inner] = 0;
    rows.size /= columns.size = std::exchange(rows.extents[inner], 1);
    std::fill_n(columns.corner, inner, 0);
    std::fill_n(columns.extents, inner, 1);

    const int count = static_cast<int>(outputs_.size());
    const bool is_one_row = columns.size < ChainWorker::shortest_row && block.size <= tile_elements_;
    worker_.read(rows, columns, count, is_one_row);
    bool is_buffered[detail::cpu_chain_limits.outputs];
    for (int i = 0; i < count; ++i) {
      const Region whole = block.region(i);
      const Region down = rows.region(i);
      const bool has_dense_rows = down.rank <= 1 && columns.region(i).is_contiguous();
      is_buffered[i] = !whole.is_contiguous() && (is_one_row || !has_dense_rows);
      if (is_buffered[i]) {
        outputs_[i] = {.pointer = writers_[i].open(whole), .step = columns.size};
      } else {
        outputs_[i] = {.pointer = job_.outputs[i].pointer + whole.offset * size_of(job_.outputs[i].dtype),
                       .step = whole.is_contiguous() ? columns.size : down.inner_stride(),
                       .streams = job_.streams};
      }
    }
    worker_.run(outputs_);
    for (int i = 0; i < count; ++i) {
      if (is_buffered[i]) writers_[i].close(block.region(i));
    }
  }

 private:
  const ChainJob& job_;
  index_t tile_elements_;
  ChainWorker worker_;
  std::deque<Writer> writers_;
  std::vector<ChainWorker::Output> outputs_;
};

}  // namespace

void CpuBackend::run_chain(const ChainJob& job) {
  const ChainPlan plan(job.chain);
  const index_t capacity = block_capacity(job, plan);
  const bool is_buffered = capacity * plan.widest <= tile_bytes;
  const Tiling blocks(job.loop, capacity, is_buffered ? transposed_axis(job.loop) : -1);
  parallel_for(blocks.count(), job.loop.size(), [&](index_t begin, index_t end) {
    BlockRunner runner(job, plan);
    for (index_t index = begin; index < end; ++index) runner.run(blocks[index]);
  });
}

}  // namespace mt::cpu
