// How gradients are taken: calls are recorded on a *tape* while the user's function runs, and then undone in reverse.
//
// Each `grad` has a tape. A tensor that depends on one of its arguments is *traced*: its `trace` refers to a *node*,
// which holds the nodes of the call's inputs and the call's *pull*. Given the *cotangent* of the result, which is the
// gradient with respect to it, a pull adds to the cotangents of the inputs. A tensor owns its node, and a node its
// inputs, so what no tensor leads to is freed at once.
//
// A gap in a cotangent means that the element takes no part. So pulls, which are written in ordinary operations, never
// compute with such an element, and only the end result is filled with zeros. Each pull must give an input gaps
// wherever that has them, and may rely on the same for its result. Cotangents of half types are held as `float`.
//
// Inside nested calls of `grad`, a tensor has a node on each tape that it depends on, linked from the inner to the
// outer. The inner tape is closed before its pulls run, so the tensors that they saved then count as traced by the
// outer one, which records the pulls like any other code. That gives higher derivatives.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "mt/detail/tensor.hpp"

namespace mt::detail {

class Tape;

namespace gradients {

class Cotangents;

using Pull = std::function<void(Tensor dy, Cotangents& inputs)>;

/// The arguments of an `unfold_axis`, for a reduction of its result (see `rolling.cpp`).
struct Unfolding {
  std::size_t axis;
  index_t step;
  index_t length;  ///< of the input along `axis`
  Trace input;
};

/// Where the elements of a view lie among those of `base`, counted in row-major order (see `views.cpp`).
struct Placement {
  Trace base;
  index_t offset;
  Shape strides;
};

/// What the nodes of one call share.
struct Rule {
  const char* call;
  Pull pull;
  bool is_first_order = false;  ///< differentiating the pull would not give the second derivative
  bool passes_factor = false;   ///< the pull may be given a cotangent without its factor (see `add_scaled`)
  std::unique_ptr<Tensor> result = nullptr;  ///< if the pull needs it. With its trace it would own itself
  std::unique_ptr<Unfolding> windows = nullptr;
  std::unique_ptr<Placement> placement = nullptr;
};

}  // namespace gradients

struct Node {
  std::shared_ptr<Tape> tape;
  Trace outer;  ///< the same tensor, on the next tape out
  // Of the tensor.
  DType dtype;
  Device device;
  Shape shape;
  // An argument of `grad` has neither. They are dropped once they have been used, or with the tape.
  std::shared_ptr<const gradients::Rule> rule;
  std::vector<Trace> inputs;  ///< null for one that is a constant to this tape

  std::uint64_t number = 0;  ///< in the order of recording
  std::atomic<std::size_t> references = 1;
  // The tape's list of the nodes that are alive.
  Node* earlier = nullptr;
  Node* later = nullptr;
};

class Tape {
 public:
  Tape();

  /// Of two open tapes on one thread, the inner has the larger.
  const std::uint64_t number;
  const std::thread::id thread = std::this_thread::get_id();
  std::atomic<bool> is_open = true;

  /// Takes a new node of this tape.
  Trace add(Node* node) noexcept;

  /// For a node that nothing refers to any more. Any thread may call it.
  void remove(Node& node) noexcept;

  /// Frees what all nodes have saved, even those of tensors that outlive the `grad`.
  void clear() noexcept;

 private:
  void unlink(Node& node);

  std::mutex mutex_;
  Node* latest_ = nullptr;
  std::uint64_t count_ = 0;
};

namespace gradients {

/// The first node from `trace` outwards whose tape is open, if any.
const Trace& innermost(const Trace& trace);

/// `innermost`, for a tensor that is given to `call`. Throws if it belongs to another thread.
const Trace& checked_trace(const char* call, const Tensor& x);

/// That of the call that made `x`. Null for a constant, and for an argument of `grad`.
const Rule* rule_of(const Tensor& x);

/// The nodes of `y`, one on each open tape of the `inputs`.
Trace record_call(std::vector<Trace> inputs, const Tensor& y, const std::shared_ptr<const Rule>& rule);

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
  /// through the rules that pass it on, which are sums and `matmul`, and is then taken on a tensor that is usually far
  /// smaller.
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

}  // namespace gradients
}  // namespace mt::detail
