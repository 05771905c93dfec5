// The selection of `keep_top_p` and `keep_top_k` (see `backend/nucleus_job.hpp`), in one launch. It is a radix
// selection of the last element to keep: each pass finds one digit, first of its key and then of its position, from a
// histogram that sums the elements' masses. Each thread has a histogram of its own in shared memory, so none needs an
// atomic.
#include <bit>

#include "backend/nucleus_job.hpp"
#include "cuda/runtime/launch.cuh"
#include "math/keys.hpp"

namespace mt::cuda {
namespace {

using detail::NucleusJob;

constexpr int digit_bits = 4;
constexpr int digits = 1 << digit_bits;

/// A longer line gets a block.
constexpr index_t longest_for_thread = 256;

using Histograms = std::uint64_t[digits][block_threads];

template <class Key>
struct NucleusTask {
  NucleusJob job;
  math::KeyCode<Key> code;
  int position_bits;  ///< a multiple of `digit_bits`
};

/// Adds up the block's histograms into the first thread's.
MT_DEVICE void join_histograms(Histograms& bins) {
  constexpr int parts = block_threads / digits;
  const unsigned digit = threadIdx.x / parts;
  const unsigned part = threadIdx.x % parts;
  __syncthreads();
  for (int other = parts; other < block_threads; other += parts) bins[digit][part] += bins[digit][part + other];
  __syncthreads();
  for (int other = 1; part == 0 && other < parts; ++other) bins[digit][0] += bins[digit][other];
  __syncthreads();
}

/// `Team` threads, one or a block, work on a line together.
template <class Key, int Team>
MT_DEVICE void flag_line(const NucleusTask<Key>& task, index_t line, Histograms& bins) {
  const NucleusJob& job = task.job;
  const index_t first = line * job.length;
  const index_t member = threadIdx.x % Team;
  const unsigned totals = Team == 1 ? threadIdx.x : 0;
  const auto key_at = [&](index_t i) { return task.code.encode(task.code.load(job.data.pointer, first + i)); };
  detail::NucleusEnd<Key> end{};
  detail::NucleusEnd<Key> known{};  // the bits of `end` that have been found
  std::uint64_t wanted = 0;
  for (int bit = 8 * task.code.bytes + task.position_bits - digit_bits; bit >= 0; bit -= digit_bits) {
    const bool in_key = bit >= task.position_bits;
    const int shift = in_key ? bit - task.position_bits : bit;
    for (auto& bin : bins) bin[threadIdx.x] = 0;
#pragma unroll 4
    for (index_t i = member; i < job.length; i += Team) {
      const Key key = key_at(i);
      const std::uint64_t mass = job.mass(first + i);
      const bool counts =
          job.is_specified(first + i) && (key & known.key) == end.key && (i & known.position) == end.position;
      if (counts)
        bins[(in_key ? std::uint64_t{key} : static_cast<std::uint64_t>(i)) >> shift & (digits - 1)][threadIdx.x] +=
            mass;
    }
    if constexpr (Team > 1) join_histograms(bins);

    std::uint64_t total = 0;
    for (const auto& bin : bins) total += bin[totals];
    if (wanted == 0) wanted = job.wanted(total);
    int digit = 0;
    while (total > 0 && bins[digit][totals] < wanted) wanted -= bins[digit++][totals];
    if constexpr (Team > 1) __syncthreads();
    if (total == 0) {
      end = detail::NucleusEnd<Key>::of_all(job.length);
      break;
    }
    if (in_key) {
      end.key |= static_cast<Key>(digit) << shift;
      known.key |= Key{digits - 1} << shift;
    } else {
      end.position |= index_t{digit} << shift;
      known.position |= index_t{digits - 1} << shift;
    }
  }
  for (index_t i = member; i < job.length; i += Team) {
    job.out[first + i] = job.is_specified(first + i) && end.includes(key_at(i), i);
  }
}

template <class Key, int Team>
MT_KERNEL flag_lines(MT_PARAMETER(NucleusTask<Key>) task) {
  MT_BLOCK_SHARED(bins, Histograms);
  for (index_t line = thread_index() / Team; line < task.job.lines; line += thread_count() / Team) {
    flag_line<Key, Team>(task, line, bins);
  }
}

template <class Key>
void launch_nucleus(CudaBackend& device, const NucleusJob& job) {
  const index_t position_digits = divide_up(std::bit_width(static_cast<std::uint64_t>(job.length - 1)), digit_bits);
  const NucleusTask<Key> task{
      job, {job.data.dtype, math::Zeros::equal, true}, static_cast<int>(position_digits) * digit_bits};
  if (job.length <= longest_for_thread) return launch(device, flag_lines<Key, 1>, job.lines, task);
  launch(device, flag_lines<Key, block_threads>, job.lines * block_threads, task);
}

}  // namespace

void CudaBackend::nucleus(const NucleusJob& job) {
  size_of(job.data.dtype) == 8 ? launch_nucleus<std::uint64_t>(*this, job) : launch_nucleus<std::uint32_t>(*this, job);
}

}  // namespace mt::cuda
