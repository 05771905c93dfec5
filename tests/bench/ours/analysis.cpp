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

void add_filters() {
  row("gaussian_filter, sigma 3", "gaussian_filter 3", 5,
      on_square(2 * element_bytes, [](const Field& x) { return gaussian_filter(x, 3); }));
  row("convolve 7×7", "convolve", 5, [] {
    const Field x = with_gaps(square_shape(), 1);
    const auto smooth = [](const Field& image, const Field& kernel) { return convolve(image, kernel, {0, 1}); };
    return workload(2 * element_bytes * size_of(x), smooth, x, small_uniform({7, 7}, 2));
  });
}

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
