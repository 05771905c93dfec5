#include "ops/fusion/slab_plan.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "ops/fusion/marking.hpp"
#include "ops/fusion/slab_size.hpp"

namespace mt::detail::fusion {
namespace {

/// The most passes in a group. More would share the cache among too many planes, and take long to plan.
constexpr std::size_t most_members = 12;

/// An axis is cut if the work that follows it is at least this share of that which follows the best.
constexpr double least_gain = 0.9;

/// A pass with less than this share of the positions of the largest is no reason for slabs.
constexpr double small_pass = 0.125;

/// The group of `passes`, whose results the passes of `later` may read too. It is not cut yet.
Group group_of(const std::vector<Pass*>& passes, std::span<const Pass* const> later) {
  Group group{.members = {}, .sides = passes.back()->shape()};
  for (Pass* pass : passes) {
    Member member{.pass = pass, .links = std::vector<Member::Link>(pass->inputs.size())};
    member.is_kept = std::ranges::any_of(pass->steps, [](const auto& step) { return step->marks.is_stored; }) ||
                     std::ranges::any_of(later, [&](const Pass* other) { return other->reads(*pass); });
    for (std::size_t i = 0; i < pass->inputs.size(); ++i) {
      const Read& read = pass->inputs[i];
      for (int writer = 0; read.source != nullptr && writer < std::ssize(group.members); ++writer) {
        Member& other = group.members[writer];
        if (!other.pass->writes(read)) continue;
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
  std::size_t count = 1;
  const auto is_any_taken = [&](const auto& test) {
    for (std::size_t i = 0; i < earlier.size(); ++i) {
      if (is_taken[i] && test(*earlier[i])) return true;
    }
    return test(*last);
  };
  for (const bool takes_siblings : {false, true}) {
    for (std::size_t i = earlier.size(); i-- > 0;) {
      const Pass& pass = *earlier[i];
      if (is_taken[i] || pass.first().frame.device.is_cuda() || count == most_members) continue;
      const auto is_sibling = [&](const Pass& other) {
        return std::ranges::find_first_of(pass.inputs, other.inputs, has_same_origin) != pass.inputs.end();
      };
      is_taken[i] = is_any_taken([&](const Pass& other) { return other.reads(pass); }) ||
                    (takes_siblings && pass.shape() == last->shape() && is_any_taken(is_sibling));
      count += is_taken[i] ? 1 : 0;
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
  // Through views a box moves evenly, so its two ends tell all. Through windows or a table it may skip or repeat.
  std::vector<bool> is_uneven(follows.size());
  for (std::size_t i = follows.size(); i-- > 0;) {
    const Member& member = group.members[i];
    if (is_uneven[i] && member.is_kept) follows[i] = false;
    for (const Member::Link& link : member.links) {
      if (link.member >= 0 && (is_uneven[i] || member.pass->first().reach)) is_uneven[link.member] = true;
    }
  }
  for (const index_t place : {index_t{0}, extent - 1}) {
    test(place, 1, [&](const Member& member, const Box& box) {
      return !(member.is_kept || member.is_last) || is_one_layer(box, member.pass->shape(), extent, place);
    });
  }
  return follows;
}

/// The temporaries that earlier groups must leave whole for this one.
std::size_t temporaries_of(const Group& group) {
  std::vector<const Result*> found;
  for (const Member& member : group.members) {
    for (std::size_t i = 0; i < member.links.size(); ++i) {
      const Read& read = member.pass->inputs[i];
      if (member.links[i].member < 0 && is_temporary(read, product(member.pass->shape())) &&
          std::ranges::count(found, read.source.get()) == 0) {
        found.push_back(read.source.get());
      }
    }
  }
  return found.size();
}

/// The group that ends in `last`. Its other members are from `earlier`.
Group group_for(Pass* last, const std::vector<Pass*>& earlier, std::span<const Pass* const> later) {
  Group alone = group_of({last}, later);
  const std::vector<Pass*> candidates = candidates_for(last, earlier);
  if (candidates.size() == 1 || last->first().frame.device.is_cuda()) return alone;
  const Group all = group_of(candidates, later);
  if (!needs_slabs(all)) return alone;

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
    if (gains[axis] > least_gain * std::ranges::max(gains)) axes.push_back(axis);
  }
  if (axes.empty()) return alone;

  // A pass that is left out runs before the group, and so must all that it reads.
  std::vector<Pass*> members;
  for (std::size_t i = candidates.size(); i-- > 0;) {
    const auto is_needed_before = [&](Pass* other) {
      return std::ranges::count(members, other) == 0 && other->reads(*candidates[i]);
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
  if (sizes.size() < 2 || sizes[1] < small_pass * sizes[0]) return alone;
  Group group = group_of(members, later);
  return std::move(temporaries_of(group) <= most_temporaries && cut(group, axes) ? group : alone);
}

}  // namespace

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

}  // namespace mt::detail::fusion
