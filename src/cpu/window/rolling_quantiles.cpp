// The driver of rolling quantiles.
//
// A line is cut into *pieces*, each a few windows long, that overlap by a window. The values of a piece are sorted
// once, which gives each its rank. A window is then a `RankSet`, in which a step inserts and erases a rank and selects
// the quantile's. All of it is exact, so the results are those of a quantile of each window by itself.
#include <cstdint>
#include <cstring>

#include "core/float_mode.hpp"
#include "core/storage.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/sort/key_lines.hpp"
#include "cpu/window/rank_set.hpp"
#include "cpu/window/rolling.hpp"

namespace mt::cpu {
namespace {

using detail::RollingJob;

/// The length of a piece, in windows. A longer piece sorts fewer elements twice, but its windows are sparser sets.
constexpr index_t windows_in_piece = 4;

/// A radix sort clears and sums 1024 counts, however few the keys are.
constexpr index_t shortest_piece = 512;

/// Lines that lie side by side are read and written together, a cache line of floats at a time, unless their pieces
/// would have more elements than the second-level cache holds.
constexpr index_t most_lines = 16;
constexpr index_t most_elements = index_t{1} << 17;

/// Sorting and selecting take about as long as this many elements of a simple job.
constexpr index_t cost_of_element = 32;

constexpr index_t tile_elements = tile_bytes / sizeof(double);

/// `math::interpolate`, for two numbers below the `moderate_limit`.
double between(const double* numbers, index_t lower, index_t upper, double fraction) {
  const index_t exchange = (lower ^ upper) & -static_cast<index_t>(fraction >= 0.5);
  const double nearer = numbers[lower ^ exchange];
  return nearer - (nearer - numbers[upper ^ exchange]) * std::min(fraction, 1 - fraction);
}

template <class Key>
class PieceWorker {
 public:
  /// For up to `lines` lines at a time, and pieces of up to `windows` windows.
  PieceWorker(const RollingJob& job, index_t lines, index_t windows)
      : job_(job),
        code_(job.data.dtype, math::Zeros::apart, false),
        pitch_(round_up(job.span(windows), cache_line) + cache_line),
        data_(job.data, job.data.dtype),
        mask_(job.mask, DType::boolean),
        writer_(job.out, DType::float64, false),
        mask_writer_(mask_target(job), DType::boolean, false) {
    const index_t words = RankSet::words_for(pitch_);
    const index_t bytes = (2 * pitch_ + words + lines * windows) * index_t{sizeof(index_t)} +
                          (lines + 1) * pitch_ * index_t{sizeof(Key)} + lines * (pitch_ + windows);
    memory_ = allocate_bytes(job.call, detail::host_allocator(), bytes);
    positions_ = reinterpret_cast<index_t*>(memory_.pointer);
    words_ = reinterpret_cast<RankSet::Word*>(positions_ + 2 * pitch_);
    results_ = reinterpret_cast<double*>(words_ + words);
    spare_ = reinterpret_cast<Key*>(results_ + lines * windows);
    keys_ = spare_ + pitch_;
    flags_ = reinterpret_cast<bool*>(keys_ + lines * pitch_);
    result_flags_ = flags_ + lines * pitch_;
  }

  /// `count` windows of each of the `lines`, from window `first` on.
  void run(const Tile& lines, index_t first, index_t count) {
    const index_t span = job_.span(count);
    read(lines, first * job_.step, span);
    for (index_t line = 0; line < lines.size; ++line) slide(sorted(line, span), span, count, line, lines.size);
    const Region columns = lines.region(RollingJob::out_operand);
    for (index_t done = 0, most = tile_elements / lines.size; done < count; done += most) {
      const Region region = outputs_of(job_, first + done, std::min(most, count - done)).around(columns);
      writer_.write(region, reinterpret_cast<const std::byte*>(results_ + done * lines.size));
      if (job_.out_mask == nullptr) continue;
      mask_writer_.write(region, reinterpret_cast<const std::byte*>(result_flags_ + done * lines.size));
    }
  }

 private:
  /// Fills a row of keys and one of flags for each line.
  void read(const Tile& lines, index_t first, index_t span) {
    const Region data_lines = lines.region(RollingJob::data_operand);
    const Region mask_lines = lines.region(RollingJob::mask_operand);
    for (index_t done = 0; done < span;) {
      const index_t most = std::min(span - done, tile_elements / lines.size);
      const Region part = even_part(job_.along, RollingJob::data_operand, first + done, most);
      const Region mask_part = even_part(job_.along, RollingJob::mask_operand, first + done, most);
      const Block block =
          block_of(data_.read_rows(data_lines, part), mask_.read_rows(mask_lines, mask_part), lines.size, part.size);
      key_kernels<Key>().encode(keys_ + done, pitch_, block, code_);
      for (index_t line = 0; line < lines.size; ++line) {
        std::memcpy(flags_ + line * pitch_ + done, block.mask + line * block.mask_step, part.size);
      }
      done += part.size;
    }
  }

