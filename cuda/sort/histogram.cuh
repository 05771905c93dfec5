// One pass of a radix selection: a warp's count of the next digit of some keys, without atomics.
#pragma once

#include "cuda/runtime/warp.cuh"
#include "cuda/sort/keys.cuh"

namespace mt::cuda {

inline constexpr int digit_bits = 8;
inline constexpr int digit_values = 1 << digit_bits;

/// Two keys that a quantile needs and that the last digit's histogram lacks. The next rank may lie `beyond` it, and the
/// `largest` key tells whether the line has a NaN.
template <class Key>
struct Extremes {
  Key beyond = last_key<Key>;  ///< the smallest key above all those that were counted
  Key largest = 0;

  MT_DEVICE void merge(const Extremes& other) {
    beyond = other.beyond < beyond ? other.beyond : beyond;
    largest = other.largest > largest ? other.largest : largest;
  }
};

/// Those of `lanes` that have the same digit as this lane.
MT_DEVICE unsigned lanes_alike(unsigned digit, unsigned lanes) {
#pragma unroll
  for (unsigned bit = 0; bit < digit_bits; ++bit) {
    const unsigned is_set = (digit >> bit) & 1U;
    lanes &= __ballot_sync(whole_warp, static_cast<int>(is_set)) ^ (is_set - 1);
  }
  return lanes;
}

/// One warp's histogram of the digit at `shift`, among the keys whose higher digits are `prefix`. The lanes that have
/// the same digit find each other by ballots, and the first adds for all of them.
template <class Key>
MT_DEVICE Extremes<Key> count_digits(unsigned* histogram, const KeyLines<Key>& lines, const Offsets<3>& line,
                                     index_t begin, index_t end, Key prefix, int shift) {
  for (int digit = lane_index(); digit < digit_values; digit += warp_size) histogram[digit] = 0;
  __syncwarp();
  Extremes<Key> extremes;
  lines.walk(line, begin, end, [&](index_t /*position*/, Key key, bool specified) {
    const Key higher = key >> shift >> digit_bits;
    if (specified) extremes.merge({higher > prefix ? key : last_key<Key>, key});
    const bool counts = specified && higher == prefix;
    const auto digit = static_cast<unsigned>(key >> shift) % digit_values;
    unsigned alike = __ballot_sync(whole_warp, counts);
    if (alike == 0) return;
    if (__popc(alike) > 1) alike = lanes_alike(digit, alike);
    if (counts && (alike & earlier_lanes()) == 0) histogram[digit] += __popc(alike);
    __syncwarp();
  });
  return shift == 0 ? merge_lanes(extremes, warp_size) : extremes;
}

}  // namespace mt::cuda
