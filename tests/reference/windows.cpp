#include "reference/windows.hpp"

#include <cmath>

#include "reference/reductions.hpp"

namespace mt::test::plain {
namespace {

constexpr index_t in_padding = -1;

/// The cell of one channel that each slot covers, with the kernel's taps outermost and the blocks innermost.
std::vector<index_t> covered_cells(const Geometry& geometry) {
  const Extents blocks = geometry.blocks();
  std::vector<index_t> cells;
  Position tap(blocks.size(), 0);
  Position block(blocks.size(), 0);
  for (index_t taps = product(geometry.kernel); taps > 0; --taps, advance(tap, geometry.kernel)) {
    for (index_t left = product(blocks); left > 0; --left, advance(block, blocks)) {
      index_t cell = 0;
      for (std::size_t axis = 0; axis < blocks.size() && cell != in_padding; ++axis) {
        const index_t along =
            block[axis] * geometry.stride[axis] + tap[axis] * geometry.dilation[axis] - geometry.padding[axis];
        cell = along < 0 || along >= geometry.size[axis] ? in_padding : cell * geometry.size[axis] + along;
      }
      cells.push_back(cell);
    }
  }
  return cells;
}

/// L, N and S of one cell.
struct Tally {
  index_t slots = 0;
  index_t specified = 0;
  Real sum = 0;
  Real magnitudes = 0;

  void add(Cell slot) {
    ++slots;
    if (!slot) return;
    ++specified;
    sum += *slot;
    magnitudes += std::abs(*slot);
  }
};

Estimate finish(const Tally& tally, DType type, FoldMode mode, index_t min_count) {
  if (tally.specified < min_count) return {};
  if (tally.specified == 0 && mode != FoldMode::sum) return {};
  if (tally.specified < tally.slots && mode == FoldMode::strict) return {};
  Real factor = 1;
  if (mode == FoldMode::rescale) factor = static_cast<Real>(tally.slots) / static_cast<Real>(tally.specified);
  if (mode == FoldMode::mean) factor = 1 / static_cast<Real>(tally.specified);
  return {factor * tally.sum, factor * tally.magnitudes * sum_accuracy(type)};
}

Array finish(const std::vector<Tally>& tallies, DType input, const Extents& shape, FoldMode mode, index_t min_count) {
  Array result(type_of_mean(input), shape);
  for (const Tally& tally : tallies) push(result, finish(tally, result.type, mode, min_count));
  return result;
}

}  // namespace

Extents Geometry::blocks() const {
  Extents counts(size.size(), 0);
  for (std::size_t axis = 0; axis < size.size(); ++axis) {
    for (index_t last = dilation[axis] * (kernel[axis] - 1) - padding[axis]; last < size[axis] + padding[axis];
         last += stride[axis]) {
      ++counts[axis];
    }
  }
  return counts;
}

Array unfold(const Array& x, const Geometry& geometry, Cell pad_value) {
  Extents shape(x.shape.begin(), x.shape.end() - std::ssize(geometry.size));
  const index_t channels = product(shape);
  shape.back() *= product(geometry.kernel);
  shape.push_back(product(geometry.blocks()));
  const std::vector<index_t> cells = covered_cells(geometry);
  Array result(x.type, shape);
  for (index_t channel = 0; channel < channels; ++channel) {
    const index_t first = channel * product(geometry.size);
    for (const index_t cell : cells) result.push(cell == in_padding ? pad_value : x[first + cell]);
  }
  return result;
}

Array fold(const Array& x, const Geometry& geometry, FoldMode mode, index_t min_count) {
  Extents shape(x.shape.begin(), x.shape.end() - 1);
  shape.back() /= product(geometry.kernel);
  const index_t channels = product(shape);
  shape.insert(shape.end(), geometry.size.begin(), geometry.size.end());
  const std::vector<index_t> cells = covered_cells(geometry);
  std::vector<Tally> tallies(product(shape));
  index_t slot = 0;
  for (index_t channel = 0; channel < channels; ++channel) {
    const index_t first = channel * product(geometry.size);
    for (const index_t cell : cells) {
      if (cell != in_padding) tallies[first + cell].add(x[slot]);
      ++slot;
    }
  }
  return finish(tallies, x.type, shape, mode, min_count);
}

Array unfold_axis(const Array& x, int axis, index_t size, index_t step) {
  const index_t along = from_start(axis, x.rank());
  Extents shape = x.shape;
  shape[along] = (shape[along] - size) / step + 1;
  shape.push_back(size);
  Position source;
  return tabulate(x.type, shape, [&](const Position& position) {
    source.assign(position.begin(), position.end() - 1);
    source[along] = position[along] * step + position.back();
    return x.at(source);
  });
}

Array rolling(const Array& x, int axis, index_t length, bool center) {
  const index_t along = from_start(axis, x.rank());
  Extents shape = x.shape;
  shape.push_back(length);
  Position source;
  return tabulate(x.type, shape, [&](const Position& position) {
    source.assign(position.begin(), position.end() - 1);
    source[along] += position.back() - (center ? length / 2 : length - 1);
    return source[along] < 0 || source[along] >= shape[along] ? gap : x.at(source);
  });
}

Array fold_axis(const Array& x, int axis, index_t length, index_t step, FoldMode mode, index_t min_count) {
  Extents shape(x.shape.begin(), x.shape.end() - 1);
  const index_t along = from_start(axis, std::ssize(shape));
  shape[along] = length;
  Extents strides = row_major_strides(shape);
  strides.push_back(strides[along]);
  strides[along] *= step;
  std::vector<Tally> tallies(product(shape));
  index_t slot = 0;
  for (const index_t cell : offsets(x.shape, strides)) tallies[cell].add(x[slot++]);
  return finish(tallies, x.type, shape, mode, min_count);
}

}  // namespace mt::test::plain
