// The selection of keep_top_p and keep_top_k. A line's *nucleus* is the fewest largest elements whose *mass* reaches a
// wanted total. An element's mass is its probability as an integer, or 1 for keep_top_k (see `NucleusJob`).
//
// The line is not sorted. A histogram of mass over the range of the keys shows which bin holds the last element of the
// nucleus, and only that bin's elements go on to the next round. Each round narrows the range 256 times, so no input
// takes long.
#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <utility>

#include "backend/nucleus_job.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/sort/key_lines.hpp"

namespace mt::cpu {
namespace {

using detail::NucleusJob;

constexpr int digit_bits = 8;

/// Up to this many candidates, sorting is faster than clearing and reading a histogram.
constexpr std::size_t most_sorted = 32;

template <class Key>
struct Candidate {
  Key key;
  index_t position;
  std::uint64_t mass;
};

/// The mass of some keys, in bins that divide their range.
template <class Key>
class Histogram {
 public:
  Histogram(Key least, Key most)
      : least_(least), shift_(std::max(static_cast<int>(std::bit_width(most - least)) - digit_bits, 0)) {}

  /// Clamped, because the last key, which gaps have, may lie past the range.
  [[nodiscard]] Key bin_of(Key key) const { return std::min<Key>((key - least_) >> shift_, last_bin); }

  void find_bins(std::uint8_t* bins, const Key* keys, index_t size) const {
    key_kernels<Key>().digits(bins, keys, size, least_, shift_);
  }

  /// Neighbours go to different copies of the bins, so that equal keys do not wait for each other's sums.
  void add(index_t position, Key bin, std::uint64_t mass) { bins_[position & 1][bin] += mass; }

  [[nodiscard]] std::uint64_t total() const {
    std::uint64_t total = 0;
    for (Key bin = 0; bin <= last_bin; ++bin) total += mass_of(bin);
    return total;
  }

  /// The bin in which the cumulative mass reaches `wanted`. Subtracts the mass of the earlier bins from `wanted`.
  Key reach(std::uint64_t& wanted) const {
    Key bin = 0;
    while (mass_of(bin) < wanted) wanted -= mass_of(bin++);
    return bin;
  }

 private:
  static constexpr Key last_bin = (1 << digit_bits) - 1;

  [[nodiscard]] std::uint64_t mass_of(Key bin) const { return bins_[0][bin] + bins_[1][bin]; }

