// The last steps of loading, which are the same for every format.
#pragma once

#include <optional>

#include "io/source.hpp"
#include "mt/detail/tensor.hpp"

namespace mt::detail::io {

/// `x` with no mask if it has no gaps, which saves memory and time in all that follows.
Tensor without_needless_mask(const char* call, Tensor x);

/// `x` as `dtype`. Refuses `file` unless both types are floating or no specified value changes.
Tensor convert(Tensor x, std::optional<DType> wanted, const Subject& file);

}  // namespace mt::detail::io
