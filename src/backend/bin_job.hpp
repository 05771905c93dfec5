// The job that finds the bin of each element, and writes those down or counts them.
//
// Elements are compared as keys (see `math/keys.hpp`, with `Zeros::equal`), which is exact for every type and cannot
// trap. Each edge has become a *limit*: the largest key that lies before it. So the bin of a key follows from the
// number of limits that are smaller.
#pragma once

#include <cstdint>

#include "backend/jobs.hpp"

namespace mt::detail {

struct BinJob {
  static constexpr int data_operand = 0;
  static constexpr int mask_operand = 1;
  static constexpr int out_operand = 2;

  Loop loop;  ///< operands: the data, the mask, and the labels with their mask
  Source data;
  Source mask;
  const std::uint64_t* limits;  ///< in order
  index_t limit_count;          ///< at least 1
  /// The bin of a key that is above no limit. It is -1, unless some edges have no key before them and so no limit.
  index_t first_bin;
  index_t bins;

  // Either the first two are written, or the last.
  index_t* labels = nullptr;
  bool* labels_mask = nullptr;
  index_t* counts = nullptr;  ///< one for each bin, and zero at first

  [[nodiscard]] MT_SHARED_CODE bool is_bin(index_t label) const { return label >= 0 && label < bins; }
};

}  // namespace mt::detail
