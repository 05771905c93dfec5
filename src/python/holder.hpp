// The native base of Python's `MaskedTensor`, and the rule for when a call lets go of the GIL.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <atomic>
#include <limits>
#include <thread>
#include <utility>

#include "core/storage.hpp"
#include "mt/detail/tensor.hpp"
#include "mt/error.hpp"
#include "ops/fusion/recording.hpp"

namespace mt::detail::python {

namespace nb = nanobind;

inline constexpr double unbounded = std::numeric_limits<double>::infinity();

/// What `x` adds to a call's work: its size, unless its use may wait for a GPU or for another thread's `fuse`.
inline double work_of(const Tensor& x) {
  const auto is_promised = [](const Plane& plane) {
    return plane.buffer.has_storage() && Storage::of(plane.buffer)->promise != nullptr;
  };
  return x.device.is_cuda() || is_promised(x.data) || is_promised(x.mask) ? unbounded
                                                                          : static_cast<double>(x.size()) + 1;
}

/// Lets other Python threads run while it lives, unless the work is so little that it is over within microseconds.
/// Getting the GIL back from a busy thread takes milliseconds.
///
/// A thread that holds the GIL must never wait for the lock of a `fuse`, whose owner may need the GIL to release
/// borrowed memory. So inside `fuse`, no work is little.
class Release {
 public:
  /// `work` is a bound on the number of elements that the call reads or writes.
  explicit Release(double work = unbounded) {
    constexpr double little_work = 1 << 14;
    if (work > little_work || fusion::depth > 0) state_ = PyEval_SaveThread();
  }
  Release(const Release&) = delete;
  Release& operator=(const Release&) = delete;

  ~Release() {
    try {
      if (state_ != nullptr) PyEval_RestoreThread(state_);
    } catch (...) {
      // An exiting Python before 3.14 ends a daemon thread here by unwinding its stack, which would abort the process.
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_ = nullptr;
};

/// `function()`, under a `Release`.
template <class Function>
auto released(double work, Function function) {
  const Release release(work);
  return function();
}

/// How often this process, or one that it comes from, was the child of a `fork`.
inline unsigned forks = 0;

/// A tensor that several Python threads may use. A call copies it while it has the GIL, and works on that copy. Only a
/// write works on the tensor itself, so as to be in place, and other threads wait for it.
class Holder {
 public:
  explicit Holder(Tensor&& x) : tensor_(std::move(x)) {}

  /// It may be used for as long as the caller keeps the GIL.
  [[nodiscard]] const Tensor& read() const {
    while (is_being_written_) {
      if (forks_at_write_ != forks)
        throw Error("mt: another thread was writing to this tensor when the process forked");
      ++waiting_;
      released(unbounded, [&] { is_being_written_.wait(true); });
      --waiting_;
    }
    return tensor_;
  }

  /// Calls `change(tensor)`, which reads a further `work` elements.
  template <class Change>
  void write(double work, Change change) {
    if (forks_at_write_ != forks) waiting_ = 0;  // those threads were the parent's
    // Those that waited for the last write go first, or a loop of writes would keep them out for ever.
    while (waiting_ > 0 && !is_being_written_) released(unbounded, std::this_thread::yield);
    work += work_of(read());
    forks_at_write_ = forks;
    const Writing writing(is_being_written_);
    const Release release(work);
    change(tensor_);
  }

 private:
  struct Writing {
    std::atomic<bool>& flag;

    explicit Writing(std::atomic<bool>& raised) : flag(raised) { flag = true; }
    ~Writing() {
      flag = false;
      flag.notify_all();
    }
  };

  Tensor tensor_;
  std::atomic<bool> is_being_written_ = false;
  // The GIL guards these.
  mutable int waiting_ = 0;
  unsigned forks_at_write_ = 0;
};

}  // namespace mt::detail::python
