// Running a group of passes (see `group.hpp`).
#pragma once

#include <unordered_map>

#include "ops/fusion/group.hpp"

namespace mt::detail::fusion {

/// The memory of results that have been written whole.
using Written = std::unordered_map<const Result*, Buffer>;

/// Runs every slab, and gives the results of the members that are kept.
/// Other results only ever have memory for one slab on each thread.
Written run_group(const Group& group);

}  // namespace mt::detail::fusion
