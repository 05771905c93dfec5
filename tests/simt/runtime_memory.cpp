// The runtime's allocations and pools.
#include <algorithm>
#include <iterator>

#include "simt/report.hpp"
#include "simt/runtime.hpp"

namespace mt::simt {
namespace {

/// Memory that waits in a queue to be freed is real memory here, so a stream that holds back more is run.
constexpr std::size_t max_freeing_bytes = std::size_t{64} << 20;

Pool* find_pool(cudaMemPool_t handle) {
  const auto found = runtime().pools.find(handle);
  return found != runtime().pools.end() ? &found->second : nullptr;
}

void trim(Pool& pool, std::size_t keep) {
  const std::size_t reserved = std::min(pool.reserved, std::max(keep, pool.used + pool.freeing));
  runtime().devices[pool.device].held -= pool.reserved - reserved;
  pool.reserved = reserved;
}

/// Finds room for an allocation that needs `growth` more of the device's capacity. Null if there is none.
std::byte* allocate(int ordinal, std::size_t bytes, std::size_t growth, Pool* pool) {
  Runtime& state = runtime();
  SimulatedDevice& device = state.devices[ordinal];
  std::byte* address = bytes < space_bytes && growth <= device.free_bytes() ? device.heap.take(bytes) : nullptr;
  if (address == nullptr) return nullptr;
  // Test frameworks put their own handler in place for each test.
  watch_for_faults();
  device.held += growth;
  ++state.counters.allocations;
  state.allocations[address] = {.bytes = bytes, .pool = pool};
  return address;
}

void begin_life(std::byte* address) {
  Allocation& allocation = runtime().allocations.at(address);
  allocation.begun = true;
  const Access access(space_of(address));
  mark(address, allocation.bytes, ByteState::fresh);
}

/// The host's part in freeing. Null if the address is not the start of a live allocation.
const Allocation* announce_free(const void* address) {
  const auto found = runtime().allocations.find(static_cast<const std::byte*>(address));
  if (found == runtime().allocations.end() || found->second.freed) return nullptr;
  Allocation& allocation = found->second;
  allocation.freed = true;
  if (Pool* pool = allocation.pool) {
    pool->used -= allocation.bytes;
    pool->freeing += allocation.bytes;
    LiveMemory& live = runtime().devices[pool->device].live;
    live.bytes -= allocation.bytes;
    --live.allocations;
    if (on_pool_use != nullptr) on_pool_use(-static_cast<std::ptrdiff_t>(allocation.bytes));
  }
  return &allocation;
}

void end_life(void* address) {
  const Allocation allocation = runtime().allocations.extract(static_cast<std::byte*>(address)).mapped();
  if (!allocation.begun) report("%p is freed without waiting for the stream that allocates it", address);
  SimulatedDevice& device = runtime().devices[space_of(address)];
  (allocation.pool != nullptr ? allocation.pool->freeing : device.held) -= allocation.bytes;
  device.heap.give_back(static_cast<std::byte*>(address), allocation.bytes);
}

}  // namespace

const Allocation* find_allocation(const void* address, std::size_t bytes) {
  const auto& allocations = runtime().allocations;
  const auto after = allocations.upper_bound(static_cast<const std::byte*>(address));
  if (after == allocations.begin()) return nullptr;
  const auto& [start, allocation] = *std::prev(after);
  const std::size_t offset = arena_offset(address) - arena_offset(start);
  return offset < allocation.bytes && bytes <= allocation.bytes - offset ? &allocation : nullptr;
}

void release_pool_memory(int device) {
  for (auto& [handle, pool] : runtime().pools) {
    if (pool.device == device) trim(pool, pool.release_threshold);
  }
}

}  // namespace mt::simt

using namespace mt::simt;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the toolkit's names break our rules.

cudaError_t cudaMalloc(void** result, std::size_t bytes) {
  return runtime_call(__func__, [&](Runtime& /*state*/) {
    if (result == nullptr) return cudaErrorInvalidValue;
    *result = nullptr;
    if (bytes == 0) return cudaSuccess;
    std::byte* address = allocate(current_device, bytes, bytes, nullptr);
    if (address == nullptr) return cudaErrorMemoryAllocation;
    begin_life(address);
    *result = address;
    return cudaSuccess;
  });
}

cudaError_t cudaFree(void* address) {
  const auto free = [&](Runtime& state) {
    if (address == nullptr) return cudaSuccess;
    const Allocation* allocation = announce_free(address);
    if (allocation == nullptr) return cudaErrorInvalidValue;
    // For pool memory it is the caller who must have waited.
    if (allocation->pool == nullptr) {
      ++state.counters.synchronisations;
      finish_device(space_of(address));
    }
    end_life(address);
    return cudaSuccess;
  };
  return runtime_call(__func__, free, OnFailure::proceed);
}

