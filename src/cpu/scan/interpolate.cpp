// Interpolation. A *block* is some whole segments (see `math/interpolation.hpp`) of a tile's lines. It is copied to
// scratch, has its gaps filled there, and is copied out.
//
// The gaps are filled a run at a time, without SIMD. That takes one division for each run and no work for a specified
// value, where vectors would have to carry both neighbours and their coordinates past every element.
#include <algorithm>
#include <cstring>

#include "backend/interpolation_job.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/flag_bits.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/staging.hpp"
#include "math/convert.hpp"

namespace mt::cpu {
namespace {

using detail::InterpolationJob;
using math::divide_up;
using math::lowest_bit;
using math::segment_length;
using Word = std::uint64_t;

/// The elements in a block of dense lines, which stays in the first-level cache.
constexpr index_t dense_block = 4096;

/// The most lines side by side in any other block. That makes rows long enough for the hardware prefetcher, and an odd
/// number of cache lines of flags. With a power of two, the elements of a line would evict each other from the cache.
constexpr index_t widest_block = 7 * cache_line;

constexpr index_t largest_block = widest_block * segment_length;

/// The flags of up to a segment as bits. It reads up to seven bytes past them.
Word packed(const std::byte* flags, index_t count) {
  Word word = 0;
  for (index_t first = 0; first < count; first += 8) {
    Word bytes = 0;
    std::memcpy(&bytes, flags + first, sizeof bytes);
    word |= bits_from_flags(bytes) << first;
  }
  return word & (~Word{0} >> (segment_length - count));
}

/// The reverse, which writes up to seven bytes past the flags.
void unpack(std::byte* flags, Word word, index_t count) {
  for (index_t first = 0; first < count; first += 8) {
    const Word bytes = flags_from_bits(word >> first);
    std::memcpy(flags + first, &bytes, sizeof bytes);
  }
}

struct Piece {
  Tile lines;
  index_t first_line;
  index_t first;  ///< position
  index_t size;   ///< along the lines

  /// A plane's elements, one line after another, or else one position after another.
  [[nodiscard]] Region region(const InterpolationJob& job, int operand, bool by_lines) const {
    Region along(first * job.steps[operand]);
    along.add_axis(size, job.steps[operand]);
    return by_lines ? lines.region(operand).around(along) : along.around(lines.region(operand));
  }

  /// Calls `function(line, segment, start, count)` for the `count` positions of each segment. `line` and `start` are
  /// within the block.
  template <class Function>
  void for_each_segment(const Function& function) const {
    for (index_t line = 0; line < lines.size; ++line) {
      for (index_t start = 0; start < size; start += segment_length) {
        function(line, (first + start) / segment_length, start, std::min(segment_length, size - start));
      }
    }
  }
};

/// Calls `function(piece, flags)` for each block, with room for its flags.
template <class Function>
void for_each_block(const InterpolationJob& job, const Function& function) {
  const index_t length = job.segments.length;
  const Tiling tiles(job.lines, job.has_dense_lines ? std::max<index_t>(dense_block / length, 1) : widest_block);
  const index_t stretch =
      job.has_dense_lines ? dense_block : largest_block / tiles.full_size() / segment_length * segment_length;
  const index_t stretches = divide_up(length, stretch);
  parallel_for(tiles.count() * stretches, job.lines.size() * length, [&](index_t begin, index_t end) {
    Scratch flags(largest_block + sizeof(Word));
    for (index_t task = begin; task < end; ++task) {
      // In the order of memory.
      const Tile lines = tiles[job.has_dense_lines ? task / stretches : task % tiles.count()];
      const index_t first = (job.has_dense_lines ? task % stretches : task / tiles.count()) * stretch;
      function(Piece{lines, lines.position(), first, std::min(stretch, length - first)}, flags.bytes());
    }
  });
}

/// Fills the gaps of one segment in scratch. Positions are counted from the segment's start.
template <class T, bool HasCoordinates>
struct SegmentFiller {
  T* values;
  index_t step;
  const double* coordinates;
  index_t max_gap;

  /// Fills positions `begin` to `end` of the run between `left` and `right`, and gives their bits. There is at least
  /// one.
  [[nodiscard, gnu::always_inline]] Word fill(index_t left, T first, index_t right, T last, index_t begin,
                                              index_t end) const {
    if (right - left - 1 > max_gap) return 0;
    const auto coordinate = [&](index_t i) { return HasCoordinates ? coordinates[i] : static_cast<double>(i - left); };
    const math::Chord chord{coordinate(left), coordinate(right), widened(first), widened(last)};
    const bool has_ordinary_values = std::is_same_v<T, double> ? chord.has_ordinary_values() : chord.is_finite();
    if (has_ordinary_values && (!HasCoordinates || chord.has_ordinary_span())) [[likely]] {
      const double slope = chord.slope();
      const auto set = [&](index_t i) { values[i * step] = math::convert<T>(chord.at(coordinate(i), slope)); };
      // The length of a short run cannot be predicted, so those take no branch, and may write an element twice.
      set(begin);
      set(end - 1);
      set((begin + end) >> 1);
      if (end - begin > 3) {
        for (index_t i = begin + 1; i < end - 1; ++i) set(i);
      }
    } else {
      for (index_t i = begin; i < end; ++i) values[i * step] = math::convert<T>(chord.at(coordinate(i)));
    }
    return (Word{2} << (end - 1)) - (Word{1} << begin);
  }

