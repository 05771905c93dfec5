#include "cpu/runtime/parallel.hpp"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <utility>

#include "cpu/runtime/scratch.hpp"
#include "math/interval.hpp"

namespace mt::cpu {
namespace {

/// Enough ranges to even out skipped gaps and busy cores, and few enough that each is a long walk through memory.
constexpr index_t ranges_per_thread = 8;

std::atomic<int> chosen_limit = 0;

/// Whether this thread is working on a range of `share_out`, beside others.
constinit thread_local bool is_sharing = false;

/// Streaming stores are not ordered with later ones until a full fence.
void publish_stores() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#endif
}

}  // namespace

void set_thread_limit(int count) { chosen_limit.store(count, std::memory_order_relaxed); }

int thread_limit() {
  const int chosen = chosen_limit.load(std::memory_order_relaxed);
  return chosen > 0 ? chosen : omp_get_max_threads();
}

void run_ranges(index_t count, index_t elements, RangeFunction function, const void* context) {
  const index_t useful = std::min(count, elements / smallest_task);
  const int threads = useful < 2 || is_sharing ? 1 : static_cast<int>(std::min<index_t>(useful, thread_limit()));
  if (threads == 1) {
    function(context, 0, count);
    publish_stores();
    return;
  }
  const index_t ranges = std::min(useful, threads * ranges_per_thread);
  std::atomic<index_t> next = 0;
  // An exception that left the region would end the program.
  std::exception_ptr failure;
  index_t failed_range = ranges;
  std::mutex failure_mutex;
#pragma omp parallel num_threads(threads)
  {
    // A thread with no memory for its scratch leaves the work to the others. The caller's own has it already.
    const bool can_work = omp_get_thread_num() == 0 || reserve_scratch();
    for (index_t range = 0; can_work && (range = next.fetch_add(1, std::memory_order_relaxed)) < ranges;) {
      try {
        const math::Interval part = math::part_of(count, ranges, range);
        function(context, part.begin, part.end);
      } catch (...) {
        // Ranges are taken in order, so all that are skipped from here on are later ones.
        next.store(ranges, std::memory_order_relaxed);
        const std::scoped_lock lock(failure_mutex);
        if (range < failed_range) {
          failed_range = range;
          failure = std::current_exception();
        }
      }
    }
    publish_stores();
  }
  if (failure) std::rethrow_exception(failure);
}

void share_out(index_t count, index_t elements, const std::function<void(index_t, index_t)>& function) {
  struct Sharing {
    bool before = std::exchange(is_sharing, true);
    ~Sharing() { is_sharing = before; }
  };
  parallel_for(count, elements, [&](index_t begin, index_t end) {
    const Sharing sharing;
    function(begin, end);
  });
}

}  // namespace mt::cpu
