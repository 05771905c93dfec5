// Combining whole rows by index.
#pragma once

#include "backend/index_jobs.hpp"

namespace mt::cpu {

/// `Backend::scatter_reduce` for indices that each name a row, and a target whose rows are dense.
bool reduce_rows(const detail::ScatterJob& job);

}  // namespace mt::cpu
