// Which positions belong to each group of a grouped reduction.
#pragma once

#include "cuda/runtime/backend.hpp"

namespace mt::cuda {

/// Three arrays of `index_t` on the device.
struct Membership {
  detail::Memory labels;     ///< in rising order
  detail::Memory positions;  ///< where each of those came from, rising within a group
  detail::Memory starts;     ///< of each group among them, and then the end of the last
};

/// Sorts the positions by label. A label is a group's number, or `groups` for none.
Membership sort_by_label(CudaBackend& device, const index_t* labels, index_t length, index_t groups);

}  // namespace mt::cuda
