#include "core/storage.hpp"

#include <atomic>
#include <utility>

namespace mt::detail {
namespace {

std::atomic<std::uint64_t> loans = 0;

}  // namespace

bool Buffer::is_exclusive() const {
  // The acquire pairs with the release by the last other owner, so that its reads happen before our writes.
  if (storage_ == nullptr || storage_->references.load(std::memory_order_acquire) != 1) return false;
  if (const Promise* promise = storage_->promise.get()) {
    return (promise->is_write || promise->is_kept) && promise->kept.is_exclusive();
  }
  return storage_->allocator != nullptr;
}

bool Buffer::is_borrowed() const {
  return storage_ != nullptr && storage_->allocator == nullptr && storage_->promise == nullptr;
}

std::byte* Buffer::memory() const {
  Promise* const promise = storage_->promise.get();
  if (promise == nullptr) return storage_->memory;
  if (!promise->is_kept) promise->keep();
  return promise->kept.memory();
}

void Buffer::retain() const { storage_->references.fetch_add(1, std::memory_order_relaxed); }

void Buffer::release() noexcept {
  // No other thread can reach what has one owner, and a load is much cheaper than a subtraction.
  const bool is_shared = storage_->references.load(std::memory_order_acquire) != 1;
  if (is_shared && storage_->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  if (storage_->allocator != nullptr) storage_->allocator->deallocate(storage_->memory, storage_->bytes);
  if (Promise* const promise = storage_->promise.get()) {
    promise->is_wanted = false;
    if (promise->is_kept) promise->kept = {};
  }
  delete storage_;
}

Memory allocate_bytes(const char* call, Allocator& allocator, std::size_t bytes) {
  auto storage = std::make_unique<Storage>();
  std::byte* const memory = storage->memory = allocator.allocate(call, bytes);
  storage->allocator = &allocator;
  storage->bytes = bytes;
  return {.buffer = Buffer(storage.release()), .pointer = memory};
}

Buffer borrowed_buffer(const void* memory, std::shared_ptr<const void> owner) {
  const std::uint64_t loan = owner.use_count() == 0 ? loans.fetch_add(1, std::memory_order_relaxed) + 1 : 0;
  // Casting away const is safe: borrowed memory is never exclusive, and so never written.
  return Buffer(new Storage{
      .memory = static_cast<std::byte*>(const_cast<void*>(memory)), .owner = std::move(owner), .loan = loan});
}

std::uint64_t loans_without_owner() { return loans.load(std::memory_order_relaxed); }

Buffer promised_buffer(std::shared_ptr<Promise> promise, std::size_t bytes) {
  return Buffer(new Storage{.bytes = bytes, .promise = std::move(promise)});
}

}  // namespace mt::detail
