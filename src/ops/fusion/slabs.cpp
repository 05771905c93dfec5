#include "ops/fusion/slabs.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <utility>

#include "backend/cpu.hpp"
#include "core/dtype.hpp"
#include "math/interval.hpp"

namespace mt::detail::fusion {
namespace {

/// Results this large would push most of themselves out of the caches before anything could read them.
constexpr index_t smallest_streamed = index_t{8} << 20;

/// Memory that one thread uses again for each slab.
class Room {
 public:
  /// A dense plane for `extents`, with its axes in the order that `model` has them.
  const Plane& plane(const char* call, DType dtype, const Shape& extents, const Shape& model) {
    if (const index_t bytes = product(extents) * size_of(dtype); bytes > capacity_) {
      plane_.buffer = allocate_bytes(call, host_allocator(), bytes).buffer;
      capacity_ = bytes;
    }
    plane_.strides = strides_ordered_as(extents, model);
    return plane_;
  }

 private:
  Plane plane_;
  index_t capacity_ = 0;
};

/// The plane of a whole result, of which only `box` has memory, which is `part`.
Plane as_whole(Plane part, DType dtype, Box box) {
  for (index_t& position : box.corner) position = -position;
  return starting_at(std::move(part), dtype, box.corner);
}

bool is_read_by(std::span<const Member> members, const Read& read) {
  return std::ranges::any_of(members, [&](const Member& member) {
    return std::ranges::any_of(member.pass->inputs, [&](const Read& other) { return has_same_origin(other, read); });
  });
}

/// Whether the rows of a part lie a multiple of so large a power of two apart that they fall on few sets of a cache,
/// and evict each other.
bool crowds_cache(const Plane& plane, DType dtype, const Shape& extents) {
  const Loop loop = plan_loop(extents, {&plane.strides}, Traversal::memory);
  if (loop.rank == 1) return false;
  const auto step = static_cast<std::uint64_t>(std::abs(loop.strides[0][loop.rank - 2]) * size_of(dtype));
  return std::cmp_greater(std::countr_zero(step),
                          std::bit_width(static_cast<std::uint64_t>(loop.inner_extent() * size_of(dtype))));
}

/// Unlike a plain copy, a chain prefetches the rows ahead.
void copy_by_chain(const Frame& frame, const Plane& out, const Plane& input, DType dtype) {
  frame.backend().run_chain(
      {.chain = {.instructions = {{.action = Action::read, .dtype = dtype}}, .inputs = 1, .results = {0}},
       .loop = plan_loop(frame.shape, {&out.strides, &input.strides}, Traversal::memory),
       .outputs = {{out.pointer(), dtype}},
       .inputs = {source_of(input, dtype)},
       .streams = false});
}

/// One thread's way through the slabs of a group.
class SlabRunner {
 public:
  SlabRunner(const Group& group, const Written& written)
      : group_(group), written_(written), is_viewed_(group.members.size()) {}

  /// With `follows`, the last slab that it ran is the one before this.
  void run(const Box& slab, bool follows) {
    if (!follows) shares_.clear();
    group_.share(slab, shares_);
    copies_used_ = 0;
    for (std::size_t m = 0; m < shares_.size(); ++m) {
      const Member& member = group_.members[m];
      const Pass& pass = *member.pass;
      const Box& box = shares_[m].box;
      inputs_.clear();
      if (shares_[m].is_idle()) continue;  // what it holds from the slab before will do
      outputs_.clear();
      InputSet cached;
      for (std::size_t i = 0; i < pass.inputs.size(); ++i) {
        inputs_.push_back(input(m, i));
        cached[i] = group_.fits_cache && is_cached(m, i);
      }
      const Frame frame{pass.first().frame.call, pass.first().frame.device, box.extents};
      if (take_views(m, {.frame = frame, .box = box, .inputs = inputs_, .outputs = {}})) continue;
      index_t bytes = 0;
      for (const auto& step : pass.steps) {
        for (const Result& result : step->made()) {
          outputs_.push_back(output(member, result, shares_[m]));
          bytes += product(result.shape) * size_of(result.dtype);
        }
      }
      run_pass(pass, {.frame = frame,
                      .box = box,
                      .inputs = inputs_,
                      .outputs = outputs_,
                      .cached = cached,
                      .streams = member.is_last && bytes >= smallest_streamed});
    }
  }

 private:
  /// A result that has memory only for the current slab.
  struct Local {
    Room room;
    Room spare;  ///< takes turns with `room` where slabs overlap
    Plane whole;
  };

  /// A dense copy of the slab's part of an input.
  struct Copy {
    Room room;
    Plane from;
    Shape extents;
    Plane plane;
  };

  /// Spares a member its work, if its results for this slab are views of its inputs.
  bool take_views(std::size_t m, const Part& part) {
    const Member& member = group_.members[m];
    Step& step = *member.pass->steps.front();
    std::array<Plane, Step::most_results> views;
    is_viewed_[m] = step.view && !member.is_kept && !group_.has_overlap && step.view(part, views);
    for (int i = 0; is_viewed_[m] && i < step.result_count; ++i) {
      locals_[&step.results[i]].whole = as_whole(views[i], step.results[i].dtype, part.box);
    }
    return is_viewed_[m];
  }

