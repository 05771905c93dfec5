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
#include <memory>
#include <mutex>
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
  bool passes_factor = false;   ///< the pull may be given a cotangent without its factor (see `backward.hpp`)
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

}  // namespace gradients
}  // namespace mt::detail
