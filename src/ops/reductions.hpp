// The steps that every reduction shares: axes, counts that are known beforehand, and the plan.
#pragma once

#include <optional>

#include "mt/reductions.hpp"
#include "ops/planes.hpp"

namespace mt::detail {

struct ReduceRequest {
  const char* call;
  Reduction reduction;
  DType result;
  bool keepdims;
  index_t min_count;  ///< the fewest specified values that give a result
  index_t ddof = 0;
  double identity = 0;  ///< the result of no values, if `min_count` allows one
  double power = 0;
  std::optional<DType> compute = {};  ///< the floating type of a norm or the like; the others go by the input's
  const Tensor* second = nullptr;     ///< of the input's shape; its mask is all true unless the input's is in memory
};

/// The fewest specified values that give a result. Throws if an option is negative.
index_t fewest_values(const char* call, Reduction reduction, const VarianceOptions& options);

Tensor reduce(const ReduceRequest& request, const Tensor& x, const Axes& axes);

}  // namespace mt::detail
