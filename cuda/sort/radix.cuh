// A stable radix sort of long lines, from the lowest byte of the keys to the highest. Lines are cut into chunks, and
// each pass takes three launches, so that no block waits for another:
//
// 1. A block counts the digits of each chunk.
// 2. A warp turns the counts of each digit into the number that come before each chunk.
// 3. A block takes each chunk a tile at a time. It orders the tile by digit in shared memory, so that entries with the
//    same digit are written side by side.
//
// The first pass drops the gaps, and the last puts them back at the end. `Sort` is the `SortTask` of `sort.cu`, which
// says where entries are read and written.
#pragma once

#include <algorithm>

#include "cuda/sort/histogram.cuh"
#include "cuda/sort/merge.cuh"

namespace mt::cuda::radix {

static_assert(digit_values == block_threads, "a thread stands for each digit");

inline constexpr int warps = block_threads / warp_size;

/// Several for each block that a large device holds, since those that held only gaps have no work after the first pass.
inline constexpr index_t wanted_chunks = 4096;

template <class Key, class Sort>
struct PassTask {
  Sort sort;
  Divisor chunks;  ///< in a line
  index_t chunk_size;
  int shift;
  index_t* counts;  ///< for each line, digit and chunk
  index_t* totals;  ///< for each line and digit
  index_t* sizes;   ///< the specified entries of each line, which the first pass writes

  [[nodiscard]] MT_SHARED_CODE index_t all_chunks() const { return sort.lines.kept.size * chunks.value(); }

  [[nodiscard]] MT_DEVICE index_t& count(index_t line, int digit, index_t chunk) const {
    return counts[(line * digit_values + digit) * chunks.value() + chunk];
  }

  [[nodiscard]] MT_DEVICE unsigned digit_of(Entry<Key> entry) const {
    return static_cast<unsigned>(entry.key >> shift) % digit_values;
  }

  /// The entries of a chunk.
  [[nodiscard]] MT_DEVICE math::Interval span(index_t line, index_t chunk) const {
    const index_t size = shift == 0 ? sort.length : sizes[line];
    return {chunk * chunk_size, (chunk + 1) * chunk_size < size ? (chunk + 1) * chunk_size : size};
  }