  Key least_;
  int shift_;
  std::uint64_t bins_[2][last_bin + 1] = {};
};

/// The candidate at which the cumulative mass, in the order of keys, reaches `wanted`. The candidates must be given in
/// the order of their positions.
template <class Key>
detail::NucleusEnd<Key> end_among(std::span<Candidate<Key>> candidates, std::uint64_t wanted) {
  while (candidates.size() > most_sorted) {
    const auto ends = std::ranges::minmax(candidates, {}, &Candidate<Key>::key);
    if (ends.min.key == ends.max.key) break;
    Histogram<Key> histogram(ends.min.key, ends.max.key);
    for (const Candidate<Key>& each : candidates) histogram.add(each.position, histogram.bin_of(each.key), each.mass);
    const Key bin = histogram.reach(wanted);
    std::size_t kept = 0;
    for (const Candidate<Key> each : candidates) {
      candidates[kept] = each;
      kept += histogram.bin_of(each.key) == bin ? 1 : 0;
    }
    candidates = candidates.first(kept);
  }
  if (candidates.size() <= most_sorted) {
    std::ranges::sort(candidates, {}, [](const Candidate<Key>& each) { return std::pair(each.key, each.position); });
  }
  std::size_t last = 0;
  while (candidates[last].mass < wanted) wanted -= candidates[last++].mass;
  return {candidates[last].key, candidates[last].position};
}

/// Finds the last element of a line's nucleus. The first round drops nearly all the keys, so it reads them in place and
/// makes candidates only of those that are left.
template <class Key>
detail::NucleusEnd<Key> find_end(const NucleusJob job, index_t first, const Key* keys, std::uint8_t* bins,
                                 Candidate<Key>* room) {
  const index_t length = job.length;
  std::uint64_t total = 0;
  if (std::cmp_less_equal(length, most_sorted)) {
    for (index_t i = 0; i < length; total += room[i++].mass) room[i] = {keys[i], i, job.mass(first + i)};
    return total == 0 ? detail::NucleusEnd<Key>::of_all(length)
                      : end_among<Key>({room, room + length}, job.wanted(total));
  }
  const auto [least, most] = key_kernels<Key>().range(keys, length);
  Histogram<Key> histogram(least, most);
  histogram.find_bins(bins, keys, length);
#pragma GCC unroll 4
  for (index_t i = 0; i < length; ++i) histogram.add(i, bins[i], job.mass(first + i));
  total = histogram.total();
  if (total == 0) return detail::NucleusEnd<Key>::of_all(length);
  std::uint64_t wanted = job.wanted(total);
  const Key bin = histogram.reach(wanted);
  std::size_t count = 0;
  for (index_t i = 0; const void* next = std::memchr(bins + i, static_cast<int>(bin), length - i); ++i) {
    i = static_cast<const std::uint8_t*>(next) - bins;
    room[count++] = {keys[i], i, job.mass(first + i)};
  }
  return end_among<Key>({room, count}, wanted);
}

/// `keys` has room for twice the line.
template <class Key>
void flag_line(const NucleusJob& job, index_t line, const math::KeyCode<Key>& code, Key* keys, Candidate<Key>* room) {
  const index_t length = job.length;
  const index_t first = line * length;
  bool* const out = job.out + first;
  job.mask == nullptr ? std::fill_n(out, length, true) : std::copy_n(job.mask + first, length, out);
  const Block block{.data = job.data.pointer + first * code.bytes,
                    .mask = out,
                    .data_step = 0,
                    .mask_step = 0,
                    .rows = 1,
                    .columns = length};
  key_kernels<Key>().encode(keys, 0, block, code);
  const detail::NucleusEnd<Key> end = find_end(job, first, keys, reinterpret_cast<std::uint8_t*>(keys + length), room);
  const index_t ties = std::min(end.position + 1, length);
  auto* const flags = reinterpret_cast<std::uint8_t*>(out);
#pragma omp simd
  for (index_t i = 0; i < ties; ++i) flags[i] &= keys[i] <= end.key ? 1 : 0;
#pragma omp simd
  for (index_t i = ties; i < length; ++i) flags[i] &= keys[i] < end.key ? 1 : 0;
}

template <class Key>
void flag_lines(const NucleusJob& job) {
  const math::KeyCode<Key> code(job.data.dtype, math::Zeros::equal, true);
  const index_t shares = std::min<index_t>(job.lines, thread_limit());
  // Padded, so that no two threads write to the same cache line.
  const index_t pitch = job.length + widest_vector;
  const detail::Memory room =
      allocate_bytes(job.call, detail::host_allocator(), shares * pitch * sizeof(Candidate<Key>));
  const detail::Memory keys = allocate_bytes(job.call, detail::host_allocator(), shares * 2 * pitch * sizeof(Key));
  parallel_for(shares, job.lines * job.length, [&](index_t begin, index_t end) {
    for (index_t line = job.lines * begin / shares; line < job.lines * end / shares; ++line) {
      flag_line(job, line, code, reinterpret_cast<Key*>(keys.pointer) + begin * 2 * pitch,
                reinterpret_cast<Candidate<Key>*>(room.pointer) + begin * pitch);
    }
  });
}

}  // namespace

void CpuBackend::nucleus(const NucleusJob& job) {
  size_of(job.data.dtype) == 8 ? flag_lines<std::uint64_t>(job) : flag_lines<std::uint32_t>(job);
}

}  // namespace mt::cpu
