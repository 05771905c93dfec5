// The kernels of reductions, for any aggregator (see `math/aggregators.hpp`). `reduce_plan.cuh` launches them.
//
// The elements of each output are cut into chunks. A first kernel leaves a state for each chunk: `reduce_rows` if the
// data is densest along the reduced axes, and `reduce_columns` if it is densest from one output to the next. Then
// `merge_states` merges those, level by level. The launch that is left with one state for each output writes results
// instead.
#pragma once

#include "backend/reduce_jobs.hpp"
#include "cuda/runtime/typed.cuh"
#include "cuda/runtime/warp.cuh"
#include "math/reductions.hpp"

namespace mt::cuda::reduction {

using detail::ReduceJob;

template <class Reduction>
inline constexpr bool has_second = math::extra_of<typename Reduction::Aggregator> == math::Extra::second;

/// Elements that a thread adds up in a row: a whole load of the mask, if there are registers for their data and
/// the second input.
template <class Reduction>
inline constexpr int row_width =
    full_width<bool> / (has_second<Reduction> || sizeof(typename Reduction::Aggregator::Input) == 8 ? 2 : 1);

/// The operands of the loops over the outputs and over the reduced axes.
template <bool HasSecond>
inline constexpr int kept_operands = HasSecond ? 5 : 3;

template <bool HasSecond>
inline constexpr int reduced_operands = HasSecond ? 5 : 2;

/// Where a kernel's states go. There are `chunks` for each output. If that is one, `states` is null, and the state
/// is merged into `totals` or, if that is null too, gives the result.
template <bool HasSecond>
struct Destination {
  std::byte* states;
  Divisor chunks;
  Indexer<kept_operands<HasSecond>> kept;
  std::byte* totals;
  Target out;
  bool* out_mask;
  index_t min_count;
  index_t ddof;
};

template <class Reduction>
using State = typename Reduction::Aggregator::State;

/// Stores the state of one chunk, or writes the result if it is the only chunk.
template <class Reduction>
MT_DEVICE void deliver(const Destination<has_second<Reduction>>& destination, index_t output, index_t offset,
                       index_t chunk, State<Reduction> state) {
  if (destination.states != nullptr) {
    reinterpret_cast<State<Reduction>*>(destination.states)[output * destination.chunks.value() + chunk] = state;
    return;
  }
  if (destination.totals != nullptr)
    return reinterpret_cast<State<Reduction>*>(destination.totals)[offset].merge(state);
  const bool specified = state.count >= destination.min_count;
  write_one(destination.out, offset,
            specified ? Reduction::result(state, destination.ddof) : math::result_t<Reduction>{});
  if (destination.out_mask != nullptr) destination.out_mask[offset] = specified;
}

/// A group of lanes, a power of two up to a warp, takes a chunk of `items` packets or states.
struct Groups {
  int shift;
  index_t items;
  index_t threads;

  [[nodiscard]] MT_DEVICE int lanes() const { return 1 << shift; }
};

/// Calls `gather(output, offsets, first, lane)` for each lane's state, and delivers that of each group.
template <class Reduction, class Gather>
MT_DEVICE void reduce_in_groups(const Groups& groups, const Destination<has_second<Reduction>>& destination,
                                const Gather& gather) {
  for (index_t i = thread_index(); i - lane_index() < groups.threads; i += thread_count()) {
    const bool is_active = i < groups.threads;
    const int lane = static_cast<int>(i & (groups.lanes() - 1));
    index_t output = is_active ? i >> groups.shift : 0;
    const index_t chunk = destination.chunks.take(output);
    const auto offsets = destination.kept[output];
    State<Reduction> state{};
    if (is_active) state = gather(output, offsets, chunk * groups.items, lane);
    state = merge_lanes(state, groups.lanes());
    if (is_active && lane == 0) deliver<Reduction>(destination, output, offsets[ReduceJob::out_operand], chunk, state);
  }
}

template <class Aggregator>
using Run = typename Aggregator::template Running<typename Aggregator::Lane>;

/// An operand's stretch of `place`, moved by its offset in the other loop.
template <class Place, class Offsets>
MT_DEVICE Stretch moved(const Place& place, const Offsets& offsets, int operand) {
  const Stretch stretch = place[operand];
  return {stretch.offset + offsets[operand], stretch.step, stretch.lanes};
}

struct Inputs {
  Source data;
  Source mask;
  Source second;
  Source second_mask;
  double power;
};

/// A packet of each input that the reduction has.
template <class Reduction, int Width>
struct Elements {
  using Aggregator = typename Reduction::Aggregator;
  using Input = typename Aggregator::Input;
  using Lane = typename Aggregator::Lane;

  Packet<bool, Width> flags;
  Packet<Input, Width> values;
  Packet<Lane, Width> second;

