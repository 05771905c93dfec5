// The launches of a reduction, whose kernels are in `reduce_kernels.cuh`. The plan depends on the shape and the strides
// alone, and there are no atomics, so results are the same every time and on every device.
#pragma once

#include "cuda/reduce/reduce_kernels.cuh"

namespace mt::cuda {
namespace reduction {

using detail::Loop;

/// Shorter rows would leave most of a packet of `reduce_rows` empty, so `reduce_columns` takes them.
inline constexpr index_t shortest_row = 32;

/// A thread adds at least this many elements into a state that must then be stored and merged.
inline constexpr index_t shortest_run = 64;

/// States that one lane merges at each level.
inline constexpr index_t states_in_lane = 8;

/// The kernels of one reduction, so that the planning below is not compiled for each.
template <class Rows, class Columns, class Merge>
struct Kernels {
  Rows rows;
  Columns columns;
  Merge merge;
  int row_width;
  int column_width;
  index_t state_bytes;
};

/// The states that one launch leaves for the next.
struct Level {
  detail::Memory states;
  index_t chunks;
};

template <bool HasSecond, class Table>
class Reducer {
 public:
  Reducer(CudaBackend& device, const ReduceJob& job, const Table& kernels)
      : device_(device), job_(job), kernels_(kernels), outputs_(job.kept.size()) {}

  void run() {
    if (job_.given != nullptr) {
      merge(job_.given, 1);
      return;
    }
    const auto distance = [](const Loop& loop) { return detail::spacing(loop.inner_stride(ReduceJob::data_operand)); };
    const bool by_rows = job_.reduced.size() >= shortest_row && distance(job_.reduced) <= distance(job_.kept);
    Level level = by_rows ? start_rows() : start_columns();
    while (level.chunks > 1) level = merge(level.states.pointer, level.chunks);
  }

 private:
  [[nodiscard]] Level make_level(index_t chunks) const {
    return {chunks == 1 ? detail::Memory{} : device_.scratch<std::byte>(outputs_ * chunks * kernels_.state_bytes),
            chunks};
  }

  [[nodiscard]] Inputs inputs() const { return {job_.data, job_.mask, job_.second, job_.second_mask, job_.power}; }

  [[nodiscard]] Destination<HasSecond> destination(const Level& level) const {
    return {level.states.pointer,
            Divisor(level.chunks),
            Indexer<kept_operands<HasSecond>>(job_.kept),
            job_.states,
            job_.out,
            job_.out_mask,
            job_.min_count,
            job_.ddof};
  }

  /// Into how many chunks to cut the work of `threads` threads that have `elements` each: enough to fill the device,
  /// and for no run to be too long.
  static index_t chunks_for(index_t threads, index_t elements) {
    return std::max(divide_up(elements, math::longest_run),
                    std::min(wanted_threads / threads, elements / shortest_run));
  }

  Level start_rows() {
    const PacketIndexer<reduced_operands<HasSecond>> packets(job_.reduced, kernels_.row_width);
    const int shift = group_shift(packets.size, 2);
    const index_t steps = divide_up(packets.size, index_t{1} << shift);
    const index_t items = divide_up(steps, chunks_for(outputs_ << shift, steps * kernels_.row_width)) << shift;
    Level level = make_level(divide_up(packets.size, items));
    const Groups groups{shift, items, (outputs_ * level.chunks) << shift};
    launch(device_, kernels_.rows, groups.threads, {packets, inputs(), groups, destination(level)});
    return level;
  }

  Level start_columns() {
    const PacketIndexer<kept_operands<HasSecond>> packets(job_.kept, kernels_.column_width);
    Level level = make_level(chunks_for(packets.size, job_.reduced.size()));
    launch(device_, kernels_.columns, packets.size * level.chunks,
           {packets, Divisor(packets.size), Indexer<reduced_operands<HasSecond>>(job_.reduced), inputs(),
            destination(level)});
    return level;
  }

  Level merge(const std::byte* states, index_t chunks) {
    const int shift = group_shift(chunks, states_in_lane);
    const index_t items = states_in_lane << shift;
    Level level = make_level(divide_up(chunks, items));
    const Groups groups{shift, items, (outputs_ * level.chunks) << shift};
    launch(device_, kernels_.merge, groups.threads, {states, chunks, groups, destination(level)});
    return level;
  }

  CudaBackend& device_;
  const ReduceJob& job_;
  Table kernels_;
  index_t outputs_;
};

}  // namespace reduction

template <class Reduction>
void reduce_with(CudaBackend& device, const detail::ReduceJob& job) {
  using namespace reduction;
  using Table = Kernels<decltype(&reduce_rows<Reduction>), decltype(&reduce_columns<Reduction>),
                        decltype(&merge_states<Reduction>)>;
  const Table kernels{reduce_rows<Reduction>,
                      reduce_columns<Reduction>,
                      merge_states<Reduction>,
                      row_width<Reduction>,
                      column_width<typename Reduction::Aggregator::Input>,
                      sizeof(State<Reduction>)};
  Reducer<has_second<Reduction>, Table>(device, job, kernels).run();
}

// `CudaBackend::reduce` hands these the reductions that are compiled in other files: see `math::BuildUnit`.
void reduce_extreme(CudaBackend& device, const detail::ReduceJob& job);
void reduce_norm(CudaBackend& device, const detail::ReduceJob& job);

}  // namespace mt::cuda
