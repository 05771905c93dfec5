// The group `analysis`: filters, series, fits and distributions, each beside the library that users would have called.
#include <string>
#include <utility>

#include "inputs.hpp"

namespace mt::bench {
namespace {

[[maybe_unused]] void row(const std::string& name, const std::string& job, double over_peer,
                          std::function<Workload()> prepare) {
  add_row({"analysis", name, job, std::move(prepare), {.over_peer = over_peer}});
}

void add_filters() {}

/// Filling, smoothing and fitting along time.
void add_series() {}

/// Quantiles, bins, ranks and clipping.
void add_distributions() {}

}  // namespace

void add_analysis() {
  add_filters();
  add_series();
  add_distributions();
}

}  // namespace mt::bench
