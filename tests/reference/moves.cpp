#include "reference/moves.hpp"

#include <algorithm>
#include <utility>

#include "reference/elementwise.hpp"

namespace mt::test::plain {
namespace {

std::vector<index_t> positions_taken(const Cut& cut, index_t length) {
  if (cut.is_position) return {from_start(cut.start.value_or(0), length)};
  const bool forward = cut.step > 0;
  const index_t low = forward ? 0 : -1;
  const index_t high = forward ? length : length - 1;
  const auto clipped = [&](std::optional<index_t> bound, index_t open) {
    return bound ? std::clamp(from_start(*bound, length), low, high) : open;
  };
  const index_t stop = clipped(cut.stop, forward ? high : low);
  std::vector<index_t> taken;
  for (index_t i = clipped(cut.start, forward ? low : high); forward ? i < stop : i > stop; i += cut.step) {
    taken.push_back(i);
  }
  return taken;
}

/// The elements at the positions `taken` along `axis`.
Array take(const Array& x, index_t axis, const std::vector<index_t>& taken) {
  Extents shape = x.shape;
  shape[axis] = std::ssize(taken);
  Position source;
  return tabulate(x.type, shape, [&](const Position& position) {
    source = position;
    source[axis] = taken[position[axis]];
    return x.at(source);
  });
}

}  // namespace

Array slice(const Array& x, const std::vector<Cut>& region) {
  Array result = x;
  for (int axis = static_cast<int>(region.size()) - 1; axis >= 0; --axis) result = slice(result, axis, region[axis]);
  return result;
}

Array slice(const Array& x, int axis, const Cut& cut) {
  const index_t along = from_start(axis, x.rank());
  Array result = take(x, along, positions_taken(cut, x.shape[along]));
  if (cut.is_position) result.shape.erase(result.shape.begin() + along);
  return result;
}

Array assign(Array x, const std::vector<Cut>& region, const Array& values) {
  Array places(DType::int64, x.shape);
  for (index_t i = 0; i < x.size(); ++i) places.push(i);
  places = slice(places, region);
  const Array spread = broadcast_to(values, places.shape);
  for (index_t i = 0; i < places.size(); ++i) {
    const auto place = static_cast<index_t>(places.values[i]);
    x.values[place] = spread.values[i];
    x.specified[place] = spread.specified[i];
  }
  return x;
}

Array reshape(Array x, const Extents& shape) {
  x.shape = shape;
  return x;
}

Array unsqueeze(const Array& x, int axis) {
  Extents shape = x.shape;
  shape.insert(shape.begin() + from_start(axis, x.rank() + 1), 1);
  return reshape(x, shape);
}

Array permute(const Array& x, const std::vector<int>& order) {
  Extents shape;
  for (const int axis : order) shape.push_back(x.shape[from_start(axis, x.rank())]);
  Position source(order.size());
  return tabulate(x.type, shape, [&](const Position& position) {
    for (std::size_t i = 0; i < order.size(); ++i) source[from_start(order[i], x.rank())] = position[i];
    return x.at(source);
  });
}

Array moveaxis(const Array& x, const std::vector<int>& source, const std::vector<int>& destination) {
  const auto names = [&](index_t axis) {
    return [&x, axis](int given) { return from_start(given, x.rank()) == axis; };
  };
  std::vector<int> order;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::none_of(source, names(axis))) order.push_back(axis);
  }
  for (int place = 0; place < x.rank(); ++place) {
    const auto found = std::ranges::find_if(destination, names(place));
    if (found != destination.end()) order.insert(order.begin() + place, source[found - destination.begin()]);
  }
  return permute(x, order);
}

Array flip(Array x, const std::vector<int>& axes) {
  for (const int axis : axes) x = slice(x, axis, {.step = -1});
  return x;
}

Array roll(const Array& x, index_t shift, int axis) {
  const index_t along = from_start(axis, x.rank());
  const index_t length = x.shape[along];
  std::vector<index_t> taken(length);
  for (index_t i = 0; i < length; ++i) taken[((i + shift) % length + length) % length] = i;
  return take(x, along, taken);
}

