// The tile driver, which runs every elementwise job on the CPU: the built-in operations, casts and `mt::map`.
//
// A kernel is a loop over dense arrays of fixed types. The driver does all the rest, for any number of inputs:
//
// - it cuts the job's loop into tiles, and shares them among threads;
// - it gathers and converts the inputs that are not already dense and of the kernel's type, and likewise the output;
// - it writes zeros for a tile that is all gaps, without reading its inputs;
// - it pads the end of a tile with gaps, so that no kernel needs a loop for the last few elements.
#pragma once

#include <cstddef>
#include <span>

#include "backend/elementwise_jobs.hpp"
#include "cpu/runtime/kernels.hpp"

namespace mt::cpu {

/// The most elements that a kernel may ask to be given at a time.
inline constexpr index_t largest_block = 64;

/// What a kernel is called with.
struct DenseTile {
  std::byte* out;
  const std::byte* const* inputs;
  const bool* guard;  ///< false where the inputs may be hidden values; null if that is nowhere
  index_t size;       ///< a multiple of the kernel's `block`
  bool stream;        ///< `out` is aligned, and had better bypass the caches
};

/// What the driver must know of a kernel.
struct KernelTraits {
  DType out;
  std::span<const DType> inputs;
  index_t block;  ///< a power of two, up to `largest_block`
  /// For a kernel that has only ordinary stores. A large result is then made in small pieces, which the driver streams.
  bool is_streamed_by_driver = false;
};

using TileFunction = void (*)(const void* context, const DenseTile& tile);

void run_tiles(const detail::MapJob& job, const KernelTraits& traits, TileFunction function, const void* context);

/// Calls `kernel(tile)` until it has made the job's whole output, on several threads if that pays.
template <class Kernel>
void run_tiles(const detail::MapJob& job, const KernelTraits& traits, const Kernel& kernel) {
  const TileFunction call = [](const void* context, const DenseTile& tile) {
    (*static_cast<const Kernel*>(context))(tile);
  };
  run_tiles(job, traits, call, &kernel);
}

}  // namespace mt::cpu
