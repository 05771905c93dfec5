#include "reference/groups.hpp"

namespace mt::test::plain {

Array reduce_by(const Array& x, const Array& labels, index_t groups, DType result, const ReductionOptions& options,
                const std::function<Estimate(const Group&)>& rule) {
  const index_t axis = from_start(options.axes.at(0), x.rank());
  std::vector<std::vector<index_t>> members(groups);
  for (index_t position = 0; position < labels.size(); ++position) {
    if (const Cell label = labels[position]) members.at(static_cast<std::size_t>(*label)).push_back(position);
  }
  Extents shape = x.shape;
  shape[axis] = groups;
  Array output(result, shape);
  Group group{result, options.ddof, {}, {}};
  Position place(shape.size(), 0);
  Position source;
  for (index_t left = product(shape); left > 0; --left, advance(place, shape)) {
    group.values.clear();
    source = place;
    for (const index_t position : members[place[axis]]) {
      source[axis] = position;
      if (const Cell cell = x.at(source)) group.values.push_back(*cell);
    }
    const bool too_few = std::ssize(group.values) < options.min_count;
    push(output, too_few ? Estimate{} : rule(group));
  }
  return output;
}

Array pool(const Array& x, const Geometry& geometry, DType result, index_t min_count, Reducer reducer) {
  Extents shape(x.shape.begin(), x.shape.end() - std::ssize(geometry.size));
  const Extents blocks = geometry.blocks();
  Array windows = unfold(x, geometry, gap);
  windows.shape = {product(shape), product(geometry.kernel), product(blocks)};
  Array output = reduce(windows, result, {.axes = {1}, .min_count = min_count}, reducer);
  shape.insert(shape.end(), blocks.begin(), blocks.end());
  output.shape = shape;
  return output;
}

}  // namespace mt::test::plain
