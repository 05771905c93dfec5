#include "table/region.hpp"

#include <optional>
#include <string>

namespace mt::test {

Region draw_region(Draw& draw) {
  Random& random = draw.random;
  Region region;
  const auto text = [](std::optional<index_t> bound) { return bound ? std::to_string(*bound) : ""; };
  const index_t axes = random.chance(0.6) ? draw.rank() : random.between(0, draw.rank());
  for (index_t axis = 0; axis < axes; ++axis) {
    const index_t length = draw.shape[axis];
    if (length > 0 && length < 50 && random.chance(0.2)) {
      const index_t position = random.between(-length, length - 1);
      region.cuts.push_back({.start = position, .is_position = true});
      region.slices.emplace_back(position);
      draw.notes += " [" + text(position) + "]";
      continue;
    }
    plain::Cut cut{.step = random.pick({1, 1, 1, 2, 3, -1, -2})};
    if (random.chance(0.3)) cut.start = random.between(-length - 2, length + 2);
    if (random.chance(0.3)) cut.stop = random.between(-length - 2, length + 2);
    region.cuts.push_back(cut);
    region.slices.push_back(range(cut.start, cut.stop, cut.step));
    draw.notes += " [" + text(cut.start) + ":" + text(cut.stop) + ":" + text(cut.step) + "]";
  }
  if (axes == draw.rank() && random.chance(0.25)) {
    const index_t first = random.between(0, axes);
    const index_t last = random.between(first, axes);
    for (index_t axis = first; axis < last; ++axis) region.cuts[axis] = {};
    region.slices.insert(region.slices.erase(region.slices.begin() + first, region.slices.begin() + last), ellipsis);
    draw.notes += " with an ellipsis for axes " + text(first) + ":" + text(last);
  }
  return region;
}

}  // namespace mt::test
