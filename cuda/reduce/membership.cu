// A stable radix sort of the labels, over only the bits that they use. A digit has as many values as a warp has lanes,
// so each lane keeps the count of one, and ballots take the place of atomics and shared memory.
#include "cuda/reduce/membership.hpp"

#include <utility>

#include "cuda/runtime/warp.cuh"

namespace mt::cuda {
namespace {

constexpr int digit_bits = 5;
static_assert(1 << digit_bits == warp_size);

/// A warp takes a segment of the labels. This many fill the largest device, and one warp can still scan their counts.
constexpr index_t most_segments = 8192;

/// A shorter segment would cost more in storing and scanning its 32 counts than in its labels.
constexpr index_t shortest_segment = 256;

struct Pass {
  const index_t* labels;
  const index_t* positions;  ///< null in the first pass
  index_t* sorted_labels;
  index_t* sorted_positions;
  index_t* counts;  ///< for each digit, those of the segments and then their sum
  index_t length;
  index_t segment;
  index_t segments;
  int shift;

  [[nodiscard]] MT_DEVICE index_t* counts_of(int digit) const { return counts + digit * (segments + 1); }
};

/// The digits of the labels that a warp's lanes hold.
class Digits {
 public:
  MT_DEVICE Digits(bool is_present, int digit) : present_(__ballot_sync(whole_warp, is_present)) {
#pragma unroll
    for (int bit = 0; bit < digit_bits; ++bit) set_[bit] = __ballot_sync(whole_warp, ((digit >> bit) & 1) != 0);
  }

  [[nodiscard]] MT_DEVICE unsigned lanes_with(int digit) const {
    unsigned lanes = present_;
#pragma unroll
    for (int bit = 0; bit < digit_bits; ++bit) lanes &= ((digit >> bit) & 1) != 0 ? set_[bit] : ~set_[bit];
    return lanes;
  }

 private:
  unsigned present_;
  unsigned set_[digit_bits];
};

/// Walks a segment, and returns `tally` plus the number of its labels whose digit is this lane's. Calls
/// `visit(i, label, digit, digits, tally)` on the way, in every lane, with `i` past the end in those that have none.
template <class Visit>
MT_DEVICE index_t walk_segment(const Pass& pass, index_t segment, index_t tally, const Visit& visit) {
  const index_t end = (segment + 1) * pass.segment < pass.length ? (segment + 1) * pass.segment : pass.length;
  for (index_t i = segment * pass.segment + lane_index(); i - lane_index() < end; i += warp_size) {
    const index_t label = i < end ? pass.labels[i] : 0;
    const int digit = static_cast<int>((label >> pass.shift) & (warp_size - 1));
    const Digits digits(i < end, digit);
    visit(i, label, digit, digits, tally);
    tally += __popc(digits.lanes_with(lane_index()));
  }
  return tally;
}

MT_KERNEL count_digits(MT_PARAMETER(Pass) pass) {
  for (index_t segment = warp_index(); segment < pass.segments; segment += warp_count()) {
    pass.counts_of(lane_index())[segment] = walk_segment(pass, segment, 0, [](const auto&...) {});
  }
}

/// Replaces each count with the sum of those before it that are of the same digit.
MT_KERNEL scan_digits(MT_PARAMETER(Pass) pass) {
  for (index_t digit = warp_index(); digit < warp_size; digit += warp_count()) {
    index_t* counts = pass.counts_of(static_cast<int>(digit));
    index_t before = 0;
    for (index_t i = lane_index(); i - lane_index() <= pass.segments; i += warp_size) {
      const index_t count = i < pass.segments ? counts[i] : 0;
      const index_t through = before + running_total(count);
      if (i <= pass.segments) counts[i] = through - count;
      before = from_lane(through, warp_size - 1);
    }
  }
}

MT_KERNEL place_labels(MT_PARAMETER(Pass) pass) {
  const auto place = [&](index_t i, index_t label, int digit, const Digits& digits, index_t next) {
    const index_t rank = from_lane(next, digit) + __popc(digits.lanes_with(digit) & earlier_lanes());
    if (i >= pass.length) return;
    pass.sorted_labels[rank] = label;
    pass.sorted_positions[rank] = pass.positions == nullptr ? i : pass.positions[i];
  };
  for (index_t segment = warp_index(); segment < pass.segments; segment += warp_count()) {
    const index_t* counts = pass.counts_of(lane_index());
    const index_t total = counts[pass.segments];
    walk_segment(pass, segment, running_total(total) - total + counts[segment], place);
  }
}

struct StartsTask {
  const index_t* labels;
  index_t length;
  index_t groups;
  index_t* starts;
};

MT_KERNEL find_starts(MT_PARAMETER(StartsTask) task) {
  for (index_t group = thread_index(); group <= task.groups; group += thread_count()) {
    index_t low = 0;
    for (index_t high = task.length; low < high;) {
      const index_t middle = (low + high) / 2;
      if (task.labels[middle] < group) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    task.starts[group] = low;
  }
}

index_t* indices_in(const detail::Memory& plane) { return reinterpret_cast<index_t*>(plane.pointer); }

}  // namespace

Membership sort_by_label(CudaBackend& device, const index_t* labels, index_t length, index_t groups) {
  const index_t segment = std::max(shortest_segment, divide_up(length, most_segments * warp_size) * warp_size);
  const index_t segments = divide_up(length, segment);
  const detail::Memory counts = device.scratch<index_t>(warp_size * (segments + 1));
  Membership sorted;
  for (int shift = 0; (groups >> shift) != 0; shift += digit_bits) {
    Membership next{device.scratch<index_t>(length), device.scratch<index_t>(length), {}};
    const Pass pass{.labels = shift == 0 ? labels : indices_in(sorted.labels),
                    .positions = indices_in(sorted.positions),
                    .sorted_labels = indices_in(next.labels),
                    .sorted_positions = indices_in(next.positions),
                    .counts = indices_in(counts),
                    .length = length,
                    .segment = segment,
                    .segments = segments,
                    .shift = shift};
    launch(device, count_digits, segments * warp_size, pass);
    launch(device, scan_digits, index_t{warp_size} * warp_size, pass);
    launch(device, place_labels, segments * warp_size, pass);
    sorted = std::move(next);
  }
  sorted.starts = device.scratch<index_t>(groups + 1);
  launch(device, find_starts, groups + 1, {indices_in(sorted.labels), length, groups, indices_in(sorted.starts)});
  return sorted;
}

}  // namespace mt::cuda
