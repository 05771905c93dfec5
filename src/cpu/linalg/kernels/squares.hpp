// Moving lanes between vectors: transposing a square of them, and adding up the lanes of several at once.
#pragma once

#include <utility>

#include "cpu/runtime/kernels/simd.hpp"

namespace mt::cpu::MT_ISA {

/// Seeing `a` and `b` as two rows of 2 by 2 grids whose cells have `Cell` lanes, transposes each grid.
template <std::size_t Cell, class T, std::size_t... Lane>
MT_INLINE void exchange_cells(Batch<T>& a, Batch<T>& b, std::index_sequence<Lane...> /*lanes*/) {
  using Vector [[gnu::vector_size(vector_bytes)]] = T;
  using Register = typename Batch<T>::register_type;
  constexpr std::size_t width = sizeof...(Lane);
  const auto x = reinterpret_cast<Vector>(a.data);
  const auto y = reinterpret_cast<Vector>(b.data);
  a = reinterpret_cast<Register>(__builtin_shufflevector(x, y, ((Lane & Cell) == 0 ? Lane : width + Lane - Cell)...));
  b = reinterpret_cast<Register>(__builtin_shufflevector(x, y, ((Lane & Cell) == 0 ? Lane + Cell : width + Lane)...));
}

template <class T, std::size_t Cell = 1>
MT_INLINE void transpose(Batch<T> (&square)[lanes<T>]) {
  if constexpr (Cell < lanes<T>) {
#pragma GCC unroll 16
    for (std::size_t i = 0; i < lanes<T>; ++i) {
      if ((i & Cell) == 0) exchange_cells<Cell>(square[i], square[i + Cell], std::make_index_sequence<lanes<T>>{});
    }
    transpose<T, 2 * Cell>(square);
  }
}

/// Writes the sum of the lanes of each of `vectors` to `totals`, which has room for a whole number of vectors. `Count`
/// is a power of two, and has no effect on the order of the additions.
template <class T, std::size_t Count, std::size_t Cell = 1>
MT_INLINE void add_up_lanes(Batch<T>* vectors, T* totals) {
  if constexpr (Cell < lanes<T>) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < Count; i += 2) {
      Batch<T> a = vectors[i];
      Batch<T> b = vectors[Count == 1 ? i : i + 1];
      exchange_cells<Cell>(a, b, std::make_index_sequence<lanes<T>>{});
      vectors[i / 2] = a + b;
    }
    add_up_lanes<T, (Count + 1) / 2, 2 * Cell>(vectors, totals);
  } else {
    for (std::size_t i = 0; i < Count; ++i) vectors[i].store_unaligned(totals + i * lanes<T>);
  }
}

}  // namespace mt::cpu::MT_ISA
