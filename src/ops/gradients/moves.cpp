// The rules of copies, joins and writes. A write costs backwards what it did forwards, so a loop of them stays linear.
#include <utility>

#include "mt/stacking.hpp"
#include "ops/gradients/recorder.hpp"
#include "ops/gradients/rules.hpp"

namespace mt::detail::gradients {
namespace {

/// The box of `extents` at `corner`.
std::vector<Slice> region_at(const Shape& corner, const Shape& extents) {
  std::vector<Slice> region;
  region.reserve(corner.size());
  for (std::size_t axis = 0; axis < corner.size(); ++axis)
    region.push_back(range(corner[axis], corner[axis] + extents[axis]));
  return region;
}

}  // namespace

Tensor record_copy(const char* call, const Tensor& x, Tensor y) {
  if (!is_floating(y.dtype)) return y;
  return Recorder(call, {&x}).finish(std::move(y), [](Tensor dy, Cotangents& d) { d.add(0, std::move(dy)); });
}

Tensor record_roll(const Tensor& x, index_t shift, int axis) {
  return Recorder("roll", {&x}).finish(roll(untraced(x), shift, axis), [shift, axis](const Tensor& dy, Cotangents& d) {
    d.add(0, roll(dy, -shift, axis));
  });
}

Tensor record_join(const char* call, std::span<const Tensor* const> parts, std::size_t axis, Tensor y) {
  if (y.size() == 0) return y;
  std::vector<index_t> starts{0};
  for (const Tensor* piece : parts) starts.push_back(starts.back() + piece->size() / (y.size() / y.shape[axis]));
  return Recorder(call, parts).finish(std::move(y), [axis, starts](const Tensor& dy, Cotangents& d) {
    for (std::size_t i = 0; i + 1 < starts.size(); ++i) {
      if (d.wants(i)) d.add(i, part(dy, axis, starts[i], starts[i + 1] - starts[i]));
    }
  });
}

Tensor record_stack_padded(std::span<const Tensor* const> parts, Tensor y) {
  return Recorder("stack_padded", parts).finish(std::move(y), [](const Tensor& dy, Cotangents& d) {
    Shape corner = repeated(dy.shape.size(), 0);
    for (; corner[0] < dy.shape[0]; ++corner[0]) {
      const auto i = static_cast<std::size_t>(corner[0]);
      if (d.wants(i)) d.add(i, slice(step_name, dy, region_at(corner, with_inserted(d.shape(i), 0, 1))));
    }
  });
}

Tensor record_pad(const Tensor& x, const Shape& before, Tensor y) {
  return Recorder("pad", {&x}).finish(std::move(y), [region = region_at(before, x.shape)](Tensor dy, Cotangents& d) {
    d.add(0, slice(step_name, std::move(dy), region));
  });
}

void record_write(const char* call, Tensor& x, std::vector<Slice> region, Tensor& values,
                  const std::function<void()>& write) {
  // First, since nothing may fail once `x` has been written.
  Trace trace = Recorder(call, {&x, &values}).trace(x, [region = std::move(region)](Tensor dy, Cotangents& d) {
    if (d.wants(1)) d.add(1, saved(slice(step_name, dy, region)));
    if (!d.wants(0)) return;
    assign(dy, region, na);
    d.add(0, std::move(dy));
  });
  values.trace = {};
  Trace before = std::exchange(x.trace, {});
  try {
    write();
  } catch (...) {
    x.trace = std::move(before);
    throw;
  }
  x.trace = std::move(trace);
}

}  // namespace mt::detail::gradients
