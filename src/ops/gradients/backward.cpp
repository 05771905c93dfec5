#include "ops/gradients/backward.hpp"

#include <utility>

#include "core/fail.hpp"
#include "core/invariant.hpp"
#include "ops/gradients/formulas.hpp"

namespace mt::detail::gradients {

std::vector<Tensor> Cotangents::run(Trace result, Tensor dy, std::span<const Tensor> arguments, bool frees) {
  Cotangents all;
  if (result.node() != nullptr) all.add(std::exchange(result, {}), std::move(dy), {});
  // The arguments were recorded first, so the pass is over when one of them is the latest.
  while (!all.sums_.empty() && all.sums_.rbegin()->second.trace.node()->rule != nullptr) {
    Sum sum = std::move(all.sums_.extract(std::prev(all.sums_.end())).mapped());
    Node& node = *sum.trace.node();
    const Rule& rule = *node.rule;
    if (!rule.passes_factor) sum.apply_factor();
    if (rule.is_first_order && (is_live(node.outer) || is_traced(sum.value))) {
      fail<ValueError>(rule.call, "it has no second derivative, but its gradient for a result of shape ", node.shape,
                       " depends on an argument of an outer grad; give the inner one stop_gradient(x)");
    }
    all.node_ = &node;
    all.factor_ = std::move(sum.factor);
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

void Cotangents::Sum::apply_factor() {
  if (factor) value = std::move(value) * *factor;
  factor.reset();
}

void Cotangents::add(const Trace& trace, Tensor term, std::optional<Tensor> factor) {
  if (term.size() == 0 || is_all_false(term.mask)) return;
  const Node& node = *trace.node();
  const auto as_cotangent = [&](Tensor x) {
    return to_device(as_type(std::move(x), compute_type(node.dtype)), node.device);
  };
  if (factor) factor = as_cotangent(*std::move(factor));
  Sum added{trace, as_cotangent(sum_to(std::move(term), node.shape)), std::move(factor)};
  const auto found = sums_.find(node.number);
  if (found == sums_.end()) return static_cast<void>(sums_.emplace(node.number, std::move(added)));
  Sum& sum = found->second;
  sum.apply_factor();
  added.apply_factor();
  sum.value = plus(std::move(sum.value), std::move(added.value));
}

void Cotangents::add_scaled(std::size_t input, Tensor term, Tensor factor) {
  assert(!factor_);
  add(node_->inputs[input], std::move(term), std::move(factor));
}

void Cotangents::add_negated(std::size_t input, Tensor term) {
  factor_ ? add(node_->inputs[input], std::move(term), -*factor_) : add(input, -std::move(term));
}

Tensor Cotangents::take(const Node& node) {
  const auto held = sums_.extract(node.number);
  if (!held) return unspecified(step_name, compute_type(node.dtype), node.shape, node.device);
  held.mapped().apply_factor();
  return std::move(held.mapped().value);
}

Tensor Cotangents::take(std::size_t input) { return take(*node_->inputs[input].node()); }

Tensor Cotangents::result() const {
  Tensor y = *node_->rule->result;
  y.trace = node_->outer;
  return y;
}

}  // namespace mt::detail::gradients
