// netCDF-C can read with steps, but takes microseconds for each value. So a region with steps is cut into pieces, and
// the box around each piece is read whole and then thinned. The cuts follow the file's chunks, so that none is
// decompressed twice, or at all if the region steps over it.
#include "io/netcdf_region.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

#include "core/layout.hpp"
#include "io/netcdf_box.hpp"
#include "math/interval.hpp"
#include "mt/views.hpp"
#include "ops/planes.hpp"
#include "ops/views.hpp"

namespace mt::detail::io {
namespace {

/// The most elements in a box of several chunks, so that it is thinned while it is still in the cache.
constexpr index_t largest_box = index_t{1} << 18;

/// For a variable with no chunks: skipping fewer elements than this saves less time than another call takes.
constexpr index_t shortest_skip = index_t{1} << 13;

/// For each axis of the variable, `counts` positions that are `steps` apart, upwards from `starts`.
struct Positions {
  Shape starts;
  Shape counts;
  Shape steps;

  [[nodiscard]] index_t last(std::size_t axis) const { return starts[axis] + ((counts[axis] - 1) * steps[axis]); }
};

/// The variable's chunks, or else short stretches of it that stand in for them.
Shape chunks_of(const NetcdfVariable& variable) {
  if (std::optional<Shape> chunk = variable.chunk_shape()) return *std::move(chunk);
  Shape chunk = variable.shape();
  index_t room = shortest_skip;
  for (std::size_t axis = chunk.size(); axis-- > 0; room /= chunk[axis]) chunk[axis] = std::min(chunk[axis], room);
  return chunk;
}

/// The axis along which to cut a piece whose box has `box_size` elements, if it should be cut.
std::optional<std::size_t> axis_to_cut(const Positions& piece, const Shape& chunk, index_t box_size) {
  for (std::size_t axis = 0; axis < chunk.size(); ++axis) {
    if (piece.counts[axis] > 1 && piece.steps[axis] > chunk[axis]) return axis;
  }
  for (std::size_t axis = 0; axis < chunk.size() && box_size > largest_box; ++axis) {
    if (piece.starts[axis] / chunk[axis] != piece.last(axis) / chunk[axis]) return axis;
  }
  return std::nullopt;
}

/// Fills `target`, a view whose shape is `piece.counts`.
void read_with_steps(const NetcdfVariable& variable, const Shape& chunk, const Positions& piece, const Tensor& target) {
  Shape extents;
  for (std::size_t axis = 0; axis < chunk.size(); ++axis) extents.push_back(piece.last(axis) - piece.starts[axis] + 1);

  if (const std::optional<std::size_t> cut = axis_to_cut(piece, chunk, product(extents))) {
    const std::size_t axis = *cut;
    const index_t start = piece.starts[axis];
    const index_t middle_chunk = ((start / chunk[axis]) + (piece.last(axis) / chunk[axis]) + 1) / 2;
    const index_t before = math::divide_up((middle_chunk * chunk[axis]) - start, piece.steps[axis]);
    for (const auto& [first, count] : {std::pair(index_t{0}, before), std::pair(before, piece.counts[axis] - before)}) {
      Positions half = piece;
      half.starts[axis] += first * piece.steps[axis];
      half.counts[axis] = count;
      Tensor part = target;
      narrow_axis(part, axis, first, count);
      read_with_steps(variable, chunk, half, part);
    }
    return;
  }
  Tensor box = read_box(variable, piece.starts, extents);
  for (std::size_t axis = 0; axis < chunk.size(); ++axis)
    narrow_axis(box, axis, 0, piece.counts[axis], piece.steps[axis]);
  copy_into(frame_of(variable.name().call, target), target.data, box.data, target.dtype);
}

}  // namespace

Tensor read_region(const NetcdfVariable& variable, const std::vector<Slice>& region) {
  const char* const call = variable.name().call;
  Positions wanted;
  Shape shape;
  std::vector<int> backwards;  // axes of the result
  for (const AxisPart& part : resolve_region(call, region, variable.shape())) {
    wanted.starts.push_back(std::min(part.start, part.start + ((part.length - 1) * part.step)));
    wanted.counts.push_back(part.length);
    wanted.steps.push_back(part.length > 1 ? std::abs(part.step) : 1);
    if (part.step < 0) backwards.push_back(static_cast<int>(shape.size()));
    if (!part.drops_axis) shape.push_back(part.length);
  }
  if (product(shape) == 0) return uninitialized(call, variable.dtype(), shape);
  Tensor x;
  if (wanted.steps == repeated(wanted.steps.size(), 1)) {
    x = read_box(variable, wanted.starts, wanted.counts);
  } else {
    x = uninitialized(call, variable.dtype(), wanted.counts);
    read_with_steps(variable, chunks_of(variable), wanted, x);
  }
  return flip(with_shape(call, x, shape), backwards);
}

}  // namespace mt::detail::io
