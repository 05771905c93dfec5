// Sharing a job among threads. The job is cut into *tasks*, numbered from 0, in a way that depends on its shape alone;
// `parallel_for` then hands each thread ranges of those numbers.
#pragma once

#include <algorithm>

#include "backend/cpu.hpp"
#include "mt/element.hpp"

namespace mt::cpu {

/// Tasks to aim for: enough for the threads of a large machine.
inline constexpr index_t wanted_tasks = 128;

/// Waking a thread takes a few microseconds, in which one thread gets through about this many elements.
inline constexpr index_t smallest_task = 32768;

/// The most chunks into which `width` lines of `length` are cut together. Each must outweigh the states that it leaves
/// to be merged, and be worth a thread's while.
inline index_t possible_chunks(index_t length, index_t width) {
  constexpr index_t shortest_chunk = 512;
  return length / std::max(shortest_chunk, smallest_task / width);
}

using RangeFunction = void (*)(const void* context, index_t begin, index_t end);

void run_ranges(index_t count, index_t elements, RangeFunction function, const void* context);

/// Calls `function(begin, end)` on ranges that make up 0 to `count`, on several threads if the `elements` that they
/// touch in all are worth it. Its results must not depend on where the ranges are cut. If it throws, later ranges
/// may be skipped, and the exception of the earliest is thrown here: the one that a single thread would meet.
template <class Function>
void parallel_for(index_t count, index_t elements, const Function& function) {
  const RangeFunction call = [](const void* context, index_t begin, index_t end) {
    (*static_cast<const Function*>(context))(begin, end);
  };
  run_ranges(count, elements, call, &function);
}

}  // namespace mt::cpu
