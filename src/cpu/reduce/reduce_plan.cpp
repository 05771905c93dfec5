#include "cpu/reduce/reduce_plan.hpp"

#include <algorithm>

#include "backend/reduce_jobs.hpp"
#include "core/dtype.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/staging.hpp"
#include "math/aggregators.hpp"

namespace mt::cpu {
namespace {

using detail::Loop;
using detail::ReduceJob;

/// Merging a row's lanes into one state costs about as much as adding this many elements. Shorter rows are transposed
/// into columns.
constexpr index_t shortest_row = 64;

/// Fewer columns than this leave lanes idle. They are transposed into rows.
constexpr index_t fewest_columns = 16;

/// Many rows of few columns are taken this many at a time, end to end, which fills whole vectors of any type.
constexpr index_t interleaved_rows = widest_vector / sizeof(float);
constexpr index_t fewest_interleaved = 64 * interleaved_rows;

/// A block that needs no gathering is still gathered if it would be smaller than this.
constexpr index_t smallest_block = 512;

}  // namespace

ReducePlan plan_reduction(const ReduceJob& job, const ReduceKernels& kernel) {
  const DType input = kernel.input;
  const auto distance = [](const Loop& loop) { return detail::spacing(loop.inner_stride(ReduceJob::data_operand)); };
  const bool is_reduced_denser = distance(job.reduced) <= distance(job.kept);
  const index_t capacity = tile_bytes / std::max({size_of(input), size_of(job.data.dtype), size_of(job.second.dtype)});
  const index_t interleaved_size = interleaved_rows * job.kept.size();
  if (!is_reduced_denser && interleaved_size < most_outputs && job.reduced.rank == 1 &&
      job.reduced.size() >= fewest_interleaved) {
    return {.by_rows = false,
            .kept_capacity = job.kept.size(),
            .reduced_capacity = capacity / interleaved_size * interleaved_rows,
            .interleaved = interleaved_rows};
  }
  const bool by_rows = job.reduced.size() >= shortest_row && (is_reduced_denser || job.kept.size() < fewest_columns);
  const Loop& across = by_rows ? job.reduced : job.kept;
  const Loop& down = by_rows ? job.kept : job.reduced;
  const index_t most_columns = by_rows ? tile_bytes : most_outputs;
  const index_t most_rows = by_rows ? most_outputs : math::longest_run;

  // A plane that is read in place needs no buffer, so its blocks may be larger than a tile. But down columns, the test
  // for all gaps or none is made once for a whole block, so those blocks stay small anyway.
  const bool is_mask_in_place = job.second_mask.pointer == nullptr &&
                                (job.mask.pointer == nullptr || across.inner_stride(ReduceJob::mask_operand) == 1);
  const index_t largest_block = by_rows && is_mask_in_place ? 4 * smallest_task : tile_bytes;
  index_t columns = std::min(across.inner_extent(), most_columns);
  index_t rows = std::min({down.inner_extent(), largest_block / columns, most_rows});
  const auto lies_dense = [&](const detail::Source& source, int operand) {
    return source.pointer != nullptr && has_same_bits(input, source.dtype) && across.inner_stride(operand) == 1;
  };
  const bool in_place = lies_dense(job.data, ReduceJob::data_operand) &&
                        (!kernel.has_second || lies_dense(job.second, ReduceJob::second_operand)) &&
                        columns >= fewest_columns && rows * columns >= smallest_block;
  if (!in_place) {
    // A block that is transposed as it is read spans its short side fully, so that each cache line is read once.
    const bool is_transposed = by_rows != is_reduced_denser;
    columns =
        std::min({across.size(), most_columns, capacity / (is_transposed ? std::min(down.size(), shortest_row) : 1)});
    rows = std::min(capacity / columns, most_rows);
  }
  return {.by_rows = by_rows, .kept_capacity = by_rows ? rows : columns, .reduced_capacity = by_rows ? columns : rows};
}

}  // namespace mt::cpu
