// Numbers the places that a scatter names, in order of first appearance, so that its working memory need only be as
// large as its indices and not as its target. It is a hash table with linear probing.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "backend/index_jobs.hpp"
#include "core/storage.hpp"

namespace mt::cpu {

class Numbering {
 public:
  /// For up to `most` different keys.
  Numbering(const char* call, index_t most)
      : cells_(std::bit_ceil(static_cast<std::uint64_t>(2 * most))),
        memory_(detail::allocate_bytes(call, detail::host_allocator(), (cells_ + most) * sizeof(index_t))),
        table_(reinterpret_cast<index_t*>(memory_.pointer)),
        keys_(table_ + cells_) {
    clear();
  }

  void clear() {
    std::fill_n(table_, cells_, vacant);
    size_ = 0;
  }

  /// The number of `key`, which is the old `size()` if the key is new.
  index_t number(index_t key) {
    for (std::uint64_t cell = detail::scrambled(key);; ++cell) {
      index_t& entry = table_[cell & (cells_ - 1)];
      if (entry == vacant) {
        keys_[size_] = key;
        entry = size_++;
      }
      if (keys_[entry] == key) return entry;
    }
  }

  [[nodiscard]] index_t size() const { return size_; }
  [[nodiscard]] index_t key(index_t number) const { return keys_[number]; }

 private:
  static constexpr index_t vacant = -1;

  std::uint64_t cells_;
  detail::Memory memory_;
  index_t* table_;
  index_t* keys_;
  index_t size_ = 0;
};

}  // namespace mt::cpu
