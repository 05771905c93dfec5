// Finding and counting bins: a binary search in each thread. Counts are integers, so the order of the atomics does not
// show.
#include <cstdint>

#include "backend/bin_job.hpp"
#include "cuda/runtime/indexing.cuh"
#include "math/keys.hpp"

namespace mt::cuda {
namespace {

using detail::BinJob;

/// Up to this many bins, a block counts in shared memory first.
constexpr int most_shared_bins = 4096;

/// Each thread takes at least so many elements, to repay clearing and adding up its block's counts.
constexpr index_t fewest_for_each_thread = 16;

struct BinTask {
  Indexer<3> elements;
  Source data;
  Source mask;
  math::KeyCode<std::uint64_t> code;
  const std::uint64_t* limits;
  index_t limit_count;
  index_t first_bin;
  index_t bins;
  index_t* labels;
  bool* labels_mask;
  unsigned long long* counts;

  /// The bin of an element, or -1 if it has none.
  [[nodiscard]] MT_DEVICE index_t label_at(const Offsets<3>& place) const {
    if (mask.pointer != nullptr && !reinterpret_cast<const bool*>(mask.pointer)[place[BinJob::mask_operand]]) return -1;
    const std::uint64_t key =
        code.encode(data.pointer != nullptr ? code.load(data.pointer, place[BinJob::data_operand]) : data.constant);
    index_t passed = 0;
    for (index_t end = limit_count; passed < end;) {
      const index_t middle = (passed + end) / 2;
      const bool is_below = limits[middle] < key;
      passed = is_below ? middle + 1 : passed;
      end = is_below ? end : middle;
    }
    return first_bin + passed < bins ? first_bin + passed : -1;
  }
};

MT_KERNEL write_labels(MT_PARAMETER(BinTask) task) {
  for (index_t i = thread_index(); i < task.elements.size; i += thread_count()) {
    const Offsets<3> place = task.elements[i];
    const index_t label = task.label_at(place);
    task.labels[place[BinJob::out_operand]] = label;
    task.labels_mask[place[BinJob::out_operand]] = label >= 0;
  }
}

MT_KERNEL count_labels(MT_PARAMETER(BinTask) task) {
  MT_BLOCK_SHARED(counts, unsigned long long[most_shared_bins]);
  const index_t shared_bins = task.bins <= most_shared_bins ? task.bins : 0;
  for (index_t bin = threadIdx.x; bin < shared_bins; bin += block_threads) counts[bin] = 0;
  __syncthreads();
  for (index_t i = thread_index(); i < task.elements.size; i += thread_count()) {
    const index_t label = task.label_at(task.elements[i]);
    if (label < 0) continue;
    if (label < shared_bins) {
      atomicAdd(&counts[label], 1);
    } else {
      atomicAdd(&task.counts[label], 1);
    }
  }
  __syncthreads();
  for (index_t bin = threadIdx.x; bin < shared_bins; bin += block_threads) {
    if (counts[bin] != 0) atomicAdd(&task.counts[bin], counts[bin]);
  }
}

}  // namespace

void CudaBackend::bin(const BinJob& job) {
  const BinTask task{.elements = Indexer<3>(job.loop),
                     .data = job.data,
                     .mask = job.mask,
                     .code = {job.data.dtype, math::Zeros::equal, false},
                     .limits = job.limits,
                     .limit_count = job.limit_count,
                     .first_bin = job.first_bin,
                     .bins = job.bins,
                     .labels = job.labels,
                     .labels_mask = job.labels_mask,
                     .counts = reinterpret_cast<unsigned long long*>(job.counts)};
  if (job.counts == nullptr) return launch(*this, write_labels, task.elements.size, task);
  launch(*this, count_labels, divide_up(task.elements.size, fewest_for_each_thread), task);
}

}  // namespace mt::cuda
