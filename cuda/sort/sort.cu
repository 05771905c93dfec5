// Sorting and `topk`, by a merge sort (see `merge.cuh`). A block sorts a tile in shared memory, which holds several
// short lines or part of a long one. The tiles of a long line are then merged in passes. If at most half of a long line
// is wanted, a selection first finds the `k`-th key, and only the `k` entries up to it are picked out and sorted.
// A line so long that its merges would take longer gets a radix sort instead (see `radix.cuh`).
#include <bit>
#include <utility>

#include "cuda/runtime/warp.cuh"
#include "cuda/sort/merge.cuh"
#include "cuda/sort/radix.cuh"

namespace mt::cuda {
namespace {

using detail::SortJob;

/// `pick_entries` has a warp for each chunk. There are enough to fill a large device, and each is long enough to repay
/// adding up the tallies of the chunks before it.
constexpr index_t wanted_chunks = 4096;
constexpr index_t shortest_chunk = 2048;

template <class Key>
struct SortTask {
  KeyLines<Key> lines;
  index_t length;  ///< of a line's entries
  Divisor pitch;   ///< slots for each line: a power of two within a tile, or else whole tiles
  index_t tiles;
  const Entry<Key>* input;  ///< null to read the tensor
  Entry<Key>* output;       ///< null to write the results
  index_t width;            ///< of the runs that a pass merges
  index_t* splits;          ///< for each tile of a pass, how much of its first run comes before it
  index_t k;
  std::byte* values;
  index_t* positions;
  bool* out_mask;

  MT_DEVICE void write(index_t line, index_t rank, Entry<Key> entry) const {
    write_data(line, rank, entry);
    if (output == nullptr) write_flag(line, rank, entry.tag != Entry<Key>::gap_tag);
  }

  MT_DEVICE void write_flag(index_t line, index_t rank, bool specified) const {
    if (out_mask != nullptr && rank < k) out_mask[line * k + rank] = specified;
  }

  MT_DEVICE void write_data(index_t line, index_t rank, Entry<Key> entry) const {
    if (output != nullptr) output[line * length + rank] = entry;
    if (output != nullptr || rank >= k) return;
    const index_t place = line * k + rank;
    const bool specified = entry.tag != Entry<Key>::gap_tag;
    const auto position = static_cast<index_t>(specified ? entry.tag : 0);
    if (positions != nullptr) positions[place] = position;
    if (values == nullptr) return;
    const math::KeyCode<Key>& code = lines.code;
    // Both zeros have one key, and so have all NaNs. Their exact bits must come from the tensor.
    const bool is_shared = code.is_floating() && (entry.key == code.zero_key() || entry.key == code.nan_key());
    Key bits = 0;
    if (specified) bits = is_shared ? lines.load(lines.kept[line], position).bits : code.decode(entry.key);
    code.store(values, place, bits);
  }

  /// Puts each thread's entries in the tile, once all threads have read it.
  MT_DEVICE static void share(EntryTile<Key>& tile, const Entry<Key> (&own)[thread_entries], bool has_any) {
    __syncthreads();
    if (has_any) {
#pragma unroll
      for (int i = 0; i < thread_entries; ++i) tile[static_cast<int>(threadIdx.x) * thread_entries + i] = own[i];
    }
    __syncthreads();
  }

  /// Calls `function(slot, line, position)` for a tile's entries, neighbouring threads taking neighbouring ones.
  template <class Function>
  MT_DEVICE void for_each_slot(index_t tile, const Function& function) const {
#pragma unroll 2
    for (auto slot = static_cast<int>(threadIdx.x); slot < tile_entries; slot += block_threads) {
      index_t line = tile * tile_entries + slot;
      const index_t position = pitch.take(line);
      if (line >= lines.kept.size) break;
      if (position < length) function(slot, line, position);
    }
  }

