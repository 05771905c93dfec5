#include "ops/fusion/slab_plan.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/dtype.hpp"
#include "math/interval.hpp"
#include "mt/detail/fusion.hpp"

namespace mt::detail::fusion {
namespace {

/// Shorter stretches of a plane than this many elements come from memory too slowly.
constexpr index_t shortest_stretch = 256;

/// Where boxes overlap, slabs are made no thinner once they would do this much more work than is needed.
constexpr double most_work = 1.3;

/// Nor once they would copy more of a result than they compute.
constexpr double most_overlap = 0.5;

double positions(const Shape& extents) { return static_cast<double>(product(extents)); }

bool reads(const Pass& reader, const Pass& writer) {
  return std::ranges::any_of(reader.inputs, [&](const Read& read) {
    return read.source != nullptr && std::ranges::count(writer.steps, read.source->step, &std::shared_ptr<Step>::get);
  });
}

/// The group of `passes`, whose results the passes of `later` may read too. It is not cut yet.
Group group_of(const std::vector<Pass*>& passes, std::span<const Pass* const> later) {
  Group group{.members = {}, .sides = passes.back()->shape()};
  for (Pass* pass : passes) {
    Member member{.pass = pass, .links = std::vector<Member::Link>(pass->inputs.size())};
    member.is_kept = std::ranges::any_of(pass->steps, [](const auto& step) { return step->marks.is_stored; }) ||
                     std::ranges::any_of(later, [&](const Pass* other) { return reads(*other, *pass); });
    for (std::size_t i = 0; i < pass->inputs.size(); ++i) {
      const Read& read = pass->inputs[i];
      for (int writer = 0; read.source != nullptr && writer < std::ssize(group.members); ++writer) {
        Member& other = group.members[writer];
        if (std::ranges::count(other.pass->steps, read.source->step, &std::shared_ptr<Step>::get) == 0) continue;
        member.links[i] = {writer,
                           AxisMap::of(read.plane, read.dtype, read.shape, read.source->shape, read.source->strides)};
        other.is_last = false;
      }
    }
    group.members.push_back(std::move(member));
  }
  return group;
}

/// `last`, and those of `earlier` that could run with it: all that it needs, and any others of its shape that read the
/// same as one of those.
std::vector<Pass*> candidates_for(Pass* last, const std::vector<Pass*>& earlier) {
  std::vector<bool> is_taken(earlier.size());
  const auto is_any_taken = [&](const auto& test) {
    for (std::size_t i = 0; i < earlier.size(); ++i) {
      if (is_taken[i] && test(*earlier[i])) return true;
    }
    return test(*last);
  };
  for (const bool takes_siblings : {false, true}) {
    for (std::size_t i = earlier.size(); i-- > 0;) {
      const Pass& pass = *earlier[i];
      if (is_taken[i] || pass.first().frame.device.is_cuda()) continue;
      const auto is_sibling = [&](const Pass& other) {
        return std::ranges::find_first_of(pass.inputs, other.inputs, has_same_origin) != pass.inputs.end();
      };
      is_taken[i] = is_any_taken([&](const Pass& other) { return reads(other, pass); }) ||
                    (takes_siblings && pass.shape() == last->shape() && is_any_taken(is_sibling));
    }
  }
  std::vector<Pass*> taken;
  for (std::size_t i = 0; i < earlier.size(); ++i) {
    if (is_taken[i]) taken.push_back(earlier[i]);
  }
  taken.push_back(last);
  return taken;
}

/// Whether `box` is all of `shape` but for one axis, along which it is position `place` of `extent`.
bool is_one_layer(const Box& box, const Shape& shape, index_t extent, index_t place) {
  const auto axis = std::ranges::mismatch(box.extents, shape).in1 - box.extents.begin();
  return axis < std::ssize(shape) && shape[axis] == extent && box.corner[axis] == place &&
         product(box.extents) * extent == product(shape);
}

/// For each member, whether its work shrinks with the slab when that is cut along `axis`. One that is kept must shrink
/// exactly so, for no two slabs to write the same element and none to be left out.
std::vector<bool> followers_of(const Group& group, std::size_t axis) {
  const index_t extent = group.shape()[axis];
  std::vector<bool> follows(group.members.size(), true);
  std::vector<Share> shares;
  const auto test = [&](index_t corner, index_t side, const auto& passes) {
    Box slab = whole_box(group.shape());
    slab.corner[axis] = corner;
    slab.extents[axis] = side;
    shares.clear();
    group.share(slab, shares);
    for (std::size_t i = 0; i < follows.size(); ++i) follows[i] = follows[i] && passes(group.members[i], shares[i].box);
  };
  test(0, extent / 2, [](const Member& member, const Box& box) {
    return positions(box.extents) <= most_work / 2 * positions(member.pass->shape());
  });
  for (const index_t place : {index_t{0}, extent - 1}) {
    test(place, 1, [&](const Member& member, const Box& box) {
      return !(member.is_kept || member.is_last) || is_one_layer(box, member.pass->shape(), extent, place);
    });
  }
  return follows;
}

/// What a slab asks of the machine.
struct Load {
  index_t bytes = 0;               ///< that should stay in the cache
  index_t temporary = 0;           ///< the bytes of those that would be temporaries without slabs
  double overlap = 0;              ///< the largest share of a result that is left from the slab before
  double work = 0;                 ///< the positions of all slabs, over those of the passes
  index_t stretch = max_elements;  ///< the shortest dense stretch of a large plane in memory
};

Load load_of(const Group& group) {
  // Two slabs from the middle: one that starts a task, and one that follows.
  const index_t middle = std::max<index_t>(group.slabs() / 2 - 2, 0);
  std::vector<Share> starts;
  group.share(group.slab(middle), starts);
  std::vector<Share> shares = starts;
  if (middle + 2 < group.slabs()) group.share(group.slab(middle + 1), shares);
  Load load;
  double needed = 0;
  std::vector<const Read*> counted;
  for (std::size_t m = 0; m < shares.size(); ++m) {
    const Member& member = group.members[m];
    const double mean =
        (positions(starts[m].box.extents) + (slabs_in_task - 1) * positions(shares[m].box.extents)) / slabs_in_task;
    load.work += mean * positions(group.shape()) / positions(group.sides);
    load.overlap = std::max(load.overlap, 1 - positions(shares[m].box.extents) / positions(shares[m].held.extents));
    needed += positions(member.pass->shape());
    for (const auto& step : member.pass->steps) {
      for (const Result& result : step->made()) {
        const index_t bytes = product(box_of(result, shares[m].held).extents) * size_of(result.dtype);
        load.bytes += member.is_last ? 0 : bytes;
        load.temporary += member.is_kept ? 0 : bytes;
      }
    }
    for (std::size_t i = 0; i < member.links.size(); ++i) {
      const Read& read = member.pass->inputs[i];
      const auto is_same = [&](const Read* other) { return has_same_origin(*other, read); };
      if (member.links[i].member >= 0 || read.is_constant() || std::ranges::any_of(counted, is_same)) continue;
      counted.push_back(&read);
      const Shape& extents = shares[m].inputs[i].extents;
      const index_t touched = std::min(product(compact_shape(extents, {&read.plane})), product(shares[m].box.extents));
      load.bytes += touched * size_of(read.dtype);
      if (!spans(read.shape, read.plane.strides)) continue;
      load.stretch =
          std::min(load.stretch, plan_loop(extents, {&read.plane.strides}, Traversal::memory).inner_extent());
    }
  }
  load.work /= needed;
  return load;
}

/// Halves the slab along `axes`, outermost in memory first, until it fits the cache. False if slabs gain nothing.
bool cut(Group& group, std::vector<std::size_t> axes) {
  const Pass& last = *group.members.back().pass;
  std::vector<Plane> inputs(last.inputs.size());
  std::ranges::transform(last.inputs, inputs.begin(), &Read::plane);
  if (const Shape* strides = last.first().reach ? nullptr : leading_strides(last, inputs)) {
    std::ranges::stable_sort(axes, std::greater(), [&](std::size_t axis) { return spacing((*strides)[axis]); });
  }
  const index_t budget = fusion_tuning().slab_bytes;
  Load load = load_of(group);
  const index_t least_stretch = std::min({shortest_stretch, load.stretch, budget / 64});
  for (const std::size_t axis : axes) {
    for (index_t& side = group.sides[axis]; load.bytes > budget && side > 1;) {
      // Long sides stay whole vectors.
      const index_t before = std::exchange(side, math::round_up(math::divide_up(side, 2), side > 128 ? 64 : 1));
      const Load halved = load_of(group);
      if (halved.work > most_work || halved.overlap > most_overlap || halved.stretch < least_stretch) {
        side = before;
        break;
      }
      load = halved;
    }
  }
  group.has_overlap = load.overlap > 0;
  group.fits_cache = load.bytes <= 2 * budget;
  return group.slabs() > 1 && (group.fits_cache || 8 * load.temporary > load.bytes);
}

/// The group that ends in `last`. Its other members are from `earlier`.
Group group_for(Pass* last, const std::vector<Pass*>& earlier, std::span<const Pass* const> later) {
  Group alone = group_of({last}, later);
  const std::vector<Pass*> candidates = candidates_for(last, earlier);
  if (candidates.size() == 1 || last->first().frame.device.is_cuda()) return alone;
  const Group all = group_of(candidates, later);
  if (load_of(all).bytes <= fusion_tuning().slab_bytes) return alone;

  // Cut along the axes that the most work follows.
  std::vector<std::vector<bool>> followers(last->shape().size());
  std::vector<double> gains(followers.size());
  for (std::size_t axis = 0; axis < followers.size(); ++axis) {
    if (last->shape()[axis] == 1) continue;
    followers[axis] = followers_of(all, axis);
    for (std::size_t i = 0; i < candidates.size() && followers[axis].back(); ++i) {
      gains[axis] += followers[axis][i] ? positions(candidates[i]->shape()) : 0;
    }
  }
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < gains.size(); ++axis) {
    if (gains[axis] > 0.9 * std::ranges::max(gains)) axes.push_back(axis);
  }
  if (axes.empty()) return alone;

