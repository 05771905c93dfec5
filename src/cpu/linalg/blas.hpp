// Large floating products through CBLAS, which is loaded when the first of them needs it.
#pragma once

#include "backend/matmul_jobs.hpp"

namespace mt::cpu {

/// Multiplies with zeros for gaps, or does nothing and gives false if the job is not one for BLAS or there is none.
bool multiply_with_blas(const detail::MatmulJob& job);

}  // namespace mt::cpu
