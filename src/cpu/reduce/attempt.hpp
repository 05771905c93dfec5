// Keeping the reductions of doubles in range, at no cost to ordinary data.
//
// The aggregators that `math::visit` names never overflow or underflow on the way to a result, but they test each
// value, which a GPU can afford and the CPU cannot. So the CPU first runs a job with *plain* kernels, which test
// nothing, and then asks the processor whether anything overflowed or underflowed. Only if so does it run the job
// again, with the *careful* kernels. NaN, infinities and zeros raise neither flag, so they cost nothing.
#pragma once

#include <atomic>
#include <cfenv>

#include "core/dtype.hpp"
#include "cpu/reduce/reduce_kernels.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/range_watch.hpp"

namespace mt::cpu {

/// The flags that show a reduction's plain kernels to have failed. None if it has no others.
inline int risks_of(detail::Reduction reduction, DType dtype) {
  using enum detail::Reduction;
  if (reduction == prod) return is_floating(dtype) ? FE_OVERFLOW | FE_UNDERFLOW : 0;
  if (dtype != DType::float64) return 0;
  if (reduction == sum || reduction == mean) return FE_OVERFLOW;
  return reduction == var || reduction == stddev || reduction == average ? FE_OVERFLOW | FE_UNDERFLOW : 0;
}

/// One run of a job. All its arithmetic must be inside its own `parallel_for`.
struct Attempt {
  Care care;
  int risks;  ///< the flags that make it fail
  std::atomic<bool> has_failed = false;

  /// Ranges are skipped once it has failed, and so are all those of a later call.
  template <class Function>
  void parallel_for(index_t count, index_t elements, const Function& function) {
    cpu::parallel_for(count, elements, [&](index_t begin, index_t end) {
      const RangeWatch watch(risks, has_failed);
      if (!has_failed) function(begin, end);
    });
  }

  /// Whether this thread has made it fail, in the range that it is working on.
  [[nodiscard]] bool is_failing() const { return risks != 0 && (detail::raised_flags() & risks) != 0; }
};

/// Calls `run` with a plain attempt, and if that fails, with a careful one.
template <class Run>
void run_in_range(int risks, const Run& run) {
  Attempt plain{Care::plain, risks};
  run(plain);
  if (!plain.has_failed) return;
  Attempt careful{Care::careful, 0};
  run(careful);
}

}  // namespace mt::cpu
