// The test of whether some mask flags are all true, all false or mixed. It is inline, for kernels that use it often.
#pragma once

#include <cstdint>

#include "cpu/runtime/kernels/simd.hpp"

namespace mt::cpu::MT_ISA {

/// Stops soon after a flag differs from the first, so a mask with scattered gaps costs one step.
MT_INLINE Coverage coverage_of(const bool* flags, index_t size) {
  using Bytes = Batch<std::uint8_t>;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(flags);
  const Bytes first(bytes[0]);
  index_t i = 0;
  for (; i + 4 * vector_bytes <= size; i += 4 * vector_bytes) {
    Bytes differences(0);
    for (index_t j = 0; j < 4; ++j) differences |= load(bytes + i + j * vector_bytes) ^ first;
    if (!xsimd::all(differences == Bytes(0))) return Coverage::mixed;
  }
  std::uint8_t difference = 0;
  for (; i < size; ++i) difference |= bytes[i] ^ bytes[0];
  if (difference != 0) return Coverage::mixed;
  return flags[0] ? Coverage::all : Coverage::none;
}

}  // namespace mt::cpu::MT_ISA
