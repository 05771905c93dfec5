// The register-blocked product of two panels (see `matmul_kernels.hpp`). The fast loops ignore gaps; a sum that comes
// out as NaN is done again without the products that have one.
#include "math/matmul.hpp"

#include "core/invariant.hpp"
#include "cpu/linalg/kernels/squares.hpp"
#include "cpu/linalg/matmul_kernels.hpp"
#include "cpu/runtime/kernels/batch_lanes.hpp"
#include "math/interval.hpp"

namespace mt::cpu::MT_ISA {
namespace {

template <class T>
constexpr bool is_real = std::is_floating_point_v<T>;

template <class T>
MT_INLINE const T* elements(const MatrixPanel& panel) {
  return reinterpret_cast<const T*>(panel.pointer);
}

template <class T>
MT_INLINE Batch<T> add_product(Batch<T> sum, Batch<T> a, Batch<T> b) {
  if constexpr (is_real<T>) {
    return xsimd::fma(a, b, sum);
  } else {
    // xsimd multiplies 64-bit lanes one at a time.
    using Vector [[gnu::vector_size(vector_bytes)]] = T;
    using Register = typename Batch<T>::register_type;
    return sum +
           Batch<T>(reinterpret_cast<Register>(reinterpret_cast<Vector>(a.data) * reinterpret_cast<Vector>(b.data)));
  }
}

template <class T>
MT_INLINE BatchMask<T> is_specified(const MatrixPanel& panel, Batch<T> x) {
  if (!panel.is_marked) return BatchMask<T>(true);
  return xsimd::batch_bool_cast<T>(math::bits_of(x) != math::bits_of(Batch<T>(math::gap_mark<T>())));
}

/// A cache line is cleared for every so many steps along the depth, which one core's streaming stores keep up with.
constexpr index_t depth_for_a_line = 2;

/// With 32 registers, twice as many sums share each element of the left operand.
template <class T>
constexpr int vectors_in_registers = vector_bytes == widest_vector && is_real<T> ? 4 : 2;

template <class T>
MT_INLINE T* out_row(const MultiplyCall& call, index_t row) {
  return reinterpret_cast<T*>(call.out) + (call.out_rows == nullptr ? row : call.out_rows[row]) * call.out_step;
}

struct LeftSteps {
  index_t row;
  index_t depth;
};

MT_INLINE LeftSteps left_steps(const MultiplyCall& call) {
  return call.is_left_transposed ? LeftSteps{1, call.left.step} : LeftSteps{call.left.step, 1};
}

/// Writes a vector of sums, of which the last may reach past the output's columns.
template <class T>
[[gnu::noinline]] void write_sums(const MultiplyCall& call, index_t row, index_t column, Batch<T> sums) {
  T* out = out_row<T>(call, row) + column;
  if (column + lanes<T> <= call.columns)
    return (call.summation == Summation::replace ? sums : load(out) + sums).store_unaligned(out);
  T values[lanes<T>];
  sums.store_unaligned(values);
  const index_t size = call.columns - column < lanes<T> ? call.columns - column : lanes<T>;
  for (index_t i = 0; i < size; ++i) out[i] = call.summation == Summation::replace ? values[i] : out[i] + values[i];
}

/// The slow and careful form, for a vector of columns in `Rows` rows: it leaves out each product that has a gap.
template <class T, int Rows>
[[gnu::noinline]] void multiply_specified(const MultiplyCall& call, index_t row, index_t column) {
  const LeftSteps steps = left_steps(call);
  const T* left = elements<T>(call.left) + row * steps.row;
  const T* right = elements<T>(call.right) + column;
  const bool only_finds = call.summation == Summation::find;
  Batch<T> sums[Rows];
  for (Batch<T>& sum : sums) sum = Batch<T>(0);
  for (index_t k = 0; k < call.depth; ++k) {
    const Batch<T> b = load(right + k * call.right.step);
    const BatchMask<T> has_b = is_specified(call.right, b);
    BatchMask<T> are_found(true);
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
      const Batch<T> a(left[i * steps.row + k * steps.depth]);
      const BatchMask<T> both = has_b && is_specified(call.left, a);
      sums[i] = only_finds ? sums[i] + keep(both, Batch<T>(1)) : add_product(sums[i], keep(both, a), keep(both, b));
      if (only_finds) are_found = are_found && sums[i] != Batch<T>(0);
    }
    if (only_finds && xsimd::all(are_found)) break;
  }
  for (int i = 0; i < Rows; ++i) write_sums(call, row + i, column, sums[i]);
}

template <class T, int Rows, int Vectors>
MT_INLINE bool has_nan(const Batch<T> (&sums)[Rows][Vectors]) {
  BatchMask<T> found(false);
#pragma GCC unroll 24
  for (int i = 0; i < Rows * Vectors; ++i) found = found || xsimd::isnan(sums[i / Vectors][i % Vectors]);
  return xsimd::any(found);
}

template <class T, int Rows, int Vectors>
[[gnu::noinline]] void multiply_in_registers(const MultiplyCall& call, index_t row, index_t column) {
  const auto carefully = [&] {
    if constexpr (is_real<T>) {
      for (int j = 0; j < Vectors; ++j) multiply_specified<T, Rows>(call, row, column + j * lanes<T>);
    }
  };
  if (call.summation == Summation::find) return carefully();
  SideClearing::Lines lines{};
  if (call.clearing.take != nullptr) lines = call.clearing.take(call.clearing.context, call.depth / depth_for_a_line);

  const LeftSteps steps = left_steps(call);
  const index_t right_step = call.right.step;
  const T* left = elements<T>(call.left) + row * steps.row;
  const T* right = elements<T>(call.right) + column;
  Batch<T> sums[Rows][Vectors];
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
    prefetch(out_row<T>(call, row + i), column);
#pragma GCC unroll 8
    for (int j = 0; j < Vectors; ++j) sums[i][j] = Batch<T>(0);
  }
  const auto add_products = [&](index_t k) __attribute__((always_inline)) {
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
      const Batch<T> a(left[i * steps.row + k * steps.depth]);
#pragma GCC unroll 8
      for (int j = 0; j < Vectors; ++j)
        sums[i][j] = add_product(sums[i][j], a, load(right + k * right_step + j * lanes<T>));
    }
  };
  index_t k = 0;
  for (; lines.begin != lines.end; lines.begin += cache_line) {
    for (index_t i = 0; i < cache_line; i += vector_bytes)
      store(reinterpret_cast<T*>(lines.begin + i), Batch<T>(0), true);
#pragma GCC unroll 1  // unrolled, the sums no longer fit the registers
    for (const index_t end = k + depth_for_a_line; k < end; ++k) add_products(k);
  }
