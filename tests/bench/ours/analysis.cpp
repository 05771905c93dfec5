// The group `analysis`: filters, series, fits and distributions, each beside the library that users would have called.
#include <string>
#include <utility>
#include <vector>

#include "inputs.hpp"

namespace mt::bench {
namespace {

void row(const std::string& name, const std::string& job, double over_peer, std::function<Workload()> prepare) {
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
void add_series() {
  const auto on_cube = [](double bytes_for_element, Field (*operation)(const Field&)) {
    return [=] {
      const Field x = with_gaps({240, sized(256), sized(256)}, 1);
      return workload(size_of(x) * bytes_for_element, operation, x);
    };
  };
  constexpr double both_planes = 2 * element_bytes;
  constexpr double new_data = element_bytes + sizeof(float);
  row("fill_forward_at_most(2), axis 0, 240×256²", "fill_forward_at_most 2", 0,
      on_cube(both_planes, [](const Field& x) { return fill_forward_at_most(x, 0, 2); }));
  row("fill_backward_at_most(2), axis 0, 240×256²", "fill_backward_at_most 2", 0,
      on_cube(both_planes, [](const Field& x) { return fill_backward_at_most(x, 0, 2); }));
  row("interpolate, axis 0, 240×256²", "interpolate 0", 30,
      on_cube(both_planes, [](const Field& x) { return interpolate(x, 0); }));
  row("interpolate, axis 1", "interpolate 1", 30,
      on_square(both_planes, [](const Field& x) { return interpolate(x, 1); }));
  row("ewm_mean, axis 0, 240×256²", "ewm_mean 0 0.1", 2,
      on_cube(new_data, [](const Field& x) { return ewm_mean(x, 0, 0.1); }));
  row("ewm_mean, axis 1", "ewm_mean 1 0.1", 2, on_square(new_data, [](const Field& x) { return ewm_mean(x, 1, 0.1); }));
  row("polyfit, degree 2, 240×256²", "polyfit 2", 30, on_cube(element_bytes, [](const Field& x) {
        return polyfit(linspace<double>(1958, 2001, x.shape()[0], x.device()), x, 2);
      }));
  row("lstsq, a trend and a wave, 240×256²", "trend_and_wave", 0, on_cube(element_bytes, [](const Field& x) {
        const auto t = arange<double>(x.shape()[0], x.device());
        return lstsq(stack({ones_like(t), t, sin(t), cos(t)}, 1), x);
      }));
}

/// Quantiles, bins, ranks and clipping.
void add_distributions() {
  const auto in_bins = [](double bytes_for_element, Indices (*operation)(const Field&, const Field&)) {
    return [=] {
      // Whole edges are exact, so that NumPy's path for even bins agrees.
      const Field x = 100 * with_gaps(square_shape(), 1);
      return workload(size_of(x) * bytes_for_element, operation, x, arange<float>(101, x.device()));
    };
  };
  row("histogram, 100 bins", "histogram", 4, in_bins(element_bytes, histogram<float, float>));
  row("bin_labels, 100 bins", "bin_labels", 0, in_bins(element_bytes + 9, bin_labels<float, float>));
  static const std::vector<double> seven = {0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99};
  row("seven quantiles", "quantiles null", 8,
      on_square(element_bytes, [](const Field& x) { return quantiles(x, seven); }));
  row("seven quantiles, axis 0, 240×128²", "quantiles 0", 8, [] {
    const Field x = with_gaps({240, sized(128), 128}, 1);
    return workload(size_of(x) * element_bytes, [](const Field& cube) { return quantiles(cube, seven, 0); }, x);
  });
  row("median_by, 12 groups, axis 0, 240×256²", "median_by 12", 0, [] {
    const Field x = with_gaps({240, sized(256), 256}, 1);
    const auto operation = [](const Field& cube, const Indices& months) { return median_by(cube, 0, months, 12); };
    return workload(size_of(x) * element_bytes, operation, x, arange<index_t>(x.shape(0), settings().device) % 12);
  });
  row("quantile_by, 1000 groups, series of 4M", "quantile_by 1000 0.9", 0, [] {
    const Field x = with_gaps({sized(1 << 22)}, 1);
    const auto operation = [](const Field& series, const Indices& labels) {
      return quantile_by(series, 0.9, 0, labels, 1000);
    };
    return workload(size_of(x) * (element_bytes + 8), operation, x, random_indices(x.shape(), 1000));
  });
  row("unique", "unique", 1, [] {
    const Field x = with_gaps(square_shape(), 1);
    const auto operation = [](const Field& values) {
      Unique<float> found = unique(values);
      return Results(
          std::vector{detail::Tensor(detail::take(found.values)), detail::Tensor(detail::take(found.counts))});
    };
    return Workload{{detail::unwrap(x)}, [=] { return operation(x); }, 2 * size_of(x) * element_bytes};
  });
  row("rankdata, axis 1", "rankdata 1", 3, [] {
    const Field x = with_gaps(square_shape(), 1);
    return workload(size_of(x) * (element_bytes + 8), [](const Field& rows) { return rankdata(rows, 1); }, x);
  });
  row("sigma_clip, axis 0, 15×1024²", "sigma_clip 0", 8, [] {
    // A cosmic ray in one pixel of a hundred.
    const Field noise = with_gaps({15, sized(1024), 1024}, 1);
    const Field x = noise + 50 * cast<float>(uniform(Shape{15, sized(1024), 1024}, 3) < 0.01);
    return workload(size_of(x) * (element_bytes + 1), [](const Field& stack) { return sigma_clip(stack, 0); }, x);
  });
}

}  // namespace

void add_analysis() {
  add_filters();
  add_series();
  add_distributions();
}

}  // namespace mt::bench
