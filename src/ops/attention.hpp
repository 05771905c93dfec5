// The CPU's kernel for the gradient of attention.
#pragma once

#include <array>
#include <optional>

#include "mt/products.hpp"

namespace mt::detail {

/// The cotangents of the query, the key and the value, with gaps for the tokens that take no part. They may have yet to
/// be summed over axes that their operands are broadcast along. The operands are constants with the rank of `dy`, whose
/// batch axes broadcast to its own. Gives nothing on a GPU, or if a row of an operand or of `dy` is partly specified.
std::optional<std::array<Tensor, 3>> attention_gradients(Tensor query, Tensor key, Tensor value, Tensor dy,
                                                         const AttentionArguments& arguments);

}  // namespace mt::detail