cudaError_t cudaMallocFromPoolAsync(void** result, std::size_t bytes, cudaMemPool_t handle,
                                    cudaStream_t stream_handle) {
  return runtime_call(__func__, [&](Runtime& state) {
    Pool* pool = find_pool(handle);
    const auto stream = find_stream(stream_handle);
    if (result == nullptr || pool == nullptr || stream == nullptr) return cudaErrorInvalidValue;
    if (stream->device() != pool->device) report("an allocation is ordered on another device's stream");
    *result = nullptr;
    if (bytes == 0) return cudaSuccess;
    if (allows_allocation != nullptr && !allows_allocation()) return cudaErrorMemoryAllocation;
    const std::size_t growth = bytes - std::min(bytes, pool->reserved - pool->used);
    if (pool->max_bytes != 0 && growth > pool->max_bytes - pool->reserved) return cudaErrorMemoryAllocation;
    std::byte* address = allocate(pool->device, bytes, growth, pool);
    if (address == nullptr) return cudaErrorMemoryAllocation;
    pool->reserved += growth;
    pool->used += bytes;
    LiveMemory& live = state.devices[pool->device].live;
    live.bytes += bytes;
    ++live.allocations;
    if (on_pool_use != nullptr) on_pool_use(static_cast<std::ptrdiff_t>(bytes));
    submit(*stream, [address] { begin_life(address); });
    *result = address;
    return cudaSuccess;
  });
}

cudaError_t cudaFreeAsync(void* address, cudaStream_t stream_handle) {
  const auto free = [&](Runtime& /*state*/) {
    if (!has_pools()) return cudaErrorNotSupported;
    if (address == nullptr) return cudaSuccess;
    const auto stream = find_stream(stream_handle);
    const Allocation* allocation = stream != nullptr ? announce_free(address) : nullptr;
    if (allocation == nullptr) return cudaErrorInvalidValue;
    if (stream->device() != space_of(address)) report("a free is ordered on another device's stream");
    const Pool* pool = allocation->pool;
    submit(*stream, [address] { end_life(address); });
    if (pool != nullptr && pool->freeing > max_freeing_bytes) stream->finish();
    return cudaSuccess;
  };
  return runtime_call(__func__, free, OnFailure::proceed);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* handle, const cudaMemPoolProps* properties) {
  return runtime_call(__func__, [&](Runtime& state) {
    if (handle == nullptr || properties == nullptr || properties->allocType != cudaMemAllocationTypePinned ||
        properties->location.type != cudaMemLocationTypeDevice || !is_device(properties->location.id)) {
      return cudaErrorInvalidValue;
    }
    if (!has_pools()) return cudaErrorNotSupported;
    *handle = state.new_handle<cudaMemPool_t>();
    state.pools[*handle].device = properties->location.id;
#if CUDART_VERSION >= 12020
    state.pools[*handle].max_bytes = properties->maxSize;
#endif
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, void* value) {
  return runtime_call(__func__, [&](Runtime& /*state*/) {
    Pool* pool = find_pool(handle);
    if (pool == nullptr || value == nullptr) return cudaErrorInvalidValue;
    switch (attribute) {
      case cudaMemPoolAttrReleaseThreshold: pool->release_threshold = *static_cast<std::uint64_t*>(value); break;
      case cudaMemPoolAttrReservedMemCurrent:
      case cudaMemPoolAttrUsedMemCurrent: return cudaErrorInvalidValue;
      default: report("setting pool attribute %d is not simulated", attribute);
    }
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, void* value) {
  return runtime_call(__func__, [&](Runtime& /*state*/) {
    const Pool* pool = find_pool(handle);
    if (pool == nullptr || value == nullptr) return cudaErrorInvalidValue;
    auto* result = static_cast<std::uint64_t*>(value);
    switch (attribute) {
      case cudaMemPoolAttrReleaseThreshold: *result = pool->release_threshold; break;
      case cudaMemPoolAttrReservedMemCurrent: *result = pool->reserved; break;
      case cudaMemPoolAttrUsedMemCurrent: *result = pool->used; break;
      default: report("pool attribute %d is not simulated", attribute);
    }
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t handle, std::size_t keep) {
  return runtime_call(__func__, [&](Runtime& /*state*/) {
    Pool* pool = find_pool(handle);
    if (pool == nullptr) return cudaErrorInvalidValue;
    trim(*pool, keep);
    return cudaSuccess;
  });
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  return runtime_call(__func__, [&](Runtime& state) {
    if (free != nullptr) *free = state.devices[current_device].free_bytes();
    if (total != nullptr) *total = state.devices[current_device].capacity;
    return cudaSuccess;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  return runtime_call(__func__, [&](Runtime& /*state*/) {
    if (attributes == nullptr) return cudaErrorInvalidValue;
    *attributes = {};
    attributes->type = cudaMemoryTypeUnregistered;
    attributes->device = cudaInvalidDeviceId;
    const Allocation* allocation = find_allocation(address, 1);
    if (allocation == nullptr || allocation->freed) return cudaSuccess;
    attributes->type = cudaMemoryTypeDevice;
    attributes->device = space_of(address);
    if (attributes->device == current_device) attributes->devicePointer = const_cast<void*>(address);
    return cudaSuccess;
  });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
