// What an operation needs to know of gradients. If an argument depends on one of `grad`'s, the operation hands the
// whole call to its rule (`rules.hpp`), which calls it again on constants:
//
//     if (is_traced(x)) return gradients::record_flip(x, axes);
//
// An operation whose result is a constant anyway, as a comparison's is, goes on with `untraced(x)`. One that does
// neither is refused by name when it makes its `frame_of`.
#pragma once

#include <algorithm>
#include <span>

#include "mt/detail/tensor.hpp"

namespace mt::detail {

/// Whether some `grad` that `trace` belongs to is still recording.
bool is_live(const Trace& trace);

inline bool is_traced(const Tensor& x) { return x.trace.node() != nullptr && is_live(x.trace); }

inline bool has_traced(std::span<const Tensor* const> tensors) {
  return std::ranges::any_of(tensors, [](const Tensor* x) { return is_traced(*x); });
}

inline Tensor untraced(Tensor x) {
  x.trace = {};
  return x;
}

inline Operand untraced(Operand operand) {
  operand.tensor.trace = {};
  return operand;
}

}  // namespace mt::detail
