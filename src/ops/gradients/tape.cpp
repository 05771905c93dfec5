// Recording: nodes, and their lifetimes.
#include "ops/gradients/tape.hpp"

#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "core/invariant.hpp"
#include "ops/gradients/trace.hpp"

namespace mt::detail {
namespace {

std::atomic<std::uint64_t> tapes = 0;

/// Nodes that are waiting to be deleted, linked by `earlier`. Deleting one releases its inputs, and doing that by
/// recursion would overflow the stack on a long tape.
constinit thread_local Node* dying = nullptr;
constinit thread_local bool is_deleting = false;

}  // namespace

void Trace::retain() const { node_->references.fetch_add(1, std::memory_order_relaxed); }

void Trace::release() noexcept {
  if (node_->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  node_->tape->remove(*node_);
  node_->earlier = std::exchange(dying, node_);
  if (std::exchange(is_deleting, true)) return;
  while (dying != nullptr) delete std::exchange(dying, dying->earlier);
  is_deleting = false;
}

Tape::Tape() : number(tapes++) {}

Trace Tape::add(Node* node) noexcept {
  const std::scoped_lock lock(mutex_);
  node->number = count_++;
  node->earlier = std::exchange(latest_, node);
  if (node->earlier != nullptr) node->earlier->later = node;
  return Trace(node);
}

void Tape::unlink(Node& node) {
  if (node.earlier != nullptr) node.earlier->later = node.later;
  if (node.later != nullptr) node.later->earlier = node.earlier;
  if (latest_ == &node) latest_ = node.earlier;
  node.earlier = node.later = nullptr;
}

void Tape::remove(Node& node) noexcept {
  const std::scoped_lock lock(mutex_);
  unlink(node);
}

void Tape::clear() noexcept {
  is_open = false;
  while (true) {
    // These are released after the lock is, since that may remove other nodes.
    std::shared_ptr<const gradients::Rule> rule;
    std::vector<Trace> inputs;
    const std::scoped_lock lock(mutex_);
    if (latest_ == nullptr) return;
    rule.swap(latest_->rule);
    inputs.swap(latest_->inputs);
    unlink(*latest_);
  }
}

bool is_live(const Trace& trace) { return gradients::innermost(trace).node() != nullptr; }

void refuse_gradient(const char* call, const Tensor& x) {
  if (!is_traced(x)) return;
  fail<ValueError>(call, "it has no gradient, but the tensor of shape ", x.shape,
                   " depends on an argument of grad; give it stop_gradient(x), and give any result to with_gradient");
}

namespace gradients {

const Trace& innermost(const Trace& trace) {
  const Trace* first = &trace;
  while (first->node() != nullptr && !first->node()->tape->is_open) first = &first->node()->outer;
  return *first;
}

const Trace& checked_trace(const char* call, const Tensor& x) {
  const Trace& trace = innermost(x.trace);
  const Node* const node = trace.node();
  if (node != nullptr && node->tape->thread != std::this_thread::get_id()) {
    fail<ValueError>(call, "the tensor of shape ", x.shape,
                     " depends on an argument of a grad on another thread, which ",
                     "cannot record this call; make it on that thread, or give it stop_gradient(x)");
  }
  assert(node == nullptr || node->shape == x.shape);  // else a view was made without its rule
  return trace;
}

const Rule* rule_of(const Tensor& x) {
  const Node* const node = innermost(x.trace).node();
  return node == nullptr ? nullptr : node->rule.get();
}

Trace record_call(std::vector<Trace> inputs, const Tensor& y, const std::shared_ptr<const Rule>& rule) {
  std::shared_ptr<Tape> tape;
  for (const Trace& input : inputs) {
    const Node* const node = input.node();
    if (node != nullptr && (tape == nullptr || node->tape->number > tape->number)) tape = node->tape;
  }
  if (tape == nullptr) return {};
  std::vector<Trace> outer;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Node* const node = inputs[i].node();
    if (node == nullptr) continue;
    Trace next = node->tape == tape ? Trace(innermost(node->outer)) : std::exchange(inputs[i], {});
    if (next.node() == nullptr) continue;
    outer.resize(inputs.size());
    outer[i] = std::move(next);
  }
  Trace around = record_call(std::move(outer), y, rule);
  return tape->add(new Node{.tape = tape,
                            .outer = std::move(around),
                            .dtype = y.dtype,
                            .device = y.device,
                            .shape = y.shape,
                            .rule = rule,
                            .inputs = std::move(inputs)});
}

}  // namespace gradients
}  // namespace mt::detail