  Plane output(const Member& member, const Result& result, const Share& share) {
    if (member.is_kept) {
      return starting_at({.buffer = written_.at(&result), .strides = result.strides}, result.dtype, share.box.corner);
    }
    Local& local = locals_[&result];
    const Box held = box_of(result, share.held);
    Frame left{result.step->frame.call, Device::cpu(), held.extents};
    const bool overlaps = share.box != share.held;
    if (overlaps) std::swap(local.room, local.spare);
    const Plane& part = local.room.plane(left.call, result.dtype, held.extents, result.strides);
    if (overlaps) {
      for (std::size_t axis = 0; axis < left.shape.size(); ++axis) {
        if (share.box.corner[axis] != held.corner[axis]) left.shape[axis] = share.box.corner[axis] - held.corner[axis];
      }
      copy_into(left, part, starting_at(local.whole, result.dtype, held.corner), result.dtype);
    }
    local.whole = as_whole(part, result.dtype, held);
    return starting_at(local.whole, result.dtype, share.box.corner);
  }

  Plane input(std::size_t m, std::size_t i) {
    const Read& read = group_.members[m].pass->inputs[i];
    const auto& [writer, map] = group_.members[m].links[i];
    const Box& box = shares_[m].inputs[i];
    if (writer >= 0 && !group_.members[writer].is_kept) {
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): with no map, the writer would not be a member
      return starting_at(map->applied_to(locals_[read.source.get()].whole, read.dtype), read.dtype, box.corner);
    }
    Plane plane = starting_at(read.plane, read.dtype, box.corner);
    if (read.source != nullptr) plane.buffer = written_.at(read.source.get());
    const bool may_stage = writer < 0 && group_.stages_inputs && !group_.members[m].pass->first().reach;
    return may_stage ? staged(m, read, std::move(plane), box.extents) : plane;
  }

  /// Whether the input that was last given has been written, read or copied for this slab.
  [[nodiscard]] bool is_cached(std::size_t m, std::size_t i) const {
    const Member& member = group_.members[m];
    const Read& read = member.pass->inputs[i];
    if (const int writer = member.links[i].member; writer >= 0) return !is_viewed_[writer];
    return is_read_by(std::span(group_.members).first(m), read) ||
           (read.source == nullptr && !inputs_.back().buffer.shares_with(read.plane.buffer));
  }

  /// The slab's part of an input, or a dense copy if it would not stay in the cache for a later member that reads it.
  Plane staged(std::size_t m, const Read& read, Plane plane, const Shape& extents) {
    for (const Copy& copy : std::span(copies_).first(copies_used_)) {
      if (is_same_plane(copy.from, plane) && copy.extents == extents) return copy.plane;
    }
    if (is_constant(plane) || !is_read_by(std::span(group_.members).subspan(m + 1), read) ||
        may_overlap(extents, plane.strides) || !crowds_cache(plane, read.dtype, extents)) {
      return plane;
    }
    if (copies_used_ == copies_.size()) copies_.emplace_back();
    Copy& copy = copies_[copies_used_++];
    const Frame frame{group_.members[m].pass->first().frame.call, Device::cpu(), extents};
    copy.plane = copy.room.plane(frame.call, read.dtype, extents, plane.strides);
    copy_by_chain(frame, copy.plane, plane, read.dtype);
    copy.from = std::move(plane);
    copy.extents = extents;
    return copy.plane;
  }

  const Group& group_;
  const Written& written_;
  std::vector<bool> is_viewed_;  ///< for each member
  std::vector<Share> shares_;
  std::vector<Plane> inputs_;
  std::vector<Plane> outputs_;
  std::unordered_map<const Result*, Local> locals_;
  std::vector<Copy> copies_;
  std::size_t copies_used_ = 0;
};

}  // namespace

Written run_group(const Group& group) {
  Written written;
  index_t elements = 0;
  for (const Member& member : group.members) {
    elements = std::max(elements, product(member.pass->shape()));
    if (!member.is_kept) continue;
    for (const auto& step : member.pass->steps) {
      for (const Result& result : step->made()) {
        written[&result] = Frame{step->frame.call, step->frame.device, result.shape}.allocate(result.dtype).buffer;
      }
    }
  }
  const index_t slabs = group.slabs();
  const index_t in_task = group.has_overlap ? slabs_in_task : 1;
  const auto run_tasks = [&](index_t begin, index_t end) {
    SlabRunner runner(group, written);
    for (index_t number = begin * in_task; number < std::min(end * in_task, slabs); ++number) {
      runner.run(group.slab(number), number % in_task != 0);
    }
  };
  // Too few tasks would leave threads idle, so then the threads share each job. The results are the same either way.
  const index_t tasks = math::divide_up(slabs, in_task);
  tasks < 2 * index_t{cpu::thread_limit()} ? run_tasks(0, tasks) : cpu::share_out(tasks, elements, run_tasks);
  return written;
}

}  // namespace mt::detail::fusion
