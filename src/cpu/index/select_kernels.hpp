// The kernels that count a dense array of flags, and move elements by it. With the flags 1 0 1:
//
//     compress:  a b c                   ->  a c
//     expand:    base a b c, packed x y  ->  x b y
#pragma once

#include <cstddef>

#include "cpu/runtime/kernels.hpp"

namespace mt::cpu {

/// Writes `size` elements: the next of `packed` where a flag is true, and else that of `base`.
struct ExpandCall {
  std::byte* out;
  const std::byte* base;
  const std::byte* packed;
  const bool* flags;
  index_t size;
  bool stream;  ///< `out` is aligned, and had better bypass the caches
};

/// The number of true flags.
MT_KERNEL_ENTRY(count, index_t(const bool* flags, index_t size));

/// Packs the flagged elements and counts them. `out` must have room for all `size`.
MT_KERNEL_ENTRY(compress, index_t(std::byte* out, const std::byte* input, const bool* flags, index_t size,
                                  index_t element_bytes));

/// Reads no more than `available` packed elements, touches nothing past `call.size`, and returns how many it used.
MT_KERNEL_ENTRY(expand, index_t(const ExpandCall& call, index_t available, index_t element_bytes));

}  // namespace mt::cpu
