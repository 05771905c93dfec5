// What a rule is written with. It notes the inputs, makes the call on constants, and gives the result a pull:
//
//     Tensor record_roll(const Tensor& x, index_t shift, int axis) {
//       Pull pull = [=](const Tensor& dy, Cotangents& d) { d.add(0, roll(dy, -shift, axis)); };
//       return Recorder("roll", {&x}).finish(roll(untraced(x), shift, axis), std::move(pull));
//     }
//
// A pull captures each tensor through `saved` or `outline`, and only if a wanted cotangent needs it.
#pragma once

#include <functional>
#include <initializer_list>
#include <span>
#include <vector>

#include "ops/gradients/backward.hpp"
#include "ops/gradients/formulas.hpp"

namespace mt::detail::gradients {

class Recorder {
 public:
  /// Throws if an input is traced on another thread.
  Recorder(const char* call, std::span<const Tensor* const> inputs);
  Recorder(const char* call, std::initializer_list<const Tensor*> inputs) : Recorder(call, std::span(inputs)) {}

  [[nodiscard]] bool wants(std::size_t input) const { return inputs_[input].node() != nullptr; }

  /// The trace for a result with the shape, the type and the device of `y`. It may be asked for once.
  Trace trace(const Tensor& y, Pull pull);

  /// `y`, traced.
  Tensor finish(Tensor y, Pull pull);

  /// The same, for a pull that asks for the `result`.
  Tensor finish_and_keep(Tensor y, Pull pull);

  Rule rule;

 private:
  std::vector<Trace> inputs_;
};

/// `x`, safe to keep. It is a copy if the memory is borrowed, and so may change, or is a small part of a large block.
Tensor saved(const Tensor& x);

/// The shape, the type and the gaps of `x`, with zeros that take no memory for its values.
Tensor outline(const Tensor& x);

inline Tensor saved_if(bool needs_values, const Tensor& x) { return needs_values ? saved(x) : outline(x); }

/// For a pull that leaves the derivation to the rules of simpler calls. Gives the cotangents of the `inputs` of
/// `formula`, for those of the same numbers that `d` wants.
std::vector<Tensor> pull_through(const std::function<Tensor(const std::vector<Tensor>&)>& formula,
                                 std::vector<Tensor> inputs, Tensor dy, const Cotangents& d);

}  // namespace mt::detail::gradients
