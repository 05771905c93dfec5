#include "cpu/runtime/parallel.hpp"

#include <omp.h>
#include <pthread.h>
#include <strings.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <cstdlib>
#include <exception>
#include <limits>
#include <mutex>
#include <utility>

#include "core/float_mode.hpp"
#include "core/process_limits.hpp"
#include "cpu/runtime/backoff.hpp"
#include "cpu/runtime/scratch.hpp"
#include "math/interval.hpp"

namespace mt::cpu {
namespace {

using Clock = Backoff::Clock;

/// Enough ranges to even out skipped gaps and busy cores, and few enough that each is a long walk through memory.
constexpr index_t ranges_per_thread = 8;

std::atomic<int> chosen_limit = 0;

constinit Backoff backoff;

/// Whether this thread is working on a range of `share_out`, beside others.
constinit thread_local bool is_sharing = false;

// A child process has none of its parent's threads, and GCC's OpenMP would wait for them for ever. So the thread that
// forks first lets its team go. Parent and child each start a new one when they need it.
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { omp_pause_resource(omp_pause_soft, omp_get_initial_device()); }, nullptr, nullptr);

// NOLINTBEGIN(concurrency-mt-unsafe): the library never changes the environment

/// OpenMP counts the cores that the process may run on, but not the share of their time that it may have.
int threads_within_quota() {
  constexpr double no_limit = std::numeric_limits<int>::max();
  const double cores = std::getenv("OMP_NUM_THREADS") != nullptr ? no_limit : detail::group_limits().cores;
  return static_cast<int>(std::clamp(cores + 0.5, 1.0, no_limit));
}

/// OMP_DYNAMIC=false is how a user tells OpenMP programs not to adjust their teams.
bool may_back_off() {
  const char* setting = std::getenv("OMP_DYNAMIC");
  return setting == nullptr || strcasecmp(setting, "false") != 0;
}

// NOLINTEND(concurrency-mt-unsafe)

/// Streaming stores are not ordered with later ones until a full fence.
void publish_stores() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#endif
}

/// The ranges of one job, which the threads of a team take in turn. The thread that called makes it.
class SharedJob {
 public:
  SharedJob(index_t count, index_t ranges, RangeFunction function, const void* context)
      : count_(count), ranges_(ranges), function_(function), context_(context) {}

  void work() noexcept {
    const Clock::time_point start = Clock::now();
    for (index_t range = 0; (range = next_.fetch_add(1, std::memory_order_relaxed)) < ranges_;) {
      try {
        const math::Interval part = math::part_of(count_, ranges_, range);
        function_(context_, part.begin, part.end);
      } catch (...) {
        // Ranges are taken in order, so all that are skipped from here on are later ones.
        next_.store(ranges_, std::memory_order_relaxed);
        const std::scoped_lock lock(failure_mutex_);
        if (range < failed_range_) {
          failed_range_ = range;
          failure_ = std::current_exception();
        }
      }
    }
    publish_stores();
    work_ += (Clock::now() - start).count();
  }

  /// `work` on another thread, with the caller's rounding, flushing and traps. The thread then gets its own back, as
  /// it may run the user's OpenMP code too.
  void help() noexcept {
    // A thread with no memory for its scratch leaves the work to the others. The caller has its own already.
    if (!reserve_scratch()) return;
    const detail::FloatModeScope mode(mode_);
    // `long double`, which a function of `map` may use, has a rounding mode of its own on x86.
    const int own_rounding = std::fegetround();
    if (rounding_ != own_rounding) std::fesetround(rounding_);
    const int own_flags = detail::raised_flags();
    detail::clear_flags(own_flags);
    work();
    const int flags = detail::raised_flags();
    raised_ |= flags;
    detail::clear_flags(flags);
    detail::set_flags(own_flags);
    if (rounding_ != own_rounding) std::fesetround(own_rounding);
  }

  [[nodiscard]] Clock::duration time_worked() const { return Clock::duration(work_); }

  /// Gives the caller the floating-point flags that its helpers raised, and what any range threw.
  void finish() const {
    detail::set_flags(raised_);
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  index_t count_;
  index_t ranges_;
  RangeFunction function_;
  const void* context_;
  detail::FloatMode mode_ = detail::float_mode();
  int rounding_ = std::fegetround();
  std::atomic<index_t> next_ = 0;
  std::atomic<Clock::rep> work_ = 0;
  std::atomic<int> raised_ = 0;
  std::exception_ptr failure_;
  index_t failed_range_ = ranges_;
  std::mutex failure_mutex_;
};

}  // namespace

void set_thread_limit(int count) { chosen_limit.store(count, std::memory_order_relaxed); }

int thread_limit() {
  if (const int chosen = chosen_limit.load(std::memory_order_relaxed); chosen > 0) return chosen;
  static const int quota = threads_within_quota();
  return std::min(omp_get_max_threads(), quota);
}

void run_ranges(index_t count, index_t elements, RangeFunction function, const void* context) {
  const index_t useful = std::min(count, elements / smallest_task);
  const int wanted = useful < 2 || is_sharing ? 1 : static_cast<int>(std::min<index_t>(useful, thread_limit()));
  const Clock::time_point start = wanted > 1 ? Clock::now() : Clock::time_point{};
  const int threads = backoff.threads(wanted, start);
  if (threads == 1) {
    function(context, 0, count);
    publish_stores();
    return;
  }
  SharedJob job(count, std::min(useful, threads * ranges_per_thread), function, context);
#pragma omp parallel num_threads(threads)
  omp_get_thread_num() == 0 ? job.work() : job.help();
  if (static const bool backs_off = may_back_off(); backs_off) {
    backoff.report(threads, start, Clock::now(), job.time_worked());
  }
  job.finish();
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
