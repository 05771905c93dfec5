#include "cpu/linalg/panels.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "math/interval.hpp"

namespace mt::cpu {
namespace {

using detail::MaskedMatrix;
using detail::Matrix;

/// How many elements of the widest type a `Reader` can hold.
constexpr index_t piece_size = tile_bytes / sizeof(double);

/// The width of a piece of a strided matrix, which leaves it deep enough to use whole cache lines.
constexpr index_t strided_columns = 64;

Reader::Rows read_piece(Reader& reader, const Matrix& plane, index_t rows, index_t columns) {
  return reader.read_rows(Region(plane.offset).add_axis(rows, plane.row_step),
                          Region().add_axis(columns, plane.column_step));
}

Coverage line_coverage(const bool* flags, index_t size, index_t step) {
  if (step == 1) return kernels::coverage(flags, size);
  for (index_t i = 1; i < size; ++i) {
    if (flags[i * step] != flags[0]) return Coverage::mixed;
  }
  return flags[0] ? Coverage::all : Coverage::none;
}

}  // namespace

Coverage coverage_of(const Matrix& flags, index_t rows, index_t columns) {
  if (flags.source.pointer == nullptr) return flags.source.constant != 0 ? Coverage::all : Coverage::none;
  if (flags.row_step == 0) rows = 1;
  if (flags.column_step == 0) columns = 1;
  Matrix lines = flags;
  if (columns == 1 || (rows > 1 && flags.row_step == 1)) {
    lines = flags.transposed();
    std::swap(rows, columns);
  }
  const bool* first = reinterpret_cast<const bool*>(lines.source.pointer) + lines.offset;
  const Coverage coverage = line_coverage(first, columns, lines.column_step);
  for (index_t row = 1; row < rows && coverage != Coverage::mixed; ++row) {
    if (line_coverage(first + row * lines.row_step, columns, lines.column_step) != coverage) return Coverage::mixed;
  }
  return coverage;
}

index_t rows_before_padding(const Matrix& flags, index_t rows, index_t columns) {
  // The answer is from `least` to `rows`. The last row is tried first, as there is usually no padding.
  for (index_t least = 0, tried = rows - 1; least < rows; tried = least + (rows - least) / 2) {
    if (coverage_of(flags.from(tried, 0), rows - tried, columns) == Coverage::none) {
      rows = tried;
    } else {
      least = tried + 1;
    }
  }
  return rows;
}

PanelReader::PanelReader(const detail::MaskedMatrices& operand, DType as)
    : mark_(kernels::find_mark(as)),
      element_bytes_(size_of(as)),
      has_type_(operand.data.first.source.pointer != nullptr && has_same_bits(as, operand.data.first.source.dtype)),
      data_(operand.data.first.source, as),
      mask_(operand.mask.first.source, DType::boolean) {}

bool PanelReader::lies_dense(const Matrix& data, index_t columns) const {
  return has_type_ && (data.column_step == 1 || columns == 1);
}

/// Whether a kernel can read the matrix where it lies.
bool PanelReader::is_direct(const MaskedMatrix& matrix, index_t columns, bool has_gaps) const {
  return lies_dense(matrix.data, columns) && (!has_gaps || matrix.mask.column_step == 1);
}

void PanelReader::fill_with_gaps(std::byte* out, index_t out_step, index_t rows, index_t columns) const {
  if (columns > 0) {
    mark_.rows({.out = out,
                .out_step = out_step,
                .data = nullptr,
                .data_step = 0,
                .flags = nullptr,
                .flag_step = 0,
                .rows = rows,
                .columns = columns});
  }
}

MatrixPanel PanelReader::copy(std::byte* out, index_t out_step, const MaskedMatrix& matrix, index_t rows,
                              index_t columns) {
  return copy(out, out_step, matrix, rows, columns, coverage_of(matrix.mask, rows, columns));
}

MatrixPanel PanelReader::read(std::byte* out, index_t out_step, const MaskedMatrix& matrix, index_t rows,
                              index_t columns) {
  const Coverage coverage = coverage_of(matrix.mask, rows, columns);
  if (coverage != Coverage::all || !lies_dense(matrix.data, columns)) {
    return copy(out, out_step, matrix, rows, columns, coverage);
  }
  return {.pointer = matrix.data.source.pointer + matrix.data.offset * element_bytes_,
          .step = matrix.data.row_step,
          .is_marked = false};
}

MatrixPanel PanelReader::copy(std::byte* out, index_t out_step, const MaskedMatrix& matrix, index_t rows,
                              index_t columns, Coverage coverage) {
  if (coverage == Coverage::none) {
    fill_with_gaps(out, out_step, rows, columns);
    return {.pointer = out, .step = out_step, .is_marked = true};
  }
  const bool has_gaps = coverage == Coverage::mixed;
  const bool is_transposed = matrix.data.row_step == 1 && matrix.data.column_step != 1 && rows >= mark_.lanes;
  is_transposed ? copy_transposed(out, out_step, matrix, rows, columns, has_gaps)
                : copy_pieces(out, out_step, matrix, rows, columns, has_gaps);
  return {out, out_step, has_gaps};
}

void PanelReader::copy_pieces(std::byte* out, index_t out_step, const MaskedMatrix& matrix, index_t rows,
                              index_t columns, bool has_gaps) {
  const bool is_one_piece = is_direct(matrix, columns, has_gaps);
  const index_t piece_columns =
      is_one_piece ? columns : std::min(columns, matrix.data.column_step == 1 ? piece_size : strided_columns);
  const index_t piece_rows = is_one_piece ? rows : piece_size / piece_columns;
  for (index_t row = 0; row < rows; row += piece_rows) {
    for (index_t column = 0; column < columns; column += piece_columns) {
      const index_t height = std::min(piece_rows, rows - row);
      const index_t width = std::min(piece_columns, columns - column);
      const MaskedMatrix piece = matrix.from(row, column);
      const Reader::Rows data = read_piece(data_, piece.data, height, width);
      const Reader::Rows flags = has_gaps ? read_piece(mask_, piece.mask, height, width) : Reader::Rows{};
      mark_.rows({out + (row * out_step + column) * element_bytes_, out_step, data.pointer, data.step,
                  reinterpret_cast<const bool*>(flags.pointer), flags.step, height, width});
    }
  }
}

/// Reads the matrix in the order of its memory, and leaves the transposing to the kernel.
void PanelReader::copy_transposed(std::byte* out, index_t out_step, const MaskedMatrix& matrix, index_t rows,
                                  index_t columns, bool has_gaps) {
  const bool is_one_piece = is_direct(matrix.transposed(), rows, has_gaps);
  const index_t piece_columns = is_one_piece ? columns : mark_.lanes;
  const index_t parts = is_one_piece ? 1 : math::divide_up(rows, piece_size / piece_columns);
  for (index_t column = 0; column < columns; column += piece_columns) {
    for (index_t part = 0; part < parts; ++part) {
      const auto [row, end] = math::part_of(rows, parts, part);
      const index_t width = std::min(piece_columns, columns - column);
      const MaskedMatrix piece = matrix.from(row, column).transposed();
      const Reader::Rows data = read_piece(data_, piece.data, width, end - row);
      const Reader::Rows flags = has_gaps ? read_piece(mask_, piece.mask, width, end - row) : Reader::Rows{};
      mark_.transposed({out + (row * out_step + column) * element_bytes_, out_step, data.pointer, data.step,
                        reinterpret_cast<const bool*>(flags.pointer), flags.step, end - row, width});
    }
  }
}

MatrixPanel PanelReader::copy_picked(std::byte* out, index_t out_step, const MaskedMatrix& matrix,
                                     std::span<const index_t> picks, index_t columns) {
  const index_t rows = std::ssize(picks);
  const bool has_gaps = matrix.mask.column_step != 0;
  if (is_direct(matrix, columns, has_gaps)) {
    mark_.rows(
        {.out = out,
         .out_step = out_step,
         .data = matrix.data.source.pointer + matrix.data.offset * element_bytes_,
         .data_step = matrix.data.row_step,
         .flags = has_gaps ? reinterpret_cast<const bool*>(matrix.mask.source.pointer) + matrix.mask.offset : nullptr,
         .flag_step = matrix.mask.row_step,
         .rows = rows,
         .columns = columns,
         .picks = picks.data()});
    return {out, out_step, has_gaps};
  }
  for (index_t row = 0, count = 0; row < rows; row += count) {
    count = adjacent_count(picks.subspan(row));
    copy(out + row * out_step * element_bytes_, out_step, matrix.from(picks[row] - picks[0], 0), count, columns);
  }
  return {out, out_step, has_gaps};
}

index_t adjacent_count(std::span<const index_t> numbers) {
  index_t count = 1;
  while (count < std::ssize(numbers) && numbers[count] == numbers[0] + count) ++count;
  return count;
}

void clear_bytes(std::byte* out, index_t bytes, bool stream) {
  if (!stream) return static_cast<void>(std::memset(out, 0, bytes));
  for (index_t done = 0; done < bytes; done += tile_bytes)
    copy_bytes(out + done, zero_tile, std::min(tile_bytes, bytes - done), true);
}

void write_line(detail::Target out, index_t offset, const std::byte* line, DType from, index_t size) {
  std::byte* place = out.pointer + offset * size_of(out.dtype);
  if (!has_same_bits(out.dtype, from)) return kernels::find_convert(out.dtype, from)(place, line, size);
  std::memcpy(place, line, size * size_of(from));
}

}  // namespace mt::cpu
