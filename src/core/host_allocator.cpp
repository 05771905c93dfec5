// The allocator of host memory. Fresh memory costs more than arithmetic does, since each new 4 KiB page takes a page
// fault and is cleared. So large blocks go on huge pages, and freed ones are kept for the next result of their size.
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>
#include <new>
#include <optional>
#include <stdexcept>
#include <vector>

#include "core/cache_line.hpp"
#include "core/fail.hpp"
#include "core/poison.hpp"
#include "core/process_limits.hpp"
#include "core/storage.hpp"

namespace mt::detail {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20;

/// Below this, malloc reuses memory well by itself.
constexpr std::size_t smallest_cached = std::size_t{64} << 10;

/// Few enough to search one by one.
constexpr std::size_t most_cached_blocks = 64;

/// Small enough that the rest of the program does not miss it.
std::size_t default_cache_limit() { return std::min(usable_memory() / 16, std::size_t{4} << 30); }

/// Sizes are rounded up by at most an eighth, so that results of nearly the same size share blocks.
std::size_t block_size(std::size_t bytes) {
  if (bytes < smallest_cached) return bytes;
  const std::size_t step = std::bit_floor(bytes) / 8;
  return (bytes + step - 1) / step * step;
}

std::align_val_t alignment(std::size_t size) { return std::align_val_t{size >= huge_page ? huge_page : cache_line}; }

class OutOfMemory : public std::bad_alloc {
 public:
  OutOfMemory(const char* call, std::size_t bytes)
      : message_(text("mt::", call, ": out of memory for ", bytes, " bytes")) {}
  [[nodiscard]] const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // unlike a string, it is copied without throwing
};

class HostAllocator final : public Allocator {
 public:
  HostAllocator() { blocks_.reserve(most_cached_blocks); }

  std::byte* allocate(const char* call, std::size_t bytes) override {
    const std::size_t size = block_size(bytes);
    std::byte* memory = size >= smallest_cached ? take_cached(size) : nullptr;
    if (memory == nullptr) memory = take_fresh(size);
    if (memory == nullptr) {
      release_cached();
      memory = take_fresh(size);
    }
    if (memory == nullptr) throw OutOfMemory(call, bytes);
    ASAN_POISON_MEMORY_REGION(memory, size);
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    live_.fetch_add(bytes, std::memory_order_relaxed);
    return memory;
  }

  void deallocate(std::byte* memory, std::size_t bytes) noexcept override {
    live_.fetch_sub(bytes, std::memory_order_relaxed);
    const Block block{memory, block_size(bytes)};
    if (block.size < smallest_cached) return give_back(block);
    const std::scoped_lock lock(mutex_);
    if (block.size > limit_) return give_back(block);
    ASAN_POISON_MEMORY_REGION(memory, block.size);
    while (blocks_.size() == most_cached_blocks || cached_ + block.size > limit_) evict_oldest();
    blocks_.push_back(block);
    cached_ += block.size;
  }

  MemoryUse use() override {
    const std::scoped_lock lock(mutex_);
    return {.live = live_.load(std::memory_order_relaxed), .cached = cached_};
  }

  void release_cached() override {
    const std::scoped_lock lock(mutex_);
    while (!blocks_.empty()) evict_oldest();
  }

  void set_cache_limit(std::optional<std::size_t> bytes) override {
    const std::scoped_lock lock(mutex_);
    chosen_limit_ = bytes;
    update_limit();
  }

  std::mutex& mutex() { return mutex_; }

 private:
  struct Block {
    std::byte* memory;
    std::size_t size;
  };

  static std::byte* take_fresh(std::size_t size) {
    if (size < smallest_cached) return take_small(size);
    void* memory = ::operator new(size, alignment(size), std::nothrow);
#ifdef MADV_HUGEPAGE
    // Only advice: if the operating system declines, small pages still work.
    if (memory != nullptr && size >= huge_page) madvise(memory, size, MADV_HUGEPAGE);
#endif
    return static_cast<std::byte*>(memory);
  }

  /// malloc is several times as fast when it is not asked to align. The byte before the block says how far it is from
  /// the start of its memory.
  static std::byte* take_small(std::size_t size) {
    auto* memory = static_cast<std::byte*>(::operator new(size + cache_line, std::nothrow));
    if (memory == nullptr) return nullptr;
    const std::size_t shift = cache_line - reinterpret_cast<std::uintptr_t>(memory) % cache_line;
    memory[shift - 1] = static_cast<std::byte>(shift);
    ASAN_POISON_MEMORY_REGION(memory, shift);
    ASAN_POISON_MEMORY_REGION(memory + shift + size, cache_line - shift);
    return memory + shift;
  }

  static void give_back(Block block) {
    if (block.size >= smallest_cached) return ::operator delete(block.memory, alignment(block.size));
    ASAN_UNPOISON_MEMORY_REGION(block.memory - 1, 1);
    ::operator delete(block.memory - static_cast<std::size_t>(block.memory[-1]));
  }

  /// The newest block of that size, which is the likeliest to be in a CPU cache still.
  std::byte* take_cached(std::size_t size) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::find_if(blocks_.rbegin(), blocks_.rend(), [&](Block block) { return block.size == size; });
    if (found == blocks_.rend()) {
      // A program may lower its `ulimit` at any time. Asking costs little beside the fresh memory that comes next.
      update_limit();
      return nullptr;
    }
    std::byte* memory = found->memory;
    blocks_.erase(found.base() - 1);
    cached_ -= size;
    return memory;
  }

  void update_limit() {
    limit_ = chosen_limit_ ? *chosen_limit_ : default_cache_limit();
    while (cached_ > limit_) evict_oldest();
  }

  void evict_oldest() {
    give_back(blocks_.front());
    cached_ -= blocks_.front().size;
    blocks_.erase(blocks_.begin());
  }

  std::atomic<std::size_t> live_ = 0;
  std::mutex mutex_;
  std::vector<Block> blocks_;  // oldest first; reserved, so that freeing never allocates
  std::size_t cached_ = 0;
  std::optional<std::size_t> chosen_limit_;
  std::size_t limit_ = default_cache_limit();
};

HostAllocator& the_allocator() {
  static auto* const allocator = new HostAllocator;
  return *allocator;
}

/// A child process would wait for ever for a lock that another thread held when it was forked. Handlers that are added
/// early run late, so the priority lets the library's other handlers free memory first.
[[gnu::constructor(101)]] void lock_during_fork() {
  const auto unlock = [] { the_allocator().mutex().unlock(); };
  pthread_atfork([] { the_allocator().mutex().lock(); }, unlock, unlock);
}

}  // namespace

Allocator& host_allocator() { return the_allocator(); }

}  // namespace mt::detail
