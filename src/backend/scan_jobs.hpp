// What the scans and softmax ask of a back end.
#pragma once

#include <cstdlib>

#include "backend/jobs.hpp"
#include "core/dtype.hpp"
#include "mt/detail/kinds.hpp"

namespace mt::detail {

/// For each position of `lines`, one line of results from the `length` elements that start there. An output may be its
/// input. A backward fill is given with negative steps, so that kernels treat it as a forward one. A fill only copies
/// bits, so its elements are given as unsigned integers.
struct ScanJob {
  static constexpr int data_operand = 0;
  static constexpr int mask_operand = 1;
  static constexpr int out_operand = 2;
  static constexpr int out_mask_operand = 3;
  static constexpr int operands = 4;

  const char* call;
  Scan kind;
  Loop lines;
  index_t length;
  index_t steps[operands];  ///< along a line, in elements
  Source data;
  Source mask;
  Target out;
  Target out_mask;  ///< only a fill has one
  double decay;     ///< of `ewm_mean`: a weight over that of the next position, above 0 and at most 1

  [[nodiscard]] bool is_softmax() const { return kind == Scan::softmax || kind == Scan::log_softmax; }

  /// For `cummin` and `cummax`: the bits to flip in each element, once it is widened to 32 or 64, so that the wanted
  /// extreme becomes the largest signed value.
  [[nodiscard]] Bits flip() const {
    const Bits sign = Bits{1} << (size_of(data.dtype) == 8 ? 63U : 31U);
    const Bits reversal = is_floating(data.dtype) ? sign : ~Bits{0};
    const bool is_unsigned = data.dtype == DType::uint32 || data.dtype == DType::uint64;
    return (kind == Scan::cummin ? reversal : 0) ^ (is_unsigned ? sign : 0);
  }

  /// Whether the data lies closer together along a line than from one line to the next.
  [[nodiscard]] bool has_dense_lines() const {
    const index_t along = std::abs(steps[data_operand]);
    const index_t across = std::abs(lines.inner_stride(data_operand));
    if (along == 0 || across == 0) return std::abs(steps[out_operand]) == 1;
    return along <= across;
  }
};

}  // namespace mt::detail
