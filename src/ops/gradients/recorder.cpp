#include "ops/gradients/recorder.hpp"

#include <utility>

#include "mt/detail/derivative.hpp"
#include "ops/gradients/rules.hpp"

namespace mt::detail::gradients {

Recorder::Recorder(const char* call, std::span<const Tensor* const> inputs) : rule{.call = call, .pull = {}} {
  inputs_.reserve(inputs.size());
  for (const Tensor* input : inputs) inputs_.push_back(checked_trace(call, *input));
}

Trace Recorder::trace(const Tensor& y, Pull pull) {
  // An empty result is a constant, so no pull need think of one.
  if (y.size() == 0) return {};
  rule.pull = std::move(pull);
  return record_call(std::move(inputs_), y, std::make_shared<const Rule>(std::move(rule)));
}

Tensor Recorder::finish(Tensor y, Pull pull) {
  y.trace = trace(y, std::move(pull));
  return y;
}

Tensor Recorder::finish_and_keep(Tensor y, Pull pull) {
  rule.result = std::make_unique<Tensor>(saved(y));
  return finish(std::move(y), std::move(pull));
}

Tensor saved(const Tensor& x) {
  Tensor kept = computed({step_name, x.device, x.shape}, x.dtype, x.data, x.mask);
  const bool is_copy = !is_same_plane(kept.data, x.data) || !is_same_plane(kept.mask, x.mask);
  // A copy of windows no longer lies in the memory of their input, so it must not pass for them.
  if (is_copy && is_traced(x)) return record_copy(step_name, x, std::move(kept));
  kept.trace = innermost(x.trace);
  return kept;
}

Tensor outline(const Tensor& x) {
  const Frame frame{step_name, x.device, x.shape};
  return computed(frame, x.dtype, frame.constant(0), x.mask);
}

std::vector<Tensor> pull_through(const std::function<Tensor(const std::vector<Tensor>&)>& formula,
                                 std::vector<Tensor> inputs, Tensor dy, const Cotangents& d) {
  Derivative derivative(step_name);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Tensor watched = derivative.watch(inputs[i]);
    if (d.wants(i)) inputs[i] = std::move(watched);
  }
  {
    Tensor y = formula(std::exchange(inputs, {}));
    derivative.finish(y);
  }
  return derivative.take_cotangents(std::move(dy));
}

}  // namespace mt::detail::gradients