#pragma GCC unroll 2
  for (const index_t depth = call.depth; k < depth; ++k) add_products(k);
  if constexpr (is_real<T>) {
    if ((call.left.is_marked || call.right.is_marked) && has_nan(sums)) return carefully();
  }
  const bool adds = call.summation == Summation::add;
  if (Vectors == 1 && column + lanes<T> > call.columns) {
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) write_sums(call, row + i, column, sums[i][0]);
    return;
  }
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
    T* out = out_row<T>(call, row + i) + column;
#pragma GCC unroll 8
    for (int j = 0; j < Vectors; ++j) {
      T* place = out + j * lanes<T>;
      (adds ? load(place) + sums[i][j] : sums[i][j]).store_unaligned(place);
    }
  }
}

/// All rows of `Vectors` vectors of columns, which stay in the first-level cache meanwhile.
template <class T, int Vectors>
MT_INLINE void multiply_strip(const MultiplyCall& call, index_t column) {
  index_t row = 0;
  // Two rows have too few independent sums to hide their latency, so the last eight go as 4 + 4 rather than 6 + 2.
  for (; call.rows - row >= rows_in_registers && call.rows - row != 8; row += rows_in_registers) {
    multiply_in_registers<T, rows_in_registers, Vectors>(call, row, column);
  }
  for (; call.rows - row >= 4; row += 4) multiply_in_registers<T, 4, Vectors>(call, row, column);
  for (; call.rows - row >= 2; row += 2) multiply_in_registers<T, 2, Vectors>(call, row, column);
  if (row < call.rows) multiply_in_registers<T, 1, Vectors>(call, row, column);
}

template <class T>
void multiply(const MultiplyCall& call) {
  // One row needs this many sums under way to keep both multipliers busy.
  constexpr int vectors_in_one_row = 8;
  index_t column = 0;
  for (; call.rows == 1 && column + vectors_in_one_row * lanes<T> <= call.columns;
       column += vectors_in_one_row * lanes<T>) {
    multiply_in_registers<T, 1, vectors_in_one_row>(call, 0, column);
  }
  if constexpr (vectors_in_registers<T> == 4) {
    for (; column + 4 * lanes<T> <= call.columns; column += 4 * lanes<T>) multiply_strip<T, 4>(call, column);
  }
  for (; column + 2 * lanes<T> <= call.columns; column += 2 * lanes<T>) multiply_strip<T, 2>(call, column);
  for (; column < call.columns; column += lanes<T>) multiply_strip<T, 1>(call, column);
}

