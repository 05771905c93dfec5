// The driver of quantiles. Short lines are sorted many at a time, one in each SIMD lane, and longer ones are selected
// from, each by itself. Every path is exact, so no result depends on which is taken.
#include <algorithm>
#include <vector>

#include "core/float_mode.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/sort/key_lines.hpp"

namespace mt::cpu {
namespace {

using detail::Lines;
using detail::QuantileJob;
using math::KeyCode;

/// The longest line for a sorting network, in bytes of keys: a tile's rows then still hold two of the widest vectors.
constexpr index_t longest_network_bytes = 512;

void write_results(const QuantileJob& job, index_t q_number, const Region& region, const double* results) {
  Writer(job.out_for(q_number), DType::float64, false).write(region, reinterpret_cast<const std::byte*>(results));
}

template <class Key>
void interpolate_one_by_one(double* results, double q, const KeyCode<Key> code, const ColumnTile<Key> tile) {
  const index_t step = tile.keys.step;
  for (index_t column = 0; column < tile.keys.columns; ++column) {
    const index_t count = tile.counts[column];
    results[column] = 0;
    if (count == 0) continue;
    const Key* keys = tile.keys.keys + column;
    const math::QuantilePlace place(code.is_nan(keys[(count - 1) * step]) ? 1 : q, count);
    results[column] = interpolate(code, keys[place.lower * step], keys[place.upper * step], place.fraction);
  }
}

template <class Key>
void interpolate_columns(const QuantileJob& job, const KeyCode<Key>& code, const Region& region,
                         const ColumnTile<Key>& tile) {
  const KeyKernels<Key>& kernel = key_kernels<Key>();
  const Block& block = tile.elements;
  double results[most_columns];
  const bool has_kernel = code.dtype == DType::float32 || code.dtype == DType::float64;
  const bool fits_registers = has_kernel && job.qs.size() == 1 && block.columns * code.bytes % widest_vector == 0 &&
                              block.rows >= fewest_rows_in_registers && block.rows <= most_rows_in_registers;
  if (fits_registers && kernel.quantiles_in_registers(results, block, tile.counts, job.qs[0], code)) {
    return write_results(job, 0, region, results);
  }
  tile.encode(code);
  kernel.sort_columns(tile.keys);
  for (index_t i = 0; i < std::ssize(job.qs); ++i) {
    const double q = job.qs[i];
    if (!has_kernel || fits_registers || !kernel.interpolate_columns(results, tile.keys, tile.counts, q, code)) {
      interpolate_one_by_one(results, q, code, tile);
    }
    write_results(job, i, region, results);
  }
}

template <class Key>
void quantiles_of_columns(const QuantileJob& job, const KeyCode<Key> code, const Tile& kept,
                          const ColumnTile<Key>& tile) {
  const Region region = kept.region(Lines::out_operand);
  interpolate_columns(job, code, region, tile);
  if (job.out_mask == nullptr) return;
  bool specified[most_columns];
  const auto least = static_cast<int>(std::min(job.min_count, longest_network_bytes));
  std::transform(tile.counts, tile.counts + kept.size, specified, [least](int count) { return count >= least; });
  Writer({reinterpret_cast<std::byte*>(job.out_mask), DType::boolean}, DType::boolean, false)
      .write(region, reinterpret_cast<const std::byte*>(specified));
}

/// Calls `write(i, result)` for each of the quantiles of a line that has values and no NaN.
template <class Key, class Write>
void quantiles_of_line(std::span<const double> qs, const KeyCode<Key>& code, KeyLine<Key> line, const Write& write) {
  const index_t size = line.size;
  if (qs.size() == 1) {
    const math::QuantilePlace place(qs[0], size);
    const math::Selected<Key> lower = select_rank(line, place.lower, line.keys);
    return write(0, interpolate(code, lower.key, place.upper > place.lower ? lower.next : lower.key, place.fraction));
  }
  std::vector<index_t> ranks;
  ranks.reserve(2 * qs.size());
  for (const double q : qs) {
    const math::QuantilePlace place(q, size);
    ranks.insert(ranks.end(), {place.lower, place.upper});
  }
  keep_around_ranks(line, ranks);
  sort_keys(line, code.bytes);
  for (index_t i = 0; i < std::ssize(qs); ++i) {
    const double fraction = math::QuantilePlace(qs[i], size).fraction;
    write(i, interpolate(code, line.keys[ranks[2 * i]], line.keys[ranks[2 * i + 1]], fraction));
  }
}

template <class Key>
void find_quantiles(const QuantileJob& job) {
  const KeyCode<Key> code(job.lines.data.dtype, math::Zeros::apart, false);
  if (job.lines.along.size() <= longest_network_bytes / index_t{sizeof(Key)}) {
    return for_each_column_tile<Key>(job.lines, code, [&](const Tile& kept, const ColumnTile<Key>& tile) {
      quantiles_of_columns(job, code, kept, tile);
    });
  }
  for_each_line<Key>(job.lines, code, false, [&](const Tile& place, const KeyLine<Key>& line) {
    const Region region = place.region(Lines::out_operand);
    const auto write = [&](index_t i, double result) { write_results(job, i, region, &result); };
    const bool is_specified = line.size >= job.min_count;
    if (job.out_mask != nullptr) job.out_mask[region.offset] = is_specified;
    if (is_specified && !line.is_lossy) return quantiles_of_line(job.qs, code, line, write);
    for (index_t i = 0; i < std::ssize(job.qs); ++i) write(i, is_specified ? code.value(code.nan_key()) : 0);
  });
}

}  // namespace

void CpuBackend::quantile(const QuantileJob& job) {
  const detail::NearestRounding nearest;
  size_of(job.lines.data.dtype) == 8 ? find_quantiles<std::uint64_t>(job) : find_quantiles<std::uint32_t>(job);
}

}  // namespace mt::cpu
