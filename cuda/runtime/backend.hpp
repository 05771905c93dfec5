// The CUDA back end of one device. Its methods are defined in the folder of their family.
#pragma once

#include <atomic>
#include <mutex>

#include "backend/backend.hpp"
#include "cuda/runtime/allocator.hpp"

namespace mt::cuda {

class CudaBackend final : public detail::Backend {
 public:
  explicit CudaBackend(int ordinal) : ordinal_(ordinal), allocator_(ordinal) {}

  [[nodiscard]] int ordinal() const { return ordinal_; }

  /// The most blocks in a grid: enough to fill the device several times over. Kernels loop over the rest.
  index_t most_blocks();

  /// Memory for `count` values that kernels pass to each other. It may be dropped as soon as they are launched.
  template <class T>
  detail::Plane scratch(index_t count) {
    return scratch_bytes(count * sizeof(T));
  }

  /// Frees what `constant` has allocated, as the program ends.
  void close() noexcept;

  detail::Allocator& allocator() override { return allocator_; }
  MT_BACKEND_METHODS(MT_OVERRIDE)

 private:
  detail::Plane scratch_bytes(std::size_t bytes);

  int ordinal_;
  DeviceAllocator allocator_;
  std::atomic<index_t> most_blocks_ = 0;

  std::mutex constants_mutex_;
  void* constants_ = nullptr;
  bool has_constants_ = false;
};

}  // namespace mt::cuda
