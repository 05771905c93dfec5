// What the kernels of the scans and of softmax share.
//
// Lines that are dense are called *rows*, and a *group* of threads walks along each. Other lines are *columns*, and one
// thread walks along a few neighbouring ones. If that leaves the device idle, lines are cut into chunks, and there are
// three launches:
//
// 1. The row or column kernel stores the state of each chunk.
// 2. `carry_states`, or `carry_in_runs` of `nested.cuh`, combines the states of each line.
// 3. The first kernel runs again, starts each chunk from its combined state, and writes the results.
//
// No block waits for another, and the order of every sum depends on the shape and the strides alone.
#pragma once

#include "backend/scan_jobs.hpp"
#include "cuda/runtime/typed.cuh"
#include "cuda/runtime/warp.cuh"

namespace mt::cuda {

using detail::ScanJob;
using ScanPlace = Place<ScanJob::operands>;

/// Elements that a thread takes from a row at each step. Two loads' worth halves the shuffles for each.
template <class T>
inline constexpr int scan_row_width = 2 * full_width<T>;

template <class T>
inline constexpr int scan_column_width = full_width<T>;

struct ScanTask {
  PacketIndexer<ScanJob::operands> lines;  ///< a packet is one row, or a thread's columns
  Divisor packet_count;
  index_t length;
  Offsets<ScanJob::operands> steps;
  Source data;
  Source mask;
  Target out;
  Target out_mask;
  detail::Bits flip;
  double decay;
  bool logarithmic;

  int group_shift;  ///< 2 to this power of threads share a chunk of a row
  index_t chunk_length;
  index_t chunks;
  index_t threads;
  std::byte* states;  ///< for each line, those of its chunks; null if lines are whole
  bool writes;        ///< results, rather than states

  template <class State>
  [[nodiscard]] MT_DEVICE State& state(index_t line, index_t chunk) const {
    return reinterpret_cast<State*>(states)[line * chunks + chunk];
  }
};

/// One thread's part in a chunk.
struct Chunk {
  ScanPlace place;
  index_t number;
  index_t begin;
  index_t end;  ///< equals `begin` in a thread that has no work, but must still reach its block's barriers

  MT_DEVICE Chunk(const ScanTask& task, index_t thread) {
    const bool is_active = thread < task.threads;
    number = is_active ? thread >> task.group_shift : 0;
    place = task.lines[task.packet_count.take(number)];
    begin = number * task.chunk_length;
    end = !is_active ? begin : (begin + task.chunk_length < task.length ? begin + task.chunk_length : task.length);
  }

  /// Up to `width` elements of a row, from a `position` before the end.
  [[nodiscard]] MT_DEVICE Stretch along(const ScanTask& task, int operand, index_t position, int width) const {
    return {place.offsets[operand] + position * task.steps[operand], task.steps[operand],
            first_lanes(end - position, width)};
  }

  /// The elements of the columns at `position`.
  [[nodiscard]] MT_DEVICE Stretch across(const ScanTask& task, int operand, index_t position) const {
    return {place.offsets[operand] + position * task.steps[operand], place.steps[operand], place.lanes};
  }
};

template <class T, int Width>
struct ScanElements {
  Packet<T, Width> values;
  Packet<bool, Width> specified;
};

/// A packet of a row, from `position` on. Elements past the chunk's end read as gaps.
template <class T, int Width>
MT_DEVICE ScanElements<T, Width> read_along(const ScanTask& task, const Chunk& chunk, index_t position) {
  if (position >= chunk.end) return {};
  return {read<T, Width>(task.data, chunk.along(task, ScanJob::data_operand, position, Width)),
          load_flags<Width>(task.mask, chunk.along(task, ScanJob::mask_operand, position, Width))};
}

template <class T, int Width>
MT_DEVICE ScanElements<T, Width> read_across(const ScanTask& task, const Chunk& chunk, index_t position) {
  if (position >= chunk.end) return {};
  return {read<T, Width>(task.data, chunk.across(task, ScanJob::data_operand, position)),
          load_flags<Width>(task.mask, chunk.across(task, ScanJob::mask_operand, position))};
}

MT_DEVICE int place_in_group(int shift) { return static_cast<int>(threadIdx.x) & ((1 << shift) - 1); }

template <class State>
struct GroupPrefix {
  State before;  ///< of the group's earlier threads
  State whole;
};

/// Combines the states of each 2^`shift` consecutive threads, in order. Every thread of the block must call it.
template <class Scan, class State>
MT_DEVICE GroupPrefix<State> scan_group(State state, int shift) {
  const int group = 1 << shift;
  const int lanes = group < warp_size ? group : warp_size;
  const int lane = lane_index() & (lanes - 1);
#pragma unroll 1
  for (int distance = 1; distance < lanes; distance *= 2) {
    const State earlier = from_earlier_lane(state, distance);
    if (lane >= distance) state = Scan::combine(earlier, state);
  }
  GroupPrefix<State> prefix{from_earlier_lane(state, 1), from_lane(state, lane_index() | (lanes - 1))};
  if (lane == 0) prefix.before = Scan::template identity<typename Scan::Lane>();
  if (group <= warp_size) return prefix;

  MT_BLOCK_SHARED(of_warps, State[block_threads / warp_size]);
  const int warp = static_cast<int>(threadIdx.x) / warp_size;
  const int first = warp & -(group / warp_size);
  if (lane == 0) of_warps[warp] = prefix.whole;
  __syncthreads();
  prefix.whole = of_warps[first];
#pragma unroll 1
  for (int other = first + 1; other < first + group / warp_size; ++other) {
    if (other == warp) prefix.before = Scan::combine(prefix.whole, prefix.before);
    prefix.whole = Scan::combine(prefix.whole, of_warps[other]);
  }
  __syncthreads();
  return prefix;
}

struct CarryTask {
  std::byte* states;
  index_t chunks;
  int group_shift;
  index_t threads;
  bool wants_whole;
};

/// Replaces each chunk's state with that of the chunks before it, or with `wants_whole` that of its whole line.
template <class Scan>
MT_KERNEL carry_states(MT_PARAMETER(CarryTask) task) {
  using State = typename Scan::template State<typename Scan::Lane>;
  const index_t share = ((task.chunks - 1) >> task.group_shift) + 1;
  const index_t begin = place_in_group(task.group_shift) * share;
  for (index_t i = thread_index(); i - threadIdx.x < task.threads; i += thread_count()) {
    const index_t end = i >= task.threads ? 0 : (begin + share < task.chunks ? begin + share : task.chunks);
    auto* states = reinterpret_cast<State*>(task.states);
    const index_t line = (i >> task.group_shift) * task.chunks;
    State own = Scan::template identity<typename Scan::Lane>();
#pragma unroll 1
    for (index_t chunk = begin; chunk < end; ++chunk) own = Scan::combine(own, states[line + chunk]);
    GroupPrefix<State> prefix = scan_group<Scan>(own, task.group_shift);
#pragma unroll 1
    for (index_t chunk = begin; chunk < end; ++chunk) {
      const State next = states[line + chunk];
      states[line + chunk] = task.wants_whole ? prefix.whole : prefix.before;
      if (!task.wants_whole) prefix.before = Scan::combine(prefix.before, next);
    }
  }
}

/// The kernels of one scan, so that the planning is compiled once.
struct ScanKernels {
  Kernel<ScanTask> rows;
  Kernel<ScanTask> columns;
  Kernel<CarryTask> carry;
  int row_width;
  int column_width;
  index_t state_bytes;
};

ScanKernels softmax_kernels(DType result);

}  // namespace mt::cuda
