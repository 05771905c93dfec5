// Moving elements by a boolean selector, in two passes. `select` cuts the flags into *stretches* of fixed length, and
// records how many true flags come before each. `compress`, `expand` and `coordinates` can then start at any stretch,
// and so work in parallel.
#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>

#include "backend/selection.hpp"
#include "core/dtype.hpp"
#include "cpu/index/select_kernels.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/staging.hpp"

namespace mt::cpu {
namespace {

using detail::Selection;
using math::Interval;

/// Elements in a stretch.
constexpr index_t stretch_elements = 16384;

index_t stretch_flags(const Selection& selection) { return std::max<index_t>(stretch_elements / selection.row, 1); }

/// Calls `function(flags, selected)` in parallel, with ranges of flags and the number of true ones before each.
template <class Function>
void for_each_range(const Selection& selection, const Function& function) {
  const index_t length = stretch_flags(selection);
  const auto* offsets = reinterpret_cast<const index_t*>(selection.offsets.pointer);
  parallel_for(math::divide_up(selection.size, length), selection.size * selection.row,
               [&](index_t begin, index_t end) {
                 function(Interval{begin * length, std::min(end * length, selection.size)}, offsets[begin]);
               });
}

/// Calls `function(streak, flag)` for each streak of consecutive equal flags in `range`.
template <class Function>
void for_each_streak(const bool* flags, Interval range, Function function) {
  for (index_t begin = range.begin; begin < range.end;) {
    const index_t end = std::find(flags + begin, flags + range.end, !flags[begin]) - flags;
    function(Interval{begin, end}, flags[begin]);
    begin = end;
  }
}

/// Calls `function(begin, size, coverage)` for each piece of `range`.
template <class Function>
void for_each_piece(const bool* flags, Interval range, index_t piece, Function function) {
  for (index_t begin = range.begin; begin < range.end; begin += piece) {
    const index_t size = std::min(piece, range.end - begin);
    function(begin, size, kernels::coverage(flags + begin, size));
  }
}

}  // namespace

Selection CpuBackend::select(const char* call, const bool* flags, index_t size, index_t row) {
  Selection selection{.flags = flags, .size = size, .row = row, .count = 0, .offsets = {}};
  const index_t length = stretch_flags(selection);
  const index_t stretches = math::divide_up(size, length);
  selection.offsets = allocate_bytes(call, allocator(), (stretches + 1) * sizeof(index_t));
  auto* offsets = reinterpret_cast<index_t*>(selection.offsets.pointer);
  offsets[0] = 0;
  parallel_for(stretches, size, [&](index_t begin, index_t end) {
    for (index_t i = begin; i < end; ++i) {
      offsets[i + 1] = kernels::count(flags + i * length, std::min(length, size - i * length));
    }
  });
  std::partial_sum(offsets, offsets + stretches + 1, offsets);
  selection.count = offsets[stretches];
  return selection;
}

void CpuBackend::compress(const Selection& selection, detail::Target out, const std::byte* input) {
  const index_t bytes = size_of(out.dtype) * selection.row;
  const bool stream = is_worth_streaming(selection.count * bytes);
  for_each_range(selection, [&](Interval range, index_t selected) {
    const auto append = [&](const std::byte* rows, index_t count) {
      copy_bytes(out.pointer + selected * bytes, rows, count * bytes, stream);
      selected += count;
    };
    if (selection.row > 1) {
      return for_each_streak(selection.flags, range, [&](Interval streak, bool flag) {
        if (flag) append(input + streak.begin * bytes, streak.size());
      });
    }
    // Packed into a buffer first: the kernel writes past the last element that it keeps, into another thread's output.
    TileBuffer packed;
    for_each_piece(selection.flags, range, tile_bytes / bytes, [&](index_t begin, index_t size, Coverage covered) {
      const std::byte* piece = input + begin * bytes;
      if (covered == Coverage::all) append(piece, size);
      if (covered == Coverage::mixed) {
        append(packed.bytes(), kernels::compress(packed.bytes(), piece, selection.flags + begin, size, bytes));
      }
    });
  });
}

void CpuBackend::expand(const Selection& selection, detail::Target out, const std::byte* base,
                        const std::byte* packed) {
  const index_t bytes = size_of(out.dtype) * selection.row;
  const bool in_place = base == out.pointer;
  const bool stream = !in_place && is_worth_streaming(selection.size * bytes) && is_aligned(out.pointer);
  for_each_range(selection, [&](Interval range, index_t selected) {
    const auto copy_streak = [&](Interval streak, bool flag) {
      if (!flag && in_place) return;
      const std::byte* rows = flag ? packed + selected * bytes : base + streak.begin * bytes;
      copy_bytes(out.pointer + streak.begin * bytes, rows, streak.size() * bytes, stream);
      if (flag) selected += streak.size();
    };
    if (selection.row > 1) return for_each_streak(selection.flags, range, copy_streak);
    for_each_piece(selection.flags, range, tile_bytes / bytes, [&](index_t begin, index_t size, Coverage covered) {
      if (covered != Coverage::mixed) return copy_streak({begin, begin + size}, covered == Coverage::all);
      const ExpandCall call{.out = out.pointer + begin * bytes,
                            .base = base + begin * bytes,
                            .packed = packed + selected * bytes,
                            .flags = selection.flags + begin,
                            .size = size,
                            .stream = stream};
      selected += kernels::expand(call, selection.count - selected, bytes);
    });
  });
}

void CpuBackend::coordinates(const Selection& selection, const Shape& shape, index_t* out) {
  using Places = std::array<std::uint16_t, 2048>;
  static constexpr Places every_place = [] {
    Places places{};
    std::iota(places.begin(), places.end(), 0);
    return places;
  }();
  const std::size_t rank = shape.size();
  for_each_range(selection, [&](Interval range, index_t selected) {
    index_t position[max_rank] = {};
    index_t reached = 0;
    index_t* next = out + selected * std::ssize(shape);
    for_each_piece(selection.flags, range, every_place.size(), [&](index_t begin, index_t size, Coverage covered) {
      if (covered == Coverage::none) return;
      Places places;
      const index_t count =
          kernels::compress(reinterpret_cast<std::byte*>(places.data()),
                            reinterpret_cast<const std::byte*>(every_place.data()), selection.flags + begin, size, 2);
      for (index_t i = 0; i < count; ++i) {
        position[rank - 1] += begin + places[i] - reached;
        reached = begin + places[i];
        for (std::size_t axis = rank - 1; axis > 0 && position[axis] >= shape[axis]; --axis) {
          position[axis - 1] += position[axis] / shape[axis];
          position[axis] %= shape[axis];
        }
        for (std::size_t axis = 0; axis < rank; ++axis) *next++ = position[axis];
      }
    });
  });
}

}  // namespace mt::cpu
