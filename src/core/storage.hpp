// Memory that tensors share, and where it comes from.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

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
  virtual void set_cache_limit(std::optional<std::size_t> bytes) = 0;

 protected:
  ~Allocator() = default;
};

/// Memory that will be filled when it is first needed: the result of a step of `fuse`, or a plane with a deferred write
/// (see `ops/writes.hpp`).
class Promise {
 public:
  /// Sets `kept`, or throws. Any thread may call it, and each use of the memory does until it has set `is_kept`.
  virtual void keep() = 0;

  const bool is_write;  ///< `kept` is set from the start, to the memory that is to be written
  Buffer kept;
  std::atomic<bool> is_kept = false;
  std::atomic<bool> is_wanted = true;  ///< false once no `Buffer` refers to it

 protected:
  explicit Promise(bool writes = false) : is_write(writes) {}
  ~Promise() = default;
};

/// What a `Buffer` refers to: memory from an allocator, borrowed memory, or a promise of memory.
struct Storage {
  std::atomic<std::size_t> references = 1;
  Allocator* allocator = nullptr;
  std::byte* memory = nullptr;
  std::size_t bytes = 0;  ///< not known for borrowed memory
  std::shared_ptr<const void> owner = {};
  std::uint64_t loan = 0;  ///< if it is borrowed with no owner, the value of `loans_without_owner` just after that
  std::shared_ptr<Promise> promise = {};
  bool is_edited = false;               ///< see `ops/edits.hpp`
  std::atomic<bool> was_moved = false;  ///< during that edit, its tensor was moved to or from

  /// Null for the buffer of a constant plane.
  static const Storage* of(const Buffer& buffer) { return buffer.storage_; }
  static Storage* of(Buffer& buffer) { return buffer.storage_; }
};

/// A bounded cache of aligned blocks, on huge pages where they are large.
Allocator& host_allocator();

/// Bytes that live as long as `buffer` does.
struct Memory {
  Buffer buffer;
  std::byte* pointer = nullptr;
};

/// Fresh memory, which is not initialised.
Memory allocate_bytes(const char* call, Allocator& allocator, std::size_t bytes);

/// A reference to memory that is not ours to write or free. It keeps `owner`, which may be null, alive.
Buffer borrowed_buffer(const void* memory, std::shared_ptr<const void> owner);

/// How often the process has borrowed memory with no owner.
std::uint64_t loans_without_owner();

Buffer promised_buffer(std::shared_ptr<Promise> promise, std::size_t bytes);

}  // namespace mt::detail
