// Finding and counting bins. A table of the keys' leading bits leaves a step or two of a binary search for each
// element.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <mutex>
#include <vector>

#include "backend/bin_job.hpp"
#include "cpu/index/select_kernels.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/sort/key_lines.hpp"

namespace mt::cpu {
namespace {

using detail::BinJob;

constexpr index_t tile_size = tile_bytes / sizeof(index_t);

/// Enough cells to tell a hundred even bins of `float` apart, although keys grow as the logarithm of their values.
constexpr index_t usual_cells = 1 << 15;

/// Making a cell must cost much less than the elements that look it up.
constexpr index_t fewest_for_each_cell = 32;

/// The span of the limits is cut into *cells* of equal width. The search for a key starts at its cell's first limit.
class LimitSearch {
 public:
  explicit LimitSearch(const BinJob& job) : limits_(job.limits, job.limits + job.limit_count), least_(limits_[0]) {
    const index_t cells =
        std::clamp<index_t>(job.loop.size() / fewest_for_each_cell, 2, std::max(usual_cells, 2 * job.limit_count));
    span_ = limits_.back() - least_;
    shift_ = std::bit_width(span_ / static_cast<std::uint64_t>(cells));
    starts_.resize((span_ >> shift_) + 1);
    for (const std::uint64_t limit : limits_) ++starts_[(limit - least_) >> shift_];
    const auto fullest = static_cast<std::uint64_t>(*std::ranges::max_element(starts_));
    first_step_ = static_cast<index_t>(std::bit_floor(fullest));
    index_t before = 0;
    for (index_t& start : starts_) before += std::exchange(start, before);
    limits_.resize(limits_.size() + 2 * first_step_, math::last_key<std::uint64_t>);
  }

  /// Calls `function(i, passed)` with the number of limits that are below `keys[i]`.
  template <class Key, class Function>
  void for_each(const Key* keys, index_t size, const Function& function) const {
    first_step_ == 1 ? search<true>(keys, size, function) : search<false>(keys, size, function);
  }

 private:
  template <bool HasOneStep, class Key, class Function>
  void search(const Key* keys, index_t size, const Function& function) const {
    // Copies, since the compiler cannot tell that `function` leaves the members alone.
    const std::uint64_t* const limits = limits_.data();
    const index_t* const starts = starts_.data();
    const std::uint64_t least = least_;
    const std::uint64_t span = span_;
    const int shift = shift_;
    const index_t first_step = HasOneStep ? 1 : first_step_;
    for (index_t i = 0; i < size; ++i) {
      const std::uint64_t key = keys[i];
      index_t passed = starts[std::min(std::max(key, least) - least, span) >> shift];
      for (index_t step = first_step; step > 0; step /= 2) {
        passed += step & -static_cast<index_t>(limits[passed + step - 1] < key);
      }
      function(i, passed);
    }
  }

  std::vector<std::uint64_t> limits_;  ///< and after them, last keys as far as a search can reach
  std::vector<index_t> starts_;
  std::uint64_t least_;
  std::uint64_t span_;
  int shift_;
  index_t first_step_;
};

/// Calls `function(tile, keys, flags)` for the tiles from `begin` to `end`. It may overwrite the keys.
template <class Key, class Function>
void read_keys(const BinJob& job, const Tiling& tiles, index_t begin, index_t end, const Function& function) {
  const math::KeyCode<Key> code(job.data.dtype, math::Zeros::equal, false);
  Reader data(job.data, job.data.dtype);
  Reader mask(job.mask, DType::boolean);
  TileBuffer room;
  Key* const keys = reinterpret_cast<Key*>(room.bytes());
  for (index_t index = begin; index < end; ++index) {
    const Tile tile = tiles[index];
    const bool* flags = mask.read_flags(tile.region(BinJob::mask_operand));
    const Block block{.data = data.read(tile.region(BinJob::data_operand)),
                      .mask = flags,
                      .data_step = 0,
                      .mask_step = 0,
                      .rows = 1,
                      .columns = tile.size};
    key_kernels<Key>().encode(keys, 0, block, code);
    function(tile, keys, flags);
  }
}

template <class Key>
void write_labels(const BinJob& job, const LimitSearch& search, const Tiling& tiles) {
  const bool stream = is_worth_streaming(job.loop.size() * index_t{sizeof(index_t)});
  parallel_for(tiles.count(), job.loop.size(), [&](index_t begin, index_t end) {
    Writer labels_writer({reinterpret_cast<std::byte*>(job.labels), DType::int64}, DType::int64, stream);
    Writer mask_writer({reinterpret_cast<std::byte*>(job.labels_mask), DType::boolean}, DType::boolean, false);
    TileBuffer room;
    auto* const labels = reinterpret_cast<index_t*>(room.bytes());
    read_keys<Key>(job, tiles, begin, end, [&](const Tile& tile, const Key* keys, const bool* flags) {
      const Region region = tile.region(BinJob::out_operand);
      bool* const specified = reinterpret_cast<bool*>(mask_writer.open(region));
      const auto label = [=, first = job.first_bin, bins = job.bins](index_t i, index_t passed) {
        labels[i] = first + passed;
        specified[i] = flags[i] & (static_cast<std::uint64_t>(first + passed) < static_cast<std::uint64_t>(bins));
      };
      search.for_each(keys, tile.size, label);
      mask_writer.close(region);
      labels_writer.write(region, room.bytes());
    });
  });
}

template <class Key>
void count_labels(const BinJob& job, const LimitSearch& search, const Tiling& tiles) {
  // Each task has counts of its own, and so must have more elements than there are bins.
  const index_t size = job.loop.size();
  const index_t tasks = std::clamp<index_t>(size / (smallest_task + job.bins), 1, wanted_tasks);
  std::mutex mutex;
  parallel_for(tasks, size, [&](index_t first, index_t last) {
    std::vector<index_t> own(job.limit_count + 1);
    const index_t begin = part_of(tiles.count(), tasks, first).begin;
    const index_t end = part_of(tiles.count(), tasks, last - 1).end;
    read_keys<Key>(job, tiles, begin, end, [&](const Tile& tile, Key* keys, const bool* flags) {
      auto* const bytes = reinterpret_cast<std::byte*>(keys);
      const index_t values = kernels::compress(bytes, bytes, flags, tile.size, sizeof(Key));
      search.for_each(keys, values, [counts = own.data()](index_t /*i*/, index_t passed) { ++counts[passed]; });
    });
    const std::scoped_lock lock(mutex);
    for (index_t passed = 0; passed <= job.limit_count; ++passed) {
      if (job.is_bin(job.first_bin + passed)) job.counts[job.first_bin + passed] += own[passed];
    }
  });
}

template <class Key>
void find_bins(const BinJob& job) {
  const LimitSearch search(job);
  const Tiling tiles(job.loop, tile_size, transposed_axis(job.loop));
  job.counts != nullptr ? count_labels<Key>(job, search, tiles) : write_labels<Key>(job, search, tiles);
}

}  // namespace

void CpuBackend::bin(const BinJob& job) {
  size_of(job.data.dtype) == 8 ? find_bins<std::uint64_t>(job) : find_bins<std::uint32_t>(job);
}

}  // namespace mt::cpu
