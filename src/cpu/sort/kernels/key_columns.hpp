// Sorting and ranking of short lines, with a line in each lane. The lines are the columns of a `KeyColumns`,
// so comparing two rows does one step for many lines at once, with no branch on a key.
#pragma once

#include <cstdint>
#include <cstring>

#include "cpu/runtime/kernels/simd.hpp"
#include "cpu/sort/key_kernels.hpp"

namespace mt::cpu::MT_ISA {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in reducer.hpp

using math::KeyCode;
using math::last_key;

/// The compiler's own vectors: xsimd compares unsigned lanes on AVX2 half a register at a time.
template <class Key>
struct Keys {
  using Vector [[gnu::vector_size(vector_bytes)]] = Key;

  MT_INLINE static Vector load(const Key* keys) {
    Vector vector;
    std::memcpy(&vector, keys, sizeof vector);
    return vector;
  }

  MT_INLINE static void store(Key* keys, Vector vector) { std::memcpy(keys, &vector, sizeof vector); }

  /// All bits set, which as a number is -1, in the lanes where `a < b`; zero in the others.
  MT_INLINE static Vector less(Vector a, Vector b) { return reinterpret_cast<Vector>(a < b); }
};

template <class Key>
void count_columns(std::uint8_t* counts, const KeyColumns<Key>& lines) {
  const index_t columns = lines.columns;
  std::memset(counts, 0, columns);
  for (index_t row = 0; row < lines.rows; ++row) {
    const auto* flags = reinterpret_cast<const std::uint8_t*>(lines.flags) + row * lines.flag_step;
#pragma omp simd
    for (index_t i = 0; i < columns; ++i) counts[i] += flags[i];
  }
}

template <class Key>
MT_INLINE void order_rows(Key* first, Key* second, index_t columns) {
  for (index_t i = 0; i < columns; i += lanes<Key>) {
    const auto a = Keys<Key>::load(first + i);
    const auto b = Keys<Key>::load(second + i);
    Keys<Key>::store(first + i, a < b ? a : b);
    Keys<Key>::store(second + i, a < b ? b : a);
  }
}

/// Calls `function(first, second)` for each pair of rows in Batcher's merge exchange, a sorting network for any number
/// of rows.
template <class Function>
MT_INLINE constexpr void for_each_comparison(index_t rows, const Function& function) {
  index_t half = 1;
  while (2 * half < rows) half *= 2;
  for (index_t bit = half; bit > 0; bit /= 2) {
    index_t distance = bit;
    index_t side = 0;
    for (index_t span = half; span >= bit; distance = span - bit, span /= 2, side = bit) {
      for (index_t start = side; start + distance < rows; start += 2 * bit) {
        for (index_t row = start; row < start + bit && row + distance < rows; ++row) function(row, row + distance);
      }
    }
  }
}

template <class Key>
void sort_columns(const KeyColumns<Key>& given) {
  const KeyColumns<Key> lines = given;
  for_each_comparison(lines.rows, [&](index_t first, index_t second) {
    order_rows(lines.keys + first * lines.step, lines.keys + second * lines.step, lines.columns);
  });
}

template <class Key>
void rank_columns(Key* ranks, const KeyColumns<Key>& given) {
  using K = Keys<Key>;
  const KeyColumns<Key> lines = given;
  for (index_t column = 0; column < lines.columns; column += lanes<Key>) {
    const Key* keys = lines.keys + column;
    for (index_t row = 0; row < lines.rows; ++row) {
      const auto own = K::load(keys + row * lines.step);
      auto rank = typename K::Vector{} + static_cast<Key>(row);
      for (index_t other = 0; other < row; ++other) rank += K::less(own, K::load(keys + other * lines.step));
      for (index_t other = row + 1; other < lines.rows; ++other) {
        rank -= K::less(K::load(keys + other * lines.step), own);
      }
      K::store(ranks + row * lines.step + column, rank);
    }
  }
  // A value whose key is `last_key` has so far tied with the gaps, but must come before them. The forward pass moves
  // each such value ahead of the gaps in earlier rows, and the backward pass moves each gap behind such values in later
  // rows.
  std::uint8_t passed[most_columns];
  for (const bool is_forward : {true, false}) {
    std::memset(passed, 0, lines.columns);
    for (index_t step = 0; step < lines.rows; ++step) {
      const index_t row = is_forward ? step : lines.rows - 1 - step;
      const auto* flags = reinterpret_cast<const std::uint8_t*>(lines.flags) + row * lines.flag_step;
      const Key* keys = lines.keys + row * lines.step;
      Key* out = ranks + row * lines.step;
      const Key moving = is_forward ? 1 : 0;
      const Key direction = is_forward ? last_key<Key> : 1;
#pragma omp simd
      for (index_t i = 0; i < lines.columns; ++i) {
        const Key is_last = keys[i] == last_key<Key> ? 1 : 0;
        const Key waits = flags[i] ^ moving;
        out[i] += direction * (passed[i] & (Key{0} - (is_last & ~waits)));
        passed[i] += static_cast<std::uint8_t>(is_last & waits);
      }
    }
  }
}

}  // namespace
}  // namespace mt::cpu::MT_ISA
