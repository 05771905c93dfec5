// The mask of a matrix product, which is the boolean product of the operands' masks: output row `i` is the OR of those
// rows `k` of the right mask for which the left mask is true at `(i, k)`.
//
// Rows are packed as bits. The depth is taken in steps, and an output row leaves a step as soon as it has every column
// that the step's rows could give it. A row of padding is never looked at.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "cpu/linalg/panels.hpp"
#include "cpu/linalg/small_matmul.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/flag_bits.hpp"

namespace mt::cpu {
namespace {

using detail::MatmulJob;
using detail::Matrix;
using math::divide_up;

constexpr index_t word_bits = 64;

/// With scattered gaps, one step of this depth usually makes a whole block true, and the rest are skipped.
constexpr index_t step_depth = 64;
constexpr index_t block_columns = tile_bytes / step_depth;
constexpr index_t block_rows = tile_bytes / step_depth;

using Line = std::array<std::uint64_t, block_columns / word_bits>;

Line packed(const std::byte* flags, index_t size) {
  Line line{};
  for (index_t i = 0; i < size; i += 8) {
    std::uint64_t bytes = 0;
    size - i >= 8 ? std::memcpy(&bytes, flags + i, 8) : std::memcpy(&bytes, flags + i, size - i);
    line[i / word_bits] |= bits_from_flags(bytes) << (i % word_bits);
  }
  return line;
}

void unpack(std::byte* flags, const Line& line, index_t size) {
  if (line == Line{}) return static_cast<void>(std::memset(flags, 0, size));
  for (index_t i = 0; i < size; i += 8) {
    const std::uint64_t bytes = flags_from_bits(line[i / word_bits] >> (i % word_bits));
    size - i >= 8 ? std::memcpy(flags + i, &bytes, 8) : std::memcpy(flags + i, &bytes, size - i);
  }
}

void include(Line& line, const Line& other) {
  for (std::size_t i = 0; i < line.size(); ++i) line[i] |= other[i];
}

bool covers(const Line& line, const Line& other) {
  std::uint64_t missing = 0;
  for (std::size_t i = 0; i < line.size(); ++i) missing |= other[i] & ~line[i];
  return missing == 0;
}

Reader::Rows read_flags(Reader& reader, const Matrix& flags, index_t rows, index_t columns) {
  return reader.read_rows(Region(flags.offset).add_axis(rows, flags.row_step),
                          Region().add_axis(columns, flags.column_step));
}

void overlap_block(Line* found, Reader& left_reader, Reader& right_reader, const Matrix& left, const Matrix& right,
                   const Matrix& used_rows, index_t rows, index_t columns, index_t whole_depth) {
  Line every{};
  for (index_t i = 0; i < columns; i += word_bits)
    every[i / word_bits] = ~std::uint64_t{0} >> std::max<index_t>(i + word_bits - columns, 0);
  std::fill_n(found, rows, Line{});
  const bool* is_used = reinterpret_cast<const bool*>(used_rows.source.pointer);
  bool is_done = is_used != nullptr && coverage_of(used_rows, rows, 1) == Coverage::none;
  for (index_t first = 0; first < whole_depth && !is_done; first += step_depth) {
    const index_t depth = std::min(step_depth, whole_depth - first);
    Line lines[step_depth];
    Line available{};
    const Reader::Rows right_flags = read_flags(right_reader, right.from(first, 0), depth, columns);
    for (index_t k = 0; k < depth; ++k) {
      lines[k] = packed(right_flags.pointer + k * right_flags.step, columns);
      include(available, lines[k]);
    }
    const Reader::Rows left_flags = read_flags(left_reader, left.from(0, first), rows, depth);
    is_done = true;
    for (index_t row = 0; row < rows; ++row) {
      if (is_used != nullptr && !is_used[used_rows.place(row, 0)]) continue;
      Line line = found[row];
      if (!covers(line, available)) {
        for (std::uint64_t picks = packed(left_flags.pointer + row * left_flags.step, depth)[0];
             picks != 0 && !covers(line, available); picks &= picks - 1) {
          include(line, lines[std::countr_zero(picks)]);
        }
        found[row] = line;
      }
      is_done = is_done && covers(line, every);
    }
  }
}

}  // namespace

void CpuBackend::matmul_mask(const MatmulJob& job) {
  if (overlap_if_small(job)) return;
  const index_t row_blocks = divide_up(job.rows, block_rows);
  const index_t column_blocks = divide_up(job.columns, block_columns);
  parallel_for(job.batches.count * row_blocks * column_blocks, job.batches.count * job.rows * job.columns,
               [&](index_t begin, index_t end) {
                 Reader left(job.left.mask.first.source, DType::boolean);
                 Reader right(job.right.mask.first.source, DType::boolean);
                 Line found[block_rows];
                 for (index_t task = begin; task < end; ++task) {
                   const index_t column = task % column_blocks * block_columns;
                   const index_t row = task / column_blocks % row_blocks * block_rows;
                   const index_t batch = task / column_blocks / row_blocks;
                   const index_t rows = std::min(block_rows, job.rows - row);
                   const index_t columns = std::min(block_columns, job.columns - column);
                   overlap_block(found, left, right, job.left.mask.at(job.batches, batch).from(row, 0),
                                 job.right.mask.at(job.batches, batch).from(0, column),
                                 job.used_rows.at(job.batches, batch).from(row, 0), rows, columns, job.depth);
                   std::byte* out = job.out.pointer + (batch * job.rows + row) * job.columns + column;
                   for (index_t i = 0; i < rows; ++i) unpack(out + i * job.columns, found[i], columns);
                 }
               });
}

}  // namespace mt::cpu
