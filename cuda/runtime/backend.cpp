// The methods of the back end that launch no kernel: copying, waiting and asking about the device.
#include "cuda/runtime/backend.hpp"

#include <cstdint>
#include <utility>

#include "cuda/runtime/status.hpp"
#include "cuda/runtime/streams.hpp"

namespace mt::cuda {

index_t CudaBackend::most_blocks() {
  if (const index_t known = most_blocks_; known != 0) return known;
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, ordinal_), "asking for the device's size", ordinal_);
    return index_t{value};
  };
  return most_blocks_ = attribute(cudaDevAttrMultiProcessorCount) * attribute(cudaDevAttrMaxBlocksPerMultiprocessor);
}

detail::Memory CudaBackend::scratch_bytes(std::size_t bytes) {
  return allocate_bytes(current_call(), allocator_, bytes);
}

void CudaBackend::upload(std::byte* out, const std::byte* host, std::size_t bytes) {
  const CurrentDevice current(ordinal_);
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, host), "looking up a pointer", ordinal_);
  check(cudaMemcpyAsync(out, host, bytes, cudaMemcpyDefault, current_stream(ordinal_)), "a copy to the device",
        ordinal_);
  // The driver has already copied ordinary host memory. It reads pinned or managed memory later, so wait for that
  // before the owner can change it.
  if (attributes.type != cudaMemoryTypeUnregistered) synchronize();
}

void CudaBackend::download(std::byte* host, const std::byte* input, std::size_t bytes) {
  const CurrentDevice current(ordinal_);
  check(cudaMemcpyAsync(host, input, bytes, cudaMemcpyDefault, current_stream(ordinal_)), "a copy to the host",
        ordinal_);
  synchronize();
}

void CudaBackend::synchronize() {
  const CurrentDevice current(ordinal_);
  check(cudaStreamSynchronize(current_stream(ordinal_)), "queued work", ordinal_);
}

const std::byte* CudaBackend::constant(bool value) {
  static constexpr std::uint64_t words[] = {0, 1};
  const std::scoped_lock lock(constants_mutex_);
  if (!has_constants_) {
    const CurrentDevice current(ordinal_);
    if (constants_ == nullptr) {
      void* memory = nullptr;
      check(cudaMalloc(&memory, sizeof words), "an allocation", ordinal_);
      constants_ = memory;
    }
    upload(static_cast<std::byte*>(constants_), reinterpret_cast<const std::byte*>(words), sizeof words);
    // Any stream may read them from now on.
    synchronize();
    has_constants_ = true;
  }
  return static_cast<const std::byte*>(constants_) + (value ? sizeof words[0] : 0);
}

void CudaBackend::free_constants() noexcept {
  const std::scoped_lock lock(constants_mutex_);
  if (constants_ == nullptr) return;
  const CurrentDevice current(ordinal_, false);
  check_later(cudaFree(std::exchange(constants_, nullptr)));
  has_constants_ = false;
}

}  // namespace mt::cuda
