// What the kernels of every family share: the size of a tile, the structs that describe dense memory to a kernel, and
// the kernels that copy and convert.
//
// A kernel works on a short, dense piece of memory on one thread, and is built once for each instruction set. A driver,
// which cuts a job into such pieces, is built only once.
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

/// How many of some mask flags are true.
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

/// A prefetch hint: the memory that is likely to be read after a block. On reaching element (row, column) of the block,
/// a kernel prefetches `start + row * row_bytes + column * column_bytes`. So fetching overlaps arithmetic even where
/// the block itself is a copy.
struct Forecast {
  /// Not a pointer, because it may be past the end of a plane. The default is just some valid address: prefetching null
  /// would walk the page tables.
  std::uintptr_t start = reinterpret_cast<std::uintptr_t>(this);
  index_t row_bytes = 0;
  index_t column_bytes = 0;
};

/// A *block* is the input of one kernel call: one or more rows, each of them dense, with their mask.
struct Block {
  const std::byte* data;
  const bool* mask;   ///< null if all are specified
  index_t data_step;  ///< from row to row, in elements
  index_t mask_step;
  index_t rows;
  index_t columns;
  const std::byte* second = nullptr;  ///< a reduction's second input, if it has one
  index_t second_step = 0;
  double power = 0;  ///< of a norm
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
