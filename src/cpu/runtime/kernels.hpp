// What the kernels of every family share. A kernel sees a short, dense stretch of memory on one thread, and is built
// once for each instruction set. The code that cuts a job into such stretches is built only once.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/cache_line.hpp"
#include "core/dtype.hpp"
#include "cpu/runtime/dispatch.hpp"

namespace mt::cpu {

using detail::cache_line;
using detail::DType;
using detail::visit_size;

/// The bytes in the widest vector, and so the most lanes that any batch has.
inline constexpr index_t widest_vector = 64;

/// Half of a first-level cache: long enough that the bookkeeping for a tile is a few percent of its time.
inline constexpr index_t tile_bytes = 16384;

/// How much of a stretch of mask is true.
enum class Coverage : std::uint8_t { none, mixed, all };

using ConvertKernel = void (*)(std::byte* out, const std::byte* input, index_t size);

/// A copy of `rows` by `columns` elements. Strides are in elements.
struct CopyCall {
  struct Steps {
    index_t row;
    index_t column;
  };

  std::byte* out;
  const std::byte* input;
  index_t element_bytes;
  index_t rows;
  index_t columns;
  Steps out_steps;
  Steps input_steps;
};

/// The memory that is likely to be read after a block. A kernel asks for it bit by bit as it goes through the block, so
/// that fetching overlaps arithmetic even where the block itself is a copy.
struct Forecast {
  /// Not a pointer, because it may be past the end of a plane. Asking for a null one would walk the page tables.
  std::uintptr_t start = reinterpret_cast<std::uintptr_t>(this);
  index_t row_bytes = 0;
  index_t column_bytes = 0;
};

/// Dense rows of values to reduce, at least one.
struct Block {
  const std::byte* data;
  const bool* mask;   ///< null if all are specified
  index_t data_step;  ///< from row to row, in elements
  index_t mask_step;
  index_t rows;
  index_t columns;
  const std::byte* second = nullptr;
  index_t second_step = 0;
  double power = 0;
  Forecast next_data = {};
  Forecast next_mask = {};
  Forecast next_second = {};
};

/// The most bytes that a reduction's state, or its run in one lane, may take.
inline constexpr index_t largest_state = 32;

MT_KERNEL_ENTRY(find_convert, ConvertKernel(DType to, DType from));
MT_KERNEL_ENTRY(copy, void(const CopyCall& call));

/// A `memcpy` that bypasses the caches.
MT_KERNEL_ENTRY(stream, void(std::byte* out, const std::byte* input, index_t bytes));

MT_KERNEL_ENTRY(coverage, Coverage(const bool* flags, index_t size));

}  // namespace mt::cpu
