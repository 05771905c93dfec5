// The kernels of covariance. A tile of each variable's observations is *packed* once: copied into the form that the
// inner loop wants. It is then paired with the packed tiles of many other variables.
#pragma once

#include <cstddef>

#include "cpu/runtime/kernels.hpp"
#include "math/comoments.hpp"

namespace mt::cpu {

/// The most bytes of one variable in a tile. Longer tiles would let the sums of a float lane lose digits, and leave
/// no room for three variables in the first-level cache.
inline constexpr index_t packed_bytes = 4096;

/// Consecutive variables, each packed for the same observations.
struct Panel {
  std::byte* packed;
  index_t variables;
};

struct CovarianceKernels {
  /// The bytes that one variable takes, packed for up to `size` observations.
  index_t (*room)(index_t size);
  void (*pack)(std::byte* packed, const std::byte* values, const bool* flags, index_t size);
  /// Merges the comoments of each pair of variables into `states[row * columns.variables + column]`. If the two panels
  /// are the same, only the upper triangle is done.
  void (*add_pairs)(math::Comoments* states, Panel rows, Panel columns, index_t size);
};

MT_KERNEL_ENTRY(find_covariance, CovarianceKernels(DType compute));

}  // namespace mt::cpu