  /// Clears the flags of the values where the second input has a gap.
  template <class Place, class Offsets>
  MT_DEVICE void join_flags(const Inputs& inputs, const Place& place, const Offsets& offsets) {
    if constexpr (has_second<Reduction>) {
      if (inputs.second_mask.pointer == nullptr) return;
      const auto others = load<bool, Width>(inputs.second_mask, moved(place, offsets, ReduceJob::second_mask_operand));
#pragma unroll
      for (int word = 0; word < Width / Packet<bool, Width>::in_word; ++word) flags.words[word] &= others.words[word];
    }
  }

  template <class Place, class Offsets>
  MT_DEVICE void read_values(const Inputs& inputs, const Place& place, const Offsets& offsets) {
    using Stored = std::conditional_t<has_second<Reduction>, PromotedTo<Input>, WidenedTo<Input>>;
    values = read<Input, Width, Stored>(inputs.data, moved(place, offsets, ReduceJob::data_operand));
    if constexpr (has_second<Reduction>) {
      second = read<Lane, Width, PromotedTo<Lane>>(inputs.second, moved(place, offsets, ReduceJob::second_operand));
    }
  }

  MT_DEVICE void add_to(Run<Aggregator>& run, const Inputs& inputs, int lane, int step) const {
    auto extra = static_cast<Lane>(step);
    if constexpr (math::extra_of<Aggregator> == math::Extra::power) extra = static_cast<Lane>(inputs.power);
    if constexpr (has_second<Reduction>) extra = math::keep(flags[lane], second[lane]);
    run.add(math::keep(flags[lane], math::carried<Lane>(values[lane])), flags[lane], extra);
  }
};

template <bool HasSecond>
struct RowsTask {
  PacketIndexer<reduced_operands<HasSecond>> packets;
  Inputs inputs;
  Groups groups;
  Destination<HasSecond> destination;
};

/// For reduced axes that are dense: from a few lanes for each of many short rows, to many warps for a long one.
template <class Reduction>
MT_KERNEL reduce_rows(MT_PARAMETER(RowsTask<has_second<Reduction>>) task) {
  using Aggregator = typename Reduction::Aggregator;
  constexpr int width = row_width<Reduction>;
  const auto gather = [&](index_t /*output*/, const auto& row, index_t first, int lane) {
    const index_t end = first + task.groups.items < task.packets.size ? first + task.groups.items : task.packets.size;
    const index_t start = task.packets[first].position;
    Run<Aggregator> run;
    for (index_t i = first + lane; i < end; i += task.groups.lanes()) {
      const auto place = task.packets[i];
      Elements<Reduction, width> elements;
      elements.flags = load_flags<width>(task.inputs.mask, moved(place, row, ReduceJob::mask_operand));
      elements.join_flags(task.inputs, place, row);
      if (!elements.flags.has_any_bit()) continue;
      elements.read_values(task.inputs, place, row);
      const int step = static_cast<int>(place.position - start);
#pragma unroll
      for (int k = 0; k < width; ++k) elements.add_to(run, task.inputs, k, step + k);
    }
    return Aggregator::close(run, start, 1);
  };
  reduce_in_groups<Reduction>(task.groups, task.destination, gather);
}

template <bool HasSecond>
struct ColumnsTask {
  PacketIndexer<kept_operands<HasSecond>> packets;
  Divisor packet_count;
  Indexer<reduced_operands<HasSecond>> rows;
  Inputs inputs;
  Destination<HasSecond> destination;
};

/// A whole load of the data, but no more columns than there are registers for their runs.
template <class T>
inline constexpr int column_width = sizeof(T) == 8 ? 2 : 4;

/// Rows that a thread loads before it adds any. One would keep too few bytes in flight to hide the latency of memory.
inline constexpr int rows_at_once = 4;

/// A plane's packets in successive rows, if they are evenly spaced, whole and aligned. Walking them takes a fraction of
/// the instructions that finding each one does.
template <class T, int Width>
struct Column {
  const Packet<T, Width>* next;
  index_t step;

