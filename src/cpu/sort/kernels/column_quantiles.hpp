// Quantiles of short lines of `float` or `double`, with a line in each lane, as in `key_columns.hpp`.
//
// There are three steps: find the rows that each column's quantile lies between, pick the keys in those rows of the
// sorted column, and interpolate. The shortest lines are encoded, sorted and picked from without leaving the registers.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "cpu/sort/kernels/key_columns.hpp"

namespace mt::cpu::MT_ISA {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in reducer.hpp

/// For each column: the two elements around the quantile, and its last value. Each of those arrays holds row numbers at
/// first, and then the keys in those rows.
template <class Key>
struct Picks {
  Key nearer[most_columns] = {};
  Key farther[most_columns] = {};
  Key last[most_columns] = {};
  double weights[most_columns];

  MT_INLINE Picks(const std::uint8_t* counts, index_t columns, double q) {
#pragma omp simd
    for (index_t i = 0; i < columns; ++i) {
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
  }

  MT_INLINE bool interpolate(double* results, const std::uint8_t* counts, index_t columns, const KeyCode<Key> code) {
    using Real = std::conditional_t<sizeof(Key) == sizeof(float), float, double>;
    const Key huge = sizeof(Key) == sizeof(float)
                         ? code.infinity
                         : static_cast<Key>(__builtin_bit_cast(std::uint64_t, math::huge_number));
    Key needs_care = 0;
#pragma omp simd reduction(| : needs_care)
    for (index_t i = 0; i < columns; ++i) {
      const Key has_values = Key{0} - static_cast<Key>(counts[i] != 0);
      nearer[i] = code.decode(nearer[i]) & has_values;
      farther[i] = code.decode(farther[i]) & has_values;
      needs_care |= static_cast<Key>(((nearer[i] & ~code.sign) >= huge) | ((farther[i] & ~code.sign) >= huge) |
                                     (last[i] > code.sign + code.infinity)) &
                    has_values;
    }
    if (needs_care != 0) return false;
#pragma omp simd
    for (index_t i = 0; i < columns; ++i) {
      const double from = __builtin_bit_cast(Real, nearer[i]);
      results[i] = from - (from - __builtin_bit_cast(Real, farther[i])) * weights[i];
    }
    return true;
  }
};

template <class Key>
bool interpolate_columns(double* results, const KeyColumns<Key>& given, const std::uint8_t* counts, double q,
                         const KeyCode<Key>& code) {
  using K = Keys<Key>;
  const KeyColumns<Key> lines = given;
  Picks<Key> all(counts, lines.columns, q);
  for (index_t column = 0; column < lines.columns; column += lanes<Key>) {
    Key* const picks[] = {all.nearer + column, all.farther + column, all.last + column};
    const typename K::Vector rows[] = {K::load(picks[0]), K::load(picks[1]), K::load(picks[2])};
    typename K::Vector picked[3] = {};
    for (index_t row = 0; row < lines.rows; ++row) {
      const auto keys = K::load(lines.keys + row * lines.step + column);
      for (int k = 0; k < 3; ++k) picked[k] = rows[k] == static_cast<Key>(row) ? keys : picked[k];
    }
    for (int k = 0; k < 3; ++k) K::store(picks[k], picked[k]);
  }
  return all.interpolate(results, counts, lines.columns, code);
}

/// The pairs of rows that `sort_columns` would order.
template <index_t Rows>
constexpr auto network = [] {
  constexpr std::size_t size = [] {
    std::size_t count = 0;
    for_each_comparison(Rows, [&](index_t, index_t) { ++count; });
    return count;
  }();
  struct {
    index_t pairs[size][2];
  } all{};
  std::size_t next = 0;
  for_each_comparison(Rows, [&](index_t first, index_t second) {
    all.pairs[next][0] = first;
    all.pairs[next++][1] = second;
  });
  return all;
}();

/// One batch of columns in registers. Its keys have the sign bit flipped, since not every instruction set can compare
/// unsigned lanes. Unlike those of a `KeyCode`, they put a NaN whose sign bit is set before all numbers.
template <class Key, index_t Rows>
struct ColumnBatch {
  using Signed = std::make_signed_t<Key>;
  using Vector = typename Keys<Signed>::Vector;