template <class T>
[[gnu::noinline]] T dot_of_specified(const MultiplyCall& call, const T* left, const T* right) {
  T sum = 0;
  for (index_t k = 0; k < call.depth; ++k) {
    if ((call.left.is_marked && math::is_gap_mark(left[k])) || (call.right.is_marked && math::is_gap_mark(right[k])))
      continue;
    sum = math::add_product(sum, left[k], right[k]);
  }
  return sum;
}

/// Adds the products past the last whole vector to the `totals` of a block, and writes them to the output.
template <class T>
[[gnu::noinline]] void finish_dots(const MultiplyCall& call, math::Interval rows, math::Interval columns,
                                   const T* totals) {
  const index_t depth = call.depth;
  for (index_t row = rows.begin; row < rows.end; ++row) {
    const T* left = elements<T>(call.left) + row * call.left.step;
    T* out = out_row<T>(call, row);
    for (index_t column = columns.begin; column < columns.end; ++column) {
      const T* right = elements<T>(call.right) + column * call.right.step;
      T sum = *totals++;
      for (index_t k = depth - depth % lanes<T>; k < depth; ++k) sum = math::add_product(sum, left[k], right[k]);
      if constexpr (is_real<T>) {
        if (math::is_nan(sum)) sum = dot_of_specified(call, left, right);
      }
      out[column] = call.summation == Summation::add ? out[column] + sum : sum;
    }
  }
}

template <class T, int Rows, int Columns>
MT_INLINE void dots_in_registers(const MultiplyCall& call, index_t row, index_t column) {
  const index_t left_step = call.left.step;
  const index_t right_step = call.right.step;
  const T* left = elements<T>(call.left) + row * left_step;
  const T* right = elements<T>(call.right) + column * right_step;
  Batch<T> sums[Rows * Columns];
#pragma GCC unroll 16
  for (Batch<T>& sum : sums) sum = Batch<T>(0);
  for (index_t k = 0, depth = call.depth; k + lanes<T> <= depth; k += lanes<T>) {
#pragma GCC unroll 4
    for (int j = 0; j < Columns; ++j) {
      if constexpr (Columns > 1) prefetch(right, (j + Columns) * right_step + k);
      const Batch<T> b = load(right + j * right_step + k);
#pragma GCC unroll 4
      for (int i = 0; i < Rows; ++i)
        sums[i * Columns + j] = add_product(sums[i * Columns + j], load(left + i * left_step + k), b);
    }
  }
  T totals[Rows * Columns + lanes<T>];
  add_up_lanes<T, Rows * Columns>(sums, totals);
  finish_dots(call, {row, row + Rows}, {column, column + Columns}, totals);
}

template <class T, int Columns>
MT_INLINE void dot_strip(const MultiplyCall& call, index_t column) {
  index_t row = 0;
  for (; row + 4 <= call.rows; row += 4) dots_in_registers<T, 4, Columns>(call, row, column);
  for (; row + 2 <= call.rows; row += 2) dots_in_registers<T, 2, Columns>(call, row, column);
  if (row < call.rows) dots_in_registers<T, 1, Columns>(call, row, column);
}

template <class T>
void dots(const MultiplyCall& call) {
  constexpr int together = vectors_in_registers<T>;
  index_t column = 0;
  for (; column + together <= call.columns; column += together) dot_strip<T, together>(call, column);
  for (; column < call.columns; ++column) dot_strip<T, 1>(call, column);
}

template <class T>
MT_INLINE MatmulKernels kernels_for(void (*softmax)(const SoftmaxCall&) = nullptr,
                                    void (*softmax_gradient)(const SoftmaxCall&) = nullptr) {
  return {lanes<T>, multiply<T>, dots<T>, softmax, softmax_gradient};
}

}  // namespace

MatmulKernels find_matmul(DType dtype) {
  switch (dtype) {
    case DType::float32: return kernels_for<float>(softmax_step_of_floats, softmax_gradient_of_floats);
    case DType::float64: return kernels_for<double>(softmax_step_of_doubles, softmax_gradient_of_doubles);
    case DType::uint32: return kernels_for<std::uint32_t>();
    case DType::uint64: return kernels_for<std::uint64_t>();
    default: detail::unhandled(dtype);
  }
}

}  // namespace mt::cpu::MT_ISA
