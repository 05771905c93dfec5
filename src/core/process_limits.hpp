// How much of the machine this process may use. A container or a batch scheduler shows a process the whole machine,
// and holds it to a share through Linux's control groups.
#pragma once

#include <cstddef>
#include <filesystem>
#include <limits>

namespace mt::detail {

/// The tightest limits of a process's control groups and of the groups above them. Infinite where there is none.
struct GroupLimits {
  double cores = std::numeric_limits<double>::infinity();
  double memory_bytes = std::numeric_limits<double>::infinity();
};

/// Reads them from `proc` and `sys` in the folder `root`, for versions 1 and 2 of control groups.
GroupLimits read_group_limits(const std::filesystem::path& root);

/// Those of this process, as they were at the first call.
const GroupLimits& group_limits();

/// The least of the machine's memory, the control groups' limit, and the present `ulimit -v` and `ulimit -d`.
std::size_t usable_memory();

}  // namespace mt::detail
