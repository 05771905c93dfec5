// Selecting among a line's keys and sorting them. Both take linear time on any long line.
#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>

#include "cpu/sort/key_lines.hpp"

namespace mt::cpu {
namespace {

using math::last_key;
using math::Selected;

/// Up to here, a network costs less than clearing and summing the counts of any radix sort.
constexpr index_t always_by_network = 48;

/// From this many keys on, choosing the pivot from a large sample pays for itself in passes saved.
constexpr index_t worth_large_sample = 16384;

constexpr int digit_values = 256;

/// A pivot whose rank is near `rank`, from an evenly spread sample. It errs towards the middle, so that the wanted key
/// is likely to be on the smaller side and the larger is dropped.
template <class Key>
Key guess(const Key* keys, index_t size, index_t rank) {
  if (size < worth_large_sample) {
    const Key a = keys[size / 6];
    const Key b = keys[size / 2];
    const Key c = keys[size - 1 - size / 6];
    const Key in_order[] = {std::min({a, b, c}), std::max(std::min(a, b), std::min(std::max(a, b), c)),
                            std::max({a, b, c})};
    return in_order[static_cast<int>(rank >= size / 5) + static_cast<int>(rank >= size - size / 5)];
  }
  constexpr index_t samples = 127;
  constexpr index_t margin = 4;
  Key sample[samples];
  for (index_t i = 0; i < samples; ++i) sample[i] = keys[size / samples * i + i];
  const index_t place = std::min(rank / (size / samples), samples - 1) + (rank < size / 2 ? margin : -margin);
  std::nth_element(sample, sample + place, sample + samples);
  return sample[place];
}

/// One partition step of quickselect. It counts the keys on each side of the pivot, chunk by chunk. Each thread then
/// knows where its chunk's keys go when one side is copied out.
template <class Key>
class Split {
 public:
  Split(const KeyLine<Key>& line, Key pivot) : line_(line), chunks_(line.chunks()), pivot_(pivot) {
    chunks_.for_each([&](index_t chunk, index_t begin, index_t end) {
      parts_[chunk] = key_kernels<Key>().count_around(line.keys + begin, end - begin, pivot);
    });
    for (index_t chunk = 0; chunk < chunks_.count(); ++chunk) {
      const PivotCounts<Key> part = std::exchange(parts_[chunk], total_);
      total_ = {total_.below + part.below, total_.above + part.above, std::min(total_.next, part.next)};
    }
  }

  [[nodiscard]] const PivotCounts<Key>& total() const { return total_; }

  // Each copies the keys that it keeps to the line's spare arrays, in order.
  void keep_below() const {
    keep(0, pivot_ - 1, [](const PivotCounts<Key>& before, index_t /*begin*/) { return before.below; });
  }
  void keep_above() const {
    keep(pivot_ + 1, last_key<Key>, [](const PivotCounts<Key>& before, index_t /*begin*/) { return before.above; });
  }
  void drop_above() const {
    keep(0, pivot_, [](const PivotCounts<Key>& before, index_t begin) { return begin - before.above; });
  }

 private:
  template <class Start>
  void keep(Key low, Key high, Start start_of) const {
    chunks_.for_each([&](index_t chunk, index_t begin, index_t end) {
      const index_t start = start_of(parts_[chunk], begin);
      const bool has_positions = line_.positions != nullptr;
      key_kernels<Key>().keep(line_.spare + start, has_positions ? line_.spare_positions + start : nullptr,
                              line_.keys + begin, has_positions ? line_.positions + begin : nullptr, end - begin, low,
                              high);
    });
  }