Array tile(Array x, Extents repetitions) {
  while (x.shape.size() < repetitions.size()) x.shape.insert(x.shape.begin(), 1);
  repetitions.insert(repetitions.begin(), x.shape.size() - repetitions.size(), 1);
  Extents shape = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] *= repetitions[axis];
  Position source(shape.size());
  return tabulate(x.type, shape, [&](const Position& position) {
    for (int axis = 0; axis < x.rank(); ++axis) source[axis] = position[axis] % x.shape[axis];
    return x.at(source);
  });
}

Array repeat(const Array& x, const Array& counts, int axis) {
  const index_t along = from_start(axis, x.rank());
  std::vector<index_t> taken;
  for (index_t i = 0; i < x.shape[along]; ++i) {
    taken.insert(taken.end(), static_cast<std::size_t>(counts.values[i % counts.size()]), i);
  }
  return take(x, along, taken);
}

Array pad(const Array& x, const Extents& before, const Extents& after, Cell value) {
  Extents shape = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] += before[axis] + after[axis];
  Position source(shape.size());
  return tabulate(x.type, shape, [&](const Position& position) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      source[axis] = position[axis] - before[axis];
      if (source[axis] < 0 || source[axis] >= x.shape[axis]) return value;
    }
    return x.at(source);
  });
}

Array cat(const std::vector<Array>& parts, int axis) {
  const index_t along = from_start(axis, parts[0].rank());
  Extents shape = parts[0].shape;
  shape[along] = 0;
  for (const Array& part : parts) shape[along] += part.shape[along];
  Position source;
  return tabulate(parts[0].type, shape, [&](const Position& position) {
    source = position;
    auto part = parts.begin();
    for (; source[along] >= part->shape[along]; ++part) source[along] -= part->shape[along];
    return part->at(source);
  });
}

Array stack(std::vector<Array> parts, int axis) {
  for (Array& part : parts) part = unsqueeze(part, axis);
  return cat(parts, axis);
}

Array stack_padded(std::vector<Array> parts) {
  Extents largest = parts[0].shape;
  for (const Array& part : parts) {
    for (int axis = 0; axis < part.rank(); ++axis) largest[axis] = std::max(largest[axis], part.shape[axis]);
  }
  for (Array& part : parts) {
    Extents missing = largest;
    for (int axis = 0; axis < part.rank(); ++axis) missing[axis] -= part.shape[axis];
    part = pad(part, Extents(largest.size(), 0), missing, gap);
  }
  return stack(std::move(parts), 0);
}

std::vector<Array> at_least(int rank, std::vector<Array> parts) {
  for (Array& part : parts) {
    while (part.rank() < rank) part.shape.insert(part.shape.begin(), 1);
  }
  return parts;
}

Array masked_select(const Array& x, const Array& selector) {
  const Array chosen = broadcast_to(selector, x.shape);
  Array result(x.type, {});
  for (index_t i = 0; i < x.size(); ++i) {
    if (chosen[i] == 1) result.push(x[i]);
  }
  result.shape = {result.size()};
  return result;
}

Array masked_scatter(const Array& x, const Array& selector, const Array& source) {
  index_t next = 0;
  return map(x.type, x, selector, [&](Cell old, Cell chosen) -> Cell {
    if (!chosen) return gap;
    return *chosen != 0 ? source[next++] : old;
  });
}

Array mask_of(const Array& x) {
  return map(DType::boolean, x, [](Cell cell) { return Cell(cell.has_value()); });
}

Array nonzero(const Array& x) {
  Array result(DType::int64, {0, x.rank()});
  Position position(x.shape.size(), 0);
  for (index_t i = 0; i < x.size(); ++i, advance(position, x.shape)) {
    if (x[i].value_or(0) == 0) continue;
    for (const index_t coordinate : position) result.push(coordinate);
    ++result.shape[0];
  }
  return result;
}

}  // namespace mt::test::plain
