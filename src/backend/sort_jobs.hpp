// The jobs that put the values of a line in order.
#pragma once

#include <cstddef>
#include <span>

#include "backend/jobs.hpp"

namespace mt::detail {

/// A line for each position of `kept`: the elements that `along` reaches from there.
struct Lines {
  static constexpr int data_operand = 0;
  static constexpr int mask_operand = 1;
  static constexpr int out_operand = 2;

  const char* call;
  Loop kept;   ///< operands: the data, the mask, the line's number
  Loop along;  ///< operands: the data, the mask
  Source data;
  Source mask;
};

struct QuantileJob {
  Lines lines;
  std::span<const double> qs;  ///< on the host
  index_t min_count;           ///< at least 1
  Target out;                  ///< if there are several `qs`, dense: the results for the first, then for the second
  bool* out_mask;              ///< the same for all `qs`; null if the caller already knows it

  /// Where the results for `qs[i]` go.
  [[nodiscard]] Target out_for(index_t i) const {
    return {out.pointer + i * lines.kept.size() * size_of(out.dtype), out.dtype};
  }
};

/// The first `k` of each sorted line, one line after another. An output that is not wanted is null.
struct SortJob {
  Lines lines;  ///< `kept` is in logical order, and `along` has one axis
  bool descending;
  index_t k;
  std::byte* values;
  index_t* positions;
  bool* out_mask;
};

}  // namespace mt::detail
