// The *outline* of an accumulator: its element type, reduced axes and kept shape, on which two must agree to be merged.
// It is plain integers, so that it can be sent to another process.
//
// Until the first chunk comes, the rank is unknown, and so is what an axis such as -1 means. So the reduced axes are
// recorded for every rank that is still possible.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "mt/accumulator.hpp"

namespace mt::detail {

struct Outline {
  static constexpr index_t none = -1;

  index_t dtype;
  index_t rank;                            ///< `none` until a chunk has come
  std::array<index_t, max_rank> extents;   ///< 1 along the reduced axes
  std::array<index_t, max_rank + 1> axes;  ///< by rank: a bit for each reduced axis, or `none` if it is ruled out

  [[nodiscard]] bool has_shape() const { return rank != none; }
  [[nodiscard]] Shape shape() const;

  /// Whether a result is one number, whatever the chunks are.
  [[nodiscard]] bool reduces_all() const { return axes[max_rank] == (index_t{1} << max_rank) - 1; }
};

Outline outline_of(const Accumulation& accumulation);

/// The shape that chunks must have, for a message: `(*, 3)` if the first axis is reduced.
std::string chunk_pattern(const Outline& outline);

/// Throws a ShapeError or a ValueError, which calls the two by their names, unless they can be merged.
void check_alike(const char* call, const Outline& a, std::string_view a_name, const Outline& b,
                 std::string_view b_name);

}  // namespace mt::detail
