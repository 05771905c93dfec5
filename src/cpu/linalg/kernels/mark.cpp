// The kernels that copy part of a matrix to a panel and mark its gaps (see `matmul_kernels.hpp`).
#include "core/invariant.hpp"
#include "cpu/linalg/kernels/squares.hpp"
#include "cpu/linalg/matmul_kernels.hpp"
#include "cpu/runtime/kernels/batch_lanes.hpp"
#include "math/matmul.hpp"

namespace mt::cpu::MT_ISA {
namespace {

/// The rows of a panel are too short for the hardware to prefetch, so the kernel asks for those this far ahead.
constexpr index_t rows_ahead = 2;

template <class T>
void mark_rows(const MarkCall& call) {
  constexpr index_t width = lanes<T>;
  const index_t columns = call.columns;
  const index_t whole = columns - columns % width;
  const Batch<T> gaps(math::gap_mark<T>());
  const auto source_row = [&](index_t row) { return call.picks == nullptr ? row : call.picks[row] - call.picks[0]; };
  for (index_t row = 0; row < call.rows; ++row) {
    T* out = reinterpret_cast<T*>(call.out) + row * call.out_step;
    if (call.data == nullptr) {
      for (index_t i = 0; i < columns; i += width) gaps.store_unaligned(out + i);
      continue;
    }
    const index_t from = source_row(row);
    const index_t ahead = (source_row(row + rows_ahead < call.rows ? row + rows_ahead : row) - from) * call.data_step;
    const T* data = reinterpret_cast<const T*>(call.data) + from * call.data_step;
    const bool* flags = call.flags == nullptr ? nullptr : call.flags + from * call.flag_step;
    const auto mark_vector = [&](index_t i) {
      prefetch(data, ahead + i);
      const BatchMask<T> specified = flags == nullptr ? BatchMask<T>(true) : load_mask<T>(flags + i);
      math::marked<Batch<T>>(specified, load(data + i)).store_unaligned(out + i);
    };
    for (index_t i = 0; i < whole; i += width) mark_vector(i);
    if (whole == columns) continue;
    gaps.store_unaligned(out + whole);
    if (whole > 0) {
      mark_vector(columns - width);
      continue;
    }
    for (index_t i = 0; i < columns; ++i) {
      if (flags == nullptr || flags[i]) out[i] = math::marked<T>(true, data[i]);
    }
  }
}

/// Fills one vector's width of columns, of which only the first `columns` exist. The last square overlaps the one
/// before it, so there must be rows for at least one.
template <class T, bool IsWhole>
MT_INLINE void mark_strip(const MarkCall call, index_t column, index_t columns) {
  constexpr index_t width = lanes<T>;
  const T* data = reinterpret_cast<const T*>(call.data) + column * call.data_step;
  const bool* flags = IsWhole || call.flags == nullptr ? nullptr : call.flags + column * call.flag_step;
  for (index_t next = 0; next < call.rows; next += width) {
    const index_t row = next + width <= call.rows ? next : call.rows - width;
    Batch<T> square[width];
#pragma GCC unroll 16
    for (index_t i = 0; i < width; ++i) {
      square[i] = Batch<T>(math::gap_mark<T>());
      if (!IsWhole && i >= columns) continue;
      prefetch(data, (i + width) * call.data_step + row);
      const BatchMask<T> specified =
          flags == nullptr ? BatchMask<T>(true) : load_mask<T>(flags + i * call.flag_step + row);
      square[i] = math::marked<Batch<T>>(specified, load(data + i * call.data_step + row));
    }
    transpose<T>(square);
    T* out = reinterpret_cast<T*>(call.out) + row * call.out_step + column;
#pragma GCC unroll 16
    for (index_t i = 0; i < width; ++i) square[i].store_unaligned(out + i * call.out_step);
  }
}

template <class T>
void mark_transposed(const MarkCall& call) {
  for (index_t column = 0; column < call.columns; column += lanes<T>) {
    const index_t columns = call.columns - column;
    call.flags == nullptr&& columns >= lanes<T> ? mark_strip<T, true>(call, column, columns)
                                                : mark_strip<T, false>(call, column, columns);
  }
}

template <class T>
MT_INLINE MarkKernels kernels_for() {
  return {lanes<T>, mark_rows<T>, mark_transposed<T>};
}

}  // namespace

MarkKernels find_mark(DType dtype) {
  switch (dtype) {
    case DType::float32: return kernels_for<float>();
    case DType::float64: return kernels_for<double>();
    case DType::uint32: return kernels_for<std::uint32_t>();
    case DType::uint64: return kernels_for<std::uint64_t>();
    default: detail::unhandled(dtype);
  }
}

}  // namespace mt::cpu::MT_ISA
