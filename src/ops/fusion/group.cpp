#include "ops/fusion/group.hpp"

#include <algorithm>
#include <utility>

#include "math/interval.hpp"

namespace mt::detail::fusion {

index_t Group::slabs() const {
  index_t count = 1;
  for (std::size_t axis = 0; axis < sides.size(); ++axis) count *= math::divide_up(shape()[axis], sides[axis]);
  return count;
}

Box Group::slab(index_t number) const {
  Box box{sides, sides};
  for (std::size_t axis = sides.size(); axis-- > 0;) {
    const index_t count = math::divide_up(shape()[axis], sides[axis]);
    box.corner[axis] = number % count * sides[axis];
    box.extents[axis] = std::min(sides[axis], shape()[axis] - box.corner[axis]);
    number /= count;
  }
  return box;
}

void Group::share(const Box& slab, std::vector<Share>& shares) const {
  const bool follows = !shares.empty();
  shares.resize(members.size());
  std::vector<std::optional<Box>> asked(members.size());
  for (std::size_t m = members.size(); m-- > 0;) {
    const Member& member = members[m];
    const Step& step = member.pass->first();
    Share& share = shares[m];
    if (!member.is_last && !asked[m]) {
      // All its readers have what they need already.
      share.box.extents = repeated(step.frame.shape.size(), 0);
      continue;
    }
    Box held = asked[m].value_or(slab);
    for (std::size_t axis = 0; axis < held.extents.size(); ++axis) {
      if (!step.crossed[axis]) continue;
      held.corner[axis] = 0;
      held.extents[axis] = step.frame.shape[axis];
    }
    if (step.widen) step.widen(held);
    share.box = follows && !member.is_kept ? without_start(held, share.held) : held;
    share.held = std::move(held);
    share.inputs.resize(member.links.size());
    for (std::size_t i = 0; i < member.links.size() && !share.is_idle(); ++i) {
      const Box& input = share.inputs[i] = step.reach ? step.reach(share.box, i) : share.box;
      const auto& [writer, map] = member.links[i];
      if (writer < 0) continue;
      const Box reached = map ? map->reach(input) : whole_box(member.pass->inputs[i].source->shape);
      asked[writer] = enclosing(asked[writer].value_or(reached), reached);
    }
  }
}

Box box_of(const Result& result, Box box) {
  for (std::size_t axis = 0; axis < box.extents.size(); ++axis) {
    if (result.step->crossed[axis]) box.extents[axis] = result.shape[axis];
  }
  return box;
}

}  // namespace mt::detail::fusion
