#include "cuda/runtime/allocator.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "core/fail.hpp"
#include "cuda/runtime/status.hpp"
#include "cuda/runtime/streams.hpp"

namespace mt::cuda {

// Not the device's default pool, whose settings belong to the user.
cudaMemPool_t DeviceAllocator::pool() {
  if (is_ready_) return pool_;
  const std::scoped_lock lock(mutex_);
  if (pool_ == nullptr) {
    int has_pools = 0;
    check(cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, ordinal_), "making a memory pool",
          ordinal_);
    if (has_pools == 0) {
      is_ready_ = true;
      return nullptr;
    }
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = ordinal_;
    cudaMemPool_t made = nullptr;
    check(cudaMemPoolCreate(&made, &properties), "making a memory pool", ordinal_);
    pool_ = made;
  }
  // By default a pool gives its free memory back at every synchronisation, and then has to map it again.
  std::uint64_t kept = std::numeric_limits<std::uint64_t>::max();
  check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &kept), "making a memory pool", ordinal_);
  is_ready_ = true;
  return pool_;
}

std::byte* DeviceAllocator::allocate(const char* call, std::size_t bytes) {
  const CurrentDevice current(ordinal_);
  void* memory = nullptr;
  // At least one byte, because a null pointer marks a plane whose elements are all one constant.
  const std::size_t size = std::max<std::size_t>(bytes, 1);
  const auto attempt = [&] {
    if (pool() == nullptr) return cudaMalloc(&memory, size);
    return cudaMallocFromPoolAsync(&memory, size, pool_, current_stream(ordinal_));
  };
  cudaError_t status = attempt();
  if (failed(status) && status == cudaErrorMemoryAllocation) {
    release_cached();
    status = attempt();
  }
  if (failed(status) && status == cudaErrorMemoryAllocation) {
    detail::fail<DeviceError>(call, "out of memory for ", bytes, " bytes on ", Device::cuda(ordinal_),
                              ", where tensors hold ", live_.load());
  }
  check(status, "an allocation", ordinal_);
  live_ += bytes;
  return static_cast<std::byte*>(memory);
}

void DeviceAllocator::deallocate(std::byte* memory, std::size_t bytes) noexcept {
  const CurrentDevice current(ordinal_, false);
  if (pool_ != nullptr) {
    check_later(cudaFreeAsync(memory, current_stream(ordinal_)));
  } else {
    // Queued kernels may still use the memory, and cudaFree does not promise to wait for them.
    check_later(cudaStreamSynchronize(current_stream(ordinal_)));
    check_later(cudaFree(memory));
  }
  live_ -= bytes;
}

MemoryUse DeviceAllocator::use() {
  if (!is_ready_ || pool_ == nullptr) return {.live = live_, .cached = 0};
  std::uint64_t reserved = 0;
  check(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemCurrent, &reserved), "measuring the pool", ordinal_);
  const std::size_t live = live_;
  return {.live = live, .cached = reserved - std::min<std::size_t>(live, reserved)};
}

void DeviceAllocator::release_cached() {
  if (!is_ready_ || pool_ == nullptr) return;
  const CurrentDevice current(ordinal_);
  // A pool counts memory as in use until the host has seen its free complete.
  check(cudaStreamSynchronize(current_stream(ordinal_)), "queued work", ordinal_);
  check(cudaMemPoolTrimTo(pool_, 0), "trimming the pool", ordinal_);
}

void DeviceAllocator::set_cache_limit(std::optional<std::size_t> bytes) {
  const CurrentDevice current(ordinal_);
  if (pool() == nullptr) return;
  std::uint64_t kept = bytes.value_or(std::numeric_limits<std::uint64_t>::max());
  check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &kept), "limiting the pool", ordinal_);
}

}  // namespace mt::cuda
