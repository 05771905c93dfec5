// Grouped reductions, with no atomics.
//
// The positions are sorted by label; a position's *rank* is its place in that list. The list is cut into *pieces*, both
// where a group starts and where a chunk does, so that no piece is long however uneven the groups are:
//
//     labels   0 0 0 0 0 0 1 2 2 2 2 2
//     chunks   |       |       |
//     pieces   a a a a b b c d e e e e
//
// A group in which no chunk starts (c) is one piece, whose result `reduce_pieces` writes at once. Any other leaves a
// state for its *head*, the piece before its first chunk start (d; it may be empty), and one for the piece after each
// chunk start (a, b, e). `merge_pieces` merges those.

#include "backend/reduce_jobs.hpp"
#include "cuda/reduce/membership.hpp"
#include "cuda/runtime/typed.cuh"
#include "cuda/runtime/warp.cuh"
#include "math/groups.hpp"

namespace mt::cuda {
namespace {

using detail::GroupJob;

/// A thread adds at least this many elements into a state that must then be stored and merged.
constexpr index_t shortest_run = 64;

/// Lanes share a piece only if each gets about this many of its elements.
constexpr index_t elements_in_lane = 4;

/// With fewer outputs in a group than this, there may be so many chunks that a whole warp should merge them.
constexpr index_t many_outputs = 1024;

/// Outputs that one thread takes: a whole load of the data, but no more than there are registers for their runs.
template <class T>
constexpr int column_width = sizeof(T) == 8 ? 2 : 4;

struct Task {
  const index_t* labels;
  const index_t* positions;
  const index_t* starts;
  index_t groups;
  Divisor chunk_length;
  std::byte* states;  ///< `[chunk, 2, output]`: the head that ends where the chunk starts, then the chunk's first piece
  index_t outputs;    ///< in a group
  index_t steps[3];
  Target out;
  bool* out_mask;
  index_t min_count;
  index_t ddof;
  int lane_shift;  ///< 2 to this many lanes work together
  index_t threads;

