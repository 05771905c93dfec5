// Memory that tensors share, and where it comes from.
#pragma once

#include <cstddef>
#include <memory>

#include "mt/detail/tensor.hpp"
#include "mt/runtime.hpp"

namespace mt::detail {

/// The memory of one device. Thread-safe, and never destroyed, so that static tensors may outlive `main`.
class Allocator {
 public:
  /// At least `bytes`, aligned for any vector load. Throws, naming `call`, if there is no room.
  virtual std::byte* allocate(const char* call, std::size_t bytes) = 0;
  virtual void deallocate(std::byte* memory, std::size_t bytes) noexcept = 0;
  virtual MemoryUse use() = 0;
  virtual void release_cached() = 0;

 protected:
  ~Allocator() = default;
};

/// A bounded cache of aligned blocks, on huge pages where they are large.
Allocator& host_allocator();

/// A plane of fresh memory, without strides yet.
Plane allocate_bytes(const char* call, Allocator& allocator, std::size_t bytes);

/// A reference to memory that is not ours to write or free. It keeps `owner`, which may be null, alive.
Buffer borrowed_buffer(std::shared_ptr<const void> owner);

}  // namespace mt::detail
