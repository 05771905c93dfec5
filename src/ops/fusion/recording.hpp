// How an operation lets `fuse` put its work off. Having checked its arguments, it asks, and then describes the step:
//
//     if (fusion::can_put_off(frame, {&x.data, &x.mask})) {
//       auto step = fusion::new_step(frame);
//       step->read(x.data, x.dtype);
//       step->add_result(x.dtype, frame.shape, strides);
//       ...
//       data = fusion::put_off(step)[0];
//     }
//
// An operation that does not is right all the same: asking a plane for its `pointer` runs whatever that needs.
#pragma once

#include <array>
#include <initializer_list>
#include <memory>
#include <span>

#include "ops/fusion/step.hpp"

namespace mt::detail::fusion {

/// How many scopes of `fuse` the thread is in.
extern constinit thread_local int depth;

/// While one lives, the thread's calls run at once. It is for many steps on few elements, each of which would take
/// longer to plan than to run.
class Pause {
 public:
  Pause();
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause();

 private:
  bool was_paused_;
};

bool is_worth_putting_off(const Frame& frame, std::span<const Plane* const> inputs);

/// Whether a step over `frame` that reads these planes should be put off. It never is if the frame is empty.
inline bool can_put_off(const Frame& frame, std::span<const Plane* const> inputs) {
  return depth > 0 && is_worth_putting_off(frame, inputs);
}

inline bool can_put_off(const Frame& frame, std::initializer_list<const Plane*> inputs) {
  return can_put_off(frame, std::span(inputs));
}

/// The same for a step that no chain can do. Such a step gains only from slabs, which a GPU does not run.
inline bool can_put_off_alone(const Frame& frame, std::initializer_list<const Plane*> inputs) {
  return !frame.device.is_cuda() && can_put_off(frame, inputs);
}

inline std::shared_ptr<Step> new_step(const Frame& frame) { return std::make_shared<Step>(frame); }

/// A step whose first two inputs are the data and the mask of `x`.
std::shared_ptr<Step> new_step(const Frame& frame, AxisSet crossed, const Tensor& x);

/// Records a step, and gives the plane of each of its results.
std::array<Plane, Step::most_results> put_off(const std::shared_ptr<Step>& step);

/// Records a step that writes row-major data of `dtype` over `shape`, and a mask too if it `has_gaps`. Gives them as a
/// tensor of `frame`, whose shape may lack axes of extent 1, or split others.
Tensor put_off(const std::shared_ptr<Step>& step, const Shape& shape, const Frame& frame, DType dtype, bool has_gaps);

/// Computes every tensor that this thread has put off. A call that writes in place does so first, since a step that
/// waits would make it copy its target.
void catch_up();

/// The same, but if it fails the tensors are left to their next use.
void try_to_catch_up() noexcept;

}  // namespace mt::detail::fusion
