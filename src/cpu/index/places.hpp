// What gather and scatter share: cutting their three axes (see `backend/index_jobs.hpp`) into *boxes*, which are their
// tiles, and turning the indices of a box into *places*.
//
// A place is a checked index: a position along the indexed axis. With an extent of 5, the indices 3 and -1 have the
// places 3 and 4. An index that is a gap or out of range has no place, which is written as a negative number.
#pragma once

#include <atomic>
#include <cstdint>

#include "backend/index_jobs.hpp"
#include "cpu/runtime/staging.hpp"

namespace mt::cpu {

using detail::Lookup;
using detail::Triple;
using detail::Volume;

/// The most elements in a box that is read at once. Its indices, places and values share the first-level cache.
inline constexpr index_t box_capacity = tile_bytes / sizeof(index_t) / 2;

/// Where one index applies to a whole row of the inner axis, rows of at least this length are copied as a whole.
inline constexpr index_t shortest_copied_row = 16;

inline bool moves_dense_rows(const detail::ScatterJob& job) {
  return job.lookup.names_rows() && job.lookup.shape.inner >= shortest_copied_row && job.out_strides.inner == 1;
}

struct Box {
  Triple corner;
  Triple extents;

  [[nodiscard]] Region region(const Volume& volume) const;
};

/// A box, cut into smaller ones in row-major order.
class Boxes {
 public:
  Boxes(const Box& whole, const Triple& sides);

  /// Each of at most `capacity` elements, which follow one another in row-major order.
  static Boxes of_size(const Box& whole, index_t capacity);

  [[nodiscard]] index_t count() const { return counts_.size(); }
  [[nodiscard]] const Triple& sides() const { return sides_; }
  Box operator[](index_t index) const;

 private:
  Box whole_;
  Triple sides_;
  Triple counts_;
};

/// The places of a box's indices, each negative where there is none.
struct Places {
  const index_t* values;
  Triple extents;
  bool is_complete;         ///< none is negative
  std::uintptr_t upcoming;  ///< where the next box's indices are likely to be

  /// Calls `function(k, offset)` on the elements in order, where `offset` is that of the element's line from the first
  /// line of the box, given the steps between lines. Meanwhile it prefetches the next box's indices.
  template <class Function>
  [[gnu::always_inline]] void for_each(index_t outer_step, index_t inner_step, Function function) const {
    constexpr index_t in_cache_line = cache_line / sizeof(index_t);
    const Places own = *this;
    for (index_t outer = 0, k = 0; outer < own.extents.outer; ++outer) {
      const index_t start = outer * outer_step;
      if (own.extents.inner > 1) {
        for (index_t along = 0; along < own.extents.along; ++along) {
          for (index_t inner = 0; inner < own.extents.inner; ++inner) function(k++, start + inner * inner_step);
        }
        continue;
      }
      const index_t end = k + own.extents.along;
      for (; k + in_cache_line <= end; k += in_cache_line) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it may be past the plane, where a pointer must not go.
        __builtin_prefetch(reinterpret_cast<const void*>(own.upcoming + k * sizeof(index_t)));
#pragma GCC unroll 8
        for (index_t i = 0; i < in_cache_line; ++i) function(k + i, start);
      }
      for (; k < end; ++k) function(k, start);
    }
  }
};

/// Reads indices of any integer type and layout as places. Each thread has its own.
class PlaceReader {
 public:
  /// Sets `in_range` to false on meeting a specified index that is out of range.
  PlaceReader(const Lookup& lookup, std::atomic<bool>& in_range);

  /// Valid until the next read.
  Places read(const Box& box);
  index_t read(const Triple& position);

  /// Calls `move(places)`. Most indices are valid places as they stand, and `move` can check that for free while it
  /// waits for memory. So it may be given the raw indices, marked as complete, and must return false if one is not a
  /// valid place. It is then called again with checked places, as it is for all later boxes.
  template <class Move>
  void with_places(const Box& box, const Move& move) {
    is_optimistic_ = is_optimistic_ && move(unchecked(box));
    if (!is_optimistic_) move(read(box));
  }

 private:
  Places unchecked(const Box& box);

  const Lookup& lookup_;
  std::atomic<bool>& in_range_;
  Reader indices_;
  Reader mask_;
  bool is_optimistic_;  ///< there are no gaps, and so far no index has been negative or out of range
  index_t places_[box_capacity];
};

/// Copies `size` elements along the inner axis, from position `at` on.
void copy_row(std::byte* out, const Volume& volume, const Triple& at, index_t size, bool stream);

}  // namespace mt::cpu
