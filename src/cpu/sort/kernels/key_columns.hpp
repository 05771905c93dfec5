// Sorting, ranking and quantiles of short lines, with a line in each lane. The lines are the columns of a `KeyColumns`,
// so comparing two rows does one step for many lines at once, with no branch on a key.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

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

/// Batcher's merge exchange, a sorting network for any number of rows.
template <class Key>
void sort_columns(const KeyColumns<Key>& given) {
  const KeyColumns<Key> lines = given;
  index_t half = 1;
  while (2 * half < lines.rows) half *= 2;
  for (index_t bit = half; bit > 0; bit /= 2) {
    index_t distance = bit;
    index_t side = 0;
    for (index_t span = half; span >= bit; distance = span - bit, span /= 2, side = bit) {
      for (index_t start = side; start + distance < lines.rows; start += 2 * bit) {
        for (index_t row = start; row < start + bit && row + distance < lines.rows; ++row) {
          order_rows(lines.keys + row * lines.step, lines.keys + (row + distance) * lines.step, lines.columns);
        }
      }
    }
  }
}

template <class Key>
bool interpolate_columns(double* results, const KeyColumns<Key>& given, const std::uint8_t* counts, double q,
                         const KeyCode<Key>& given_code) {
  using K = Keys<Key>;
  using Real = std::conditional_t<sizeof(Key) == sizeof(float), float, double>;
  const KeyColumns<Key> lines = given;
  const KeyCode<Key> code = given_code;
  // For each column: the two elements around the quantile, and its last value. Each array holds row numbers at first,
  // and then the keys in those rows.
  Key nearer[most_columns] = {};
  Key farther[most_columns] = {};
  Key last[most_columns] = {};
  double weights[most_columns];
#pragma omp simd
  for (index_t i = 0; i < lines.columns; ++i) {
    const int highest = counts[i] - (counts[i] > 0 ? 1 : 0);
    const double place = q * highest;
    const int lower = static_cast<int>(place);
    const double fraction = place - lower;
    const int upper = lower + (fraction != 0 ? 1 : 0);
    nearer[i] = lower + static_cast<int>(2 * fraction);
    farther[i] = lower + upper - nearer[i];
    last[i] = highest;
    weights[i] = __builtin_fabs(place - static_cast<int>(nearer[i]));
  }
  for (index_t column = 0; column < lines.columns; column += lanes<Key>) {
    Key* const picks[] = {nearer + column, farther + column, last + column};
    const typename K::Vector rows[] = {K::load(picks[0]), K::load(picks[1]), K::load(picks[2])};
    typename K::Vector picked[3] = {};
    for (index_t row = 0; row < lines.rows; ++row) {
      const auto keys = K::load(lines.keys + row * lines.step + column);
      for (int k = 0; k < 3; ++k) picked[k] = rows[k] == static_cast<Key>(row) ? keys : picked[k];
    }
    for (int k = 0; k < 3; ++k) K::store(picks[k], picked[k]);
  }
  const Key huge = sizeof(Key) == sizeof(float)
                       ? code.infinity
                       : static_cast<Key>(__builtin_bit_cast(std::uint64_t, math::huge_number));
  Key needs_care = 0;
#pragma omp simd reduction(| : needs_care)
  for (index_t i = 0; i < lines.columns; ++i) {
    const Key has_values = Key{0} - static_cast<Key>(counts[i] != 0);
    nearer[i] = code.decode(nearer[i]) & has_values;
    farther[i] = code.decode(farther[i]) & has_values;
    needs_care |= static_cast<Key>(((nearer[i] & ~code.sign) >= huge) | ((farther[i] & ~code.sign) >= huge) |
                                   (last[i] == code.nan_key())) &
                  has_values;
  }
  if (needs_care != 0) return false;
#pragma omp simd
  for (index_t i = 0; i < lines.columns; ++i) {
    const double from = __builtin_bit_cast(Real, nearer[i]);
    results[i] = from - (from - __builtin_bit_cast(Real, farther[i])) * weights[i];
  }
  return true;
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
