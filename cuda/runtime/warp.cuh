// What the lanes of a warp do together. Every lane must make each call.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "cuda/runtime/launch.cuh"

namespace mt::cuda {

inline constexpr unsigned whole_warp = 0xffffffffU;

/// The bits of the lanes before this one, as a ballot has them.
MT_DEVICE unsigned earlier_lanes() { return (1U << static_cast<unsigned>(lane_index())) - 1; }

/// How many threads should work on `items` for each to get about `share`: a power of two up to `most`, as its exponent.
inline int group_shift(index_t items, index_t share, index_t most = warp_size) {
  return std::bit_width(static_cast<std::uint64_t>(std::min(divide_up(items, share), most) - 1));
}

/// `value` from another lane, which `shuffle` reaches a word at a time.
template <class T, class Shuffle>
MT_DEVICE T shuffled(T value, const Shuffle& shuffle) {
  constexpr int count = (sizeof(T) + sizeof(std::uint64_t) - 1) / sizeof(std::uint64_t);
  if constexpr (std::is_arithmetic_v<T>) {
    return static_cast<T>(shuffle(value));
  } else {
    unsigned long long words[count] = {};
    std::memcpy(words, &value, sizeof value);
#pragma unroll
    for (int word = 0; word < count; ++word) words[word] = shuffle(words[word]);
    std::memcpy(static_cast<void*>(&value), words, sizeof value);
    return value;
  }
}

template <class T>
MT_DEVICE T from_lane(T value, int lane) {
  return shuffled(value, [lane](auto word) { return __shfl_sync(whole_warp, word, lane); });
}

/// From `distance` lanes further on, or the lane's own if there is none.
template <class T>
MT_DEVICE T from_later_lane(T value, int distance) {
  return shuffled(value, [distance](auto word) { return __shfl_down_sync(whole_warp, word, distance); });
}

template <class T>
MT_DEVICE T from_earlier_lane(T value, int distance) {
  return shuffled(value, [distance](auto word) { return __shfl_up_sync(whole_warp, word, distance); });
}

/// Merges the states of each `group` consecutive lanes, a power of two, in order. The group's first lane gets the
/// result.
template <class State>
MT_DEVICE State merge_lanes(State state, int group) {
  for (int distance = 1; distance < group; distance *= 2) state.merge(from_later_lane(state, distance));
  return state;
}

/// The sum of `value` over this lane and those before it.
template <class T>
MT_DEVICE T running_total(T value) {
#pragma unroll
  for (int distance = 1; distance < warp_size; distance *= 2) {
    const T earlier = from_earlier_lane(value, distance);
    if (lane_index() >= distance) value += earlier;
  }
  return value;
}

}  // namespace mt::cuda
