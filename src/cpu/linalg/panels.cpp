#include "cpu/linalg/panels.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace mt::cpu {
namespace {

using detail::MaskedMatrix;
using detail::Matrix;

/// How many elements of the widest type a `Reader` can hold.
constexpr index_t piece_size = tile_bytes / sizeof(double);

/// The width of a piece of a transposed matrix, which leaves it deep enough to use whole cache lines.
constexpr index_t transposed_columns = 64;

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

PanelReader::PanelReader(const detail::MaskedMatrices& operand, DType as)
    : mark_(kernels::find_matmul(as).mark),
      element_bytes_(size_of(as)),
      has_type_(operand.data.first.source.pointer != nullptr && has_same_bits(as, operand.data.first.source.dtype)),
      data_(operand.data.first.source, as),
      mask_(operand.mask.first.source, DType::boolean) {}

bool PanelReader::lies_dense(const Matrix& data, index_t columns) const {
  return has_type_ && (data.column_step == 1 || columns == 1);
}

void PanelReader::fill_with_gaps(std::byte* out, index_t out_step, index_t rows, index_t columns) const {
  if (columns > 0) {
    mark_({.out = out,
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
  const bool is_direct = lies_dense(matrix.data, columns) && (!has_gaps || matrix.mask.column_step == 1);
  const index_t piece_columns =
      is_direct ? columns : std::min(columns, matrix.data.column_step == 1 ? piece_size : transposed_columns);
  const index_t piece_rows = is_direct ? rows : piece_size / piece_columns;
  for (index_t row = 0; row < rows; row += piece_rows) {
    for (index_t column = 0; column < columns; column += piece_columns) {
      const index_t height = std::min(piece_rows, rows - row);
      const index_t width = std::min(piece_columns, columns - column);
      const auto piece = [&](Reader& reader, const Matrix& plane) {
        return reader.read_rows(Region(plane.place(row, column)).add_axis(height, plane.row_step),
                                Region().add_axis(width, plane.column_step));
      };
      const Reader::Rows data = piece(data_, matrix.data);
      const Reader::Rows flags = has_gaps ? piece(mask_, matrix.mask) : Reader::Rows{};
      mark_({out + (row * out_step + column) * element_bytes_, out_step, data.pointer, data.step,
             reinterpret_cast<const bool*>(flags.pointer), flags.step, height, width});
    }
  }
  return {out, out_step, has_gaps};
}

void write_line(detail::Target out, index_t offset, const std::byte* line, DType from, index_t size) {
  std::byte* place = out.pointer + offset * size_of(out.dtype);
  if (!has_same_bits(out.dtype, from)) return kernels::find_convert(out.dtype, from)(place, line, size);
  std::memcpy(place, line, size * size_of(from));
}

}  // namespace mt::cpu
