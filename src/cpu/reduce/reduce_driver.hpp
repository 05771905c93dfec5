// The driver of reductions. The outputs are cut into tiles. Where those are too few for the threads, the reduced axes
// are also cut into chunks, whose states are merged in order. Neither cut depends on the number of threads, and so no
// result does.
//
// One *pass* may serve several reductions over the same axes. Their blocks come from a `Feed`, which reads them from
// planes (`reduce.cpp`) or computes them by a chain (`reduce_chain.cpp`). Each thread has its own, with these members:
//
//     Feed(job, pass);
//     void read(const Tile& rows, const Tile& columns);
//     const Block* block(int reduction) const;   // null if it is all gaps
#pragma once

#include <algorithm>
#include <atomic>
#include <optional>
#include <span>
#include <utility>

#include "core/small_array.hpp"
#include "cpu/reduce/attempt.hpp"
#include "cpu/reduce/reduce_plan.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/staging.hpp"
#include "math/aggregators.hpp"

namespace mt::cpu {

/// One reduction of a pass.
struct ReduceOutput {
  ReduceKernels kernel;
  detail::Target out;
  bool* out_mask;  ///< null if it is not wanted
  int operand;     ///< of both, in the loop over the kept axes
  index_t min_count;
  index_t ddof;
  std::byte* states = nullptr;  ///< as in `ReduceJob`; the pass then has no other output
};

struct ReducePass {
  const char* call;
  const detail::Loop& kept;
  const detail::Loop& reduced;
  ReducePlan plan;
  std::span<const ReduceOutput> outputs;
  Attempt& attempt;
};

/// Whether the `rows` by `columns` flags of a block's mask are all true, all false or mixed.
inline Coverage coverage_of(const Reader::Rows& mask, index_t rows, index_t columns) {
  const auto* flags = reinterpret_cast<const bool*>(mask.pointer);
  const Coverage first = kernels::coverage(flags, columns);
  for (index_t row = 1; row < rows && first != Coverage::mixed; ++row) {
    if (kernels::coverage(flags + row * mask.step, columns) != first) return Coverage::mixed;
  }
  return first;
}

/// One thread's feed, writers and buffers, with which it reduces any tiles of a pass. The states of a tile's outputs
/// lie together for each reduction, and `pitch` bytes apart from one reduction to the next.
template <class Feed>
class ReduceWorker {
 public:
  template <class Job>
  ReduceWorker(const Job& job, const ReducePass& pass, const Tiling& reduced, index_t pitch)
      : pass_(pass),
        plan_(pass.plan),
        reduced_(reduced),
        pitch_(pitch),
        feed_(job, pass),
        runs_(count() * run_bytes),
        writers_(count()) {
    for (int i = 0; i < count(); ++i) writers_[i].emplace(pass.outputs[i], pass.kept.size());
  }

  /// Reduces tiles `begin` to `end` of the reduced axes into a fresh state for each output of `kept`.
  void aggregate(std::byte* states, const Tile& kept, index_t begin, index_t end) {
    for (int i = 0; i < count(); ++i) kernel(i).clear(states + i * pitch_, kept.size);
    add(states, kept, begin, end);
  }

  /// The same into states that may have values already.
  void add(std::byte* states, const Tile& kept, index_t begin, index_t end) {
    if (plan_.by_rows) {
      for (index_t index = begin; index < end && !are_decided(states, kept); ++index) {
        const Tile tile = reduced_[index];
        feed_.read(kept, tile);
        for (int i = 0; i < count(); ++i) {
          if (const Block* block = feed_.block(i)) kernel(i).add_rows(states + i * pitch_, *block, tile.position());
        }
      }
      return;
    }
    for (index_t first = begin; first < end; first += tiles_in_run()) {
      const index_t position = run_columns(kept, first, std::min(first + tiles_in_run(), end));
      for (int i = 0; i < count(); ++i) {
        kernel(i).close_columns(states + i * pitch_, runs(i), kept.size, plan_.interleaved, position);
      }
    }
  }

  void finish(const std::byte* states, const Tile& kept) {
    for (int i = 0; i < count(); ++i) {
      const bool gives_results = pass_.outputs[i].states == nullptr;
      gives_results ? write(i, kernel(i).finish, states + i * pitch_, kept) : pass_on(i, states + i * pitch_, kept);
    }
  }

  [[nodiscard]] bool are_decided(const std::byte* states, const Tile& kept) const {
    return count() == 1 && kernel(0).are_decided != nullptr && kernel(0).are_decided(states, kept.size);
  }

