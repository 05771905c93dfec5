// Selection by boolean flags (see `backend/selection.hpp`). The *rank* of a true flag is the number of true ones before
// it, and so is its position in the packed array. The flags are cut into segments, and then:
//
// 1. A warp counts the true flags of each segment.
// 2. The counts are scanned, in a tree of levels.
// 3. A warp ranks the flags of its segment by ballot, and moves their elements. Where a flag selects a whole row, it
//    stores the ranks instead, and one more kernel copies the rows in packets.
#include "backend/selection.hpp"
#include "core/dtype.hpp"
#include "cuda/runtime/packet.cuh"
#include "cuda/runtime/warp.cuh"

namespace mt::cuda {
namespace {

using detail::Selection;

constexpr index_t segment = 1024;

/// Counts that a warp scans. Their total is a count of the next level, until one is left.
constexpr int counts_in_lane = 8;
constexpr index_t fan_out = counts_in_lane * warp_size;

/// Loads of flags that a lane has in flight together.
constexpr int flags_at_once = 8;

struct Flags {
  const bool* flags;
  index_t size;
  index_t segments;
  index_t* levels;  ///< the counts of each level, one level after another, and last the total

  explicit Flags(const Selection& selection)
      : flags(selection.flags),
        size(selection.size),
        segments(divide_up(size, segment)),
        levels(reinterpret_cast<index_t*>(selection.offsets.pointer)) {}

  /// The true flags before a segment.
  [[nodiscard]] MT_DEVICE index_t before(index_t index) const {
    index_t total = 0;
    const index_t* level = levels;
    for (index_t count = segments; count > 1; level += count, count = divide_up(count, fan_out), index /= fan_out) {
      total += level[index];
    }
    return total;
  }
};

MT_KERNEL count_segments(MT_PARAMETER(Flags) task) {
  constexpr int width = full_width<bool>;
  const Source source{reinterpret_cast<const std::byte*>(task.flags), DType::boolean, 0};
  for (index_t index = warp_index(); index < task.segments; index += warp_count()) {
    int count = 0;
#pragma unroll
    for (index_t round = 0; round < segment; round += warp_size * width) {
      const index_t first = index * segment + round + lane_index() * width;
      if (first >= task.size) continue;
      const auto flags = load<bool, width>(source, {first, 1, first_lanes(task.size - first, width)});
      for (const std::uint32_t word : flags.words) count += __popc(word);
    }
    count = running_total(count);
    if (lane_index() == warp_size - 1) task.levels[index] = count;
  }
}

struct Level {
  index_t* counts;
  index_t size;
};

/// Replaces each count by the sum of those before it in its group, and writes each group's total after the level.
MT_KERNEL scan_level(MT_PARAMETER(Level) level) {
  for (index_t group = warp_index(); group * fan_out < level.size; group += warp_count()) {
    const index_t first = group * fan_out + lane_index() * counts_in_lane;
    index_t counts[counts_in_lane];
    index_t own = 0;
#pragma unroll
    for (int k = 0; k < counts_in_lane; ++k) {
      counts[k] = first + k < level.size ? level.counts[first + k] : 0;
      own += counts[k];
    }
    index_t total = running_total(own) - own;
#pragma unroll
    for (int k = 0; k < counts_in_lane; ++k) {
      if (first + k < level.size) level.counts[first + k] = total;
      total += counts[k];
    }
    if (lane_index() == warp_size - 1) level.counts[level.size + group] = total;
  }
}

/// The rank of a flag that is false.
constexpr index_t unselected = -1;

template <class Action>
struct WalkTask {
  Flags flags;
  Action action;
};

/// For each flag, `action.put(position, rank, action.get(position, rank))`, where a true flag's rank is the number of
/// true ones before it. The two steps are apart so that several loads can be on their way at once.
template <class Action>
MT_KERNEL walk_flags(MT_PARAMETER(WalkTask<Action>) task) {
  const index_t size = task.flags.size;
  for (index_t index = warp_index(); index < task.flags.segments; index += warp_count()) {
    index_t next_rank = task.flags.before(index);
    for (index_t start = index * segment; start < (index + 1) * segment && start < size;
         start += flags_at_once * warp_size) {
      const auto position = [&](int k) { return start + k * warp_size + lane_index(); };
      bool selected[flags_at_once];
#pragma unroll
      for (int k = 0; k < flags_at_once; ++k) selected[k] = position(k) < size && task.flags.flags[position(k)];
      index_t ranks[flags_at_once];
      decltype(task.action.get(0, 0)) values[flags_at_once] = {};
#pragma unroll
      for (int k = 0; k < flags_at_once; ++k) {
        const unsigned votes = start + k * warp_size < size ? __ballot_sync(whole_warp, selected[k]) : 0;
        ranks[k] = selected[k] ? next_rank + __popc(votes & earlier_lanes()) : unselected;
        next_rank += __popc(votes);
        if (position(k) < size) values[k] = task.action.get(position(k), ranks[k]);
      }
#pragma unroll
      for (int k = 0; k < flags_at_once; ++k) {
        if (position(k) < size) task.action.put(position(k), ranks[k], values[k]);
      }
    }
  }
}

template <class Action>
void walk(CudaBackend& device, const Selection& selection, const Action& action) {
  const Flags flags(selection);
  launch(device, walk_flags<Action>, flags.segments * warp_size, {flags, action});
}

/// Packs if there is no `packed`, and else expands.
template <class T>
struct Move {
  T* out;
  const T* whole;
  const T* packed;

