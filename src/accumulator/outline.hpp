// What two accumulators must agree on to be merged, in a form that can be sent to another process.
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
  std::array<index_t, max_rank + 1> axes;  ///< a bit for each reduced axis, for each rank that is still possible

  [[nodiscard]] bool has_shape() const { return rank != none; }
  [[nodiscard]] Shape shape() const;

  /// Whether a result is one number, whatever the chunks are.
  [[nodiscard]] bool reduces_all() const { return axes[max_rank] == (index_t{1} << max_rank) - 1; }
};

Outline outline_of(const Accumulation& accumulation);

/// As `(*, 3)`, where the first axis is reduced.
std::string chunk_pattern(const Outline& outline);

/// Throws a ShapeError or a ValueError, which calls the two by their names, unless they can be merged.
void check_alike(const char* call, const Outline& a, std::string_view a_name, const Outline& b,
                 std::string_view b_name);

}  // namespace mt::detail
