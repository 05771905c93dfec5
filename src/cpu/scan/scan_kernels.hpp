// The kernels of one scan (a cumulative operation or a fill), or of softmax.
//
// A line may be longer than a block, so a *state* carries what is known of it from block to block: a scan's value so
// far, or softmax's largest value and total of weights. A driver calls the kernels in one of these orders:
//
//     scan:     clear, write for each block
//     softmax:  clear, add for each block, close, write for each block
//
// To cut lines into chunks, it first calls `add` on the chunks, and joins their states with `prepend`.
#pragma once

#include "cpu/runtime/kernels.hpp"
#include "mt/detail/kinds.hpp"
#include "mt/number.hpp"

namespace mt::cpu {

/// Dense rows of elements, and room for as many results, which may be where the elements are. Kernels touch nothing
/// past the end of a row.
struct ScanBlock {
  Block input;  ///< its mask is not null, unless a kernel allows that
  std::byte* out;
  bool* out_mask;
  index_t out_step;
  index_t out_mask_step;
  bool stream;        ///< each row of `out` is aligned, and had better bypass the caches
  detail::Bits flip;  ///< see `ScanJob::flip`
  double decay;       ///< see `ScanJob::decay`
  /// If not null, `out` is a buffer, and each of its rows is streamed on to these, which need not be aligned. That then
  /// overlaps the arithmetic. Only forward scans can do it.
  std::byte* streamed;
  index_t streamed_step;
  /// If not null, the states of the chunks before this one, and the kernel's own states start afresh with the chunk.
  /// Only a scan that `rounds` takes them, to keep its pieces nested (see `math/scans.hpp`).
  const std::byte* before;
};

inline constexpr index_t longest_whole_column = 32;

/// Room for a block's weights, and for each column's largest value and its sums, some of which are in double.
inline constexpr index_t whole_columns_bytes = 7 * tile_bytes;

/// If the lines are a block's rows, each has a state. If they are its columns, one state serves `lanes` of them.
struct ScanKernels {
  struct Passes {
    /// Updates the states with the block's elements, and writes no results.
    void (*add)(std::byte* states, const ScanBlock& block);
    /// Writes the block's results. A scan starts from the states of all that came before, and updates them as `add`
    /// does. Softmax needs the states of whole lines, after `close`.
    void (*write)(std::byte* states, const ScanBlock& block);
    /// Softmax of a block that holds its lines from end to end, which computes each exponential once rather than twice.
    /// For rows, the mask may be null, and `room` holds one row; it may be the row's input or output. Columns are at
    /// most `longest_whole_column` long, and their `room` is `whole_columns_bytes`, apart from the block.
    void (*whole)(const ScanBlock& block, std::byte* room);
  };

  DType element;
  index_t lanes;
  index_t state_bytes;
  bool rounds;  ///< a scan that needs `ScanBlock::before`
  void (*clear)(std::byte* states, index_t count);
  /// Merges `earlier`, the states of the preceding part of the same lines, into `states`.
  void (*prepend)(std::byte* states, const std::byte* earlier, index_t count);
  /// Turns each line's total into the factor that normalises it. Only softmax has this; otherwise it is null.
  void (*close)(std::byte* states, index_t count);
  Passes rows;
  Passes columns;
  /// Scans each row from its end. Only the fills have these; otherwise they are null.
  Passes backward_rows;
};

/// Whether any of a block of doubles, hidden or not, is finite and at least `math::huge_term` in magnitude.
MT_KERNEL_ENTRY(has_huge_terms, bool(const Block& block));
MT_KERNEL_ENTRY(find_scan, ScanKernels(detail::Scan kind, DType result, bool is_careful));
MT_KERNEL_ENTRY(find_softmax, ScanKernels(detail::Scan kind, DType result));

}  // namespace mt::cpu
