// The kernels of the built-in elementwise operations.
#pragma once

#include <cstddef>
#include <cstdint>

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
  /// For the kernels of chains: a bit for each input that is only `widest_vector` elements, to be used again and again,
  unsigned repeated = 0;
  /// and what `pack_guard` made of the guard.
  const std::uint64_t* packed_guard = nullptr;
};

using MapKernel = void (*)(const MapCall& call);

MT_KERNEL_ENTRY(find_map, MapKernel(detail::Operation operation, DType compute));

/// The kernel's first input is a condition, which picks the second or else the third.
MT_KERNEL_ENTRY(find_choose, MapKernel(index_t element_bytes));

/// Forms of these for a chain, whose operands are in the cache: they prefetch nothing, and take repeated inputs. Their
/// size is a multiple of `widest_vector` elements. An operation that costs much more than its loads has none, and gives
/// null.
MT_KERNEL_ENTRY(find_chain_map, MapKernel(detail::Operation operation, DType compute));
MT_KERNEL_ENTRY(find_chain_choose, MapKernel(index_t element_bytes));

/// Repeats one element for such a size.
MT_KERNEL_ENTRY(fill, void(std::byte* out, const std::byte* element, index_t element_bytes, index_t size));

/// The coverage of a guard of such a size. An instruction set that has masks of bits writes a bit for each flag too.
MT_KERNEL_ENTRY(pack_guard, Coverage(std::uint64_t* packed, const bool* flags, index_t size));

}  // namespace mt::cpu
