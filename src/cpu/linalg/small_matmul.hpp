// Products of matrices so small that filling panels would cost many times the arithmetic.
#pragma once

#include "backend/matmul_jobs.hpp"

namespace mt::cpu {

/// Each does nothing and gives false if the matrices are larger than that, or would have to be converted.
bool multiply_if_small(const detail::MatmulJob& job);
bool overlap_if_small(const detail::MatmulJob& job);

}  // namespace mt::cpu
