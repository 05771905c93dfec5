// The kernels of one scan, or of softmax.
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
  bool stream;  ///< each row of `out` is aligned, and had better bypass the caches
  detail::Bits flip;
};

inline constexpr index_t longest_whole_column = 32;

/// A state sums up a stretch of lines. There is one for each line that is a row, and one for each `lanes` that are
/// columns.
struct ScanKernels {
  struct Passes {
    /// Takes the block into the states.
    void (*add)(std::byte* states, const ScanBlock& block);
    /// Writes the block's results. A scan starts from the states of all that came before, and takes the block into
    /// them; softmax needs the closed states of whole lines.
    void (*write)(std::byte* states, const ScanBlock& block);
    /// Softmax of a block that has all of its lines, which weighs each element once rather than twice. Rows need no
    /// mask, and have `room` for one of them, which may be where it or its result is. Columns are at most
    /// `longest_whole_column` long.
    void (*whole)(const ScanBlock& block, std::byte* room);
  };

  DType element;
  index_t lanes;
  index_t state_bytes;
  void (*clear)(std::byte* states, index_t count);
  /// Puts the stretches of `earlier` in front of those of `states`.
  void (*prepend)(std::byte* states, const std::byte* earlier, index_t count);
  /// Null but for softmax.
  void (*close)(std::byte* states, index_t count);
  Passes rows;
  Passes columns;
  /// Takes each row from its end. Null but for the fills.
  Passes backward_rows;
};

MT_KERNEL_ENTRY(find_scan, ScanKernels(detail::Scan kind, DType result));
MT_KERNEL_ENTRY(find_softmax, ScanKernels(detail::Scan kind, DType result));

}  // namespace mt::cpu
