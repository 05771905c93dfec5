// Selection by boolean flags (see `backend/selection.hpp`). The *rank* of a true flag is the number of true ones before
// it, and so is its position in the packed array. The flags are cut into segments, and then:
//
// 1. A warp counts the true flags of each segment, and packs them as bits, 32 to a *word*.
// 2. The counts are scanned, in a tree of levels.
// 3. A warp moves the elements of each segment in packets, whose ranks it finds by counting bits. Where a flag selects
//    a whole row, a thread moves each packet of each row.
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

constexpr int flags_in_word = 32;
static_assert(segment == flags_in_word * warp_size);

struct alignas(8) Word {
  std::uint32_t bits;
  std::uint32_t before;  ///< the true flags of its segment that come before it
};

/// Some consecutive flags as bits, and the true flags of their segment that come before them.
struct Choice {
  unsigned bits;
  int before;

  [[nodiscard]] MT_DEVICE bool has(int lane) const { return (bits >> static_cast<unsigned>(lane) & 1U) != 0; }
};

struct Flags {
  const bool* flags;
  index_t size;
  index_t segments;
  Word* words;      ///< those of the last segment are all there, even if its flags are not
  index_t* levels;  ///< the counts of each level, one level after another, and last the total

  explicit Flags(const Selection& selection)
      : flags(selection.flags),
        size(selection.size),
        segments(divide_up(size, segment)),
        words(reinterpret_cast<Word*>(selection.offsets.pointer)),
        levels(reinterpret_cast<index_t*>(words + segments * warp_size)) {}

  /// The true flags before a segment.
  [[nodiscard]] MT_DEVICE index_t before(index_t index) const {
    index_t total = 0;
    const index_t* level = levels;
    for (index_t count = segments; count > 1; level += count, count = divide_up(count, fan_out), index /= fan_out) {
      total += level[index];
    }
    return total;
  }

  /// The `width` flags from number `first` of a segment on, which must lie in one word.
  [[nodiscard]] MT_DEVICE Choice choice(index_t index, unsigned first, int width) const {
    const Word word = words[index * warp_size + first / flags_in_word];
    const unsigned skipped = first % flags_in_word;
    return {word.bits >> skipped & first_lanes(width, width),
            static_cast<int>(word.before) + __popc(word.bits & ((1U << skipped) - 1))};
  }

  /// The rank of one flag, or `unselected` if it is false.
  [[nodiscard]] MT_DEVICE index_t rank(index_t position) const {
    const Choice own = choice(position / segment, static_cast<unsigned>(position % segment), 1);
    const index_t earlier = before(position / segment);
    return own.has(0) ? earlier + own.before : unselected;
  }

  static constexpr index_t unselected = -1;
};