  // A pass that is left out runs before the group, and so must all that it reads.
  std::vector<Pass*> members;
  for (std::size_t i = candidates.size(); i-- > 0;) {
    const auto is_needed_before = [&](Pass* other) {
      return std::ranges::count(members, other) == 0 && reads(*other, *candidates[i]);
    };
    if (std::ranges::all_of(axes, [&](std::size_t axis) { return followers[axis][i]; }) &&
        std::ranges::none_of(earlier, is_needed_before)) {
      members.insert(members.begin(), candidates[i]);
    }
  }
  // With only one pass of any size, nothing is read twice.
  std::vector<double> sizes;
  sizes.reserve(members.size());
  for (const Pass* member : members) sizes.push_back(positions(member->shape()));
  std::ranges::sort(sizes, std::greater());
  if (sizes.size() < 2 || 8 * sizes[1] < sizes[0]) return alone;
  Group group = group_of(members, later);
  return std::move(cut(group, axes) ? group : alone);
}

}  // namespace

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
      share.box.extents = {0};  // all its readers have what they need already
      continue;
    }
    Box held = asked[m].value_or(slab);
    for (std::size_t axis = 0; axis < held.extents.size(); ++axis) {
      if (!step.crossed[axis]) continue;
      held.corner[axis] = 0;
      held.extents[axis] = step.frame.shape[axis];
    }
    if (step.reach) step.reach(held, 0);
    share.box = follows && !member.is_kept ? without_start(held, share.held) : held;
    share.held = std::move(held);
    share.inputs.resize(member.links.size());
    for (std::size_t i = 0; i < member.links.size() && product(share.box.extents) > 0; ++i) {
      const Box& input = share.inputs[i] = step.reach ? step.reach(share.box, i) : share.box;
      const auto& [writer, map] = member.links[i];
      if (writer < 0) continue;
      const Box reached = map ? map->reach(input) : whole_box(member.pass->inputs[i].source->shape);
      asked[writer] = enclosing(asked[writer].value_or(reached), reached);
    }
  }
}

std::vector<Group> plan_groups(std::vector<Pass>& passes) {
  std::vector<Pass*> earlier;
  std::vector<const Pass*> later;
  earlier.reserve(passes.size());
  for (Pass& pass : passes) earlier.push_back(&pass);
  std::vector<Group> groups;
  while (!earlier.empty()) {
    Pass* const last = earlier.back();
    earlier.pop_back();
    // A mask that was only needed as a guard has no reader on a device whose chains have no guards.
    if (!group_of({last}, later).members[0].is_kept) continue;
    groups.push_back(group_for(last, earlier, later));
    for (const Member& member : groups.back().members) {
      std::erase(earlier, member.pass);
      later.push_back(member.pass);
    }
  }
  std::ranges::reverse(groups);
  return groups;
}

Box box_of(const Result& result, Box box) {
  for (std::size_t axis = 0; axis < box.extents.size(); ++axis) {
    if (result.step->crossed[axis]) box.extents[axis] = result.shape[axis];
  }
  return box;
}

}  // namespace mt::detail::fusion
