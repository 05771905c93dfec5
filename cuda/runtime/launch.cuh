// Launching a kernel, and a thread's place in the grid. A grid may be smaller than its work, so every kernel has a
// grid-stride loop. A kernel takes one parameter, a struct that is usually called its task.
#pragma once

#include <algorithm>

#include "cuda/runtime/backend.hpp"
#include "cuda/runtime/simt.cuh"
#include "cuda/runtime/status.hpp"
#include "cuda/runtime/streams.hpp"
#include "math/interval.hpp"

namespace mt::cuda {

using detail::DType;
using detail::Source;
using detail::Target;
using math::divide_up;

inline constexpr int warp_size = 32;
inline constexpr int block_threads = 256;

/// Work is cut until this many threads have some, which fills the largest device. It is a constant rather than the size
/// of the device in use, so that the order of a sum depends on the shapes alone.
inline constexpr index_t wanted_threads = 1 << 18;

/// The limit of CUDA 12.0 and its drivers. Later compilers accept more without a word.
inline constexpr std::size_t most_parameter_bytes = 4096;

/// Declares a kernel that must use few enough registers for `blocks` blocks to share a multiprocessor. Without such a
/// number, ptxas spills registers to fit one more block.
#define MT_KERNEL_IN(blocks) __global__ void __launch_bounds__(::mt::cuda::block_threads, blocks)

/// Declares a kernel, whose one parameter says all that it is to do.
#define MT_KERNEL MT_KERNEL_IN(2)

MT_DEVICE index_t thread_index() { return index_t{blockIdx.x} * block_threads + threadIdx.x; }
MT_DEVICE index_t thread_count() { return index_t{gridDim.x} * block_threads; }

MT_DEVICE int lane_index() { return static_cast<int>(threadIdx.x % warp_size); }
MT_DEVICE index_t warp_index() { return thread_index() / warp_size; }
MT_DEVICE index_t warp_count() { return thread_count() / warp_size; }

/// Queues `kernel` on the calling thread's stream, with up to `threads` threads in whole blocks.
template <class Parameter>
void launch(CudaBackend& device, void (*kernel)(Parameter), index_t threads,
            const std::type_identity_t<Parameter>& task) {
  static_assert(sizeof(Parameter) <= most_parameter_bytes, "pass the large part through scratch memory");
  const auto blocks = static_cast<unsigned>(std::min(divide_up(threads, block_threads), device.most_blocks()));
  const CurrentDevice current(device.ordinal());
  check(launch_kernel(kernel, blocks, block_threads, current_stream(device.ordinal()), task), "a kernel launch",
        device.ordinal());
}

}  // namespace mt::cuda