  /// `aggregate` over all the reduced tiles, then `finish`. It skips the states if one run for each output will do.
  void reduce(const Tile& kept) {
    if (const ReduceOutput& only = pass_.outputs[0]; only.states != nullptr) {
      const Region region = kept.region(only.operand);
      if (region.is_contiguous())
        return add(only.states + region.offset * only.kernel.state_bytes, kept, 0, reduced_.count());
    }
    const auto needs_states = [](const ReduceOutput& output) {
      return output.kernel.finish_columns == nullptr || output.states != nullptr;
    };
    if (plan_.by_rows || plan_.interleaved > 1 || reduced_.count() > tiles_in_run() ||
        std::ranges::any_of(pass_.outputs, needs_states)) {
      Scratch states(count() * pitch_);
      aggregate(states.bytes(), kept, 0, reduced_.count());
      return finish(states.bytes(), kept);
    }
    run_columns(kept, 0, reduced_.count());
    for (int i = 0; i < count(); ++i) write(i, kernel(i).finish_columns, runs(i), kept);
  }

 private:
  static constexpr index_t run_bytes = most_outputs * largest_state;

  struct Writers {
    Writer out;
    Writer mask;

    Writers(const ReduceOutput& output, index_t size)
        : out(output.out, output.kernel.result, is_worth_streaming(size * size_of(output.out.dtype))),
          mask({reinterpret_cast<std::byte*>(output.out_mask), DType::boolean}, DType::boolean, false) {}
  };

  [[nodiscard]] int count() const { return static_cast<int>(pass_.outputs.size()); }
  [[nodiscard]] const ReduceKernels& kernel(int i) const { return pass_.outputs[i].kernel; }
  [[nodiscard]] std::byte* runs(int i) { return runs_.bytes() + i * run_bytes; }
  [[nodiscard]] index_t tiles_in_run() const { return math::longest_run * plan_.interleaved / reduced_.full_size(); }

  /// Adds reduced tiles `begin` to `end` to fresh runs, and returns the position of the first within the reduced axes.
  index_t run_columns(const Tile& kept, index_t begin, index_t end) {
    index_t position = 0;
    for (int i = 0; i < count(); ++i) kernel(i).start_columns(runs(i), kept.size * plan_.interleaved);
    for (index_t index = begin; index < end; ++index) {
      const Tile tile = reduced_[index];
      if (index == begin) position = tile.position();
      feed_.read(tile, kept);
      const index_t step = (tile.position() - position) / plan_.interleaved;
      for (int i = 0; i < count(); ++i) {
        const Block* const block = feed_.block(i);
        if (block == nullptr) continue;
        if (plan_.interleaved == 1) {
          kernel(i).add_columns(runs(i), *block, step);
        } else {
          add_interleaved(i, *block, kept.size * plan_.interleaved, step);
        }
      }
    }
    return position;
  }

  /// Cuts a block that is one long row into rows of `columns`, and a shorter last one.
  void add_interleaved(int i, const Block& whole, index_t columns, index_t step) {
    Block block = whole;
    block.rows = whole.columns / columns;
    block.columns = block.data_step = block.mask_step = block.second_step = columns;
    for (Forecast* next : {&block.next_data, &block.next_mask, &block.next_second}) {
      next->row_bytes = columns * next->column_bytes;
    }
    if (block.rows > 0) kernel(i).add_columns(runs(i), block, step);
    const index_t done = block.rows * columns;
    if (done == whole.columns) return;
    block.data += done * size_of(kernel(i).input);
    if (block.mask != nullptr) block.mask += done;
    if (kernel(i).has_second) block.second += done * size_of(kernel(i).input);
    block.columns = whole.columns - done;
    step += std::exchange(block.rows, 1);
    kernel(i).add_columns(runs(i), block, step);
  }

  void write(int i, decltype(ReduceKernels::finish) finish, const std::byte* sums, const Tile& kept) {
    const ReduceOutput& output = pass_.outputs[i];
    Writers& writers = *writers_[i];  // NOLINT(bugprone-unchecked-optional-access): the constructor made them all
    const Region region = kept.region(output.operand);
    bool specified[most_outputs];
    finish(writers.out.open(region), specified, sums, kept.size, output.min_count, output.ddof);
    writers.out.close(region);
    if (output.out_mask != nullptr) writers.mask.write(region, reinterpret_cast<const std::byte*>(specified));
  }