  MT_DEVICE void write_tile(EntryTile<Key>& tile, index_t index) const {
    for_each_slot(index, [&](int slot, index_t line, index_t rank) { write(line, rank, tile[slot]); });
    __syncthreads();
  }
};

template <class Key>
MT_KERNEL sort_tiles(MT_PARAMETER(SortTask<Key>) task) {
  MT_BLOCK_SHARED(tile, EntryTile<Key>);
  const int first = static_cast<int>(threadIdx.x) * thread_entries;
  const int longest_run = at_most(task.pitch.value(), tile_entries);
  for (index_t index = blockIdx.x; index < task.tiles; index += gridDim.x) {
    task.for_each_slot(index, [&](int slot, index_t line, index_t position) {
      if (task.input != nullptr) {
        tile[slot] = task.input[line * task.length + position];
        return;
      }
      const Loaded<Key> element = task.lines.load(task.lines.kept[line], position);
      const Entry<Key> entry{task.lines.code.encode(element.bits), static_cast<Key>(position)};
      tile[slot] = element.specified ? entry : Entry<Key>::gap();
    });
    __syncthreads();
    index_t line = index * tile_entries + first;
    const index_t position = task.pitch.take(line);
    const index_t left = line < task.lines.kept.size ? task.length - position : 0;
    Entry<Key> own[thread_entries];
    if (left > 0) {
#pragma unroll
      for (int i = 0; i < thread_entries; ++i) own[i] = i < left ? tile[first + i] : Entry<Key>::gap();
      sort_by_network<thread_levels>(own);
    }
    task.share(tile, own, left > 0);
    for (int width = thread_entries; width < longest_run; width *= 2) {
      const int merged = first & (2 * width - 1);
      if (left > 0) merge_runs(own, tile, Runs<int>::of_width(first - merged, width, left + merged), merged);
      task.share(tile, own, left > 0);
    }
    task.write_tile(tile, index);
  }
}

/// The runs whose merge a tile is part of, and how much of that comes before the tile.
template <class Key>
MT_DEVICE Runs<index_t> runs_of(const SortTask<Key>& task, index_t tile, index_t& merged) {
  index_t line = tile * tile_entries;
  const index_t position = task.pitch.take(line);
  merged = position & (2 * task.width - 1);
  return Runs<index_t>::of_width(line * task.length + position - merged, task.width, task.length - position + merged);
}

template <class Key>
MT_KERNEL find_splits(MT_PARAMETER(SortTask<Key>) task) {
  for (index_t index = thread_index(); index < task.tiles; index += thread_count()) {
    index_t merged = 0;
    const Runs<index_t> runs = runs_of(task, index, merged);
    task.splits[index] = runs.split(task.input, merged);
  }
}

template <class Key>
MT_KERNEL merge_tiles(MT_PARAMETER(SortTask<Key>) task) {
  MT_BLOCK_SHARED(tile, EntryTile<Key>);
  const int first = static_cast<int>(threadIdx.x) * thread_entries;
  for (index_t index = blockIdx.x; index < task.tiles; index += gridDim.x) {
    index_t merged = 0;
    const Runs<index_t> runs = runs_of(task, index, merged);
    const index_t left = runs.first_size + runs.second_size - merged;
    const int size = at_most(left, tile_entries);
    const index_t taken = task.splits[index];
    const auto from_first = static_cast<int>((left > tile_entries ? task.splits[index + 1] : runs.first_size) - taken);
    const index_t second_start = runs.first_size + merged - taken - from_first;
#pragma unroll
    for (int i = 0; i < thread_entries; ++i) {
      const int slot = i * block_threads + static_cast<int>(threadIdx.x);
      if (slot < size) tile[slot] = task.input[runs.start + (slot < from_first ? taken : second_start) + slot];
    }
    __syncthreads();
    Entry<Key> own[thread_entries];
    if (first < size) merge_runs(own, tile, {0, from_first, size - from_first}, first);
    task.share(tile, own, first < size);
    task.write_tile(tile, index);
  }
}

/// Sorts lines of `length` entries, which are the tensor's own if there is no `input`.
template <class Key>
void sort_entries(CudaBackend& device, const SortJob& job, const KeyLines<Key>& lines, const Entry<Key>* input,
                  index_t length) {
  const index_t pitch = length > tile_entries
                            ? divide_up(length, tile_entries) * tile_entries
                            : std::max<index_t>(std::bit_ceil(static_cast<unsigned>(length)), thread_entries);
  const index_t tiles = divide_up(lines.kept.size * pitch, tile_entries);
  SortTask<Key> task{.lines = lines,
                     .length = length,
                     .pitch = Divisor(pitch),
                     .tiles = tiles,
                     .input = input,
                     .output = nullptr,
                     .width = tile_entries,
                     .splits = nullptr,
                     .k = job.k,
                     .values = job.values,
                     .positions = job.positions,
                     .out_mask = job.out_mask};
  if (length <= tile_entries) return launch(device, sort_tiles<Key>, tiles * block_threads, task);

  // A pass of the radix sort reads the entries twice, and so costs about as much as one and a half merges.
  const int merges = std::bit_width(static_cast<std::uint64_t>((length - 1) / tile_entries));
  if (2 * merges > 3 * lines.code.bytes) return radix::sort<Key>(device, task);

  const index_t size = lines.kept.size * length;
  const detail::Memory entries = device.scratch<Entry<Key>>(length > 2 * tile_entries ? 2 * size : size);
  const detail::Memory splits = device.scratch<index_t>(tiles);
  auto* sorted = reinterpret_cast<Entry<Key>*>(entries.pointer);
  Entry<Key>* spare = sorted + size;
  task.output = sorted;
  task.splits = reinterpret_cast<index_t*>(splits.pointer);
  launch(device, sort_tiles<Key>, tiles * block_threads, task);
  for (; task.width < length; task.width *= 2, std::swap(sorted, spare)) {
    task.input = sorted;
    task.output = 2 * task.width < length ? spare : nullptr;
    launch(device, find_splits<Key>, tiles, task);
    launch(device, merge_tiles<Key>, tiles * block_threads, task);
  }
}

/// How many keys in part of a line are below the `k`-th, and how many equal it.
struct Tally {
  index_t below;
  index_t equal;

