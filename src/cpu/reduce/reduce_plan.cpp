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

/// The same for kernels that take short rows, if those are dense.
constexpr index_t shortest_short_row = 20;

/// Fewer columns than this leave lanes idle. They are transposed into rows.
constexpr index_t fewest_columns = 16;

/// Many rows of few columns are taken this many at a time, end to end, which fills whole vectors of any type.
constexpr index_t interleaved_rows = widest_vector / sizeof(float);
constexpr index_t fewest_interleaved = 64 * interleaved_rows;

/// A block that needs no gathering is still gathered if it would be smaller than this.
constexpr index_t smallest_block = 512;

index_t most_columns(bool by_rows, index_t outputs) { return by_rows ? tile_bytes : outputs; }
index_t most_rows(bool by_rows, index_t outputs) { return by_rows ? outputs : math::longest_run; }

ReducePlan plan_of(bool by_rows, index_t rows, index_t columns) {
  return {.by_rows = by_rows, .kept_capacity = by_rows ? rows : columns, .reduced_capacity = by_rows ? columns : rows};
}

}  // namespace

ReduceKernels find_kernels(detail::Reduction reduction, DType dtype, index_t min_count, Care care) {
  using detail::Reduction;
  if ((reduction == Reduction::all || reduction == Reduction::any) && min_count <= 1) {
    return kernels::find_search(reduction == Reduction::all);
  }
  const bool adds = reduction == Reduction::mean || reduction == Reduction::var || reduction == Reduction::stddev ||
                    (reduction == Reduction::sum && dtype != DType::boolean);
  return adds && size_of(dtype) <= 2 && !is_floating(dtype) ? kernels::find_narrow_reduce(reduction)
                                                            : kernels::find_reduce(reduction, dtype, care);
}

ReducePlan plan_buffered(const Loop& kept, const Loop& reduced, index_t capacity, index_t outputs,
                         bool takes_short_rows) {
  const bool is_reduced_denser = detail::spacing(reduced.inner_stride(0)) <= detail::spacing(kept.inner_stride(0));
  const index_t interleaved_size = interleaved_rows * kept.size();
  if (!is_reduced_denser && interleaved_size < outputs && reduced.rank == 1 && reduced.size() >= fewest_interleaved) {
    return {.by_rows = false,
            .kept_capacity = kept.size(),
            .reduced_capacity = capacity / interleaved_size * interleaved_rows,
            .interleaved = interleaved_rows};
  }
  const bool may_be_short = takes_short_rows && reduced.rank == 1 && reduced.inner_stride(0) == 1;
  const bool is_long_enough = reduced.size() >= (may_be_short ? shortest_short_row : shortest_row);
  const bool by_rows = is_long_enough && (is_reduced_denser || kept.size() < fewest_columns);
  const index_t across = by_rows ? reduced.size() : kept.size();
  const index_t down = by_rows ? kept.size() : reduced.size();
  // A block that is transposed as it is read spans its short side fully, so that each cache line is read once.
  const bool is_transposed = by_rows != is_reduced_denser;
  const index_t columns =
      std::min({across, most_columns(by_rows, outputs), capacity / (is_transposed ? std::min(down, shortest_row) : 1)});
  return plan_of(by_rows, std::min(capacity / columns, most_rows(by_rows, outputs)), columns);
}

ReducePlan plan_reduction(const ReduceJob& job, const ReduceKernels& kernel) {
  static_assert(ReduceJob::data_operand == 0);
  const DType input = kernel.input;
  const index_t capacity = tile_bytes / std::max({size_of(input), size_of(job.data.dtype), size_of(job.second.dtype)});
  const ReducePlan buffered =
      plan_buffered(job.kept, job.reduced, capacity, kernel.most_outputs, kernel.takes_short_rows);
  if (buffered.interleaved > 1) return buffered;
  const bool by_rows = buffered.by_rows;
  const Loop& across = by_rows ? job.reduced : job.kept;
  const Loop& down = by_rows ? job.kept : job.reduced;

  // A plane that is read in place needs no buffer, so its blocks may be larger than a tile. But down columns, the test
  // for all gaps or none is made once for a whole block, so those blocks stay small anyway.
  const bool is_mask_in_place = job.second_mask.pointer == nullptr &&
                                (job.mask.pointer == nullptr || across.inner_stride(ReduceJob::mask_operand) == 1);
  const index_t largest_block = by_rows && is_mask_in_place ? 4 * smallest_task : tile_bytes;
  const index_t columns = std::min(across.inner_extent(), most_columns(by_rows, kernel.most_outputs));
  const index_t rows =
      std::min({down.inner_extent(), largest_block / columns, most_rows(by_rows, kernel.most_outputs)});
  const auto lies_dense = [&](const detail::Source& source, DType type, int operand) {
    return source.pointer != nullptr && has_same_bits(type, source.dtype) && across.inner_stride(operand) == 1;
  };
  const bool in_place =
      lies_dense(job.data, input, ReduceJob::data_operand) &&
      (!kernel.has_second || lies_dense(job.second, kernel.second_input, ReduceJob::second_operand)) &&
      columns >= fewest_columns && rows * columns >= smallest_block;
  return in_place ? plan_of(by_rows, rows, columns) : buffered;
}

}  // namespace mt::cpu
