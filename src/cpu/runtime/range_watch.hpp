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

#include "core/float_mode.hpp"

namespace mt::cpu {

/// Sets `alarm` if this thread raises any of `exceptions` while it lives. They spring no trap meanwhile, and their
/// flags are left as they were found.
///
/// A sum that has overflowed may go on to an invalid operation, which must not trap either. So where it would, that is
/// watched too: the careful kernel then springs the trap if the user's values are to blame.
class RangeWatch {
 public:
  RangeWatch(int exceptions, std::atomic<bool>& alarm) : exceptions_(exceptions), alarm_(alarm) {
    if (exceptions == 0) return;
    const detail::FloatMode mode = detail::float_mode();
    if (detail::without_traps(mode, FE_INVALID) != mode) exceptions_ |= FE_INVALID;
    if (const detail::FloatMode quiet = detail::without_traps(mode, exceptions_); quiet != mode) no_traps_.set(quiet);
    before_ = detail::raised_flags() & (exceptions_ | FE_INVALID);
    if (before_ != 0) detail::clear_flags(before_);
  }
  RangeWatch(const RangeWatch&) = delete;
  RangeWatch& operator=(const RangeWatch&) = delete;

  ~RangeWatch() {
    look();
    if (before_ != 0) detail::set_flags(before_);
  }

  /// Gives the alarm now if it is due, and watches afresh.
  void look() const {
    if (raised() == 0) return;
    alarm_ = true;
    detail::clear_flags(exceptions_ | FE_INVALID);
  }

 private:
  [[nodiscard]] int raised() const { return exceptions_ == 0 ? 0 : detail::raised_flags() & exceptions_; }

  int exceptions_;
  std::atomic<bool>& alarm_;
  int before_ = 0;
  detail::FloatModeScope no_traps_;
};

}  // namespace mt::cpu
