// `grad`, `value_and_grad` and `vjp`.
#include "mt/detail/derivative.hpp"

#include <utility>

#include "core/fail.hpp"
#include "mt/fuse.hpp"
#include "ops/fusion/step.hpp"
#include "ops/gradients/recorder.hpp"
#include "ops/runtime.hpp"

namespace mt::detail {
namespace {

using namespace gradients;

/// Gives each cotangent the type and the gaps of its argument, with 0 for what took no part, in memory of its own.
std::vector<Tensor> as_gradients(const char* call, std::vector<Tensor> cotangents, std::span<const Tensor> arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    Tensor values = coalesce(call, arguments[i].dtype, std::move(cotangents[i]), Value(0));
    if (may_overlap(values.shape, values.data.strides)) values = contiguous(std::move(values));
    cotangents[i] = within(std::move(values), arguments[i]);
  }
  return cotangents;
}

}  // namespace

Derivative::Derivative(const char* call) : call_(call), tape_(std::make_shared<Tape>()) {}

Derivative::~Derivative() { tape_->clear(); }

Tensor Derivative::watch(const Tensor& x) {
  const Trace& outer = checked_trace(call_, x);
  // Borrowed memory is copied once here, and not by each call that saves it.
  Tensor watched = x.data.buffer.is_borrowed() || x.mask.buffer.is_borrowed() ? saved(untraced(x)) : x;
  Tensor& argument = arguments_.emplace_back(outline(watched));
  if (x.size() > 0) {
    argument.trace = tape_->add(new Node{.tape = tape_,
                                         .outer = outer,
                                         .dtype = x.dtype,
                                         .device = x.device,
                                         .shape = x.shape,
                                         .rule = {},
                                         .inputs = {}});
  }
  watched.trace = argument.trace;
  return watched;
}

void Derivative::finish(Tensor& y) {
  Trace trace = checked_trace(call_, y);
  result_ = outline(y);
  if (trace.node() != nullptr && trace.node()->tape == tape_) result_.trace = trace;
  tape_->is_open = false;
  y.trace = innermost(trace);
}

std::vector<Tensor> Derivative::take_cotangents(Tensor dy) {
  return Cotangents::run(std::move(result_.trace), within(std::move(dy), result_), arguments_, true);
}

std::vector<Tensor> Derivative::take_gradients() {
  if (result_.size() != 1) {
    fail<ShapeError>(call_, "the function's result has shape ", result_.shape,
                     ", but must have one element; reduce it, or use vjp");
  }
  // A flag in memory would be joined with the mask of each reduction's input, which takes a pass and a new mask.
  const bool is_at_hand = !result_.device.is_cuda() && fusion::waiting_result(result_.mask.buffer) == nullptr;
  if (is_at_hand && is_specified(result_, repeated(result_.shape.size(), 0))) {
    result_.mask = Frame{call_, result_.device, result_.shape}.all_true();
  }
  Tensor one = full(call_, compute_type(result_.dtype), result_.shape, 1, result_.device);
  return fuse([&] { return as_gradients(call_, take_cotangents(std::move(one)), arguments_); });
}

std::vector<Tensor> Derivative::pull(const Tensor& dy) const {
  check_same_device(call_, result_.device, dy.device);
  if (dy.shape != result_.shape) {
    fail<ShapeError>(call_, "dy has shape ", dy.shape, ", but the function's result has shape ", result_.shape);
  }
  return fuse([&] {
    return as_gradients(call_, Cotangents::run(result_.trace, within(dy, result_), arguments_, false), arguments_);
  });
}

}  // namespace mt::detail
