// The kernels of rolling reductions. They work on lines that lie side by side, one in each column, so that SIMD lanes
// run across the lines. `rolling.cpp` has the method and the vocabulary.
#pragma once

#include <cstddef>

#include "cpu/runtime/kernels.hpp"
#include "math/rolling.hpp"

namespace mt::cpu {

/// Kernels read whole groups of this many columns, so the rows that they are given must be padded to a multiple of it.
inline constexpr index_t column_group = widest_vector / sizeof(float);

/// The windows that start in one chunk. Each pointer to states has one for every column.
struct RollingCall {
  math::RollingRule rule;
  Block leaving;           ///< the chunk's rows, or none if no window is wanted. It has a mask
  Block entering;          ///< the rows that are one window's length further on, as far as they are needed. Likewise
  const std::byte* later;  ///< the states of the rest of the chunk's block
  std::byte* earlier;      ///< of the next block, up to `entering`; which is then merged into them
  std::byte* entered;      ///< gets the states of `entering`
  std::byte* suffixes;     ///< room for the states of one column group in each row of `leaving`
  index_t first;           ///< the row of `leaving` at which the first window starts
  index_t step;
  index_t windows;
  std::byte* out;  ///< a dense row for each window, and room for a column group after the last
  bool* out_mask;  ///< likewise
};

struct RollingKernels {
  DType input;
  DType output;
  index_t state_bytes;
  void (*clear)(std::byte* states, index_t columns);
  void (*merge)(std::byte* states, const std::byte* others, index_t columns);
  void (*roll)(const RollingCall& call);
};

MT_KERNEL_ENTRY(find_rolling, RollingKernels(detail::Reduction reduction, DType dtype, DType result, bool is_careful));

}  // namespace mt::cpu