  /// The keys of a line's specified elements in order, with their positions.
  KeyLine<Key> sorted(index_t line, index_t span) {
    Key* const keys = keys_ + line * pitch_;
    index_t* const positions = positions_;
    const bool* const flags = flags_ + line * pitch_;
    index_t size = 0;
    for (index_t i = 0; i < span; ++i) {
      keys[size] = keys[i];
      positions[size] = i;
      size += static_cast<index_t>(flags[i]);
    }
    KeyLine<Key> values{.keys = keys,
                        .spare = spare_,
                        .positions = positions,
                        .spare_positions = positions + pitch_,
                        .size = size,
                        .is_lossy = false,
                        .is_threaded = false};
    sort_keys(values, code_.bytes);
    return values;
  }

  /// Writes the results of `count` windows to one of `columns` columns.
  void slide(const KeyLine<Key> values, index_t span, index_t count, index_t column, index_t columns) {
    RankSet window(words_, values.size);
    index_t* const ranks = values.spare_positions;
    std::fill_n(ranks, span, window.absent());
    for (index_t rank = 0; rank < values.size; ++rank) ranks[values.positions[rank]] = rank;
    // The positions are done with, and their memory takes the values in order.
    auto* const decoded = reinterpret_cast<std::byte*>(values.spare);
    key_kernels<Key>().decode(decoded, values.keys, values.size, code_);
    kernels::find_convert(DType::float64, code_.dtype)(reinterpret_cast<std::byte*>(values.positions), decoded,
                                                       values.size);
    const auto* const numbers = reinterpret_cast<const double*>(values.positions);
    // Copies, which the compiler need not load again after each store.
    const math::KeyCode<Key> code = code_;
    const index_t length = job_.length;
    const index_t step = job_.step;
    const index_t min_count = job_.min_count;
    const double q = job_.q.value_or(0);
    double* result = results_ + column;
    bool* flag = result_flags_ + column;
    index_t first_nan = values.size;
    while (first_nan > 0 && code.is_nan(values.keys[first_nan - 1])) --first_nan;
    const bool are_moderate =
        first_nan > 0 && numbers[0] > -code.moderate_limit() && numbers[first_nan - 1] < code.moderate_limit();

    for (index_t i = 0; i < length; ++i) window.insert(ranks[i]);
    for (index_t start = 0;; result += columns, flag += columns) {
      *flag = window.size() >= min_count;
      if (window.size() < min_count) {
        *result = 0;
      } else if (first_nan < values.size && window.next(first_nan) < values.size) {
        *result = code.value(code.nan_key());
      } else {
        const math::QuantilePlace place(q, window.size());
        const index_t lower = window.select(place.lower);
        const index_t upper = window.next(lower + (place.upper - place.lower));
        *result = are_moderate ? between(numbers, lower, upper, place.fraction)
                               : interpolate(code, values.keys[lower], values.keys[upper], place.fraction);
      }
      if (--count == 0) return;
      for (const index_t end = start + step; start < end; ++start) {
        window.erase(ranks[start]);
        window.insert(ranks[start + length]);
      }
    }
  }

  const RollingJob& job_;
  math::KeyCode<Key> code_;
  index_t pitch_;  ///< from one line's keys to the next's
  Reader data_;
  Reader mask_;
  Writer writer_;
  Writer mask_writer_;
  detail::Memory memory_;
  index_t* positions_;  ///< two arrays
  RankSet::Word* words_;
  double* results_;  ///< a row for each window, with a column for each line
  Key* spare_;
  Key* keys_;
  bool* flags_;
  bool* result_flags_;
};

template <class Key>
void roll_keys(const RollingJob& job) {
  const index_t longest = std::max(windows_in_piece * job.length, shortest_piece);
  const index_t pieces = math::divide_up(job.windows, (longest - job.length) / job.step + 1);
  const index_t windows = math::divide_up(job.windows, pieces);
  const bool lie_side_by_side = detail::spacing(job.lines.inner_stride(RollingJob::data_operand)) <
                                detail::spacing(job.along.inner_stride(RollingJob::data_operand));
  const Tiling groups(job.lines,
                      lie_side_by_side ? std::clamp<index_t>(most_elements / job.span(windows), 1, most_lines) : 1);
  const index_t elements = std::min(job.lines.size() * job.span(job.windows), index_t{1} << 56) * cost_of_element;
  parallel_for(pieces * groups.count(), elements, [&](index_t begin, index_t end) {
    PieceWorker<Key> worker(job, groups.full_size(), windows);
    for (index_t task = begin; task < end; ++task) {
      const math::Interval piece = part_of(job.windows, pieces, task / groups.count());
      worker.run(groups[task % groups.count()], piece.begin, piece.size());
    }
  });
}

}  // namespace

void roll_quantiles(const RollingJob& job) {
  const detail::NearestRounding nearest;
  size_of(job.data.dtype) == 8 ? roll_keys<std::uint64_t>(job) : roll_keys<std::uint32_t>(job);
}

}  // namespace mt::cpu
