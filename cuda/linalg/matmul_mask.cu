// The mask of a matrix product: an element is specified if its sum has a term whose two factors are. Both masks are
// packed as bits along the depth, and the search stops at the first pair of words that have a bit in common.
#include "backend/matmul_jobs.hpp"
#include "cuda/runtime/indexing.cuh"
#include "cuda/runtime/warp.cuh"

namespace mt::cuda {
namespace {

using detail::MatmulJob;

using Word = std::uint32_t;
constexpr int word_bits = 32;

/// Packs matrices that have a row for each line into words laid out as `[batch, word, line]`.
struct PackTask {
  detail::Batches batches;
  detail::Matrices flags;
  Divisor lines;
  Divisor words;
  index_t depth;
  index_t count;
  Word* out;
};

MT_KERNEL pack_flags(MT_PARAMETER(PackTask) task) {
  for (index_t i = thread_index(); i < task.count; i += thread_count()) {
    index_t batch = i;
    const index_t line = task.lines.take(batch);
    const index_t first = task.words.take(batch) * word_bits;
    const detail::Matrix flags = task.flags.at(task.batches, batch).from(line, first);
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(flags.source.pointer);
    Word word = 0;
#pragma unroll 8
    for (int bit = 0; bit < word_bits; ++bit) {
      if (first + bit < task.depth) word |= Word{bytes[flags.place(0, bit)]} << static_cast<unsigned>(bit);
    }
    task.out[i] = word;
  }
}

struct OverlapTask {
  const Word* left;
  const Word* right;
  Divisor rows;
  Divisor columns;
  index_t words;
  index_t count;
  int group;  ///< lanes that share a sum: 1, or a warp
  bool* out;
};

MT_KERNEL find_overlaps(MT_PARAMETER(OverlapTask) task) {
  const bool is_shared = task.group == warp_size;
  const int lane = is_shared ? lane_index() : 0;
  const index_t step = is_shared ? warp_count() : thread_count();
  for (index_t i = is_shared ? warp_index() : thread_index(); i < task.count; i += step) {
    index_t batch = i;
    const index_t column = task.columns.take(batch);
    const index_t row = task.rows.take(batch);
    bool found = false;
    for (index_t first = 0; first < task.words && !found; first += task.group) {
      const index_t word = batch * task.words + first + lane;
      found = first + lane < task.words &&
              (task.left[word * task.rows.value() + row] & task.right[word * task.columns.value() + column]) != 0;
      if (is_shared) found = __ballot_sync(whole_warp, found ? 1 : 0) != 0;
    }
    if (lane == 0) task.out[i] = found;
  }
}

detail::Memory packed(CudaBackend& device, const MatmulJob& job, const detail::Matrices& flags, index_t lines) {
  const index_t words = divide_up(job.depth, word_bits);
  const index_t count = job.batches.count * words * lines;
  detail::Memory out = device.scratch<Word>(count);
  launch(device, pack_flags, count,
         {job.batches, flags, Divisor(lines), Divisor(words), job.depth, count, reinterpret_cast<Word*>(out.pointer)});
  return out;
}

}  // namespace

void CudaBackend::matmul_mask(const MatmulJob& job) {
  detail::Matrices columns = job.right.mask;
  columns.first = columns.first.transposed();
  const detail::Memory left = packed(*this, job, job.left.mask, job.rows);
  const detail::Memory right = packed(*this, job, columns, job.columns);
  const index_t words = divide_up(job.depth, word_bits);
  const index_t count = job.batches.count * job.rows * job.columns;
  // A few long sums would leave the device idle.
  const int group = words >= warp_size && words > count ? warp_size : 1;
  launch(*this, find_overlaps, count * group,
         {reinterpret_cast<const Word*>(left.pointer), reinterpret_cast<const Word*>(right.pointer), Divisor(job.rows),
          Divisor(job.columns), words, count, group, reinterpret_cast<bool*>(job.out.pointer)});
}

}  // namespace mt::cuda
