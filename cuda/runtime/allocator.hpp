// Allocates the memory of one GPU.
//
// Memory comes from a CUDA memory pool that belongs to the library. Allocating and freeing are queued on the calling
// thread's stream like kernels, so the host does not wait, and a buffer may be freed while queued kernels still use it.
//
// Some devices, such as shares of a virtual GPU, have no memory pools. There it uses cudaMalloc and cudaFree, and waits
// for the stream before it frees.
#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <cstddef>
#include <mutex>
#include <optional>

#include "core/storage.hpp"

namespace mt::cuda {

class DeviceAllocator final : public detail::Allocator {
 public:
  explicit DeviceAllocator(int ordinal) : ordinal_(ordinal) {}

  std::byte* allocate(const char* call, std::size_t bytes) override;
  void deallocate(std::byte* memory, std::size_t bytes) noexcept override;
  MemoryUse use() override;
  void release_cached() override;
  void set_cache_limit(std::optional<std::size_t> bytes) override;

 private:
  /// Makes the pool on the first call. Null if the device has no memory pools.
  cudaMemPool_t pool();

  int ordinal_;
  std::atomic<std::size_t> live_ = 0;
  std::atomic<bool> is_ready_ = false;  ///< `pool_` will not change again, and may be read without the mutex
  std::mutex mutex_;
  cudaMemPool_t pool_ = nullptr;
};

}  // namespace mt::cuda
