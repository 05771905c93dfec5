#include "cpu/parallel.hpp"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>

#include "cpu/tiling.hpp"

namespace mt::cpu {
namespace {

/// Enough ranges to even out skipped gaps and busy cores, and few enough that each is a long walk through memory.
constexpr index_t ranges_per_thread = 8;

std::atomic<int> chosen_limit = 0;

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
  const int threads = useful < 2 ? 1 : static_cast<int>(std::min<index_t>(useful, thread_limit()));
  if (threads == 1) {
    function(context, 0, count);
    publish_stores();
    return;
  }
  const index_t ranges = std::min(useful, threads * ranges_per_thread);
  // An exception that left the region would end the program.
  std::exception_ptr failure;
  std::atomic_flag has_failed;
#pragma omp parallel for num_threads(threads) schedule(dynamic)
  for (index_t range = 0; range < ranges; ++range) {
    try {
      const math::Interval part = part_of(count, ranges, range);
      function(context, part.begin, part.end);
    } catch (...) {
      if (!has_failed.test_and_set()) failure = std::current_exception();
    }
    publish_stores();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace mt::cpu