  /// Merges a tile's states into those of the output, a stretch of neighbours at a time.
  void pass_on(int i, const std::byte* states, const Tile& kept) {
    const Region region = kept.region(pass_.outputs[i].operand);
    const index_t stretch = region.inner_stride() == 1 ? region.extents[region.rank - 1] : 1;
    const index_t bytes = kernel(i).state_bytes;
    for (index_t first = 0; first < region.size; first += stretch) {
      index_t offset = region.offset;
      for (index_t axis = region.rank - 1, rest = first; rest > 0; rest /= region.extents[axis--]) {
        offset += rest % region.extents[axis] * region.strides[axis];
      }
      kernel(i).merge(pass_.outputs[i].states + offset * bytes, states + first * bytes, stretch);
    }
  }

  const ReducePass& pass_;
  const ReducePlan& plan_;
  const Tiling& reduced_;
  index_t pitch_;
  Feed feed_;
  Scratch runs_;
  detail::SmallArray<std::optional<Writers>, 1> writers_;
};

template <class Feed, class Job>
void run_reductions(const Job& job, const ReducePass& pass) {
  const Tiling kept(pass.kept, pass.plan.kept_capacity);
  const Tiling reduced(pass.reduced, pass.plan.reduced_capacity);
  const index_t elements = pass.kept.size() * pass.reduced.size();
  index_t state_bytes = 0;
  for (const ReduceOutput& output : pass.outputs) state_bytes = std::max(state_bytes, output.kernel.state_bytes);
  const index_t pitch = round_up(kept.full_size() * state_bytes, widest_vector);

  const index_t wanted_chunks = std::max<index_t>(
      std::min(wanted_tasks / kept.count(), possible_chunks(pass.reduced.size(), kept.full_size())), 1);
  const index_t chunk_tiles = math::divide_up(reduced.count(), wanted_chunks);
  const index_t chunks = math::divide_up(reduced.count(), chunk_tiles);
  if (chunks == 1) {
    return pass.attempt.parallel_for(kept.count(), elements, [&](index_t begin, index_t end) {
      ReduceWorker<Feed> worker(job, pass, reduced, pitch);
      for (index_t index = begin; index < end && (index == begin || !pass.attempt.is_failing()); ++index)
        worker.reduce(kept[index]);
    });
  }

  // A search is often over at once, sooner than a thread could be woken.
  if (kept.count() == 1 && pass.plan.by_rows && pass.outputs[0].kernel.are_decided != nullptr) {
    ReduceWorker<Feed> worker(job, pass, reduced, pitch);
    Scratch states(pitch * std::ssize(pass.outputs));
    worker.aggregate(states.bytes(), kept[0], 0, 1);
    if (worker.are_decided(states.bytes(), kept[0])) return worker.finish(states.bytes(), kept[0]);
  }

  // Tasks go chunk by chunk, so that those of one thread lie near each other in memory.
  const index_t tasks = chunks * kept.count();
  const index_t task_bytes = pitch * std::ssize(pass.outputs);
  const detail::Memory partial = allocate_bytes(pass.call, detail::host_allocator(), tasks * task_bytes);
  const auto states_of = [&](index_t task) { return partial.pointer + task * task_bytes; };
  // Once one chunk has decided a tile's results, it makes no difference which of the others are left empty.
  std::atomic<bool> is_decided[wanted_tasks] = {};
  pass.attempt.parallel_for(tasks, elements, [&](index_t begin, index_t end) {
    ReduceWorker<Feed> worker(job, pass, reduced, pitch);
    for (index_t task = begin; task < end && !pass.attempt.is_failing(); ++task) {
      const index_t first = task / kept.count() * chunk_tiles;
      const Tile tile = kept[task % kept.count()];
      std::atomic<bool>& skips = is_decided[task % kept.count()];
      worker.aggregate(states_of(task), tile, first, skips ? first : std::min(first + chunk_tiles, reduced.count()));
      if (worker.are_decided(states_of(task), tile)) skips = true;
    }
  });
  pass.attempt.parallel_for(kept.count(), tasks * task_bytes, [&](index_t begin, index_t end) {
    ReduceWorker<Feed> worker(job, pass, reduced, pitch);
    for (index_t index = begin; index < end; ++index) {
      const Tile tile = kept[index];
      for (index_t task = index + kept.count(); task < tasks; task += kept.count()) {
        for (index_t i = 0; i < std::ssize(pass.outputs); ++i) {
          pass.outputs[i].kernel.merge(states_of(index) + i * pitch, states_of(task) + i * pitch, tile.size);
        }
      }
      worker.finish(states_of(index), tile);
    }
  });
}

}  // namespace mt::cpu
