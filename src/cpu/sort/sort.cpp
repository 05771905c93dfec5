// The driver of sorting. Short lines are ordered many at a time, one in each SIMD lane, and longer ones each by
// itself. Every path is exact, so no result depends on which is taken.
#include <algorithm>
#include <cstring>

#include "cpu/runtime/backend.hpp"
#include "cpu/sort/key_lines.hpp"

namespace mt::cpu {
namespace {

using detail::Lines;
using detail::SortJob;
using math::KeyCode;

/// Ranking compares every pair, which beyond this costs more than sorting each line by itself.
constexpr index_t longest_ranked = 64;

/// That comes sooner, in bytes of keys, for a line that lies in order in memory and needs no positions.
constexpr index_t longest_plain_ranked_bytes = 128;

template <class Key>
void write_columns(const SortJob& job, const KeyCode<Key> code, const Tile& kept, const ColumnTile<Key> tile) {
  tile.encode(code);
  key_kernels<Key>().rank_columns(tile.spare, tile.keys);
  const index_t k = job.k;
  const index_t start = kept.position() * k;
  for (index_t column = 0; column < kept.size; ++column) {
    std::uint8_t rows[longest_ranked];
    for (index_t row = 0; row < tile.keys.rows; ++row) {
      rows[tile.spare[row * tile.keys.step + column]] = static_cast<std::uint8_t>(row);
    }
    const index_t first = start + column * k;
    const index_t count = tile.counts[column];
    if (std::byte* values = job.values) {
      for (index_t i = 0; i < k; ++i) {
        const Key bits = code.load(tile.elements.data, rows[i] * tile.elements.data_step + column);
        code.store(values, first + i, bits & (Key{0} - static_cast<Key>(i < count)));
      }
    }
    if (job.positions != nullptr) std::copy_n(rows, k, job.positions + first);
    if (bool* flags = job.out_mask) {
      for (index_t i = 0; i < k; ++i) flags[first + i] = i < count;
    }
  }
}

/// One line of the input, element by element.
template <class Key>
struct Original {
  const Lines& lines;
  const KeyCode<Key>& code;
  index_t data_offset;
  index_t mask_offset;

  [[nodiscard]] Key bits(index_t position) const {
    if (lines.data.pointer == nullptr) return static_cast<Key>(lines.data.constant) & code.ones;
    return code.load(lines.data.pointer, data_offset + position * lines.along.inner_stride(Lines::data_operand));
  }

  [[nodiscard]] bool is_specified(index_t position) const {
    const auto* flags = reinterpret_cast<const bool*>(lines.mask.pointer);
    return flags == nullptr || flags[mask_offset + position * lines.along.inner_stride(Lines::mask_operand)];
  }
};

/// -0 and +0 share a key, as do all NaNs, so decoding loses their signs and payloads. This copies them back from the
/// input: the sort is stable, so they are in the same order there.
template <class Key>
void restore_bits(std::byte* values, const KeyLine<Key>& sorted, const Original<Key>& input) {
  const KeyCode<Key> code = input.code;
  const auto first_with = [&](Key key) { return std::lower_bound(sorted.keys, sorted.keys + sorted.size, key); };
  index_t next_zero = first_with(code.zero_key()) - sorted.keys;
  index_t next_nan = first_with(code.nan_key()) - sorted.keys;
  const index_t length = input.lines.along.size();
  for (index_t position = 0; position < length; ++position) {
    const Key bits = input.bits(position);
    const Key magnitude = bits & (code.sign - 1);
    if ((magnitude != 0 && magnitude <= code.infinity) || !input.is_specified(position)) continue;
    const index_t place = magnitude == 0 ? next_zero++ : next_nan++;
    if (place < sorted.size) code.store(values, place, bits);
  }
}

template <class Key>
void write_line(const SortJob& job, const KeyCode<Key>& code, const Tile& place, const KeyLine<Key>& line) {
  const index_t first = place.position() * job.k;
  LineChunks(job.k, line.is_threaded).for_each([&](index_t /*chunk*/, index_t begin, index_t end) {
    const index_t values = std::clamp(line.size, begin, end) - begin;
    const index_t gaps = end - begin - values;
    if (job.values != nullptr) {
      std::byte* out = job.values + (first + begin) * code.bytes;
      key_kernels<Key>().decode(out, line.keys + begin, values, code);
      std::memset(out + values * code.bytes, 0, gaps * code.bytes);
    }
    if (job.positions != nullptr) {
      std::fill_n(std::copy_n(line.positions + begin, values, job.positions + first + begin), gaps, 0);
    }
    if (job.out_mask != nullptr) std::fill_n(std::fill_n(job.out_mask + first + begin, values, true), gaps, false);
  });
  if (job.values == nullptr || !line.is_lossy) return;
  restore_bits<Key>(
      job.values + first * code.bytes, line,
      {job.lines, code, place.region(Lines::data_operand).offset, place.region(Lines::mask_operand).offset});
}

template <class Key>
void sort_lines(const SortJob& job) {
  const KeyCode<Key> code(job.lines.data.dtype, math::Zeros::equal, job.descending);
  const index_t length = job.lines.along.size();
  const bool with_positions = job.positions != nullptr || job.k < length;
  const bool is_plain = !with_positions && job.lines.along.inner_stride(Lines::data_operand) == 1;
  if (length <= (is_plain ? longest_plain_ranked_bytes / index_t{sizeof(Key)} : longest_ranked)) {
    return for_each_column_tile<Key>(
        job.lines, code, [&](const Tile& kept, const ColumnTile<Key>& tile) { write_columns(job, code, kept, tile); });
  }
  for_each_line<Key>(job.lines, code, with_positions, [&](const Tile& place, KeyLine<Key> line) {
    if (job.k < line.size) keep_smallest(line, job.k);
    sort_keys(line, code.bytes);
    write_line(job, code, place, line);
  });
}

}  // namespace

void CpuBackend::sort(const SortJob& job) {
  size_of(job.lines.data.dtype) == 8 ? sort_lines<std::uint64_t>(job) : sort_lines<std::uint32_t>(job);
}

}  // namespace mt::cpu
