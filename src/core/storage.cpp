#include "core/storage.hpp"

#include <atomic>
#include <utility>

namespace mt::detail {

struct Storage {
  std::atomic<std::size_t> references = 1;
  Allocator* allocator = nullptr;  ///< null if borrowed
  std::byte* memory = nullptr;
  std::size_t bytes = 0;
  std::shared_ptr<const void> owner;
};

// The acquire pairs with the release by the last other owner, so that its reads happen before our writes.
bool Buffer::is_exclusive() const {
  return storage_ != nullptr && storage_->allocator != nullptr &&
         storage_->references.load(std::memory_order_acquire) == 1;
}

bool Buffer::is_borrowed() const { return storage_ != nullptr && storage_->allocator == nullptr; }

void Buffer::retain() const { storage_->references.fetch_add(1, std::memory_order_relaxed); }

void Buffer::release() noexcept {
  // No other thread can reach what has one owner, and a load is much cheaper than a subtraction.
  const bool is_shared = storage_->references.load(std::memory_order_acquire) != 1;
  if (is_shared && storage_->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  if (storage_->allocator != nullptr) storage_->allocator->deallocate(storage_->memory, storage_->bytes);
  delete storage_;
}

Plane allocate_bytes(const char* call, Allocator& allocator, std::size_t bytes) {
  auto storage = std::make_unique<Storage>();
  std::byte* memory = allocator.allocate(call, bytes);
  storage->allocator = &allocator;
  storage->memory = memory;
  storage->bytes = bytes;
  return {.buffer = Buffer(storage.release()), .pointer = memory, .strides = {}};
}

Buffer borrowed_buffer(std::shared_ptr<const void> owner) { return Buffer(new Storage{.owner = std::move(owner)}); }

}  // namespace mt::detail
