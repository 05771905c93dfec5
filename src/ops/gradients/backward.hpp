// The backward pass. It takes the nodes from the latest to the earliest, so each has its whole cotangent when it runs.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "ops/gradients/tape.hpp"

namespace mt::detail::gradients {

/// The sums of cotangents during one backward pass. To a pull, it shows those of its inputs by their numbers.
class Cotangents {
 public:
  /// Runs the pulls that lead from `result`, whose cotangent is `dy`, and gives the cotangent of each of the
  /// `arguments`. If it `frees`, each node drops what it has saved once it has run.
  static std::vector<Tensor> run(Trace result, Tensor dy, std::span<const Tensor> arguments, bool frees);

  [[nodiscard]] bool wants(std::size_t input) const { return node_->inputs[input].node() != nullptr; }

  /// Of an input that is wanted.
  [[nodiscard]] const Shape& shape(std::size_t input) const { return node_->inputs[input].node()->shape; }

  /// Adds to the cotangent of an input that is wanted. `term` may be on another device, of another type, and of any
  /// shape that the input broadcasts or reshapes to.
  void add(std::size_t input, Tensor term) { add(node_->inputs[input], std::move(term), factor_); }

  /// `add` of `term` times a 0-d `factor`. Every pull is linear, so the product can wait. It is left out on the way
  /// through the rules that pass it on, which are `+`, `-` and `matmul`, and is then taken on a tensor that is usually
  /// far smaller.
  void add_scaled(std::size_t input, Tensor term, Tensor factor);

  /// `add` of `-term`, for a rule that passes a factor on.
  void add_negated(std::size_t input, Tensor term);

  /// Takes out the sum so far, so that a pull can write to a few elements in place and then `add` it again.
  Tensor take(std::size_t input);

  /// The call's result, if the rule kept it.
  [[nodiscard]] Tensor result() const;

 private:
  struct Sum {
    Trace trace;
    Tensor value;
    std::optional<Tensor> factor;  ///< which `value` has yet to be multiplied by

    void apply_factor();
  };

  void add(const Trace& trace, Tensor term, std::optional<Tensor> factor);
  Tensor take(const Node& node);

  std::map<std::uint64_t, Sum> sums_;  ///< by the node's number
  const Node* node_ = nullptr;         ///< whose pull is running
  std::optional<Tensor> factor_;       ///< of all that it adds
};

}  // namespace mt::detail::gradients