MT_KERNEL count_segments(MT_PARAMETER(Flags) task) {
  constexpr int width = full_width<bool>;
  const Source source{reinterpret_cast<const std::byte*>(task.flags), DType::boolean, 0};
  for (index_t index = warp_index(); index < task.segments; index += warp_count()) {
    Packet<bool, width> packets[flags_in_word / width] = {};
#pragma unroll
    for (int k = 0; k < flags_in_word / width; ++k) {
      const index_t first = index * segment + lane_index() * flags_in_word + k * width;
      if (first < task.size) packets[k] = load<bool, width>(source, {first, 1, first_lanes(task.size - first, width)});
    }
    std::uint32_t bits = 0;
#pragma unroll
    for (int first = 0; first < flags_in_word; first += 4) {
      // The product has the lowest bits of the four bytes side by side, in its top byte.
      bits |= (packets[first / width].words[first % width / 4] * 0x01020408U) >> 24U << static_cast<unsigned>(first);
    }
    const int count = running_total(__popc(bits));
    task.words[index * warp_size + lane_index()] = {bits, static_cast<std::uint32_t>(count - __popc(bits))};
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

/// Packs `whole` if there is no `packed`, and else expands.
template <class T>
struct MoveTask {
  Flags flags;
  T* out;
  const T* whole;
  const T* packed;
  index_t row;
  Divisor packets_in_row;
};

template <class T>
MT_DEVICE Packet<T, full_width<T>> load_dense(const T* elements, Stretch stretch) {
  return load<T, full_width<T>>({reinterpret_cast<const std::byte*>(elements), detail::dtype_of<T>, 0}, stretch);
}

/// The packets that a lane has in flight together. A warp's are a *round*, and a segment is one or more rounds.
template <class T>
constexpr int packets_at_once = sizeof(T) == 1 ? 2 : 4;

template <class T>
constexpr int round_size = packets_at_once<T> * warp_size * full_width<T>;

/// A lane's packets of the round that starts at `first` in a segment.
template <class T>
struct Round {
  static constexpr int width = full_width<T>;
  index_t position;
  index_t left;
  Choice choices[packets_at_once<T>];

  MT_DEVICE Round(const Flags& flags, index_t index, int first)
      : position(index * segment + first + lane_index() * width), left(flags.size - position) {
#pragma unroll
    for (int k = 0; k < packets_at_once<T>; ++k) {
      choices[k] = flags.choice(index, first + (k * warp_size + lane_index()) * width, width);
    }
  }

  [[nodiscard]] MT_DEVICE bool exists(int k) const { return k * warp_size * width < left; }

  [[nodiscard]] MT_DEVICE Stretch operator[](int k) const {
    return {position + k * warp_size * width, 1, first_lanes(left - k * warp_size * width, width)};
  }
};

template <class T>
MT_KERNEL_IN(sizeof(T) == 1 ? 2 : 3)
expand_elements(MT_PARAMETER(MoveTask<T>) task) {
  constexpr int width = full_width<T>;
  for (index_t index = warp_index(); index < task.flags.segments; index += warp_count()) {
    const T* packed = task.packed + task.flags.before(index);
#pragma unroll 1
    for (int first = 0; first < segment; first += round_size<T>) {
      const Round<T> round(task.flags, index, first);
      const auto moves = [&](int k) { return task.whole == task.out ? round.choices[k].bits != 0 : round.exists(k); };
      Packet<T, width> kept[packets_at_once<T>] = {};
      Packet<T, width> taken[packets_at_once<T>];
#pragma unroll
      for (int k = 0; k < packets_at_once<T>; ++k) {
        if (moves(k)) kept[k] = load_dense(task.whole, round[k]);
      }
#pragma unroll
      for (int k = 0; k < packets_at_once<T>; ++k) {
        const T* next = packed + round.choices[k].before;
        taken[k] = make_packet<T, width>([&](int lane) { return round.choices[k].has(lane) ? *next++ : T{0}; });
      }
#pragma unroll
      for (int k = 0; k < packets_at_once<T>; ++k) {
        if (!moves(k)) continue;
        store(task.out, round[k], make_packet<T, width>([&](int lane) {
                return round.choices[k].has(lane) ? taken[k][lane] : kept[k][lane];
              }));
      }
    }
  }
}

/// A warp packs each round in shared memory, so that its stores to the output are dense.
template <class T>
MT_KERNEL_IN(4)
compress_elements(MT_PARAMETER(MoveTask<T>) task) {
  constexpr int width = full_width<T>;
  MT_BLOCK_SHARED(of_warps, T[block_threads / warp_size][round_size<T>]);
  T* staged = of_warps[threadIdx.x / warp_size];
  for (index_t index = warp_index(); index < task.flags.segments; index += warp_count()) {
    T* out = task.out + task.flags.before(index);
    int done = 0;
#pragma unroll 1
    for (int first = 0; first < segment && index * segment + first < task.flags.size; first += round_size<T>) {
      const Round<T> round(task.flags, index, first);
      Packet<T, width> values[packets_at_once<T>] = {};
#pragma unroll
      for (int k = 0; k < packets_at_once<T>; ++k) {
        if (round.choices[k].bits != 0) values[k] = load_dense(task.whole, round[k]);
      }
      int count = 0;
#pragma unroll
      for (int k = 0; k < packets_at_once<T>; ++k) {
        count = round.choices[k].before - done;
#pragma unroll
        for (int lane = 0; lane < width; ++lane) {
          if (round.choices[k].has(lane)) staged[count++] = values[k][lane];
        }
      }
      count = from_lane(count, warp_size - 1);
      __syncwarp();
      for (int i = lane_index(); i < count; i += warp_size) out[done + i] = staged[i];
      __syncwarp();
      done += count;
    }
  }
}

template <class T>
MT_KERNEL move_rows(MT_PARAMETER(MoveTask<T>) task) {
  constexpr int width = full_width<T>;
  const bool expands = task.packed != nullptr;
  for (index_t i = thread_index(); i < task.flags.size * task.packets_in_row.value(); i += thread_count()) {
    index_t row = i;
    const index_t column = task.packets_in_row.take(row) * width;
    const index_t rank = task.flags.rank(row);
    const bool is_selected = rank != Flags::unselected;
    if (!is_selected && (!expands || task.whole == task.out)) continue;
    const Stretch stretch{column, 1, first_lanes(task.row - column, width)};
    const T* from = expands && is_selected ? task.packed + rank * task.row : task.whole + row * task.row;
    store(task.out + (expands ? row : rank) * task.row, stretch, load_dense(from, stretch));
  }
}

void move_selected(CudaBackend& device, const Selection& selection, Target out, const std::byte* whole,
                   const std::byte* packed) {
  detail::visit_size(size_of(out.dtype), [&]<class T>(std::type_identity<T>) {
    const MoveTask<T> task{Flags(selection),
                           reinterpret_cast<T*>(out.pointer),
                           reinterpret_cast<const T*>(whole),
                           reinterpret_cast<const T*>(packed),
                           selection.row,
                           Divisor(divide_up(selection.row, full_width<T>))};
    if (selection.row > 1) return launch(device, move_rows<T>, selection.size * task.packets_in_row.value(), task);
    launch(device, packed != nullptr ? expand_elements<T> : compress_elements<T>, task.flags.segments * warp_size,
           task);
  });
}

struct CoordinatesTask {
  Flags flags;
  index_t* out;
  int axes;
  Divisor extents[max_rank];
};

MT_KERNEL write_coordinates(MT_PARAMETER(CoordinatesTask) task) {
  for (index_t index = warp_index(); index < task.flags.segments; index += warp_count()) {
    index_t* out = task.out + task.flags.before(index) * task.axes;
    for (int first = lane_index(); first < segment; first += warp_size) {
      const Choice own = task.flags.choice(index, first, 1);
      if (!own.has(0)) continue;
      index_t rest = index * segment + first;
#pragma unroll 1
      for (int axis = task.axes - 1; axis >= 0; --axis) {
        out[own.before * task.axes + axis] = task.extents[axis].take(rest);
      }
    }
  }
}

}  // namespace

Selection CudaBackend::select(const char* /*call*/, const bool* flags, index_t size, index_t row) {
  static_assert(sizeof(Word) == sizeof(index_t));
  index_t entries = divide_up(size, segment) * warp_size + 1;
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
  CoordinatesTask task{Flags(selection), out, static_cast<int>(shape.size()), {}};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) task.extents[axis] = Divisor(shape[axis]);
  launch(*this, write_coordinates, task.flags.segments * warp_size, task);
}

}  // namespace mt::cuda
