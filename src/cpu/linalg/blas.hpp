// Large floating-point matrix products through CBLAS, which is loaded when the first of them needs it.
#pragma once

#include "backend/matmul_jobs.hpp"
#include "cpu/linalg/row_list.hpp"

namespace mt::cpu {

/// Multiplies with zeros for gaps. So where a gap meets an infinity or a NaN the sum is NaN, and the caller must redo
/// it. Does nothing and returns false if the job is not one for BLAS or there is no BLAS.
bool multiply_with_blas(const detail::MatmulJob& job, const RowList& list);

}  // namespace mt::cpu
