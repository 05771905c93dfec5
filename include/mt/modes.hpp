/// \file
/// The ways in which `fold` and `scatter` combine the values that land on one place.
#pragma once

#include <cstdint>

namespace mt {

/// What a cell gets when L window slots land on it, of which N are specified and sum to S.
enum class FoldMode : std::uint8_t {
  rescale,  ///< (L / N) * S: the plain fold, with each gap estimated by the mean of the rest
  sum,      ///< S
  mean,     ///< S / N
  strict    ///< S, but a gap unless all L slots are specified
};

/// How `scatter` joins the sources that land on one place. All but `update` skip gaps in the source.
enum class ScatterMode : std::uint8_t {
  update,  ///< the last source in row-major order, value or gap
  add,     ///< the sum
  sub,     ///< the old element minus each source, starting from 0 if it takes no part
  mul,     ///< the product
  div,     ///< the old element divided by each source, starting from 1 likewise; integers use `floor_divide`
  min,     ///< the smallest, or NaN if one is
  max,     ///< the largest, or NaN if one is
  mean     ///< the mean, which integers round down
};

/// The options of `scatter`.
struct ScatterOptions {
  /// Whether the old element, if it is specified, takes part in the modes other than `update`.
  bool include_self = true;
  /// If false, a GPU may add floating values in any order, so that the last bits may differ from run to run.
  bool deterministic = true;
};

}  // namespace mt
