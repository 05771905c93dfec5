// Choosing the size of a group's slabs.
#pragma once

#include <cstddef>
#include <vector>

#include "ops/fusion/group.hpp"

namespace mt::detail::fusion {

/// Where boxes overlap, slabs may do this much more work than is needed.
inline constexpr double most_work = 1.3;

/// Whether a group that has not been cut is too large for the cache.
bool needs_slabs(const Group& group);

/// Halves the slab along `axes`, outermost in memory first, until it fits the cache. False if slabs gain nothing.
bool cut(Group& group, std::vector<std::size_t> axes);

}  // namespace mt::detail::fusion
