// The driver of reductions. The outputs are cut into tiles. Where those are too few for the threads, the reduced axes
// are also cut into chunks, whose states are merged in order. Neither cut depends on the number of threads, and so no
// result does.
#include <algorithm>
#include <optional>
#include <utility>

#include "backend/reduce_jobs.hpp"
#include "core/dtype.hpp"
#include "cpu/reduce/reduce_plan.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/staging.hpp"
#include "math/aggregators.hpp"

namespace mt::cpu {
namespace {

using detail::ReduceJob;

using StateBuffer = ScratchOf<most_outputs * largest_state>;

/// One thread's readers, writers and buffers, with which it reduces any tiles of a job.
class ReduceWorker {
 public:
  ReduceWorker(const ReduceJob& job, const ReduceKernels& kernel, const ReducePlan& plan, const Tiling& reduced)
      : job_(job),
        kernel_(kernel),
        plan_(plan),
        reduced_(reduced),
        data_(job.data, kernel.input),
        mask_(job.mask, DType::boolean),
        out_(job.out, kernel.result, is_worth_streaming(job.kept.size() * size_of(job.out.dtype))),
        out_mask_({reinterpret_cast<std::byte*>(job.out_mask), DType::boolean}, DType::boolean, false) {
    if (kernel.has_second) second_.emplace(job.second, kernel.input);
    if (job.second_mask.pointer != nullptr) second_mask_.emplace(job.second_mask, DType::boolean);
  }

  /// Reduces tiles `begin` to `end` of the reduced axes into a fresh state for each output of `kept`.
  void aggregate(std::byte* states, const Tile& kept, index_t begin, index_t end) {
    kernel_.clear(states, kept.size);
    if (plan_.by_rows) {
      for (index_t index = begin; index < end; ++index) {
        const Tile tile = reduced_[index];
        if (read(kept, tile)) kernel_.add_rows(states, block_, tile.position());
      }
      return;
    }
    for (index_t first = begin; first < end; first += tiles_in_run()) {
      const index_t position = run_columns(kept, first, std::min(first + tiles_in_run(), end));
      kernel_.close_columns(states, runs_.bytes(), kept.size, plan_.interleaved, position);
    }
  }

  void finish(const std::byte* states, const Tile& kept) { write(kernel_.finish, states, kept); }

  /// `aggregate` over all the reduced tiles, then `finish`. It skips the states if one run for each output will do.
  void reduce(const Tile& kept) {
    if (plan_.by_rows || plan_.interleaved > 1 || reduced_.count() > tiles_in_run() ||
        kernel_.finish_columns == nullptr) {
      StateBuffer states;
      aggregate(states.bytes(), kept, 0, reduced_.count());
      return finish(states.bytes(), kept);
    }
    run_columns(kept, 0, reduced_.count());
    write(kernel_.finish_columns, runs_.bytes(), kept);
  }

 private:
  [[nodiscard]] index_t tiles_in_run() const { return math::longest_run * plan_.interleaved / reduced_.full_size(); }

  /// Adds reduced tiles `begin` to `end` to fresh runs, and returns the position of the first within the reduced axes.
  index_t run_columns(const Tile& kept, index_t begin, index_t end) {
    index_t position = 0;
    kernel_.start_columns(runs_.bytes(), kept.size * plan_.interleaved);
    for (index_t index = begin; index < end; ++index) {
      const Tile tile = reduced_[index];
      if (index == begin) position = tile.position();
      if (!read(tile, kept)) continue;
      const index_t step = (tile.position() - position) / plan_.interleaved;
      if (plan_.interleaved == 1) {
        kernel_.add_columns(runs_.bytes(), block_, step);
      } else {
        add_interleaved(kept.size * plan_.interleaved, step);
      }
    }
    return position;
  }

  /// Cuts the block, which is one long row, into rows of `columns` and a shorter last one.
  void add_interleaved(index_t columns, index_t step) {
    Block block = block_;
    block.rows = block_.columns / columns;
    block.columns = block.data_step = block.mask_step = block.second_step = columns;
    for (Forecast* next : {&block.next_data, &block.next_mask, &block.next_second}) {
      next->row_bytes = columns * next->column_bytes;
    }
    if (block.rows > 0) kernel_.add_columns(runs_.bytes(), block, step);
    const index_t done = block.rows * columns;
    if (done == block_.columns) return;
    block.data += done * size_of(kernel_.input);
    if (block.mask != nullptr) block.mask += done;
    if (second_) block.second += done * size_of(kernel_.input);
    block.columns = block_.columns - done;
    step += std::exchange(block.rows, 1);
    kernel_.add_columns(runs_.bytes(), block, step);
  }

  void write(decltype(ReduceKernels::finish) finish, const std::byte* sums, const Tile& kept) {
    const Region region = kept.region(ReduceJob::out_operand);
    bool specified[most_outputs];
    finish(out_.open(region), specified, sums, kept.size, job_.min_count, job_.ddof);
    out_.close(region);
    if (job_.out_mask != nullptr) out_mask_.write(region, reinterpret_cast<const std::byte*>(specified));
  }

  Reader::Rows read_plane(Reader& reader, int operand, const Tile& rows, const Tile& columns) const {
    if (plan_.interleaved == 1) return reader.read_rows(rows.region(operand), columns.region(operand));
    return reader.read_rows(Region(), rows.region(operand).around(columns.region(operand)));
  }