  /// Where the element for a position comes from, or null if it does not move.
  [[nodiscard]] MT_DEVICE const T* origin(index_t position, index_t rank) const {
    if (rank == unselected) return packed != nullptr && whole != out ? whole + position : nullptr;
    return packed != nullptr ? packed + rank : whole + position;
  }

  [[nodiscard]] MT_DEVICE index_t destination(index_t position, index_t rank) const {
    return packed != nullptr ? position : rank;
  }

  [[nodiscard]] MT_DEVICE T get(index_t position, index_t rank) const {
    const T* from = origin(position, rank);
    return from != nullptr ? *from : T{0};
  }

  MT_DEVICE void put(index_t position, index_t rank, T value) const {
    if (origin(position, rank) != nullptr) out[destination(position, rank)] = value;
  }
};

struct WriteRanks {
  index_t* ranks;

  MT_DEVICE static index_t get(index_t /*position*/, index_t rank) { return rank; }
  MT_DEVICE void put(index_t position, index_t /*rank*/, index_t value) const { ranks[position] = value; }
};

struct WriteCoordinates {
  index_t* out;
  int axes;
  Divisor extents[max_rank];

  MT_DEVICE static index_t get(index_t position, index_t /*rank*/) { return position; }

  MT_DEVICE void put(index_t /*position*/, index_t rank, index_t rest) const {
    if (rank == unselected) return;
#pragma unroll 1
    for (int axis = axes - 1; axis >= 0; --axis) out[rank * axes + axis] = extents[axis].take(rest);
  }
};

template <class T>
struct RowsTask {
  Move<T> move;
  const index_t* ranks;
  index_t row;
  Divisor packets_in_row;
  index_t packets;
};

template <class T>
MT_KERNEL move_rows(MT_PARAMETER(RowsTask<T>) task) {
  constexpr int width = full_width<T>;
  for (index_t i = thread_index(); i < task.packets; i += thread_count()) {
    index_t row = i;
    const index_t column = task.packets_in_row.take(row) * width;
    const index_t position = row * task.row;
    const index_t rank = task.ranks[row] == unselected ? unselected : task.ranks[row] * task.row;
    const T* from = task.move.origin(position, rank);
    if (from == nullptr) continue;
    const Stretch stretch{column, 1, first_lanes(task.row - column, width)};
    store(task.move.out + task.move.destination(position, rank), stretch,
          load<T, width>({reinterpret_cast<const std::byte*>(from), detail::dtype_of<T>, 0}, stretch));
  }
}

void move_selected(CudaBackend& device, const Selection& selection, Target out, const std::byte* whole,
                   const std::byte* packed) {
  detail::visit_size(size_of(out.dtype), [&]<class T>(std::type_identity<T>) {
    const Move<T> move{reinterpret_cast<T*>(out.pointer), reinterpret_cast<const T*>(whole),
                       reinterpret_cast<const T*>(packed)};
    if (selection.row == 1) return walk(device, selection, move);
    const detail::Plane memory = device.scratch<index_t>(selection.size);
    auto* ranks = reinterpret_cast<index_t*>(memory.pointer);
    walk(device, selection, WriteRanks{ranks});
    const index_t packets = divide_up(selection.row, full_width<T>);
    launch(device, move_rows<T>, selection.size * packets,
           {move, ranks, selection.row, Divisor(packets), selection.size * packets});
  });
}

}  // namespace

Selection CudaBackend::select(const char* /*call*/, const bool* flags, index_t size, index_t row) {
  index_t entries = 1;
  for (index_t count = divide_up(size, segment); count > 1; count = divide_up(count, fan_out)) entries += count;
  Selection selection{.flags = flags, .size = size, .row = row, .count = 0, .offsets = scratch<index_t>(entries)};
  const Flags task(selection);
  launch(*this, count_segments, task.segments * warp_size, task);
  Level level{task.levels, task.segments};
  for (; level.size > 1; level = {level.counts + level.size, divide_up(level.size, fan_out)}) {
    launch(*this, scan_level, divide_up(level.size, fan_out) * warp_size, level);
  }
  download(reinterpret_cast<std::byte*>(&selection.count), reinterpret_cast<const std::byte*>(level.counts),
           sizeof selection.count);
  return selection;
}

void CudaBackend::compress(const Selection& selection, Target out, const std::byte* input) {
  move_selected(*this, selection, out, input, nullptr);
}

void CudaBackend::expand(const Selection& selection, Target out, const std::byte* base, const std::byte* packed) {
  move_selected(*this, selection, out, base, packed);
}

void CudaBackend::coordinates(const Selection& selection, const Shape& shape, index_t* out) {
  WriteCoordinates action{out, static_cast<int>(shape.size()), {}};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) action.extents[axis] = Divisor(shape[axis]);
  walk(*this, selection, action);
}

}  // namespace mt::cuda
