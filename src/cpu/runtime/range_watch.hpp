// Noticing that arithmetic has left the range of its type, at no cost to the loop that does it. The processor keeps a
// flag for overflow and one for underflow, which NaN and infinite inputs do not raise. So a driver runs its plain
// kernel under a watch, and runs a careful one only if that gives the alarm:
//
//     std::atomic<bool> alarm = false;
//     parallel_for(tasks, elements, [&](index_t begin, index_t end) {
//       const RangeWatch watch(FE_OVERFLOW, alarm);
//       ...
//     });
//     if (alarm) ...
//
// Compilers may move arithmetic past a reading of the flags, so it must be in a kernel, behind a function pointer.
#pragma once

#include <atomic>
#include <cfenv>

namespace mt::cpu {

/// Sets `alarm` if this thread raises any of `exceptions` while it lives, and leaves their flags as it found them.
class RangeWatch {
 public:
  RangeWatch(int exceptions, std::atomic<bool>& alarm)
      : exceptions_(exceptions), alarm_(alarm), were_raised_(raised()) {
    if (!were_raised_) return;
    // Setting a flag again by itself could trap, so the whole environment is put back.
    std::fegetenv(&before_);
    std::feclearexcept(exceptions_);
  }
  RangeWatch(const RangeWatch&) = delete;
  RangeWatch& operator=(const RangeWatch&) = delete;

  ~RangeWatch() {
    look();
    if (were_raised_) std::fesetenv(&before_);
  }

  /// Gives the alarm now if it is due, and watches afresh.
  void look() const {
    if (!raised()) return;
    alarm_ = true;
    std::feclearexcept(exceptions_);
  }

 private:
  [[nodiscard]] bool raised() const { return exceptions_ != 0 && std::fetestexcept(exceptions_) != 0; }

  int exceptions_;
  std::atomic<bool>& alarm_;
  bool were_raised_;
  std::fenv_t before_{};
};

}  // namespace mt::cpu