  KeyLine<Key> line_;
  LineChunks chunks_;
  Key pivot_;
  PivotCounts<Key> total_{0, 0, last_key<Key>};
  PivotCounts<Key> parts_[most_chunks];  ///< for each chunk, the counts of all the chunks before it
};

template <class Key>
void move_to_spare(KeyLine<Key>& line) {
  std::swap(line.keys, line.spare);
  std::swap(line.positions, line.spare_positions);
}

/// A network is not stable and moves no positions, so it sorts words that have a key's leading bits and then its place.
/// False if some keys differ only in the bits that were cut off: those are then still in their first order.
template <class Key>
bool sort_with_places(KeyLine<Key>& line) {
  auto* const words = reinterpret_cast<std::uint64_t*>(line.spare_positions);
  const index_t size = line.size;
  const Key* const keys = line.keys;
  const KeyRange<Key> range = key_kernels<Key>().range(keys, size);
  // The range leaves out the last key, which can stand just above it.
  const Key top = std::max<Key>(range.most, range.most + 1);
  const int unused_bits = std::countl_zero(std::uint64_t{top - range.least} | 1U);
  const std::uint64_t place_mask = std::bit_ceil(static_cast<std::uint64_t>(size)) - 1;
  for (index_t i = 0; i < size; ++i) {
    words[i] = (std::uint64_t{std::min(keys[i], top) - range.least} << unused_bits & ~place_mask) | i;
  }
  key_kernels<std::uint64_t>().sort_line(words, size);
  for (index_t i = 0; i < size; ++i) {
    const std::uint64_t place = words[i] & place_mask;
    line.spare[i] = keys[place];
    line.spare_positions[i] = line.positions[place];
  }
  move_to_spare(line);
  return std::is_sorted(line.keys, line.keys + size);
}

using DigitCounts = std::array<index_t, digit_values>;

template <class Key>
std::uint8_t digit_of(Key key, int digit) {
  return static_cast<std::uint8_t>(key >> (8 * digit));
}

/// Calls `function(i, keys)` on arrays of the keys from `begin` to `end`. Loads wait behind stores to computed
/// addresses, so loading several keys first takes a third off a sort that runs in the cache.
template <class Key, class Function>
void in_batches(const Key* keys, index_t begin, index_t end, const Function& function) {
  constexpr index_t batch = 8;
  index_t i = begin;
  for (; i + batch <= end; i += batch) {
    std::array<Key, batch> loaded;
    for (index_t j = 0; j < batch; ++j) loaded[j] = keys[i + j];
    function(i, loaded);
  }
  for (; i < end; ++i) function(i, std::array{keys[i]});
}

template <class Key, bool WithPositions>
void distribute(const KeyLine<Key> line, int digit, index_t* next_places, index_t begin, index_t end) {
  in_batches(line.keys, begin, end, [&]<std::size_t Size>(index_t i, std::array<Key, Size> keys) {
    index_t places[Size];
    for (std::size_t j = 0; j < Size; ++j) places[j] = next_places[digit_of(keys[j], digit)]++;
    for (std::size_t j = 0; j < Size; ++j) {
      if constexpr (WithPositions) line.spare_positions[places[j]] = line.positions[i + j];
      line.spare[places[j]] = keys[j];
    }
  });
}

/// One pass of a radix sort, given each chunk's count of each value of the digit.
template <class Key>
void sort_by_digit(KeyLine<Key>& line, int digit, DigitCounts* counts) {
  const LineChunks line_chunks = line.chunks();
  const index_t chunks = line_chunks.count();
  index_t like_first = 0;
  for (index_t chunk = 0; chunk < chunks; ++chunk) like_first += counts[chunk][digit_of(line.keys[0], digit)];
  if (like_first == line.size) return;
  index_t place = 0;
  if (chunks == 1) {
    for (index_t& count : counts[0]) place += std::exchange(count, place);
  } else {
    for (int value = 0; value < digit_values; ++value) {
      for (index_t chunk = 0; chunk < chunks; ++chunk) place += std::exchange(counts[chunk][value], place);
    }
  }
  const auto pass = line.positions != nullptr ? distribute<Key, true> : distribute<Key, false>;
  line_chunks.for_each(
      [&](index_t chunk, index_t begin, index_t end) { pass(line, digit, counts[chunk].data(), begin, end); });
  move_to_spare(line);
}

/// The counts of a whole line do not depend on its order, so one reading gives those of every digit.
template <class Key>
void radix_sort_counting_once(KeyLine<Key>& line, int bytes) {
  DigitCounts counts[sizeof(Key)] = {};
  in_batches(line.keys, 0, line.size, [&](index_t /*i*/, auto keys) {
    for (const Key key : keys) {
      for (int digit = 0; digit < static_cast<int>(sizeof(Key)); ++digit) ++counts[digit][digit_of(key, digit)];
    }
  });
  for (int digit = 0; digit < bytes; ++digit) sort_by_digit(line, digit, &counts[digit]);
}

/// How many of the low bytes of the keys are not the same in all. Labels and counts have few.
template <class Key>
int varying_bytes(const KeyLine<Key>& line) {
  std::atomic<Key> varying = 0;
  line.chunks().for_each([&, keys = line.keys](index_t /*chunk*/, index_t begin, index_t end) {
    Key own = 0;
    // Once the top byte varies, the other keys need not be read.
    for (index_t i = begin; i < end && std::countl_zero(own) >= 8; ++i) own |= keys[i] ^ keys[0];
    varying |= own;
  });
  return (std::bit_width(varying.load()) + 7) / 8;
}

/// Counts before each pass, as the counts of a chunk depend on the order.
template <class Key>
void radix_sort(KeyLine<Key>& line, int bytes) {
  const InScratch<std::array<DigitCounts, most_chunks>> room;
  DigitCounts* const counts = room->data();
  for (int digit = 0; digit < bytes; ++digit) {
    line.chunks().for_each([&, keys = line.keys](index_t chunk, index_t begin, index_t end) {
      DigitCounts own = {};
      in_batches(keys, begin, end, [&](index_t /*i*/, auto batch) {
        for (const Key key : batch) ++own[digit_of(key, digit)];
      });
      counts[chunk] = own;
    });
    sort_by_digit(line, digit, counts);
  }
}

/// Cuts the range of a sample of the keys into equal buckets. Keys beyond it join the first or the last.
template <class Key>
struct Buckets {
  /// Their counts fit the first-level cache.
  static constexpr index_t count = 2048;
  static constexpr index_t samples = 256;

