#pragma once

#include "mt/element.hpp"

namespace mt::detail {

/// In bytes. Host memory is aligned to it.
inline constexpr index_t cache_line = 64;

}  // namespace mt::detail
