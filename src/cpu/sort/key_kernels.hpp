// The kernels of sorting and quantiles. They work on keys (see `math/keys.hpp`), so two widths serve every element
// type. Those named `*_columns` take many short lines at once; those after them are passes over one longer line.
//
// The *last key*, `math::last_key`, has all bits set, and so sorts after every other.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/runtime/kernels.hpp"
#include "math/keys.hpp"

namespace mt::cpu {

/// The most short lines that are read together.
inline constexpr index_t most_columns = 256;

/// The lines that `quantiles_in_registers` takes. Longer ones would mostly be spilled.
inline constexpr index_t fewest_rows_in_registers = 3;
inline constexpr index_t most_rows_in_registers = 32;

/// Short lines side by side, one in each column, so that SIMD lanes run across them. A gap has the last key, which a
/// value may have too: only the flags tell them apart.
template <class Key>
struct KeyColumns {
  Key* keys;
  index_t step;  ///< from row to row; leaves room for whole vectors
  index_t rows;  ///< at most 255
  index_t columns;
  const bool* flags;
  index_t flag_step;
};

/// How many keys are smaller than a pivot, and how many larger.
template <class Key>
struct PivotCounts {
  index_t below;
  index_t above;
  Key next;  ///< the smallest key above the pivot, or the last key if there is none
};

template <class Key>
struct KeyRange {
  Key least;
  Key most;  ///< ignoring the last key, which gaps have, unless there is no other
};

template <class Key>
struct KeyKernels {
  /// Writes rows of keys `step` apart, with the last key for each gap. The block must have a mask. Returns whether some
  /// specified element cannot be recovered from its key: a NaN, or a -0 that shares the key of +0.
  bool (*encode)(Key* keys, index_t step, const Block& block, const math::KeyCode<Key>& code);
  void (*decode)(std::byte* out, const Key* keys, index_t size, const math::KeyCode<Key>& code);

  void (*count_columns)(std::uint8_t* counts, const KeyColumns<Key>& lines);
  void (*sort_columns)(const KeyColumns<Key>& lines);
  /// `math::interpolate` at quantile `q` of each sorted column of `float` or `double`, and zero for an empty one. False
  /// if a column needs more care: it has NaN, or a huge number at the quantile.
  bool (*interpolate_columns)(double* results, const KeyColumns<Key>& lines, const std::uint8_t* counts, double q,
                              const math::KeyCode<Key>& code);
  /// `encode`, `sort_columns` and `interpolate_columns` in one pass, for a block whose rows are whole vectors.
  bool (*quantiles_in_registers)(double* results, const Block& block, const std::uint8_t* counts, double q,
                                 const math::KeyCode<Key>& code);
  /// Gives each value its place in a stable order, laid out as the keys are. The gaps get the places after those.
  void (*rank_columns)(Key* ranks, const KeyColumns<Key>& lines);

  /// Sorts one line, which must have room for a whole number of vectors.
  void (*sort_line)(Key* keys, index_t size);
  /// `sort_line` beats a radix sort up to this many keys for each pass that the latter would make.
  index_t network_keys_per_pass;
  KeyRange<Key> (*range)(const Key* keys, index_t size);
  /// `(key - least) >> shift` of each key, or 255 if that is more.
  void (*digits)(std::uint8_t* out, const Key* keys, index_t size, Key least, int shift);
  PivotCounts<Key> (*count_around)(const Key* keys, index_t size, Key pivot);
  /// Copies out the keys whose values are from `low` to `high` inclusive, in order, with their positions unless those
  /// are null. Writes nothing past the last one.
  void (*keep)(Key* out, index_t* out_positions, const Key* keys, const index_t* positions, index_t size, Key low,
               Key high);
};

struct AllKeyKernels {
  KeyKernels<std::uint32_t> narrow;
  KeyKernels<std::uint64_t> wide;
};

MT_KERNEL_ENTRY(find_keys, const AllKeyKernels&());

}  // namespace mt::cpu
