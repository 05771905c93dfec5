// The shape of the blocks in which a reduction is read.
#pragma once

#include "backend/reduce_jobs.hpp"
#include "cpu/reduce/reduce_kernels.hpp"
#include "cpu/runtime/kernels.hpp"

namespace mt::cpu {

/// Outputs in a tile: a page of floats from each row, with their runs still in the first-level cache.
inline constexpr index_t most_outputs = 1024;

struct ReducePlan {
  bool by_rows;  ///< lanes run along the reduced axes, rather than across outputs
  index_t kept_capacity;
  index_t reduced_capacity;
  index_t interleaved = 1;  ///< rows that are taken end to end, as one
};

ReducePlan plan_reduction(const detail::ReduceJob& job, const ReduceKernels& kernel);

}  // namespace mt::cpu