  /// A thread's entries of the tile from `start` on. Each warp has a consecutive part. Those from `end` on are gaps.
  MT_DEVICE void read(Entry<Key> (&own)[thread_entries], index_t line, index_t start, index_t end) const {
    const index_t first = start + threadIdx.x / warp_size * (warp_size * thread_entries) + lane_index();
    if (sort.input != nullptr) {
#pragma unroll
      for (int i = 0; i < thread_entries; ++i) {
        own[i] =
            first + i * warp_size < end ? sort.input[line * sort.length + first + i * warp_size] : Entry<Key>::gap();
      }
      return;
    }
    const auto offsets = sort.lines.kept[line];
    Loaded<Key> elements[thread_entries] = {};
#pragma unroll
    for (int i = 0; i < thread_entries; ++i) {
      if (first + i * warp_size < end) elements[i] = sort.lines.load(offsets, first + i * warp_size);
    }
#pragma unroll
    for (int i = 0; i < thread_entries; ++i) {
      const Entry<Key> entry{sort.lines.code.encode(elements[i].bits), static_cast<Key>(first + i * warp_size)};
      own[i] = elements[i].specified ? entry : Entry<Key>::gap();
    }
  }
};

template <class Key, class Sort>
MT_KERNEL count_chunks(MT_PARAMETER(PassTask<Key, Sort>) task) {
  MT_BLOCK_SHARED(histogram, unsigned[digit_values]);
  for (index_t index = blockIdx.x; index < task.all_chunks(); index += gridDim.x) {
    index_t line = index;
    const index_t chunk = task.chunks.take(line);
    const math::Interval span = task.span(line, chunk);
    histogram[threadIdx.x] = 0;
    __syncthreads();
    for (index_t start = span.begin; start < span.end; start += tile_entries) {
      Entry<Key> own[thread_entries];
      task.read(own, line, start, span.end);
#pragma unroll
      for (const Entry<Key> entry : own) {
        if (entry.tag != Entry<Key>::gap_tag) atomicAdd(&histogram[task.digit_of(entry)], 1U);
      }
    }
    __syncthreads();
    task.count(line, static_cast<int>(threadIdx.x), chunk) = histogram[threadIdx.x];
  }
}

template <class Key, class Sort>
MT_KERNEL scan_counts(MT_PARAMETER(PassTask<Key, Sort>) task) {
  const index_t chunks = task.chunks.value();
  for (index_t row = warp_index(); row < task.sort.lines.kept.size * digit_values; row += warp_count()) {
    index_t* counts = task.counts + row * chunks;
    const index_t share = divide_up(chunks, warp_size);
    const index_t end = (lane_index() + 1) * share < chunks ? (lane_index() + 1) * share : chunks;
    index_t own = 0;
    for (index_t chunk = lane_index() * share; chunk < end; ++chunk) own += counts[chunk];
    index_t total = running_total(own);
    if (lane_index() == warp_size - 1) task.totals[row] = total;
    for (index_t chunk = end - 1; chunk >= lane_index() * share; --chunk) counts[chunk] = total -= counts[chunk];
  }
}

template <class Key>
struct Shared {
  Entry<Key> tile[tile_entries];
  std::uint16_t of_warps[warps][digit_values];  ///< each warp's count of a digit, and then its first slot in the tile
  index_t moves[digit_values];                  ///< from a slot of the tile to a rank in the line
  index_t sums[warps];
};

struct BlockSum {
  index_t before;
  index_t whole;
};

/// The sum of `value` over the threads before this one, and over all. There must be a barrier between two calls.
template <class T>
MT_DEVICE BlockSum sum_in_block(index_t (&sums)[warps], T value) {
  const T total = running_total(value);
  if (lane_index() == warp_size - 1) sums[threadIdx.x / warp_size] = total;
  __syncthreads();
  BlockSum result{total - value, 0};
#pragma unroll
  for (unsigned warp = 0; warp < warps; ++warp) {
    result.before += warp < threadIdx.x / warp_size ? sums[warp] : 0;
    result.whole += sums[warp];
  }
  return result;
}

/// Counts an entry of each lane in the warp's `histogram`, and gives how many with its digit came before it.
MT_DEVICE int count_in_warp(std::uint16_t* histogram, unsigned digit, bool counts) {
  const unsigned alike = lanes_alike(digit, __ballot_sync(whole_warp, counts));
  const int earlier = counts ? histogram[digit] + __popc(alike & earlier_lanes()) : 0;
  __syncwarp();
  if (counts && alike >> lane_index() == 1) histogram[digit] = static_cast<std::uint16_t>(earlier + 1);
  __syncwarp();
  return earlier;
}

/// Orders a tile in shared memory, and gives its size. `next_rank` is that of the next entry with the thread's digit.
template <class Key, class Sort>
MT_DEVICE int order_tile(const PassTask<Key, Sort>& task, Shared<Key>& shared, const Entry<Key> (&own)[thread_entries],
                         index_t& next_rank) {
  std::uint16_t* histogram = shared.of_warps[threadIdx.x / warp_size];
  for (int digit = lane_index(); digit < digit_values; digit += warp_size) histogram[digit] = 0;
  __syncwarp();
  int earlier[thread_entries];
#pragma unroll
  for (int i = 0; i < thread_entries; ++i) {
    earlier[i] = count_in_warp(histogram, task.digit_of(own[i]), own[i].tag != Entry<Key>::gap_tag);
  }
  __syncthreads();
  int count = 0;
#pragma unroll
  for (const auto& of_warp : shared.of_warps) count += of_warp[threadIdx.x];
  const BlockSum slots = sum_in_block(shared.sums, count);
  shared.moves[threadIdx.x] = next_rank - slots.before;
  next_rank += count;
  auto slot = static_cast<int>(slots.before);
#pragma unroll
  for (auto& of_warp : shared.of_warps) {
    const int in_warp = of_warp[threadIdx.x];
    of_warp[threadIdx.x] = static_cast<std::uint16_t>(slot);
    slot += in_warp;
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < thread_entries; ++i) {
    if (own[i].tag != Entry<Key>::gap_tag) shared.tile[histogram[task.digit_of(own[i])] + earlier[i]] = own[i];
  }
  __syncthreads();
  return static_cast<int>(slots.whole);
}

template <class Key, class Sort>
MT_KERNEL_IN(sizeof(Key) == 4 ? 3 : 2)
move_chunks(MT_PARAMETER(PassTask<Key, Sort>) task) {
  MT_BLOCK_SHARED(shared, Shared<Key>);
  for (index_t index = blockIdx.x; index < task.all_chunks(); index += gridDim.x) {
    index_t line = index;
    const index_t chunk = task.chunks.take(line);
    const math::Interval span = task.span(line, chunk);
    const BlockSum ranks = sum_in_block(shared.sums, task.totals[line * digit_values + threadIdx.x]);
    if (task.shift == 0 && chunk == 0 && threadIdx.x == 0) task.sizes[line] = ranks.whole;
    index_t next_rank = ranks.before + task.count(line, static_cast<int>(threadIdx.x), chunk);
    for (index_t start = span.begin; start < span.end; start += tile_entries) {
      Entry<Key> own[thread_entries];
      task.read(own, line, start, span.end);
      const int size = order_tile(task, shared, own, next_rank);
      for (auto slot = static_cast<int>(threadIdx.x); slot < size; slot += block_threads) {
        const Entry<Key> entry = shared.tile[slot];
        task.sort.write_data(line, shared.moves[task.digit_of(entry)] + slot, entry);
      }
    }
    __syncthreads();
  }
}

template <class Key, class Sort>
MT_KERNEL write_gaps(MT_PARAMETER(PassTask<Key, Sort>) task) {
  for (index_t index = blockIdx.x; index < task.all_chunks(); index += gridDim.x) {
    index_t line = index;
    const index_t first = task.chunks.take(line) * task.chunk_size;
    const index_t size = task.sizes[line];
    for (index_t rank = first + threadIdx.x; rank < first + task.chunk_size && rank < task.sort.k;
         rank += block_threads) {
      task.sort.write_flag(line, rank, rank < size);
      if (rank >= size) task.sort.write_data(line, rank, Entry<Key>::gap());
    }
  }
}

template <class Key, class Sort>
void sort(CudaBackend& device, const Sort& whole) {
  // A chunk is several tiles, or its counts would take as much room as its entries.
  constexpr index_t shortest_chunk = 2 * tile_entries;
  const index_t lines = whole.lines.kept.size;
  const index_t chunk_size =
      math::round_up(std::max(shortest_chunk, whole.length / divide_up(wanted_chunks, lines)), tile_entries);
  const index_t chunks = divide_up(whole.length, chunk_size);
  const int passes = whole.lines.code.bytes;
  const detail::Memory entries = device.scratch<Entry<Key>>(std::min(passes - 1, 2) * lines * whole.length);
  const detail::Memory numbers = device.scratch<index_t>(lines * (digit_values * (chunks + 1) + 1));
  auto* sizes = reinterpret_cast<index_t*>(numbers.pointer);
  PassTask<Key, Sort> task{whole, Divisor(chunks), chunk_size, 0, sizes + lines * (1 + digit_values), sizes + lines,
                           sizes};
  const index_t threads = task.all_chunks() * block_threads;
  for (int pass = 0; pass < passes; ++pass) {
    task.shift = pass * digit_bits;
    if (pass > 0) task.sort.input = task.sort.output;
    task.sort.output =
        pass + 1 < passes ? reinterpret_cast<Entry<Key>*>(entries.pointer) + pass % 2 * lines * whole.length : nullptr;
    launch(device, count_chunks<Key, Sort>, threads, task);
    launch(device, scan_counts<Key, Sort>, lines * digit_values * warp_size, task);
    launch(device, move_chunks<Key, Sort>, threads, task);
  }
  launch(device, write_gaps<Key, Sort>, threads, task);
}

}  // namespace mt::cuda::radix
