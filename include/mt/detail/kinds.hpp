// The kinds of reduction and of scan. They have a header of their own so that kernels need not include the typed API.
#pragma once

#include <cstdint>

namespace mt::detail {

enum class Reduction : std::uint8_t {
  count,
  sum,
  prod,
  mean,
  var,
  stddev,
  amin,
  amax,
  argmin,
  argmax,
  all,
  any,
  // These are computed in a floating type, whatever their input is.
  zero_norm,  ///< the number of values that are not zero
  one_norm,
  two_norm,
  positive_norm,  ///< for any other finite power above zero
  negative_norm,
  largest_magnitude,
  smallest_magnitude,
  logsumexp,
  average
};

enum class Scan : std::uint8_t {
  cumsum,
  cumprod,
  cummin,
  cummax,
  fill_forward,
  fill_backward,
  softmax,
  log_softmax,
  ewm_mean
};

}  // namespace mt::detail
