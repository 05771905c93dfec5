#include "ops/fusion/slab_size.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/dtype.hpp"
#include "math/interval.hpp"
#include "mt/detail/fusion.hpp"

namespace mt::detail::fusion {
namespace {

/// Shorter stretches of a plane than this many elements come from memory too slowly. Where a test has made slabs tiny,
/// they may be shorter, so long as a slab has room for `stretches_in_slab` of single bytes.
constexpr index_t shortest_stretch = 256;
constexpr index_t stretches_in_slab = 64;

/// A job that is no larger than this many slabs stays in the caches of a few cores anyway.
constexpr double fewest_slabs = 4;

/// A slab is made no thinner once it would copy more of a result than it computes.
constexpr double most_overlap = 0.5;

/// Sides of more than twice this stay multiples of it, and so whole vectors.
constexpr index_t side_unit = 64;

/// Slabs that do not fit the cache still save memory, if temporaries are this share of what they touch.
constexpr double least_temporary = 0.125;

/// In a third-level cache a slab may be this many times as large, so long as it is no more than a small share of the
/// job.
constexpr double largest_growth = 4;
constexpr double small_share = 1.0 / 32;

/// What a slab asks of the machine.
struct Load {
  double bytes = 0;                ///< that should stay in the cache
  double temporary = 0;            ///< the bytes of those that would be temporaries without slabs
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
        const auto bytes = static_cast<double>(product(box_of(result, shares[m].held).extents) * size_of(result.dtype));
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
      load.bytes += static_cast<double>(touched * size_of(read.dtype));
      if (!spans(read.shape, read.plane.strides)) continue;
      load.stretch =
          std::min(load.stretch, plan_loop(extents, {&read.plane.strides}, Traversal::memory).inner_extent());
    }
  }
  load.work /= needed;
  return load;
}

}  // namespace

bool needs_slabs(const Group& group) {
  return load_of(group).bytes > fewest_slabs * static_cast<double>(fusion_tuning().slab_bytes);
}

bool cut(Group& group, std::vector<std::size_t> axes) {
  const Pass& last = *group.members.back().pass;
  std::vector<Plane> inputs(last.inputs.size());
  std::ranges::transform(last.inputs, inputs.begin(), &Read::plane);
  if (const Shape* strides = last.first().reach ? nullptr : leading_strides(last, inputs)) {
    std::ranges::stable_sort(axes, std::greater(), [&](std::size_t axis) { return spacing((*strides)[axis]); });
  }
  Load load = load_of(group);
  auto budget = static_cast<double>(fusion_tuning().slab_bytes);
  // The thinner a slab is, the likelier that a step can give a view and spare a copy.
  const auto has_view = [](const Member& member) { return member.pass->first().view != nullptr; };
  if (fusion_tuning().has_fast_last_cache && std::ranges::none_of(group.members, has_view)) {
    budget = std::clamp(small_share * load.bytes, budget, largest_growth * budget);
  }
  const index_t least_stretch =
      std::min({shortest_stretch, load.stretch, fusion_tuning().slab_bytes / stretches_in_slab});
  for (const std::size_t axis : axes) {
    for (index_t& side = group.sides[axis]; load.bytes > budget && side > 1;) {
      const index_t before =
          std::exchange(side, math::round_up(math::divide_up(side, 2), side > 2 * side_unit ? side_unit : 1));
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
  group.stages_inputs = group.fits_cache && !fusion_tuning().has_fast_last_cache;
  return group.slabs() > 1 && (group.fits_cache || load.temporary > least_temporary * load.bytes);
}

}  // namespace mt::detail::fusion
