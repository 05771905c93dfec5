// Choosing the passes of each group, and the axes along which its slabs are cut.
#pragma once

#include <vector>

#include "ops/fusion/group.hpp"

namespace mt::detail::fusion {

/// Puts each pass in a group. The groups are in an order in which they can run.
std::vector<Group> plan_groups(std::vector<Pass>& passes);

}  // namespace mt::detail::fusion