  Key least = last_key<Key>;
  Key most = 0;
  int shift;

  explicit Buckets(const KeyLine<Key>& line) {
    for (index_t i = 0; i < samples; ++i) {
      const Key key = line.keys[line.size / samples * i];
      least = std::min(least, key);
      most = std::max(most, key);
    }
    shift = std::bit_width((most - least) / Key{count});
  }

  [[nodiscard]] Key of(Key key) const { return (std::min(std::max(key, least), most) - least) >> shift; }
};

}  // namespace

// Quickselect. A *poor* round, which drops less than an eighth of the keys, is followed by one whose pivot halves the
// range of their values. That can happen only once for each bit of a key, so the time is linear on any input.
template <class Key>
Selected<Key> select_rank(const KeyLine<Key>& line, index_t rank, Key* room) {
  KeyLine<Key> rest = line;
  rest.positions = nullptr;
  Key low = 0;
  Key high = last_key<Key>;
  Key ceiling = last_key<Key>;  // the smallest key that was dropped for being too large
  index_t below = 0;
  for (bool was_poor = false;;) {
    const index_t size = rest.size;
    const Key pivot = was_poor ? low + (high - low) / 2 : guess(rest.keys, size, rank - below);
    const Split<Key> split(rest, pivot);
    const PivotCounts<Key>& counts = split.total();
    const index_t through_pivot = below + size - counts.above;
    if (rank >= through_pivot) {
      split.keep_above();
      low = counts.next;
      below = through_pivot;
      rest.size = counts.above;
    } else if (rank < below + counts.below) {
      split.keep_below();
      high = pivot - 1;
      ceiling = counts.below + counts.above < size ? pivot : std::min(ceiling, counts.next);
      rest.size = counts.below;
    } else {
      return {pivot, rank + 1 < through_pivot ? pivot : std::min(ceiling, counts.next), below + counts.below};
    }
    rest.keys = rest.spare;
    rest.spare = rest.keys == room ? line.spare : room;
    was_poor = !was_poor && rest.size > size - size / 8;
  }
}

template <class Key>
void keep_around_ranks(KeyLine<Key>& line, std::span<index_t> ranks) {
  constexpr index_t width = Buckets<Key>::count;
  if (line.size < width) return;
  const Buckets<Key> buckets(line);
  const LineChunks chunks = line.chunks();
  std::vector<index_t> counts(chunks.count() * width);
  chunks.for_each([&](index_t chunk, index_t begin, index_t end) {
    in_batches(line.keys, begin, end, [buckets, own = &counts[chunk * width]](index_t /*i*/, auto keys) {
      for (Key& key : keys) key = buckets.of(key);
      for (const Key bucket : keys) ++own[bucket];
    });
  });

  // For each bucket, the keys up to its end; and below, how many of those are dropped.
  std::vector<index_t> through(counts.begin(), counts.begin() + width);
  for (index_t i = width; i < std::ssize(counts); ++i) through[i % width] += counts[i];
  std::partial_sum(through.begin(), through.end(), through.begin());
  const auto bucket_of = [&](index_t rank) { return std::ranges::upper_bound(through, rank) - through.begin(); };
  std::array<bool, width> is_kept = {};
  for (const index_t rank : ranks) is_kept[bucket_of(rank)] = true;
  std::vector<index_t> dropped(width);
  index_t starts[most_chunks + 1] = {};
  for (index_t bucket = 0, kept = 0; bucket < width; ++bucket) {
    for (index_t chunk = 0; is_kept[bucket] && chunk < chunks.count(); ++chunk) {
      starts[chunk + 1] += counts[chunk * width + bucket];
      kept += counts[chunk * width + bucket];
    }
    dropped[bucket] = through[bucket] - kept;
  }
  for (index_t& rank : ranks) rank -= dropped[bucket_of(rank)];
  std::partial_sum(starts, starts + chunks.count() + 1, starts);

  chunks.for_each([&, buckets](index_t chunk, index_t begin, index_t /*end*/) {
    // Every key is written, and the next overwrites it unless it is kept. The last write is that of a kept key.
    const Key* key = line.keys + begin;
    for (Key *out = line.spare + starts[chunk], *const stop = line.spare + starts[chunk + 1]; out != stop; ++key) {
      *out = *key;
      out += is_kept[buckets.of(*key)];
    }
  });
  line.size = starts[chunks.count()];
  move_to_spare(line);
}

template <class Key>
void keep_smallest(KeyLine<Key>& line, index_t k) {
  // The spare positions are not in use yet, and are at least as wide as keys.
  const Selected<Key> last = select_rank(line, k - 1, reinterpret_cast<Key*>(line.spare_positions));
  const Split<Key> split(line, last.key);
  split.drop_above();
  move_to_spare(line);
  index_t ties = k - last.below;
  for (index_t i = 0, used = 0; used < k; ++i) {
    if (line.keys[i] == last.key && ties-- <= 0) continue;
    line.keys[used] = line.keys[i];
    line.positions[used++] = line.positions[i];
  }
  line.size = k;
}

template <class Key>
void sort_keys(KeyLine<Key>& line, int bytes) {
  if (std::is_sorted(line.keys, line.keys + line.size)) return;
  // A radix sort makes a pass for each byte. A network that carries places needs wide lanes whatever the key.
  const KeyKernels<Key>& kernel = key_kernels<Key>();
  const bool widens = line.positions != nullptr && sizeof(Key) < sizeof(index_t);
  if (line.size <= std::max(kernel.network_keys_per_pass * bytes / (widens ? 10 : 1), always_by_network)) {
    if (line.positions == nullptr) return kernel.sort_line(line.keys, line.size);
    if (sort_with_places(line)) return;
  }
  if (sizeof(Key) == 8) bytes = varying_bytes(line);
  const bool counts_once = line.chunks().count() == 1 && 2 * bytes > static_cast<int>(sizeof(Key));
  counts_once ? radix_sort_counting_once(line, bytes) : radix_sort(line, bytes);
}

template Selected<std::uint32_t> select_rank(const KeyLine<std::uint32_t>&, index_t, std::uint32_t*);
template Selected<std::uint64_t> select_rank(const KeyLine<std::uint64_t>&, index_t, std::uint64_t*);
template void keep_around_ranks(KeyLine<std::uint32_t>&, std::span<index_t>);
template void keep_around_ranks(KeyLine<std::uint64_t>&, std::span<index_t>);
template void keep_smallest(KeyLine<std::uint32_t>&, index_t);
template void keep_smallest(KeyLine<std::uint64_t>&, index_t);
template void sort_keys(KeyLine<std::uint32_t>&, int);
template void sort_keys(KeyLine<std::uint64_t>&, int);

}  // namespace mt::cpu
