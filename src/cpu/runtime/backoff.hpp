// Using fewer threads while other programs have the cores.
//
// An OpenMP team ends a job only when every thread has turned up. A thread that has lost its core to another program
// turns up milliseconds late, which may be a hundred times as long as the job. Such a *stall* shows as a job that took
// longer than all its threads worked, added together. One stall means little: starting a thread can cause it. If
// another follows soon, jobs get half as many threads for a *rest*, and then try them all again. Rests grow while
// stalls keep coming, so that the tries cost little.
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
    const Clock::duration next_rest = std::min(std::max(lost * 2, rest_.load() * growth), longest_rest);
    const Clock::duration rest = start < alert_end_.load() ? next_rest : Clock::duration{};
    allowed_ = std::max(threads / 2, 1);
    rest_ = rest;
    rest_end_ = end + rest;
    alert_end_ = end + rest + std::max(rest, lost * growth);
  }

 private:
  /// Waking a thread takes much less than this, and another program's turn on a core takes more.
  static constexpr Clock::duration shortest_stall = std::chrono::microseconds(500);

  /// The first rest is short, since a new team often stalls twice on an idle machine. Later ones must grow quickly: a
  /// try costs more than its stall, because the team's idle threads then spin for some milliseconds.
  static constexpr int growth = 8;

  /// How long it may take to notice that the cores are free again.
  static constexpr Clock::duration longest_rest = std::chrono::seconds(1);

  std::atomic<int> allowed_ = 1;
  std::atomic<Clock::duration> rest_ = Clock::duration{};
  std::atomic<Clock::time_point> rest_end_ = Clock::time_point{};
  std::atomic<Clock::time_point> alert_end_ = Clock::time_point{};  ///< a stall before this follows the last one soon
};

}  // namespace mt::cpu
