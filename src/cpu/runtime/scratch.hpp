// Scratch: the memory in which a thread holds its tiles.
//
// Tiles are too large for the stack, which may have only 128 KiB. They cannot come from the heap each time either: that
// is slow beside a small job, and a job that writes in place must not fail once it has begun. So each thread reserves
// one area, at its first job, and lends parts of it to objects that live in a scope:
//
//     TileBuffer tile;                     // tile.bytes() is free again at the end of the scope
//     InScratch<FoldWorker> worker(job);   // for an object with large members
//
// The area holds all that any built-in job needs. Beyond that, as for `mt::map` of many tensors, the heap is used.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "cpu/runtime/kernels.hpp"

namespace mt::cpu {

/// Makes sure that this thread has its area. False if there is no memory for it.
[[nodiscard]] bool reserve_scratch() noexcept;

/// Bytes that are aligned for any vector, and not initialised. They are taken at their first use, since most tiles are
/// read and written where they lie. Only the thread that made a `Scratch` may call it.
class Scratch {
 public:
  explicit Scratch(index_t size) : size_(size) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (bytes_ != nullptr) give_back();
  }

  [[nodiscard]] std::byte* bytes() {
    if (bytes_ == nullptr) bytes_ = take(size_);
    return bytes_;
  }

 private:
  static std::byte* take(index_t size);
  void give_back() noexcept;

  std::byte* bytes_ = nullptr;
  index_t size_;
};

template <index_t Size>
struct ScratchOf : Scratch {
  static constexpr index_t size = Size;

  ScratchOf() : Scratch(Size) {}
};

/// Room for a tile, and for the whole vector that a kernel may touch after it.
using TileBuffer = ScratchOf<tile_bytes + widest_vector>;

/// As much as a `TileBuffer`, all zeros.
alignas(widest_vector) inline constexpr std::byte zero_tile[TileBuffer::size] = {};

/// One `T`, constructed in scratch.
template <class T>
class InScratch {
 public:
  template <class... Arguments>
  explicit InScratch(Arguments&&... arguments) {
    static_assert(alignof(T) <= widest_vector);
    if constexpr (sizeof...(Arguments) == 0) {
      object_ = new (room_.bytes()) T;  // with parentheses, its arrays would be cleared
    } else {
      object_ = new (room_.bytes()) T(std::forward<Arguments>(arguments)...);
    }
  }
  InScratch(const InScratch&) = delete;
  InScratch& operator=(const InScratch&) = delete;
  ~InScratch() { std::destroy_at(object_); }

  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }

 private:
  ScratchOf<sizeof(T)> room_;
  T* object_;
};

}  // namespace mt::cpu
