// Chooses a reduction's kernels, the direction in which they work, and the size of the blocks that they are given.
//
// A block is a tile of the *kept* axes, which number the outputs, by a tile of the *reduced* axes. Either can lie along
// the block's rows. The choice follows the layout of the data, unless rows would be too short or columns too few.
#pragma once

#include "backend/reduce_jobs.hpp"
#include "cpu/reduce/reduce_kernels.hpp"
#include "cpu/runtime/kernels.hpp"

namespace mt::cpu {

struct ReducePlan {
  bool by_rows;              ///< each row of a block gives one output; otherwise each column does
  index_t kept_capacity;     ///< the most elements in a tile of the kept axes
  index_t reduced_capacity;  ///< the same for the reduced axes
  index_t interleaved = 1;   ///< rows of the input that are laid end to end as one row of a block
};

ReduceKernels find_kernels(detail::Reduction reduction, DType dtype, index_t min_count, Care care);

/// A plan whose blocks have at most `capacity` elements, and so fit in buffers, and at most so many `outputs`. It
/// follows the loops' first operand.
ReducePlan plan_buffered(const detail::Loop& kept, const detail::Loop& reduced, index_t capacity, index_t outputs,
                         bool takes_short_rows = false);

ReducePlan plan_reduction(const detail::ReduceJob& job, const ReduceKernels& kernel);

}  // namespace mt::cpu
