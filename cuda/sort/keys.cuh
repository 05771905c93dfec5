// Reading the lines of a tensor as keys (see `math/keys.hpp`), and what the kernels that sort and select them share.
#pragma once

#include <cstdint>

#include "backend/sort_jobs.hpp"
#include "cuda/runtime/indexing.cuh"
#include "math/keys.hpp"

namespace mt::cuda {

using detail::Lines;
using math::last_key;

/// An element as it was loaded. Making its key is a step apart, so that several loads can be on their way at once.
template <class Key>
struct Loaded {
  Key bits;
  bool specified;
};

/// Loads that a lane has in flight together.
inline constexpr int loads_at_once = 8;

template <class Key>
struct KeyLines {
  using Line = Offsets<3>;

  Indexer<3> kept;
  Indexer<2> along;
  Source data;
  Source mask;
  math::KeyCode<Key> code;

  KeyLines(const Lines& lines, math::Zeros zeros, bool descending)
      : kept(lines.kept),
        along(lines.along),
        data(lines.data),
        mask(lines.mask),
        code(lines.data.dtype, zeros, descending) {}

  /// `within` is an element's place in its line.
  [[nodiscard]] MT_DEVICE Loaded<Key> load(const Line& line, const Offsets<2>& within) const {
    const index_t data_offset = line[Lines::data_operand] + within[Lines::data_operand];
    const index_t mask_offset = line[Lines::mask_operand] + within[Lines::mask_operand];
    return {
        data.pointer != nullptr ? code.load(data.pointer, data_offset) : static_cast<Key>(data.constant) & code.ones,
        mask.pointer == nullptr || reinterpret_cast<const bool*>(mask.pointer)[mask_offset]};
  }

  [[nodiscard]] MT_DEVICE Loaded<Key> load(const Line& line, index_t position) const {
    if (along.rank > 1) return load(line, along[position]);
    return load(line, {position * along.axes[0].strides[0], position * along.axes[0].strides[1]});
  }

  /// A warp's lanes call `function(position, key, specified)` together, on consecutive elements from `begin`. Those
  /// from `end` on are gaps.
  template <class Function>
  MT_DEVICE void walk(const Line& line, index_t begin, index_t end, const Function& function) const {
    for (index_t start = begin; start < end; start += loads_at_once * warp_size) {
      const auto position = [&](int k) { return start + k * warp_size + lane_index(); };
      Loaded<Key> elements[loads_at_once] = {};
#pragma unroll
      for (int k = 0; k < loads_at_once; ++k) {
        if (position(k) < end) elements[k] = load(line, position(k));
      }
#pragma unroll
      for (int k = 0; k < loads_at_once; ++k) {
        if (start + k * warp_size < end) function(position(k), code.encode(elements[k].bits), elements[k].specified);
      }
    }
  }
};

/// Lines cut into chunks of whole warps' widths, so that a few long lines still fill the device.
struct Chunks {
  Divisor in_line;
  index_t size;
  index_t length;  ///< of a line
  index_t count;   ///< in all lines

  Chunks(index_t lines, index_t line_length, index_t shortest, index_t wanted) : length(line_length) {
    size = divide_up(std::max(shortest, divide_up(length, divide_up(wanted, lines))), block_threads) * block_threads;
    in_line = Divisor(divide_up(length, size));
    count = lines * in_line.value();
  }

  /// `position`, or the line's end if that comes first.
  [[nodiscard]] MT_DEVICE index_t clipped(index_t position) const { return position < length ? position : length; }
};

/// Batcher's odd-even merge sort, unrolled so that the items stay in registers.
template <int Levels, class Item>
MT_DEVICE void sort_by_network(Item (&items)[1 << Levels]) {
#pragma unroll
  for (int level = 0; level < Levels; ++level) {
#pragma unroll
    for (int round = 0; round < Levels; ++round) {
      const int distance = (1 << level) >> round;
#pragma unroll
      for (int i = 0; i < 1 << Levels; ++i) {
        const int j = i + distance;
        if (distance == 0 || ((i & distance) == 0) != (round == 0) || i >> (level + 1) != j >> (level + 1)) continue;
        const Item first = items[i];
        const Item second = items[j];
        const bool is_reversed = second < first;
        items[i] = is_reversed ? second : first;
        items[j] = is_reversed ? first : second;
      }
    }
  }
}

template <class Key>
struct LineSelection {
  math::Selected<Key> selected;  ///< means nothing if the line has no values
  index_t count;                 ///< of the line's values
};

/// Writes the `k`-th smallest key of each line, counted from 1, or its largest if it has fewer.
template <class Key>
void select_kth(CudaBackend& device, const KeyLines<Key>& lines, index_t k, LineSelection<Key>* out);

}  // namespace mt::cuda
