// Ranges of positions, and the rounding that cuts a size into parts.
#pragma once

#include "math/lanes.hpp"
#include "mt/element.hpp"

namespace mt::math {

/// From `begin` up to, but not including, `end`.
struct Interval {
  index_t begin;
  index_t end;

  [[nodiscard]] MT_SHARED_CODE index_t size() const { return end - begin; }
};

/// The quotient rounded up, for a positive divisor and a dividend that is not negative.
MT_SHARED_CODE index_t divide_up(index_t dividend, index_t divisor) {
  return divisor == 1 ? dividend : (dividend + divisor - 1) / divisor;
}

MT_SHARED_CODE index_t round_up(index_t size, index_t multiple) { return divide_up(size, multiple) * multiple; }

/// Part `index` of `size` positions, cut into `parts` nearly equal ones.
MT_SHARED_CODE Interval part_of(index_t size, index_t parts, index_t index) {
  const auto start = [&](index_t part) { return size / parts * part + (part < size % parts ? part : size % parts); };
  return {start(index), start(index + 1)};
}

}  // namespace mt::math
