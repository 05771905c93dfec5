// The simulator's entry points behind device.hpp.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace mt::simt {

constexpr unsigned warp_size = 32;
constexpr unsigned all_lanes = 0xffffffffU;
constexpr unsigned max_block_threads = 1024;
constexpr std::size_t max_parameter_bytes = 32764;

/// A kernel of any signature, and the function that calls it with packed parameters.
struct Kernel {
  void (*address)();
  void (*call)(void (*address)(), const std::byte* parameters);
};

/// One argument of a launch, and its place among the packed parameters.
struct Argument {
  const void* value;
  std::size_t size;
  std::size_t offset;
  bool is_pointer;
};

/// Copies the arguments and queues the kernel on a stream.
cudaError_t launch(Kernel kernel, dim3 grid, dim3 block, cudaStream_t handle, std::span<const Argument> arguments);

enum class Collective { shuffle, shuffle_up, shuffle_down, shuffle_xor, ballot, synchronise };

/// Suspends the calling thread until every lane in `mask` has made the same call, and gives this lane's result.
std::uint64_t wait_for_warp(Collective collective, unsigned mask, std::uint64_t value, unsigned operand, int width);

/// Suspends the calling thread until its whole block has reached this line.
void wait_for_block(const char* file, unsigned line);

/// In check mode, records an atomic access. One that `reads` needs initialised memory.
void check_atomic(const void* address, std::size_t bytes, bool reads);

/// The running block's copy of the shared variable that `key` stands for.
void* block_shared(const void* key, std::size_t size, std::size_t alignment);

}  // namespace mt::simt
