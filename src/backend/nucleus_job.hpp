// What `keep_top_p` and `keep_top_k` ask of a back end. The elements of a line that they keep are its *nucleus*, as in
// nucleus sampling.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/jobs.hpp"
#include "math/lanes.hpp"

namespace mt::detail {

/// In each line, flags the fewest largest elements whose weights make up a share `p` of the line's, or all of them if
/// the weights are NaN. With no weights, it flags the `k` largest. Every plane is dense, line after line.
struct NucleusJob {
  const char* call;
  index_t lines;
  index_t length;
  Source data;
  const bool* mask;  ///< null if all are specified
  Source weights;    ///< `float32` or `float64`, adding up to about 1, and zero or NaN at a gap
  double p;
  index_t k;
  bool* out;

  [[nodiscard]] MT_SHARED_CODE bool is_specified(index_t i) const { return mask == nullptr || mask[i]; }

  /// An element's *mass*: its weight in fixed point, so that sums do not depend on their order. That of NaN is zero.
  [[nodiscard]] MT_SHARED_CODE std::uint64_t mass(index_t i) const {
    if (weights.pointer == nullptr) return is_specified(i) ? 1 : 0;
    return weights.dtype == DType::float32 ? mass_of(reinterpret_cast<const float*>(weights.pointer)[i])
                                           : mass_of(reinterpret_cast<const double*>(weights.pointer)[i]);
  }

  template <class Real>
  MT_SHARED_CODE static std::uint64_t mass_of(Real weight) {
    return math::is_nan(weight) ? 0 : static_cast<std::int64_t>(weight * Real{0x1p62});
  }

  /// The mass to reach: a little under the share, so that 3 of 10 equal weights do make up 0.3.
  [[nodiscard]] MT_SHARED_CODE std::uint64_t wanted(std::uint64_t total) const {
    if (weights.pointer == nullptr) return total < static_cast<std::uint64_t>(k) ? total : k;
    return static_cast<std::uint64_t>(static_cast<double>(total) * p * (1 - 0x1p-50)) + 1;
  }
};

/// The last element of a nucleus, in the order of descending keys and then of positions.
template <class Key>
struct NucleusEnd {
  Key key;
  index_t position;

  MT_SHARED_CODE static NucleusEnd of_all(index_t length) { return {~Key{0}, length}; }

  [[nodiscard]] MT_SHARED_CODE bool includes(Key other, index_t at) const {
    return (other < key) | ((other == key) & (at <= position));
  }
};

}  // namespace mt::detail
