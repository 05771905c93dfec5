// From the lines of a tensor to keys: short lines side by side, and longer ones packed without their gaps.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "backend/sort_jobs.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/staging.hpp"
#include "cpu/sort/key_kernels.hpp"

namespace mt::cpu {

template <class Key>
const KeyKernels<Key>& key_kernels() {
  if constexpr (sizeof(Key) == 4) {
    return kernels::find_keys().narrow;
  } else {
    return kernels::find_keys().wide;
  }
}

/// Short lines, side by side.
template <class Key>
struct ColumnTile {
  KeyColumns<Key> keys;
  const std::uint8_t* counts;  ///< of each line's values
  const std::byte* data;       ///< the elements that the keys were made from
  index_t data_step;
  Key* spare;  ///< as large as the keys
};

/// Calls `function(kept, tile)` on several threads, for tiles that make up lines of at most 512 bytes of keys.
template <class Key>
void for_each_column_tile(const detail::Lines& lines, const math::KeyCode<Key>& code,
                          const std::function<void(const Tile&, const ColumnTile<Key>&)>& function);

inline constexpr index_t most_chunks = 32;

/// The threads that work on one line: the calling one, or all of them on a chunk each.
class Crew {
 public:
  Crew(index_t size, bool is_threaded)
      : size_(size), chunks_(is_threaded ? std::clamp<index_t>(size / smallest_task, 1, most_chunks) : 1) {}

  [[nodiscard]] index_t chunks() const { return chunks_; }

  /// Calls `function(chunk, begin, end)` for each chunk.
  template <class Function>
  void run(const Function& function) const {
    if (chunks_ == 1) return function(0, 0, size_);
    parallel_for(chunks_, size_, [&](index_t begin, index_t end) {
      for (index_t chunk = begin; chunk < end; ++chunk) {
        const math::Interval part = part_of(size_, chunks_, chunk);
        function(chunk, part.begin, part.end);
      }
    });
  }

 private:
  index_t size_;
  index_t chunks_;
};

/// The keys of one line's specified elements, in their order, with room to work. Each array can hold the whole line.
template <class Key>
struct KeyLine {
  Key* keys;
  Key* spare;
  index_t* positions;  ///< null unless asked for
  index_t* spare_positions;
  index_t size;
  bool is_lossy;     ///< some key stands for a NaN, or for a -0 that counts as +0
  bool is_threaded;  ///< the line has all threads to itself

  [[nodiscard]] Crew crew() const { return {size, is_threaded}; }
};

/// Calls `function(place, line)` for each line, where `place` is a tile of `lines.kept` with that line alone. Many
/// lines are shared among the threads, and a few long ones come one after another.
template <class Key>
void for_each_line(const detail::Lines& lines, const math::KeyCode<Key>& code, bool with_positions,
                   const std::function<void(const Tile&, KeyLine<Key>)>& function);

/// The key of `rank`, counted from 0, in linear time. It overwrites the line's spare keys, and `room`, which may be the
/// keys themselves.
template <class Key>
math::Selected<Key> select_rank(const KeyLine<Key>& line, index_t rank, Key* room);

/// Leaves the `k` smallest keys of a line that has positions, in their order. Ties go to the lower position.
template <class Key>
void keep_smallest(KeyLine<Key>& line, index_t k);

/// Sorts keys of so many `bytes`, stably and in linear time. They may end up in what was the spare room.
template <class Key>
void sort_keys(KeyLine<Key>& line, int bytes);

}  // namespace mt::cpu
