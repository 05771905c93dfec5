// A device's memory, from a pool of the library's own and in the order of the calling thread's stream.
#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <cstddef>
#include <mutex>

#include "core/storage.hpp"

namespace mt::cuda {

class DeviceAllocator final : public detail::Allocator {
 public:
  explicit DeviceAllocator(int ordinal) : ordinal_(ordinal) {}

  std::byte* allocate(const char* call, std::size_t bytes) override;
  void deallocate(std::byte* memory, std::size_t bytes) noexcept override;
  MemoryUse use() override;
  void release_cached() override;

 private:
  /// Made on first use.
  cudaMemPool_t pool();

  int ordinal_;
  std::atomic<std::size_t> live_ = 0;
  std::atomic<bool> is_ready_ = false;
  std::mutex mutex_;
  cudaMemPool_t pool_ = nullptr;
};

}  // namespace mt::cuda
