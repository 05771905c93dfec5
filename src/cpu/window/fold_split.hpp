// The careful way to fold, for doubles whose sums overflow and for 64-bit integers whose sums could round. The kernels
// add each grid twice, once for each part of its slots (see `math/split.hpp`), and a plain loop makes the results.
#pragma once

#include "cpu/window/fold_kernels.hpp"

namespace mt::cpu {

enum class Part : std::uint8_t { high, low };

/// Converts elements of 8 bytes to one part of each.
ConvertKernel find_part(DType dtype, Part part);

/// Whether any of `size` 64-bit integers has a high part.
bool has_high_part(const std::byte* integers, index_t size, bool is_signed);

/// `FoldKernels::finish`, from the sums of the low parts and the totals of the high ones.
void finish_split(const FoldResults& results, const FoldSums& low, const double* high_totals);

}  // namespace mt::cpu
