// The native base of Python's `MaskedTensor`, and the rule for when a call lets go of the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <limits>
#include <optional>
#include <utility>

#include "core/storage.hpp"
#include "mt/detail/tensor.hpp"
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
    if (work > little_work || fusion::depth > 0) release_.emplace();
  }

 private:
  std::optional<nb::gil_scoped_release> release_;
};

/// `function()`, under a `Release`.
template <class Function>
auto released(double work, Function function) {
  const Release release(work);
  return function();
}

/// A tensor that several Python threads may use. A call copies it while it has the GIL, and works on that copy. Only a
/// write works on the tensor itself, so as to be in place, and other threads wait for it.
class Holder {
 public:
  explicit Holder(Tensor&& x) : tensor_(std::move(x)) {}

  /// It may be used for as long as the caller keeps the GIL.
  [[nodiscard]] const Tensor& read() const {
    while (is_being_written_) {
      const Release release;
      is_being_written_.wait(true);
    }
    return tensor_;
  }

  /// Calls `change(tensor)`, which reads a further `work` elements.
  template <class Change>
  void write(double work, Change change) {
    work += work_of(read());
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
};

}  // namespace mt::detail::python
