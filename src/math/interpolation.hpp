// What both back ends use to interpolate: a table that finds each gap's neighbours, and the line between two of them.
//
// A line is cut into *segments* of 64 positions, whose mask is one word. A neighbour within the segment is found among
// those bits. For one beyond it, each segment records its outermost values, and a `cummax` carries them along the line.
// Every segment can then be filled by itself, however long the gaps are.
#pragma once

#include <cstdint>

#include "math/elementary/floating.hpp"
#include "mt/element.hpp"

namespace mt::math {

inline constexpr index_t segment_length = 64;

/// The place of the lowest set bit of a word that has one.
MT_SHARED_CODE index_t lowest_bit(std::uint64_t word) {
#ifdef __CUDA_ARCH__
  return __ffsll(static_cast<long long>(word)) - 1;
#else
  return __builtin_ctzll(word);
#endif
}

MT_SHARED_CODE index_t highest_bit(std::uint64_t word) {
#ifdef __CUDA_ARCH__
  return 63 - __clzll(static_cast<long long>(word));
#else
  return 63 - __builtin_clzll(word);
#endif
}

/// The segments of all lines. The three arrays have the same layout.
struct Segments {
  index_t length;  ///< of a line
  index_t count;   ///< in a line
  index_t line_step;
  index_t segment_step;
  std::uint64_t* words;  ///< bit `i` is set if position `i` of the segment is specified
  /// The last specified position of each segment, or -1. After the `cummax`, it is the last up to the segment's end.
  /// Null if a line is one segment.
  index_t* latest;
  /// The same for the line read backwards.
  index_t* mirrored;

  [[nodiscard]] MT_SHARED_CODE index_t place(index_t line, index_t segment) const {
    return line * line_step + segment * segment_step;
  }

  MT_SHARED_CODE void record(index_t line, index_t segment, std::uint64_t word) const {
    words[place(line, segment)] = word;
    if (count == 1) return;
    const index_t start = segment * segment_length;
    latest[place(line, segment)] = word == 0 ? -1 : start + highest_bit(word);
    mirrored[place(line, count - 1 - segment)] = word == 0 ? -1 : length - 1 - start - lowest_bit(word);
  }

  /// The nearest specified position before a segment, or -1.
  [[nodiscard]] MT_SHARED_CODE index_t before(index_t line, index_t segment) const {
    return segment == 0 ? -1 : latest[place(line, segment - 1)];
  }

  /// The nearest specified position after a segment, or `length`.
  [[nodiscard]] MT_SHARED_CODE index_t after(index_t line, index_t segment) const {
    return segment == count - 1 ? length : length - 1 - mirrored[place(line, count - 2 - segment)];
  }
};

/// The straight line from the value `first` at the coordinate `start` to `last` at `end`, which is greater.
struct Chord {
  double start;
  double end;
  double first;
  double last;

  [[nodiscard]] MT_SHARED_CODE bool is_finite() const {
    return magnitude(first) / 2 + magnitude(last) / 2 < infinite<double>;
  }

  /// If the values and the span are both ordinary, the slope is far from overflow and underflow, and
  /// `at(coordinate, slope())` will do. Finite values of a narrower type always are, and so is a span of positions.
  [[nodiscard]] MT_SHARED_CODE bool has_ordinary_values() const {
    const double size = magnitude(first) / 2 + magnitude(last) / 2;
    return size < 0x1p400 && (size > 0x1p-400 || size == 0);
  }

  [[nodiscard]] MT_SHARED_CODE bool has_ordinary_span() const {
    const double half_span = end / 2 - start / 2;
    return half_span < 0x1p400 && half_span > 0x1p-400;
  }

  [[nodiscard]] MT_SHARED_CODE double slope() const { return (last - first) / (end - start); }

  /// NumPy's formula, which is exact for a ramp of whole numbers.
  [[nodiscard]] MT_SHARED_CODE double at(double coordinate, double slope) const {
    return slope * (coordinate - start) + first;
  }

  /// For any chord.
  [[nodiscard]] MT_SHARED_CODE double at(double coordinate) const {
    if (has_ordinary_values() && has_ordinary_span()) return at(coordinate, slope());
    if (!is_finite()) return first + last;
    // Halving keeps differences of huge coordinates in range, but would round tiny ones.
    const double scale = end / 2 - start / 2 > 1 ? 0.5 : 1;
    const double share = (coordinate * scale - start * scale) / (end * scale - start * scale);
    return (first < 0) == (last < 0) ? first + share * (last - first) : (1 - share) * first + share * last;
  }
};

}  // namespace mt::math