  /// The first chunk that starts at or after `rank`.
  [[nodiscard]] MT_DEVICE index_t chunk_from(index_t rank) const {
    return chunk_length.quotient(rank + chunk_length.value() - 1);
  }
};

template <class Reduction>
using State = typename Reduction::Aggregator::State;

template <class Reduction>
MT_DEVICE State<Reduction>& stored(const Task& task, index_t chunk, bool is_head, index_t output) {
  return reinterpret_cast<State<Reduction>*>(task.states)[(2 * chunk + (is_head ? 0 : 1)) * task.outputs + output];
}

template <class Reduction>
MT_DEVICE void finish(const Task& task, index_t group, index_t offset, const State<Reduction>& state) {
  offset += group * task.steps[GroupJob::out_operand];
  const bool specified = state.count >= task.min_count;
  write_one(task.out, offset, specified ? Reduction::result(state, task.ddof) : math::result_t<Reduction>{});
  if (task.out_mask != nullptr) task.out_mask[offset] = specified;
}

struct Piece {
  index_t group;  ///< `groups` if there is nothing to do
  index_t chunk;  ///< under which its state is stored; negative if it is a whole group
  math::Interval ranks;
};

/// Pieces are numbered with the first of each group first, and then the one at the start of each chunk.
MT_DEVICE Piece find_piece(const Task& task, index_t index) {
  const index_t length = task.chunk_length.value();
  if (index < task.groups) {
    const math::Interval ranks{task.starts[index], task.starts[index + 1]};
    const index_t chunk = task.chunk_from(ranks.begin);
    return chunk * length < ranks.end ? Piece{index, chunk, {ranks.begin, chunk * length}} : Piece{index, -1, ranks};
  }
  const index_t chunk = index - task.groups;
  const index_t begin = chunk * length;
  const index_t group = task.labels[begin];
  const index_t end = group < task.groups ? task.starts[group + 1] : begin;
  return {group, chunk, {begin, end < begin + length ? end : begin + length}};
}

struct PiecesTask {
  Task task;
  PacketIndexer<3> packets;
  Source data;
  Source mask;
  bool by_rows;   ///< neighbouring threads take pieces of one row, rather than outputs of one piece
  Divisor inner;  ///< how many such pieces, or packets of outputs, there are
};

template <class Reduction>
MT_KERNEL reduce_pieces(MT_PARAMETER(PiecesTask) work) {
  using Aggregator = typename Reduction::Aggregator;
  using Input = typename Aggregator::Input;
  using Lane = typename Aggregator::Lane;
  constexpr int width = column_width<Input>;
  const Task& task = work.task;
  const int lanes = 1 << task.lane_shift;
  for (index_t i = thread_index(); i - lane_index() < task.threads; i += thread_count()) {
    const int lane = static_cast<int>(i & (lanes - 1));
    index_t outer = i < task.threads ? i >> task.lane_shift : 0;
    const index_t inner = work.inner.take(outer);
    const index_t index = work.by_rows ? inner : outer;
    const Piece piece = i < task.threads ? find_piece(task, index) : Piece{task.groups, 0, {0, 0}};
    const auto place = work.packets[work.by_rows ? outer : inner];
    const auto at = [&](int operand, index_t position) {
      return Stretch{place.offsets[operand] + position * task.steps[operand], place.steps[operand], place.lanes};
    };

    typename Aggregator::template Running<Lane> runs[width];
    // Each row is loaded one step before it is added, which keeps twice as many bytes in flight.
    Packet<bool, width> flags{};
    Packet<Input, width> values{};
    for (index_t rank = piece.ranks.begin + lane; rank < piece.ranks.end + lanes; rank += lanes) {
      const auto earlier_flags = flags;
      const auto earlier_values = values;
      if (rank < piece.ranks.end) {
        const index_t position = task.positions[rank];
        flags = load<bool, width>(work.mask, at(GroupJob::mask_operand, position));
        values = read<Input, width>(work.data, at(GroupJob::data_operand, position));
      }
#pragma unroll
      for (int k = 0; k < width; ++k) {
        runs[k].add(math::keep(earlier_flags[k], math::carried<Lane>(earlier_values[k])), earlier_flags[k], Lane{0});
      }
    }

    const Stretch out = place[GroupJob::out_operand];
#pragma unroll
    for (int k = 0; k < width; ++k) {
      const State<Reduction> state = merge_lanes(Aggregator::close(runs[k], 0, 1), lanes);
      if (lane != 0 || piece.group == task.groups || !out.has(k)) continue;
      if (piece.chunk < 0) {
        finish<Reduction>(task, piece.group, out.offset + k * out.step, state);
      } else {
        stored<Reduction>(task, piece.chunk, index < task.groups, place.position + k) = state;
      }
    }
  }
}

struct MergeTask {
  Task task;
  Indexer<3> kept;
  Divisor outputs;
};

/// One lane, or a whole warp, for each output of each chunk. Those of a group's first chunk do the work.
template <class Reduction>
MT_KERNEL merge_pieces(MT_PARAMETER(MergeTask) work) {
  const Task& task = work.task;
  const int lanes = 1 << task.lane_shift;
  for (index_t i = thread_index(); i < task.threads; i += thread_count()) {
    const int lane = static_cast<int>(i & (lanes - 1));
    index_t first = i >> task.lane_shift;
    const index_t output = work.outputs.take(first);
    const index_t group = task.labels[first * task.chunk_length.value()];
    if (group == task.groups || task.chunk_from(task.starts[group]) != first) continue;
    const index_t end = task.chunk_from(task.starts[group + 1]);
    State<Reduction> state{};
    if (lane == 0) state = stored<Reduction>(task, first, true, output);
    for (index_t chunk = first + lane; chunk < end; chunk += lanes) {
      state.merge(stored<Reduction>(task, chunk, false, output));
    }
    state = merge_lanes(state, lanes);
    if (lane == 0) finish<Reduction>(task, group, work.kept[output][GroupJob::out_operand], state);
  }
}

/// The kernels of one reduction, so that the planning is compiled once.
struct Kernels {
  decltype(&reduce_pieces<math::Sum<math::Total<float>>>) reduce;
  decltype(&merge_pieces<math::Sum<math::Total<float>>>) merge;
  int column_width;
  index_t state_bytes;
};

/// The exponent of the smallest power of two that is at least `lanes`, up to a warp.
int lane_shift_for(index_t lanes) {
  return std::bit_width(static_cast<std::uint64_t>(std::clamp<index_t>(lanes, 1, warp_size) - 1));
}

}  // namespace

void CudaBackend::reduce_by(const GroupJob& job) {
  const Kernels kernels = math::visit_grouped(job.reduction, job.data.dtype, []<class Reduction>(Reduction) {
    return Kernels{reduce_pieces<Reduction>, merge_pieces<Reduction>,
                   column_width<typename Reduction::Aggregator::Input>, sizeof(State<Reduction>)};
  });
  const bool by_rows = detail::spacing(job.steps[GroupJob::data_operand]) <=
                       detail::spacing(job.kept.inner_stride(GroupJob::data_operand));
  const PacketIndexer<3> packets(job.kept, kernels.column_width);
  const int shift = by_rows ? lane_shift_for(job.length / job.groups / elements_in_lane) : 0;
  const index_t run = job.length / divide_up(wanted_threads, packets.size);
  const index_t chunk_length = std::clamp(run, shortest_run, math::longest_run) << shift;
  const index_t chunks = divide_up(job.length, chunk_length);
  const index_t pieces = job.groups + chunks;
  const index_t outputs = job.kept.size();

  const Membership members = sort_by_label(*this, job.labels, job.length, job.groups);
  const detail::Memory states = scratch<std::byte>(2 * chunks * outputs * kernels.state_bytes);
  const auto indices = [](const detail::Memory& plane) { return reinterpret_cast<const index_t*>(plane.pointer); };
  Task task{.labels = indices(members.labels),
            .positions = indices(members.positions),
            .starts = indices(members.starts),
            .groups = job.groups,
            .chunk_length = Divisor(chunk_length),
            .states = states.pointer,
            .outputs = outputs,
            .steps = {job.steps[0], job.steps[1], job.steps[2]},
            .out = job.out,
            .out_mask = job.out_mask,
            .min_count = job.min_count,
            .ddof = job.ddof,
            .lane_shift = shift,
            .threads = (pieces * packets.size) << shift};
  launch(*this, kernels.reduce, task.threads,
         {task, packets, job.data, job.mask, by_rows, Divisor(by_rows ? pieces : packets.size)});
  task.lane_shift = outputs < many_outputs && chunks > warp_size ? lane_shift_for(warp_size) : 0;
  task.threads = (chunks * outputs) << task.lane_shift;
  launch(*this, kernels.merge, task.threads, {task, Indexer<3>(job.kept), Divisor(outputs)});
}

}  // namespace mt::cuda
