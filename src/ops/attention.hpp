// The back ends' kernel for the gradient of attention.
#pragma once

#include <array>
#include <optional>

#include "mt/products.hpp"

namespace mt::detail {

/// The cotangents of the query, the key and the value, with leading axes that are yet to be summed over, and with gaps
/// for the tokens that take no part. The operands are constants that broadcast to the batch axes of `dy`. Gives nothing
/// if the device has no kernel for this, or if a row of an operand or of `dy` is partly specified.
std::optional<std::array<Tensor, 3>> attention_gradients(Tensor query, Tensor key, Tensor value, Tensor dy,
                                                         const AttentionArguments& arguments);

}  // namespace mt::detail
