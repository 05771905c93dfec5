// What the drivers of rolling reductions and of rolling quantiles share.
#pragma once

#include <algorithm>

#include "backend/rolling_job.hpp"
#include "cpu/runtime/tiling.hpp"

namespace mt::cpu {

/// The elements of a line from `first` on, in one operand: `most` of them, or fewer if they stop being evenly spaced.
inline Region even_part(const detail::Loop& along, int operand, index_t first, index_t most) {
  const int inner = along.rank - 1;
  if (inner > 0) most = std::min(most, along.extents[inner] - first % along.extents[inner]);
  index_t offset = 0;
  for (int axis = inner; axis > 0; first /= along.extents[axis--]) {
    offset += first % along.extents[axis] * along.strides[operand][axis];
  }
  return Region(offset + first * along.strides[operand][0]).add_axis(most, along.inner_stride(operand));
}

/// The outputs of `count` windows of a line, from window `first` on.
inline Region outputs_of(const detail::RollingJob& job, index_t first, index_t count) {
  const index_t stride = job.window_strides[detail::RollingJob::out_operand];
  return Region(first * stride).add_axis(count, stride);
}

inline detail::Target mask_target(const detail::RollingJob& job) {
  return {reinterpret_cast<std::byte*>(job.out_mask), detail::DType::boolean};
}

void roll_quantiles(const detail::RollingJob& job);

}  // namespace mt::cpu