  static constexpr Signed largest = last_key<Key> / 2;

  Vector rows[Rows];

  /// Rows past the block's last are gaps.
  MT_INLINE ColumnBatch(const Block& block, index_t column) {
    const Signed* data = reinterpret_cast<const Signed*>(block.data) + column;
    const bool* flags = block.mask + column;
#pragma GCC unroll 32
    for (index_t row = 0; row < Rows; ++row) {
      rows[row] = Vector{} + largest;
      if (row > Rows / 2 && row >= block.rows) continue;
      if (row > 0) data += block.data_step;
      if (row > 0) flags += block.mask_step;
      // The rows are more streams than the hardware prefetcher follows.
      prefetch(data, block.columns);
      prefetch(flags, block.columns);
      const Vector bits = Keys<Signed>::load(data);
      const Vector is_specified = reinterpret_cast<Vector>(load_bytes<Key>(flags).data);
      rows[row] = is_specified != 0 ? bits ^ (bits >> (8 * sizeof(Key) - 1) & largest) : rows[row];
    }
  }

  MT_INLINE static void order(Vector& a, Vector& b) {
    const Vector least = a < b ? a : b;
#if XSIMD_WITH_AVX512F
    // The one that is not the least. Intel's processors have one port for minima and maxima, and two for this.
    constexpr int xor_of_three = 0x96;
    b = reinterpret_cast<Vector>(_mm512_ternarylogic_epi32(reinterpret_cast<__m512i>(b), reinterpret_cast<__m512i>(a),
                                                           reinterpret_cast<__m512i>(least), xor_of_three));
#else
    b = a < b ? b : a;
#endif
    a = least;
  }

  template <std::size_t... Step>
  MT_INLINE void sort(std::index_sequence<Step...> /*steps*/) {
    (order(rows[network<Rows>.pairs[Step][0]], rows[network<Rows>.pairs[Step][1]]), ...);
  }

  /// Each lane of the row that `numbers` has for it, among the `Count` rows from `First` on.
  template <index_t First = 0, index_t Count = Rows>
  [[nodiscard]] MT_INLINE Vector pick(Vector numbers) const {
    if constexpr (Count == 1) {
      return rows[First];
    } else {
      const Vector early = pick<First, Count / 2>(numbers);
      const Vector late = pick<First + Count / 2, Count / 2>(numbers);
      return (numbers & static_cast<Signed>(Count / 2)) != 0 ? late : early;
    }
  }
};

/// The block has more than half of `Rows`, and whole batches of columns.
template <class Key, index_t Rows>
[[gnu::noinline]] void pick_in_registers(Picks<Key>& all, const Block& shared_block, Key infinity) {
  using Columns = ColumnBatch<Key, Rows>;
  using Signed = typename Columns::Signed;
  using K = Keys<Signed>;
  const Block block = shared_block;
  for (index_t column = 0; column < block.columns; column += lanes<Key>) {
    Columns batch(block, column);
    batch.sort(std::make_index_sequence<std::extent_v<decltype(network<Rows>.pairs)>>{});
    const auto pick = [&](Key* keys, auto has_nan) __attribute__((always_inline)) {
      Signed* const place = reinterpret_cast<Signed*>(keys) + column;
      K::store(place, (batch.pick(K::load(place)) ^ ~Columns::largest) | has_nan);
    };
    pick(all.nearer, 0);
    pick(all.farther, 0);
    pick(all.last, batch.rows[0] < ~static_cast<Signed>(infinity));
  }
}

template <class Key>
bool quantiles_in_registers(double* results, const Block& block, const std::uint8_t* counts, double q,
                            const KeyCode<Key>& code) {
  Picks<Key> all(counts, block.columns, q);
  const auto pick = block.rows <= 4    ? pick_in_registers<Key, 4>
                    : block.rows <= 8  ? pick_in_registers<Key, 8>
                    : block.rows <= 16 ? pick_in_registers<Key, 16>
                                       : pick_in_registers<Key, most_rows_in_registers>;
  pick(all, block, code.infinity);
  return all.interpolate(results, counts, block.columns, code);
}

}  // namespace
}  // namespace mt::cpu::MT_ISA
