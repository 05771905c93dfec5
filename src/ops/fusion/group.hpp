// A *group* of passes that run together, a *slab* at a time, so that what one leaves in the cache is still there for
// the next.
//
// A slab is a box of the last pass's positions, cut along axes that it does not cross. From the box that a pass must
// write follow the boxes that it reads, and so those that the passes before it must write. For
// `(x - mean(x, 0)) / stddev(x, 0)` a slab is a few columns. For `fold` of `unfold` it is a few rows of the image, and
// the earlier boxes overlap by the height of a window. What a slab shares with the one before is then copied from it,
// and not computed again.
#pragma once

#include <optional>
#include <vector>

#include "ops/fusion/passes.hpp"

namespace mt::detail::fusion {

/// A pass of a group.
struct Member {
  /// The member that writes an input, and how the input's positions fall on those of its result.
  struct Link {
    int member = -1;  ///< -1 if no member writes it
    std::optional<AxisMap> map = {};
  };

  Pass* pass;
  std::vector<Link> links = {};  ///< for each input
  bool is_last = true;           ///< no member reads it
  bool is_kept = false;          ///< its results are needed after the group, and so are written to their own memory
};

/// A member's share of one slab.
struct Share {
  Box held;  ///< the positions whose results later members read
  Box box;   ///< those of them that it computes, the rest being left from the slab before; it may be empty
  std::vector<Box> inputs;

  [[nodiscard]] bool is_idle() const { return product(box.extents) == 0; }
};

/// This many slabs follow each other on one thread. The first has nothing left from a slab before.
inline constexpr index_t slabs_in_task = 16;

struct Group {
  std::vector<Member> members;  ///< in the order in which they run
  Shape sides;                  ///< of a slab: the last member's whole shape if it runs alone
  bool fits_cache = false;
  /// Whether a slab may work on a dense copy of its part of an input. It is settled here because it depends on the
  /// tuning of the calling thread, and other threads run the slabs.
  bool stages_inputs = false;
  bool has_overlap = false;  ///< some slab has results left from the one before

  [[nodiscard]] const Shape& shape() const { return members.back().pass->shape(); }
  [[nodiscard]] index_t slabs() const;
  [[nodiscard]] Box slab(index_t number) const;

  /// Sets each member's share of a slab, given those of the slab before, or none.
  void share(const Box& slab, std::vector<Share>& shares) const;
};

/// The box of `result` that a box of its step's positions writes.
Box box_of(const Result& result, Box box);

inline double positions(const Shape& extents) { return static_cast<double>(product(extents)); }

}  // namespace mt::detail::fusion