  MT_DEVICE void merge(const Tally& other) { *this = {below + other.below, equal + other.equal}; }
};

template <class Key>
struct PickTask {
  KeyLines<Key> lines;
  Chunks chunks;
  index_t k;
  const LineSelection<Key>* selections;
  Tally* tallies;      ///< one for each chunk
  Entry<Key>* picked;  ///< `k` for each line; null to count the tallies
};

template <class Key>
MT_KERNEL pick_entries(MT_PARAMETER(PickTask<Key>) task) {
  const Chunks& chunks = task.chunks;
  for (index_t index = warp_index(); index < chunks.count; index += warp_count()) {
    index_t line = index;
    const index_t chunk = chunks.in_line.take(line);
    const LineSelection<Key> last = task.selections[line];
    Tally tally{0, 0};
    if (task.picked != nullptr) {
      for (index_t i = lane_index(); i < chunk; i += warp_size) tally.merge(task.tallies[index - chunk + i]);
      tally = from_lane(merge_lanes(tally, warp_size), 0);
      const index_t lanes_of_line = chunks.in_line.value() * warp_size;
      for (index_t i = last.count + chunk * warp_size + lane_index(); i < task.k; i += lanes_of_line) {
        task.picked[line * task.k + i] = Entry<Key>::gap();
      }
    }
    const auto pick = [&](index_t position, Key key, bool specified) {
      const bool is_wanted = specified && key <= last.selected.key;
      const unsigned wanted = __ballot_sync(whole_warp, is_wanted);
      if (wanted == 0) return;
      const unsigned below = __ballot_sync(whole_warp, is_wanted && key < last.selected.key);
      const unsigned equal = wanted & ~below;
      const index_t place = key < last.selected.key
                                ? tally.below + __popc(below & earlier_lanes())
                                : last.selected.below + tally.equal + __popc(equal & earlier_lanes());
      if (task.picked != nullptr && is_wanted && place < task.k) {
        task.picked[line * task.k + place] = {key, static_cast<Key>(position)};
      }
      tally.merge({__popc(below), __popc(equal)});
    };
    task.lines.walk(task.lines.kept[line], chunk * chunks.size, chunks.clipped((chunk + 1) * chunks.size), pick);
    if (task.picked == nullptr && lane_index() == 0) task.tallies[index] = tally;
  }
}

template <class Key>
void sort_lines(CudaBackend& device, const SortJob& job) {
  const KeyLines<Key> lines(job.lines, math::Zeros::equal, job.descending);
  const index_t length = lines.along.size;
  // Selecting reads a line several times, which is more than sorting it within one tile costs.
  if (length <= tile_entries || job.k > length / 2) return sort_entries<Key>(device, job, lines, nullptr, length);

  const Chunks chunks(lines.kept.size, length, shortest_chunk, wanted_chunks);
  const detail::Memory selections = device.scratch<LineSelection<Key>>(lines.kept.size);
  const detail::Memory tallies = device.scratch<Tally>(chunks.count);
  const detail::Memory picked = device.scratch<Entry<Key>>(lines.kept.size * job.k);
  auto* last = reinterpret_cast<LineSelection<Key>*>(selections.pointer);
  select_kth(device, lines, job.k, last);
  PickTask<Key> task{lines, chunks, job.k, last, reinterpret_cast<Tally*>(tallies.pointer), nullptr};
  if (chunks.in_line.value() > 1) launch(device, pick_entries<Key>, chunks.count * warp_size, task);
  task.picked = reinterpret_cast<Entry<Key>*>(picked.pointer);
  launch(device, pick_entries<Key>, chunks.count * warp_size, task);
  sort_entries(device, job, lines, task.picked, job.k);
}

}  // namespace

void CudaBackend::sort(const SortJob& job) {
  // An `Entry` holds its position in the key's type, so a very long line needs 64-bit keys too.
  const bool is_wide = size_of(job.lines.data.dtype) == 8 || job.lines.along.size() > last_key<std::uint32_t>;
  is_wide ? sort_lines<std::uint64_t>(*this, job) : sort_lines<std::uint32_t>(*this, job);
}

}  // namespace mt::cuda
