// Which conversions between element types need no work.
#pragma once

#include "core/dtype.hpp"

namespace mt::detail {

/// Whether converting leaves the bits as they are.
inline bool has_same_bits(DType to, DType from) {
  return to == from || (size_of(to) == size_of(from) && to != DType::boolean && !is_floating(to) && !is_floating(from));
}

}  // namespace mt::detail
