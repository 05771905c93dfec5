// The kernels of one reduction, behind function pointers so that the driver is not a template. `math/aggregators.hpp`
// says what runs and states are. A driver calls them in one of these orders:
//
//     along rows:    clear, add_rows for each block, finish
//     down columns:  clear, (start_columns, add_columns for each block, close_columns) for each run, finish
//     in one run:    start_columns, add_columns for each block, finish_columns
//
// Before `finish`, it may `merge` the states of several chunks.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/runtime/kernels.hpp"
#include "mt/detail/kinds.hpp"

namespace mt::cpu {

/// The most outputs in a tile: a page of floats from each row, with their runs still in the first-level cache.
inline constexpr index_t most_outputs = 1024;

/// Whether kernels may let doubles overflow or underflow on the way to a result: see `attempt.hpp`.
enum class Care : std::uint8_t { plain, careful };

/// One reduction. A `position` is that of the first element given, within the reduced axes.
struct ReduceKernels {
  DType input;
  DType result;
  index_t state_bytes;
  index_t most_outputs;   ///< fewer than usual, if their runs or states are larger than `largest_state`
  bool takes_short_rows;  ///< whether `add_rows` has a way that costs little for each row
  bool has_second;        ///< whether the reduction takes a second input
  DType second_input;     ///< it has the size of `input`
  void (*clear)(std::byte* states, index_t count);
  void (*merge)(std::byte* states, const std::byte* others, index_t count);
  void (*finish)(std::byte* out, bool* mask, const std::byte* states, index_t count, index_t min_count, index_t ddof);

  /// Reduces each row into its own state.
  void (*add_rows)(std::byte* states, const Block& block, index_t position);

  /// Reduces each column into its own run, over several blocks, and then merges the runs into states. To fill the lanes
  /// when columns are few, a row of those blocks may hold `interleaved` rows of the input, end to end, of `columns`
  /// each.
  void (*start_columns)(std::byte* runs, index_t columns);
  void (*add_columns)(std::byte* runs, const Block& block, index_t first_step);
  void (*close_columns)(std::byte* states, const std::byte* runs, index_t columns, index_t interleaved,
                        index_t position);
  /// `finish` straight from runs that cover the whole reduction, with no states. It may be null.
  void (*finish_columns)(std::byte* out, bool* mask, const std::byte* runs, index_t count, index_t min_count,
                         index_t ddof);

  /// Whether no more values could change any of the results. It may be null.
  bool (*are_decided)(const std::byte* states, index_t count) = nullptr;
};

MT_KERNEL_ENTRY(find_reduce, ReduceKernels(detail::Reduction reduction, DType dtype, Care care));

/// Sums, means and variances of integers of up to 16 bits, which are exact in lanes of 32: no run can overflow them.
MT_KERNEL_ENTRY(find_narrow_reduce, ReduceKernels(detail::Reduction reduction));

/// `all`, or `any` if not `every`, with a `min_count` of at most 1.
MT_KERNEL_ENTRY(find_search, ReduceKernels(bool every));

}  // namespace mt::cpu
