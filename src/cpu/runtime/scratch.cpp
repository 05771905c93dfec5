#include "cpu/runtime/scratch.hpp"

#include <bit>
#include <cstdint>
#include <new>

#include "core/poison.hpp"
#include "math/interval.hpp"

namespace mt::cpu {
namespace {

/// An area is lent in slots of one tile each. The job that needs most is a transposed fold, with 31. Pages that are
/// never touched take no memory.
constexpr index_t slot_bytes = TileBuffer::size;
constexpr index_t slots = 32;
constexpr index_t area_bytes = slots * slot_bytes;
constexpr std::align_val_t alignment{widest_vector};

constexpr std::uint64_t every_slot = ~std::uint64_t{0};

/// It has no destructor, so it can still be used by a destructor that calls the library as its thread ends.
struct Area {
  std::byte* memory = nullptr;
  std::uint64_t taken = every_slot;  ///< a bit for each slot, and all of them while there is no memory
  bool was_reserved = false;
};

constinit thread_local Area area;

/// Frees the area as its thread ends. Later jobs on that thread use the heap.
struct AreaOwner {
  ~AreaOwner() {
    ASAN_UNPOISON_MEMORY_REGION(area.memory, area_bytes);
    ::operator delete(area.memory, alignment);
    area = {.was_reserved = true};
  }
};

/// The bits of as many slots as hold `size` bytes, from slot 0 on.
std::uint64_t slots_for(index_t size) { return (std::uint64_t{1} << math::divide_up(size, slot_bytes)) - 1; }

}  // namespace

bool reserve_scratch() noexcept {
  if (area.was_reserved) return true;
  void* const memory = ::operator new(area_bytes, alignment, std::nothrow);
  if (memory == nullptr) return false;
  ASAN_POISON_MEMORY_REGION(memory, area_bytes);
  area = {.memory = static_cast<std::byte*>(memory), .taken = 0, .was_reserved = true};
  thread_local const AreaOwner owner;
  return true;
}

std::byte* Scratch::take(index_t size) {
  Area& own = area;
  for (index_t first = std::countr_one(own.taken); first * slot_bytes + size <= area_bytes; ++first) {
    const std::uint64_t wanted = slots_for(size) << first;
    if ((own.taken & wanted) != 0) continue;
    own.taken |= wanted;
    ASAN_UNPOISON_MEMORY_REGION(own.memory + first * slot_bytes, size);
    return own.memory + first * slot_bytes;
  }
  return static_cast<std::byte*>(::operator new(size, alignment));
}

void Scratch::give_back() noexcept {
  Area& own = area;
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(bytes_) - reinterpret_cast<std::uintptr_t>(own.memory);
  if (own.memory != nullptr && offset < area_bytes) {
    own.taken &= ~(slots_for(size_) << offset / slot_bytes);
    ASAN_POISON_MEMORY_REGION(bytes_, size_);
  } else {
    ::operator delete(bytes_, alignment);
  }
}

}  // namespace mt::cpu
