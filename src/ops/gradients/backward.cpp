// The backward pass.
#include <utility>

#include "core/fail.hpp"
#include "ops/gradients/formulas.hpp"
#include "ops/gradients/tape.hpp"

namespace mt::detail::gradients {

std::vector<Tensor> Cotangents::run(Trace result, Tensor dy, std::span<const Tensor> arguments, bool frees) {
  Cotangents all;
  if (result.node() != nullptr) all.add(std::exchange(result, {}), std::move(dy));
  // The arguments were recorded first, so the pass is over when one of them is the latest.
  while (!all.sums_.empty() && all.sums_.rbegin()->second.trace.node()->rule != nullptr) {
    Sum sum = std::move(all.sums_.extract(std::prev(all.sums_.end())).mapped());
    Node& node = *sum.trace.node();
    const Rule& rule = *node.rule;
    if (rule.is_first_order && (is_live(node.outer) || is_traced(sum.value))) {
      fail<ValueError>(rule.call, "it has no second derivative, but its gradient for a result of shape ", node.shape,
                       " depends on an argument of an outer grad; give the inner one stop_gradient(x)");
    }
    all.node_ = &node;
    rule.pull(std::move(sum.value), all);
    if (!frees) continue;
    node.rule = nullptr;
    node.inputs = {};
  }
  std::vector<Tensor> cotangents;
  cotangents.reserve(arguments.size());
  for (const Tensor& x : arguments) {
    cotangents.push_back(x.trace.node() != nullptr ? all.take(*x.trace.node()) : no_part(x.shape, x));
  }
  return cotangents;
}

void Cotangents::add(const Trace& trace, Tensor term) {
  if (term.size() == 0 || is_all_false(term.mask)) return;
  const Node& node = *trace.node();
  term = to_device(as_type(sum_to(std::move(term), node.shape), compute_type(node.dtype)), node.device);
  const auto [place, is_new] = sums_.try_emplace(node.number);
  Sum& sum = place->second;
  if (is_new) sum.trace = trace;
  sum.value = is_new ? std::move(term) : plus(std::move(sum.value), std::move(term));
}

Tensor Cotangents::take(const Node& node) {
  const auto held = sums_.extract(node.number);
  return held ? std::move(held.mapped().value)
              : unspecified(step_name, compute_type(node.dtype), node.shape, node.device);
}

Tensor Cotangents::take(std::size_t input) { return take(*node_->inputs[input].node()); }

Tensor Cotangents::result() const {
  Tensor y = *node_->rule->result;
  y.trace = node_->outer;
  return y;
}

}  // namespace mt::detail::gradients
