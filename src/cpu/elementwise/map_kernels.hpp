// The kernels of the built-in elementwise operations.
#pragma once

#include <cstddef>

#include "cpu/runtime/kernels.hpp"
#include "mt/detail/operations.hpp"

namespace mt::cpu {

/// `size` is a whole number of the widest vectors of the last input.
struct MapCall {
  std::byte* out;
  const std::byte* inputs[3];
  const bool* guard;  ///< false where the inputs may be hidden values; null if that is nowhere
  index_t size;
  bool stream;  ///< `out` is aligned, and had better bypass the caches
  /// For the kernels of chains: a bit for each input that is only `chain_unit` elements, to be used again and again.
  unsigned repeated = 0;
};

using MapKernel = void (*)(const MapCall& call);

MT_KERNEL_ENTRY(find_map, MapKernel(detail::Operation operation, DType compute));

/// The kernel's first input is a condition, which picks the second or else the third.
MT_KERNEL_ENTRY(find_choose, MapKernel(index_t element_bytes));

}  // namespace mt::cpu
