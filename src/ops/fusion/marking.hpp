// Deciding which steps are written to memory, and which are computed inside the chains that read them.
#pragma once

#include <cstddef>

#include "ops/fusion/step.hpp"

namespace mt::detail::fusion {

/// A chain ends once it reads more temporaries than this, since they must all be alive at once.
inline constexpr std::size_t most_temporaries = 3;

/// Sets `is_written` and `level` in the marks of each step, and may set `is_apart`. The steps are in the order of
/// recording, and those that must outlive the run are marked as stored.
void mark_written(const Steps& steps);

}  // namespace mt::detail::fusion
