// The register-blocked product of two panels, and the kernel that marks a panel's gaps (see `matmul_kernels.hpp`). The
// fast loops ignore gaps; a sum that comes out as NaN is done again without the products that have one.
#include "math/matmul.hpp"

#include "core/invariant.hpp"
#include "cpu/linalg/matmul_kernels.hpp"
#include "cpu/runtime/kernels/batch_lanes.hpp"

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

template <class T>
void mark(const MarkCall& call) {
  constexpr index_t width = lanes<T>;
  const index_t columns = call.columns;
  const index_t whole = columns - columns % width;
  const Batch<T> gaps(math::gap_mark<T>());
  for (index_t row = 0; row < call.rows; ++row) {
    T* out = reinterpret_cast<T*>(call.out) + row * call.out_step;
    if (call.data == nullptr) {
      for (index_t i = 0; i < columns; i += width) gaps.store_unaligned(out + i);
      continue;
    }
    const T* data = reinterpret_cast<const T*>(call.data) + row * call.data_step;
    const bool* flags = call.flags == nullptr ? nullptr : call.flags + row * call.flag_step;
    const auto mark_vector = [&](index_t i) {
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
  T* out = reinterpret_cast<T*>(call.out) + row * call.out_step + column;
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

  const LeftSteps steps = left_steps(call);
  const index_t right_step = call.right.step;
  const index_t out_step = call.out_step;
  const T* left = elements<T>(call.left) + row * steps.row;
  const T* right = elements<T>(call.right) + column;
  T* out = reinterpret_cast<T*>(call.out) + row * out_step + column;
  Batch<T> sums[Rows][Vectors];
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
    prefetch(out, i * out_step);
#pragma GCC unroll 8
    for (int j = 0; j < Vectors; ++j) sums[i][j] = Batch<T>(0);
  }
#pragma GCC unroll 2
  for (index_t k = 0, depth = call.depth; k < depth; ++k) {
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
      const Batch<T> a(left[i * steps.row + k * steps.depth]);
#pragma GCC unroll 8
      for (int j = 0; j < Vectors; ++j)
        sums[i][j] = add_product(sums[i][j], a, load(right + k * right_step + j * lanes<T>));
    }
  }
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
#pragma GCC unroll 8
    for (int j = 0; j < Vectors; ++j) {
      T* place = out + i * out_step + j * lanes<T>;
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
#if XSIMD_WITH_AVX512F
  // With 32 registers, twice as many sums share each element of the left operand.
  if constexpr (is_real<T>) {
    for (; column + 4 * lanes<T> <= call.columns; column += 4 * lanes<T>) multiply_strip<T, 4>(call, column);
  }
#endif
  for (; column + 2 * lanes<T> <= call.columns; column += 2 * lanes<T>) multiply_strip<T, 2>(call, column);
  for (; column < call.columns; column += lanes<T>) multiply_strip<T, 1>(call, column);
}

template <class T>
[[gnu::noinline]] T dot_of_specified(const MultiplyCall& call, const T* left) {
  const T* right = elements<T>(call.right);
  T sum = 0;
  for (index_t k = 0; k < call.depth; ++k) {
    if ((call.left.is_marked && math::is_gap_mark(left[k])) || (call.right.is_marked && math::is_gap_mark(right[k])))
      continue;
    sum = math::add_product(sum, left[k], right[k]);
  }
  return sum;
}

template <class T, int Rows>
MT_INLINE void dot_rows(const MultiplyCall& call, index_t row) {
  const index_t step = call.left.step;
  const index_t depth = call.depth;
  const T* left = elements<T>(call.left) + row * step;
  const T* right = elements<T>(call.right);
  Batch<T> sums[Rows];
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) sums[i] = Batch<T>(0);
  index_t whole = 0;
  for (; whole + lanes<T> <= depth; whole += lanes<T>) {
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) sums[i] = add_product(sums[i], load(left + i * step + whole), load(right + whole));
  }
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
    T sum = xsimd::reduce_add(sums[i]);
    for (index_t k = whole; k < depth; ++k) sum = math::add_product(sum, left[i * step + k], right[k]);
    if constexpr (is_real<T>) {
      if (math::is_nan(sum)) sum = dot_of_specified(call, left + i * step);
    }
    T& out = reinterpret_cast<T*>(call.out)[(row + i) * call.out_step];
    out = call.summation == Summation::add ? out + sum : sum;
  }
}

template <class T>
void dots(const MultiplyCall& call) {
  index_t row = 0;
  for (; row + 4 <= call.rows; row += 4) dot_rows<T, 4>(call, row);
  for (; row < call.rows; ++row) dot_rows<T, 1>(call, row);
}

template <class T>
MT_INLINE MatmulKernels kernels_for(void (*softmax)(const SoftmaxCall&)) {
  return {lanes<T>, mark<T>, multiply<T>, dots<T>, softmax};
}

}  // namespace

MatmulKernels find_matmul(DType dtype) {
  switch (dtype) {
    case DType::float32: return kernels_for<float>(softmax_step_of_floats);
    case DType::float64: return kernels_for<double>(softmax_step_of_doubles);
    case DType::uint32: return kernels_for<std::uint32_t>(nullptr);
    case DType::uint64: return kernels_for<std::uint64_t>(nullptr);
    default: detail::unhandled(dtype);
  }
}

}  // namespace mt::cpu::MT_ISA
