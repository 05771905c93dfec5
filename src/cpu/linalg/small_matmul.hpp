// Products of matrices so small that filling panels would cost many times the arithmetic.
#pragma once

#include "backend/matmul_jobs.hpp"

namespace mt::cpu {

/// `matmul` and `matmul_mask` by plain loops. Each does nothing and returns false if the matrices are not that small;
/// the first does so too if the output's type is narrower than the one that it sums in.
bool multiply_if_small(const detail::MatmulJob& job);
bool overlap_if_small(const detail::MatmulJob& job);

}  // namespace mt::cpu
