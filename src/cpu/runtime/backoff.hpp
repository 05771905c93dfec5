// Using fewer threads while other programs have the cores.
//
// An OpenMP team ends a job only when every thread has turned up. A thread that has lost its core to another program
// turns up milliseconds late, which may be a hundred times as long as the job. Such a *stall* shows as a job that took
// longer than all its threads worked, added together. After one, jobs get half as many threads for a *rest*, and then
// try them all again. Rests grow while stalls keep coming, so that the tries cost little.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

namespace mt::cpu {

/// Any thread may call it. If two report at once, one report may be lost, which does no harm.
class Backoff {
 public:
  using Clock = std::chrono::steady_clock;

  /// How many of the `wanted` threads a job should take.
  [[nodiscard]] int threads(int wanted, Clock::time_point now) const {
    return now < rest_end_.load() ? std::min(wanted, allowed_.load()) : wanted;
  }

  /// Takes note of a job whose `threads` spent `work` on it in all.
  void report(int threads, Clock::time_point start, Clock::time_point end, Clock::duration work) {
    const Clock::duration lost = end - start - work;
    if (lost < shortest_stall) return;
    const Clock::duration last_rest = rest_;
    const bool is_repeated = start < rest_end_.load() + last_rest;
    rest_ = std::min(std::max(lost * rest_per_loss, is_repeated ? last_rest * 4 : Clock::duration{}), longest_rest);
    allowed_ = std::max(threads / 2, 1);
    rest_end_ = end + rest_.load();
  }

 private:
  /// Waking a thread takes much less than this, and another program's turn on a core takes more.
  static constexpr Clock::duration shortest_stall = std::chrono::microseconds(500);

  /// A try costs more than its stall, because the team's idle threads then spin for some milliseconds.
  static constexpr int rest_per_loss = 8;

  /// How long it may take to notice that the cores are free again.
  static constexpr Clock::duration longest_rest = std::chrono::seconds(1);

  std::atomic<int> allowed_ = 1;
  std::atomic<Clock::duration> rest_ = Clock::duration{};
  std::atomic<Clock::time_point> rest_end_ = Clock::time_point{};
};

}  // namespace mt::cpu
