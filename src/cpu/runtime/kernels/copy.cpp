// The kernels that move tiles in and out of planes: strided copies for each element size, the streaming copy, and the
// test of whether a tile's mask is all true or all false.
#include <cstdint>
#include <cstring>

#include "cpu/runtime/kernels/flags.hpp"
#include "cpu/runtime/kernels/simd.hpp"

namespace mt::cpu::MT_ISA {
namespace {

using Steps = CopyCall::Steps;

/// Rows shorter than this cost more to start than to copy, so the loops are exchanged.
constexpr index_t short_row = 8;

/// How many lines ahead a transpose prefetches, as they are too far apart for the hardware prefetcher. Any further
/// ahead, and lines that are a power of two apart would evict each other.
constexpr index_t lines_ahead = 16;

/// One row of a square that is transposed in registers. Wider vectors would have to shuffle across their halves.
template <class U>
using Square = xsimd::make_sized_batch_t<U, 16 / sizeof(U)>;

/// `out[i * out_step + j] = input[j * input_step + i]` for a square of one vector's side, by perfect shuffles.
template <class U>
MT_INLINE void transpose_square(U* out, index_t out_step, const U* input, index_t input_step) {
  constexpr index_t side = Square<U>::size;
  Square<U> lines[side];
  for (index_t i = 0; i < side; ++i) lines[i] = Square<U>::load_unaligned(input + i * input_step);
  for (index_t width = 1; width < side; width *= 2) {
    Square<U> shuffled[side];
    for (index_t i = 0; i < side / 2; ++i) {
      shuffled[2 * i] = xsimd::zip_lo(lines[i], lines[i + side / 2]);
      shuffled[2 * i + 1] = xsimd::zip_hi(lines[i], lines[i + side / 2]);
    }
    for (index_t i = 0; i < side; ++i) lines[i] = shuffled[i];
  }
  for (index_t i = 0; i < side; ++i) lines[i].store_unaligned(out + i * out_step);
}

/// `rows` and `columns` are each at least the side of a square. The last squares overlap their neighbours rather than
/// leave a ragged edge.
template <class U>
void transpose(U* out, index_t out_step, const U* input, index_t input_step, index_t rows, index_t columns) {
  constexpr index_t side = Square<U>::size;
  for (index_t next_column = 0; next_column < columns; next_column += side) {
    const index_t column = next_column + side <= columns ? next_column : columns - side;
    for (index_t next_row = 0; next_row < rows; next_row += side) {
      if (next_row % (cache_line / sizeof(U)) == 0) {
        for (index_t i = 0; i < side; ++i) prefetch(input, (column + lines_ahead + i) * input_step + next_row);
      }
      const index_t row = next_row + side <= rows ? next_row : rows - side;
      transpose_square(out + row * out_step + column, out_step, input + column * input_step + row, input_step);
    }
  }
}

/// With the step known, the compiler can load whole vectors and shuffle them.
template <index_t Step, class U>
MT_INLINE void gather_row(U* __restrict out, const U* __restrict input, index_t size) {
  for (index_t i = 0; i < size; ++i) out[i] = input[i * Step];
}

template <class U>
MT_INLINE void copy_row(U* out, index_t out_step, const U* input, index_t input_step, index_t size) {
  if (out_step == 1) {
    switch (input_step) {
      case -1: return gather_row<-1>(out, input, size);
      case 0: return gather_row<0>(out, input, size);
      case 1: return gather_row<1>(out, input, size);
      case 2: return gather_row<2>(out, input, size);
      case 3: return gather_row<3>(out, input, size);
      default: break;
    }
  }
#pragma GCC unroll 4
  for (index_t i = 0; i < size; ++i) out[i * out_step] = input[i * input_step];
}

/// From `Group` separate lines (xxx, yyy) to one in which they alternate (xyxyxy); `deinterleave` is the reverse. With
/// `Group` a constant, the compiler does both by shuffling vectors.
template <index_t Group, class U>
void interleave(U* __restrict out, const U* __restrict input, index_t line_step, index_t size) {
  for (index_t i = 0; i < size; ++i) {
    for (index_t member = 0; member < Group; ++member) out[i * Group + member] = input[member * line_step + i];
  }
}

template <index_t Group, class U>
void deinterleave(U* __restrict out, index_t line_step, const U* __restrict input, index_t size) {
#pragma omp simd
  for (index_t i = 0; i < size; ++i) {
#pragma GCC unroll 4
    for (index_t member = 0; member < Group; ++member) out[member * line_step + i] = input[i * Group + member];
  }
}

/// Transposes pairs, triples and quadruples, such as coordinates or colours, which are too narrow for `transpose`.
/// False, with nothing copied, if the layout is any other.
template <class U, index_t Group = 2>
bool copy_interleaved(U* out, Steps to, const U* input, Steps from, index_t rows, index_t columns) {
  if constexpr (Group > 4) {
    return false;
  } else {
    if (rows != Group) return copy_interleaved<U, Group + 1>(out, to, input, from, rows, columns);
    const bool interleaves = to.row == 1 && to.column == Group && from.column == 1;
    const bool deinterleaves = from.row == 1 && from.column == Group && to.column == 1;
    if (interleaves) interleave<Group>(out, input, from.row, columns);
    if (deinterleaves) deinterleave<Group>(out, to.row, input, columns);
    return interleaves || deinterleaves;
  }
}

template <class U>
void copy_grid(U* out, Steps to, const U* input, Steps from, index_t rows, index_t columns) {
  constexpr index_t side = Square<U>::size;
  if (rows >= side && columns >= side) {
    if (to.column == 1 && from.row == 1 && from.column != 1 && from.column != 0) {
      return transpose(out, to.row, input, from.column, rows, columns);
    }
    if (to.row == 1 && from.column == 1) return transpose(out, to.column, input, from.row, columns, rows);
  }
  if (columns < short_row && rows > columns) {
    return copy_grid(out, {to.column, to.row}, input, {from.column, from.row}, columns, rows);
  }
  if (copy_interleaved(out, to, input, from, rows, columns)) return;
  for (index_t row = 0; row < rows; ++row) {
    copy_row(out + row * to.row, to.column, input + row * from.row, from.column, columns);
  }
}

}  // namespace

void copy(const CopyCall& call) {
  visit_size(call.element_bytes, [&]<class U>(std::type_identity<U>) {
    copy_grid(reinterpret_cast<U*>(call.out), call.out_steps, reinterpret_cast<const U*>(call.input), call.input_steps,
              call.rows, call.columns);
  });
}

void stream(std::byte* out, const std::byte* input, index_t bytes) {
  // Only whole cache lines are streamed: part of one would go to memory as several small writes.
  const auto to_boundary = static_cast<index_t>((0 - reinterpret_cast<std::uintptr_t>(out)) % cache_line);
  const index_t head = to_boundary < bytes ? to_boundary : bytes;
  const index_t tail = bytes - (bytes - head) % cache_line;
  std::memcpy(out, input, head);
  for (index_t i = head; i < tail; i += vector_bytes) {
    prefetch_next_page(input + i);
    store(reinterpret_cast<std::uint8_t*>(out) + i, load(reinterpret_cast<const std::uint8_t*>(input) + i), true);
  }
  std::memcpy(out + tail, input + tail, bytes - tail);
}

Coverage coverage(const bool* flags, index_t size) { return coverage_of(flags, size); }

}  // namespace mt::cpu::MT_ISA