  /// `stretch` is in the first of the rows, which are `distance` elements apart. Null if the packets are not so.
  MT_DEVICE Column(const Source& source, Stretch stretch, index_t distance) : next(nullptr), step(distance / Width) {
    if (source.pointer == nullptr || distance % Width != 0) return;
    const T* first = reinterpret_cast<const T*>(source.pointer) + stretch.offset;
    if (is_whole_and_aligned<T, Width>(first, stretch)) next = reinterpret_cast<const Packet<T, Width>*>(first);
  }
};

/// Adds rows from `first` on, `rows_at_once` at a time, for as long as so many are left. Gives how many it has added,
/// which is none unless the data is a `Column` of `Stored` and the mask is one too, or a constant.
template <class Reduction, class Stored, int Width, class Place>
MT_DEVICE int add_plain_rows(Run<typename Reduction::Aggregator> (&runs)[Width], const ColumnsTask<false>& task,
                             const Place& place, index_t first) {
  const index_t chunks = task.destination.chunks.value();
  const index_t* strides = task.rows.axes[0].strides;
  const Offsets<2> offsets{{first * strides[0], first * strides[1]}};
  constexpr int data = ReduceJob::data_operand;
  constexpr int mask = ReduceJob::mask_operand;
  const Column<Stored, Width> values(task.inputs.data, moved(place, offsets, data), chunks * strides[data]);
  const Column<bool, Width> flags(task.inputs.mask, moved(place, offsets, mask), chunks * strides[mask]);
  if (values.next == nullptr || (flags.next == nullptr && task.inputs.mask.pointer != nullptr)) return 0;
  const auto constant = load_whole<bool, Width>({nullptr, DType::boolean, task.inputs.mask.constant}, 0);
  int step = 0;
  for (; first + (step + rows_at_once - 1) * chunks < task.rows.size; step += rows_at_once) {
    Packet<Stored, Width> stored[rows_at_once];
    Elements<Reduction, Width> rows[rows_at_once];
#pragma unroll
    for (int row = 0; row < rows_at_once; ++row) {
      stored[row] = values.next[(step + row) * values.step];
      rows[row].flags = flags.next != nullptr ? flags.next[(step + row) * flags.step] : constant;
    }
#pragma unroll
    for (int row = 0; row < rows_at_once; ++row) {
      rows[row].values = converted<typename Reduction::Aggregator::Input>(stored[row]);
#pragma unroll
      for (int k = 0; k < Width; ++k) rows[row].add_to(runs[k], task.inputs, k, step + row);
    }
  }
  return step;
}

/// For outputs that are dense. Chunk `c` takes rows `c`, `c + chunks` and so on, so that where the columns are few,
/// neighbouring threads still read neighbouring memory.
template <class Reduction>
MT_KERNEL reduce_columns(MT_PARAMETER(ColumnsTask<has_second<Reduction>>) task) {
  using Aggregator = typename Reduction::Aggregator;
  using Input = typename Aggregator::Input;
  constexpr int width = column_width<Input>;
  const index_t chunks = task.destination.chunks.value();
  for (index_t i = thread_index(); i < task.packets.size * chunks; i += thread_count()) {
    index_t chunk = i;
    const auto place = task.packets[task.packet_count.take(chunk)];
    Run<Aggregator> runs[width];
    int added = 0;
    if constexpr (!has_second<Reduction> && std::is_floating_point_v<typename Aggregator::Lane>) {
      if (task.rows.rank == 1 && has_bits_of<Input>(task.inputs.data.dtype)) {
        added = add_plain_rows<Reduction, Input>(runs, task, place, chunk);
      }
    }
    // Each row is loaded one step before it is added, so that loading overlaps arithmetic.
    Elements<Reduction, width> next{};
    int step = added - 1;
    for (index_t row = chunk + added * chunks; row < task.rows.size + chunks; row += chunks, ++step) {
      const auto earlier = next;
      if (row < task.rows.size) {
        const auto offsets = task.rows[row];
        next.flags = load<bool, width>(task.inputs.mask, moved(place, offsets, ReduceJob::mask_operand));
        next.join_flags(task.inputs, place, offsets);
        next.read_values(task.inputs, place, offsets);
      }
#pragma unroll
      for (int k = 0; k < width; ++k) earlier.add_to(runs[k], task.inputs, k, step);
    }
    const Stretch out = place[ReduceJob::out_operand];
#pragma unroll
    for (int k = 0; k < width; ++k) {
      if (!out.has(k)) break;
      deliver<Reduction>(task.destination, place.position + k, out.offset + k * out.step, chunk,
                         Aggregator::close(runs[k], chunk, chunks));
    }
  }
}

template <bool HasSecond>
struct MergeTask {
  const std::byte* states;
  index_t count;  ///< for each output
  Groups groups;
  Destination<HasSecond> destination;
};

template <class Reduction>
MT_KERNEL merge_states(MT_PARAMETER(MergeTask<has_second<Reduction>>) task) {
  const auto gather = [&](index_t output, const auto& /*offsets*/, index_t first, int lane) {
    const auto* states = reinterpret_cast<const State<Reduction>*>(task.states) + output * task.count;
    State<Reduction> state{};
    for (index_t i = first + lane; i < first + task.groups.items && i < task.count; i += task.groups.lanes()) {
      state.merge(states[i]);
    }
    return state;
  };
  reduce_in_groups<Reduction>(task.groups, task.destination, gather);
}

}  // namespace mt::cuda::reduction
