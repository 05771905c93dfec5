// What the rule for attention's gradient shares with the call, and the CPU's kernel for that gradient.
#pragma once

#include <array>
#include <cmath>
#include <optional>

#include "mt/products.hpp"

namespace mt::detail {

/// What the dot products are multiplied by.
inline double attention_scale(std::optional<double> given, index_t width) {
  return given.value_or(1 / std::sqrt(static_cast<double>(width)));
}

/// Query `i` may attend to the keys up to `i` plus this.
inline index_t causal_diagonal(Causal causal, index_t queries, index_t keys) {
  if (causal == Causal::none) return keys;
  return causal == Causal::top_left ? 0 : keys - queries;
}

/// The cotangents of the query, the key and the value, with gaps for the tokens that take no part. They may have yet to
/// be summed over axes that their operands are broadcast along. The operands are constants with the rank of `dy`, whose
/// batch axes broadcast to its own. Gives nothing on a GPU, or if a row of an operand or of `dy` is partly specified.
std::optional<std::array<Tensor, 3>> attention_gradients(Tensor query, Tensor key, Tensor value, Tensor dy,
                                                         const AttentionArguments& arguments);

}  // namespace mt::detail
