// Reading the lines of a tensor as keys, and selecting and sorting those. There are two layouts:
//
// - `for_each_column_tile` puts many short lines side by side, one in each SIMD lane. Gaps stay in, with the last key.
// - `for_each_line` gives one longer line at a time, as a dense array of the keys of its specified elements.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>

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
  KeyColumns<Key> keys;        ///< only room for them, until `encode`
  const std::uint8_t* counts;  ///< of each line's specified elements
  Block elements;
  Key* spare;  ///< working memory, as large as the keys

  void encode(const math::KeyCode<Key>& code) const { key_kernels<Key>().encode(keys.keys, keys.step, elements, code); }
};

/// Calls `function(kept, tile)` on several threads until all lines are done. `kept` is a tile of `lines.kept`, and
/// `tile` holds its lines. The keys of one line may take at most 512 bytes.
template <class Key>
void for_each_column_tile(const detail::Lines& lines, const math::KeyCode<Key>& code,
                          const std::function<void(const Tile&, const ColumnTile<Key>&)>& function);

inline constexpr index_t most_chunks = 32;

/// Cuts one line into chunks for the threads. Unless `is_threaded`, the calling thread takes it as a single chunk.
class LineChunks {
 public:
  LineChunks(index_t size, bool is_threaded)
      : size_(size), chunks_(is_threaded ? std::clamp<index_t>(size / smallest_task, 1, most_chunks) : 1) {}

  [[nodiscard]] index_t count() const { return chunks_; }

  /// Calls `function(chunk, begin, end)` for each chunk.
  template <class Function>
  void for_each(const Function& function) const {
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

/// The keys of one line's specified elements, in the line's order. The spare arrays are working memory, and each array
/// can hold the whole line.
template <class Key>
struct KeyLine {
  Key* keys;
  Key* spare;
  index_t* positions;  ///< where in the line each key came from; null unless asked for
  index_t* spare_positions;
  index_t size;
  bool is_lossy;     ///< some key has lost its element's bits: a NaN, or a -0 that shares the key of +0
  bool is_threaded;  ///< the line has all threads to itself

  [[nodiscard]] LineChunks chunks() const { return {size, is_threaded}; }
};

/// Calls `function(place, line)` for each line, where `place` is a tile of `lines.kept` with that line alone. Many
/// lines are shared among the threads. A few long ones come one after another on the calling thread, with `is_threaded`
/// set.
template <class Key>
void for_each_line(const detail::Lines& lines, const math::KeyCode<Key>& code, bool with_positions,
                   const std::function<void(const Tile&, KeyLine<Key>)>& function);

/// The key of `rank`, counted from 0, in linear time. It overwrites the line's spare keys, and `room`, which may be the
/// keys themselves.
template <class Key>
math::Selected<Key> select_rank(const KeyLine<Key>& line, index_t rank, Key* room);

/// Drops most of a long line's keys, but none that has one of `ranks`, and changes those to ranks among the rest. The
/// line must have no positions.
template <class Key>
void keep_around_ranks(KeyLine<Key>& line, std::span<index_t> ranks);

/// Drops all but the `k` smallest keys, which keep their order. The line must have positions; ties go to the lower one.
template <class Key>
void keep_smallest(KeyLine<Key>& line, index_t k);

/// Sorts keys of which only the low `bytes` bytes are used, stably, and in linear time if they are many. It may swap
/// the line's arrays with the spare ones.
template <class Key>
void sort_keys(KeyLine<Key>& line, int bytes);

}  // namespace mt::cpu
