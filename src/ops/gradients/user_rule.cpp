// `with_gradient`.
#include <algorithm>
#include <unordered_set>
#include <utility>

#include "core/fail.hpp"
#include "mt/detail/derivative.hpp"
#include "ops/fusion/recording.hpp"
#include "ops/gradients/recorder.hpp"
#include "ops/runtime.hpp"

namespace mt::detail {
namespace {

using namespace gradients;
using Lists = std::vector<std::vector<Tensor>>;

constexpr const char* call = "with_gradient";

/// What the user's function gives for `dy`, checked against the `arguments`, as one list.
std::vector<Tensor> checked_gradients(UserPull& pull, Tensor dy, const Lists& arguments) {
  // The function did not ask for `fuse`, so it may reuse memory that it has lent to a tensor.
  const fusion::Pause pause;
  const Lists given = pull(std::move(dy));
  std::vector<Tensor> flat;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (given[i].size() != arguments[i].size()) {
      fail<ShapeError>(call, "argument ", i, " has ", arguments[i].size(), " tensors, but its gradient has ",
                       given[i].size());
    }
    for (std::size_t j = 0; j < given[i].size(); ++j) {
      const Tensor& x = arguments[i][j];
      check_same_device(call, x.device, given[i][j].device);
      if (given[i][j].shape != x.shape) {
        fail<ShapeError>(call, "argument ", i, " has shape ", x.shape, ", but its gradient has ", given[i][j].shape);
      }
      flat.push_back(saved(within(given[i][j], x)));
    }
  }
  return flat;
}

bool has_nan(const Tensor& x) { return item_or(reduced(Reduction::any, is_nan(x), all_axes), false) != 0; }

void pull_user_rule(UserPull& pull, const Tensor& y, const Lists& arguments, const Tensor& dy, Cotangents& d) {
  // Zeros are right for any formula, even one that mixes elements, unless they meet an infinity or a NaN.
  const Tensor zero_filled = coalesce(call, y.dtype, dy, Value(0));
  std::vector<Tensor> terms = checked_gradients(pull, within(zero_filled, y), arguments);
  if (!is_same_plane(dy.mask, y.mask) && !identical(mask_of(dy), mask_of(y))) {
    if (std::ranges::any_of(terms, has_nan)) {
      const std::vector<Tensor> with_gaps = checked_gradients(pull, within(zero_filled, dy), arguments);
      for (std::size_t i = 0; i < terms.size(); ++i) terms[i] = choose(is_nan(terms[i]), with_gaps[i], terms[i]);
    }
    // A zero may have come from those, and must not meet an infinity in an earlier call either.
    for (Tensor& term : terms) term = hide_zeros(term);
  }
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (d.wants(i)) d.add(i, std::move(terms[i]));
  }
}

/// Whether `y` depends on an argument of `grad` in some way that passes through none of the `inputs`.
bool has_other_inputs(const Tensor& y, std::span<const Tensor* const> inputs) {
  std::unordered_set<const Node*> seen{nullptr};
  for (const Tensor* x : inputs) {
    for (const Node* node = x->trace.node(); node != nullptr; node = node->outer.node()) seen.insert(node);
  }
  for (std::vector<const Node*> left{checked_trace(call, y).node()}; !left.empty();) {
    const Node* const node = left.back();
    left.pop_back();
    if (!seen.insert(node).second) continue;
    if (node->rule == nullptr) return true;
    for (const Trace& input : node->inputs) left.push_back(input.node());
  }
  return false;
}

}  // namespace

Tensor with_gradient(Tensor y, const std::shared_ptr<UserPull>& pull, const Lists& arguments) {
  std::vector<const Tensor*> inputs;
  for (const std::vector<Tensor>& argument : arguments) {
    for (const Tensor& x : argument) inputs.push_back(&x);
  }
  if (has_other_inputs(y, inputs)) {
    fail<ValueError>(call, "y, of shape ", y.shape,
                     ", was made from a tensor that needs a gradient but is not listed after the rule; list it, or "
                     "give stop_gradient(y)");
  }
  y.trace = {};
  if (!has_traced(inputs)) return y;

  Recorder recorder(call, inputs);
  recorder.rule.is_first_order = true;
  Lists outlines = arguments;
  for (std::vector<Tensor>& argument : outlines) std::ranges::transform(argument, argument.begin(), outline);
  return recorder.finish(y, [pull, result = outline(y), outlines](const Tensor& dy, Cotangents& d) {
    pull_user_rule(*pull, result, outlines, dy, d);
  });
}

}  // namespace mt::detail
