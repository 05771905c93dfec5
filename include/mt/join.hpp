/// \file
/// How a binary operation joins the masks of its operands.
#pragma once

#include <cstdint>

namespace mt {

/// Where the result of a binary operation is specified.
enum class Join : std::uint8_t {
  both,    ///< where both operands are
  either,  ///< where either is: a lone gap counts as the operation's identity
  same     ///< as `both`, but a ValueError unless the two masks are equal
};

}  // namespace mt