  /// The runs that have both their neighbours among the bits of `word`.
  [[nodiscard, gnu::noinline]] Word fill_inner(Word word) const {
    Word filled = 0;
    // Values that have a gap after them, and those that have one before. The first of the latter may end no such run.
    Word lefts = word & ~(word >> 1U);
    Word rights = word & ~(word << 1U);
    for (rights &= rights - 1; rights != 0; rights &= rights - 1, lefts &= lefts - 1) {
      const index_t left = lowest_bit(lefts);
      const index_t right = lowest_bit(rights);
      filled |= fill(left, values[left * step], right, values[right * step], left + 1, right);
    }
    return filled;
  }

  static double widened(T x) {
    if constexpr (math::Half<T>) return math::convert<float>(x);
    return static_cast<double>(x);
  }
};

/// Where dense lines follow each other, this fetches the next block while the gaps of this one are filled.
template <class T>
void prefetch_segment(const InterpolationJob& job, index_t offset) {
  const std::uintptr_t start = reinterpret_cast<std::uintptr_t>(job.data.pointer) + offset * sizeof(T);
  for (std::size_t byte = 0; byte < segment_length * sizeof(T); byte += cache_line) {
    __builtin_prefetch(reinterpret_cast<const void*>(start + byte), 0, 2);  // NOLINT(performance-no-int-to-ptr)
  }
}

template <class T, bool HasCoordinates>
void fill_block(const InterpolationJob& job, const Piece& piece, T* values, std::byte* flags) {
  const math::Segments& segments = job.segments;
  const index_t step = job.has_dense_lines ? 1 : piece.lines.size;
  const index_t line_step = job.has_dense_lines ? piece.size : 1;
  const Region lines = piece.lines.region(InterpolationJob::data_operand);
  piece.for_each_segment([&](index_t line, index_t segment, index_t start, index_t count) {
    const index_t number = piece.first_line + line;
    const index_t origin = piece.first + start;
    const SegmentFiller<T, HasCoordinates> filler{values + line * line_step + start * step, step,
                                                  HasCoordinates ? job.coordinates + origin : nullptr, job.max_gap};
    const auto value = [&](index_t position) {
      if (position + start >= 0 && position + start < piece.size) return filler.values[position * step];
      index_t offset = lines.offset + (origin + position) * job.steps[InterpolationJob::data_operand];
      index_t rest = line;
      for (int axis = lines.rank - 1; axis > 0; --axis) {
        offset += rest % lines.extents[axis] * lines.strides[axis];
        rest /= lines.extents[axis];
      }
      const void* base = job.data.pointer != nullptr ? job.data.pointer : static_cast<const void*>(&job.data.constant);
      T element;
      std::memcpy(static_cast<void*>(&element), static_cast<const T*>(base) + offset + rest * lines.strides[0],
                  sizeof(T));
      return element;
    };
    const auto fill_outer = [&](index_t left, index_t right) -> Word {
      const index_t begin = std::max<index_t>(left + 1, 0);
      const index_t end = std::min(right, count);
      if (begin >= end || origin + left < 0 || origin + right >= segments.length) return 0;
      return filler.fill(left, value(left), right, value(right), begin, end);
    };
    if (job.has_dense_lines)
      prefetch_segment<T>(job, lines.offset + piece.first + line * line_step + start + dense_block);
    const Word word = segments.words[segments.place(number, segment)];
    const index_t before = segments.before(number, segment) - origin;
    const index_t after = segments.after(number, segment) - origin;
    Word specified = word | filler.fill_inner(word) | fill_outer(before, word == 0 ? after : lowest_bit(word));
    if (word != 0) specified |= fill_outer(math::highest_bit(word), after);
    unpack(flags + line * piece.size + start, specified, count);
  });
}

}  // namespace

void CpuBackend::summarise_segments(const InterpolationJob& job) {
  for_each_block(job, [&](const Piece& piece, std::byte* flags) {
    cpu::gather(flags, job.mask, piece.region(job, InterpolationJob::mask_operand, true));
    piece.for_each_segment([&](index_t line, index_t segment, index_t start, index_t count) {
      job.segments.record(piece.first_line + line, segment, packed(flags + line * piece.size + start, count));
    });
  });
}

void CpuBackend::interpolate(const InterpolationJob& job) {
  const DType dtype = job.out.dtype;
  const bool streams = is_worth_streaming(job.lines.size() * job.segments.length * size_of(dtype));
  for_each_block(job, [&](const Piece& piece, std::byte* flags) {
    Scratch values(largest_block * size_of(dtype));
    cpu::gather(values.bytes(), job.data, piece.region(job, InterpolationJob::data_operand, job.has_dense_lines));
    detail::visit(dtype, [&]<class T>(std::type_identity<T>) {
      if constexpr (detail::Floating<T>) {
        const auto fill = job.coordinates != nullptr ? fill_block<T, true> : fill_block<T, false>;
        fill(job, piece, reinterpret_cast<T*>(values.bytes()), flags);
      }
    });
    Writer(job.out, dtype, streams)
        .write(piece.region(job, InterpolationJob::out_operand, job.has_dense_lines), values.bytes());
    Writer(job.out_mask, DType::boolean, false).write(piece.region(job, InterpolationJob::out_operand, true), flags);
  });
}

}  // namespace mt::cpu
