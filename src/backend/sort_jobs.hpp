// The jobs that put the values of a line in order.
#pragma once

#include <cstddef>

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
  double q;
  index_t min_count;  ///< at least 1
  Target out;
  bool* out_mask;  ///< null if the caller already knows the mask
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
