// Merging two sorted sequences of keys with their positions. Here such a sequence is called a *run*, as usual in a
// merge sort; it has nothing to do with an aggregator's. Each thread finds its own part of a merge by bisection (the
// merge path method).
#pragma once

#include "cuda/sort/keys.cuh"

namespace mt::cuda {

inline constexpr int thread_levels = 3;
inline constexpr int thread_entries = 1 << thread_levels;
inline constexpr int tile_entries = thread_entries * block_threads;

/// A key and, as its `tag`, its position in the line. The tag breaks ties, which makes the sort stable. A gap has the
/// largest key and tag, and so comes after any value.
template <class Key>
struct alignas(2 * sizeof(Key)) Entry {
  static constexpr Key gap_tag = last_key<Key>;

  Key key;
  Key tag;

  MT_DEVICE static Entry gap() { return {last_key<Key>, gap_tag}; }
  MT_DEVICE bool operator<(const Entry& other) const {
    return key < other.key || (key == other.key && tag < other.tag);
  }
};

/// Shared memory for a tile, skewed so that threads which each take consecutive entries use different banks.
template <class Key>
struct EntryTile {
  Entry<Key> entries[tile_entries + block_threads];

  MT_DEVICE Entry<Key>& operator[](int i) { return entries[i + (i >> thread_levels)]; }
};

template <class Index>
MT_DEVICE Index at_most(index_t value, Index limit) {
  return static_cast<Index>(value < limit ? value : limit);
}

/// Two sorted runs that lie one after the other.
template <class Index>
struct Runs {
  Index start;
  Index first_size;
  Index second_size;

  /// The two runs from `start`. Each is `width` long, or shorter if the `left` entries that remain are too few.
  MT_DEVICE static Runs of_width(Index start, Index width, index_t left) {
    const Index first_size = at_most(left, width);
    return {start, first_size, at_most(left - first_size, width)};
  }

  /// How many of the first `merged` entries of their merge come from the first run.
  template <class Entries>
  MT_DEVICE Index split(Entries& entries, Index merged) const {
    Index low = merged > second_size ? merged - second_size : 0;
    Index high = at_most(merged, first_size);
    while (low < high) {
      const Index middle = (low + high) / 2;
      const bool takes_second = entries[start + first_size + merged - 1 - middle] < entries[start + middle];
      low = takes_second ? low : middle + 1;
      high = takes_second ? middle : high;
    }
    return low;
  }
};

/// The entries that follow the first `merged` in the merge of two runs, and gaps after its end.
template <class Key>
MT_DEVICE void merge_runs(Entry<Key> (&out)[thread_entries], EntryTile<Key>& tile, Runs<int> runs, int merged) {
  const int first_end = runs.start + runs.first_size;
  const int second_end = first_end + runs.second_size;
  const int taken = runs.split(tile, merged);
  int first = runs.start + taken;
  int second = first_end + merged - taken;
  const auto head = [&](int i, int end) { return i < end ? tile[i] : Entry<Key>::gap(); };
  Entry<Key> first_head = head(first, first_end);
  Entry<Key> second_head = head(second, second_end);
#pragma unroll
  for (Entry<Key>& entry : out) {
    const bool takes_second = second_head < first_head;
    entry = takes_second ? second_head : first_head;
    const Entry<Key> next = head(takes_second ? ++second : ++first, takes_second ? second_end : first_end);
    first_head = takes_second ? first_head : next;
    second_head = takes_second ? next : second_head;
  }
}

}  // namespace mt::cuda