  /// Reads `block_`. False if it is all gaps, and its data is then not read.
  bool read(const Tile& rows, const Tile& columns) {
    const index_t height = plan_.interleaved == 1 ? rows.size : 1;
    const index_t width = plan_.interleaved == 1 ? columns.size : rows.size * columns.size;
    Reader::Rows mask{};
    Coverage covered = job_.mask.constant != 0 ? Coverage::all : Coverage::none;
    if (job_.mask.pointer != nullptr) {
      mask = read_plane(mask_, ReduceJob::mask_operand, rows, columns);
      if (second_mask_) {
        join(mask, read_plane(*second_mask_, ReduceJob::second_mask_operand, rows, columns), height, width);
      }
      const auto* flags = reinterpret_cast<const bool*>(mask.pointer);
      covered = kernels::coverage(flags, width);
      for (index_t row = 1; row < height && covered != Coverage::mixed; ++row) {
        if (kernels::coverage(flags + row * mask.step, width) != covered) covered = Coverage::mixed;
      }
    }
    if (covered == Coverage::none) return false;
    if (covered == Coverage::all) mask.pointer = nullptr;
    block_ = block_of(read_plane(data_, ReduceJob::data_operand, rows, columns), mask, height, width);
    block_.power = job_.power;
    if (second_) {
      const auto second = read_plane(*second_, ReduceJob::second_operand, rows, columns);
      block_.second = second.pointer;
      block_.second_step = second.step;
      block_.next_second = second.next;
    }
    return true;
  }

  /// Leaves `mask` true where the second input is specified too.
  void join(Reader::Rows& mask, const Reader::Rows& other, index_t rows, index_t size) {
    for (index_t row = 0; row < rows; ++row) {
      const std::byte* const first = mask.pointer + row * mask.step;
      const std::byte* const second = other.pointer + row * other.step;
      std::byte* const both = joined_.bytes() + row * size;
#pragma omp simd
      for (index_t i = 0; i < size; ++i) both[i] = first[i] & second[i];
    }
    mask = {joined_.bytes(), size, mask.next};
  }

  const ReduceJob& job_;
  const ReduceKernels& kernel_;
  const ReducePlan& plan_;
  const Tiling& reduced_;
  Block block_{};
  Reader data_;
  Reader mask_;
  std::optional<Reader> second_;
  std::optional<Reader> second_mask_;
  TileBuffer joined_;
  Writer out_;
  Writer out_mask_;
  StateBuffer runs_;
};

ReduceKernels find_kernels(const ReduceJob& job) {
  using detail::Reduction;
  const Reduction reduction = job.reduction;
  const DType dtype = job.dtype;
  const bool adds = reduction == Reduction::mean || reduction == Reduction::var || reduction == Reduction::stddev ||
                    (reduction == Reduction::sum && dtype != DType::boolean);
  return adds && size_of(dtype) <= 2 && !is_floating(dtype) ? kernels::find_narrow_reduce(reduction)
                                                            : kernels::find_reduce(reduction, dtype);
}

}  // namespace

void CpuBackend::reduce(const ReduceJob& job) {
  const ReduceKernels kernel = find_kernels(job);
  const ReducePlan plan = plan_reduction(job, kernel);
  const Tiling kept(job.kept, plan.kept_capacity);
  const Tiling reduced(job.reduced, plan.reduced_capacity);
  const index_t elements = job.kept.size() * job.reduced.size();

  const index_t wanted_chunks = std::max<index_t>(
      std::min(wanted_tasks / kept.count(), possible_chunks(job.reduced.size(), kept.full_size())), 1);
  const index_t chunk_tiles = math::divide_up(reduced.count(), wanted_chunks);
  const index_t chunks = math::divide_up(reduced.count(), chunk_tiles);
  if (chunks == 1) {
    return parallel_for(kept.count(), elements, [&](index_t begin, index_t end) {
      ReduceWorker worker(job, kernel, plan, reduced);
      for (index_t index = begin; index < end; ++index) worker.reduce(kept[index]);
    });
  }

  // Tasks go chunk by chunk, so that those of one thread lie near each other in memory.
  const index_t tasks = chunks * kept.count();
  const index_t task_bytes = round_up(kept.full_size() * kernel.state_bytes, widest_vector);
  const detail::Plane partial = allocate_bytes(job.call, allocator(), tasks * task_bytes);
  const auto states_of = [&](index_t task) { return partial.pointer + task * task_bytes; };
  parallel_for(tasks, elements, [&](index_t begin, index_t end) {
    ReduceWorker worker(job, kernel, plan, reduced);
    for (index_t task = begin; task < end; ++task) {
      const index_t first = task / kept.count() * chunk_tiles;
      worker.aggregate(states_of(task), kept[task % kept.count()], first,
                       std::min(first + chunk_tiles, reduced.count()));
    }
  });
  parallel_for(kept.count(), tasks * task_bytes, [&](index_t begin, index_t end) {
    ReduceWorker worker(job, kernel, plan, reduced);
    for (index_t index = begin; index < end; ++index) {
      const Tile tile = kept[index];
      for (index_t task = index + kept.count(); task < tasks; task += kept.count()) {
        kernel.merge(states_of(index), states_of(task), tile.size);
      }
      worker.finish(states_of(index), tile);
    }
  });
}

}  // namespace mt::cpu
