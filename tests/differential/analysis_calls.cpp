// Filters, series, fits and distributions, by name.
#include "differential/call.hpp"

namespace mt::differential {
namespace {

template <class T>
Results filters(Call& /*call*/) {
  return {};
}

/// Filling, smoothing and fitting along an axis.
template <class T>
Results series(Call& /*call*/) {
  return {};
}

/// Quantiles, bins, ranks and clipping.
template <class T>
Results distributions(Call& /*call*/) {
  return {};
}

}  // namespace

Results call_analysis(Call& call) {
  return with_type(call.type, [&]<class T>(T) { return first_known(call, {filters<T>, series<T>, distributions<T>}); });
}

}  // namespace mt::differential
