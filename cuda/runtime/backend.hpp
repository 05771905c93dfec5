// Runs the library's operations on one GPU.
//
// There is one CudaBackend for each device, which `cuda::backend` gives. It implements the methods of detail::Backend:
// those that only copy or wait are in backend.cpp, and those that launch kernels are in the folder of their family,
// such as cuda/reduce. Each queues its work on the calling thread's stream (see streams.hpp).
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
  detail::Memory scratch(index_t count) {
    return scratch_bytes(count * sizeof(T));
  }

  /// Frees the device's copies of `false` and `true`, which `constant` made. Called as the program ends.
  void free_constants() noexcept;

  detail::Allocator& allocator() override { return allocator_; }
  MT_BACKEND_METHODS(MT_OVERRIDE)

 private:
  detail::Memory scratch_bytes(std::size_t bytes);

  int ordinal_;
  DeviceAllocator allocator_;
  std::atomic<index_t> most_blocks_ = 0;

  std::mutex constants_mutex_;
  void* constants_ = nullptr;
  bool has_constants_ = false;
};

}  // namespace mt::cuda
