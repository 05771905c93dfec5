// What takes the place of `scan_group` and `carry_states` in a scan that rounds, whose pieces must be nested (see
// `math/scans.hpp`). A thread's elements lie within a warp's, those within a chunk, that within a *run* of chunks, and
// that within the line.
#pragma once

#include "cuda/scan/scan_plan.cuh"

namespace mt::cuda {

template <class Scan>
using State = typename Scan::template State<typename Scan::Lane>;

template <class Scan>
MT_DEVICE State<Scan> no_elements() {
  return Scan::template identity<typename Scan::Lane>();
}

/// What comes before a chunk. Until `carry_in_runs` has been, `in_run` is the state of the chunk itself.
template <class Scan>
struct ChunkStart {
  State<Scan> before_run;
  State<Scan> in_run;

  /// The prefix within the line, from that within the chunk.
  [[nodiscard]] MT_DEVICE State<Scan> within_line(State<Scan> own) const {
    return Scan::combine(before_run, Scan::combine(in_run, own));
  }
};

/// Turns each thread's `prefixes` of its own elements into those within the chunk, for a group of 2^`shift` threads.
/// `carry` is the chunk's state before the group's elements, and then after them. Every thread of the block must call.
template <class Scan, int Count>
MT_DEVICE void scan_nested(State<Scan> (&prefixes)[Count], State<Scan>& carry, int shift) {
  const auto prepend = [&](State<Scan> before) {
#pragma unroll
    for (State<Scan>& prefix : prefixes) prefix = Scan::combine(before, prefix);
  };
  const int lanes = (1 << shift) < warp_size ? 1 << shift : warp_size;
#pragma unroll 1
  for (int half = 1; half < lanes; half *= 2) {
    const State<Scan> first_half = from_lane(prefixes[Count - 1], (lane_index() & -(2 * half)) + half - 1);
    if ((lane_index() & half) != 0) prepend(first_half);
  }
  const State<Scan> whole = from_lane(prefixes[Count - 1], lane_index() | (lanes - 1));
  State<Scan> before = carry;
  if (const int warps = (1 << shift) / warp_size; warps <= 1) {
    carry = Scan::combine(carry, whole);
  } else {
    MT_BLOCK_SHARED(of_warps, State<Scan>[block_threads / warp_size]);
    const int warp = static_cast<int>(threadIdx.x) / warp_size;
    if (lane_index() == 0) of_warps[warp] = whole;
    __syncthreads();
#pragma unroll 1
    for (int other = warp & -warps; other < (warp & -warps) + warps; ++other) {
      if (other == warp) before = carry;
      carry = Scan::combine(carry, of_warps[other]);
    }
    __syncthreads();
  }
  prepend(before);
}

/// Gives each chunk its `ChunkStart`. A thread takes a run, and then combines the runs before its own one by one.
template <class Scan>
MT_KERNEL carry_in_runs(MT_PARAMETER(CarryTask) task) {
  MT_BLOCK_SHARED(of_runs, State<Scan>[block_threads]);
  const int place = place_in_group(task.group_shift);
  const index_t share = ((task.chunks - 1) >> task.group_shift) + 1;
  const index_t begin = place * share;
  for (index_t i = thread_index(); i - threadIdx.x < task.threads; i += thread_count()) {
    const index_t end = i >= task.threads ? 0 : (begin + share < task.chunks ? begin + share : task.chunks);
    auto* starts = reinterpret_cast<ChunkStart<Scan>*>(task.states);
    const index_t line = (i >> task.group_shift) * task.chunks;
    State<Scan> state = no_elements<Scan>();
#pragma unroll 1
    for (index_t chunk = begin; chunk < end; ++chunk) {
      const State<Scan> own = starts[line + chunk].in_run;
      starts[line + chunk].in_run = state;
      state = Scan::combine(state, own);
    }
    of_runs[threadIdx.x] = state;
    __syncthreads();
    state = no_elements<Scan>();
    for (int back = place; back > 0; --back) state = Scan::combine(state, of_runs[threadIdx.x - back]);
    for (index_t chunk = begin; chunk < end; ++chunk) starts[line + chunk].before_run = state;
    __syncthreads();
  }
}

}  // namespace mt::cuda
