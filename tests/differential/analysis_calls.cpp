// Filters, series, fits and distributions, by name.
#include "differential/call.hpp"
#include "support/settings.hpp"

namespace mt::differential {
namespace {

template <class T>
Results filters(Call& call) {
  if (call.name != "convolve" && call.name != "gaussian_filter") return {};
  FilterOptions options{.boundary = {}, .min_weight = call.real("min_weight")};
  for (const index_t boundary : call.shape("boundary")) options.boundary.push_back(static_cast<Boundary>(boundary));
  if (call.has("sigma")) return gaussian_filter(call.take<T>(0), call.real("sigma"), call.axes(), options);
  return convolve(call.take<T>(0), call.take<double>(1), call.axes(), call.choice<FoldMode>("mode"), options);
}

/// Filling, smoothing and fitting along an axis.
template <class T>
Results series(Call& call) {
  const std::string& name = call.name;
  if (name == "fill_forward_at_most") return fill_forward_at_most(call.take<T>(0), call.axis(), call.integer("limit"));
  if (name == "fill_backward_at_most")
    return fill_backward_at_most(call.take<T>(0), call.axis(), call.integer("limit"));
  if (name == "ewm_mean") return ewm_mean(call.take<T>(0), call.axis(), call.real("alpha"));
  if (name == "lstsq") return lstsq(call.take<double>(1), call.take<T>(0), call.axis());
  if (name == "polyfit") return polyfit(call.take<double>(1), call.take<T>(0), call.integer("degree"), call.axis());
  if (name == "interpolate") {
    InterpolateOptions options;
    if (call.has("max_gap")) options.max_gap = call.integer("max_gap");
    if (call.inputs.size() > 1) options.coordinates = call.take<double>(1);
    return interpolate(call.take<T>(0), call.axis(), options);
  }
  return {};
}

/// Random numbers, quantiles, bins, ranks and clipping.
template <class T>
Results distributions(Call& call) {
  const std::string& name = call.name;
  if (name == "uniform") return uniform<T>(call.shape("shape"), call.integer("seed"), test::device());
  if (name == "bin_labels") return bin_labels(call.take<T>(0), call.take<double>(1));
  if (name == "histogram") return histogram(call.take<T>(0), call.take<double>(1));
  if (name == "rankdata") return rankdata(call.take<T>(0), call.axis());
  if (name == "quantiles") return quantiles(call.take<T>(0), to_vector(call.take<double>(1), 0), call.axis());
  if (name == "median_by")
    return median_by(call.take<T>(0), call.axis(), call.take<index_t>(1), call.integer("groups"));
  if (name == "quantile_by") {
    return quantile_by(call.take<T>(0), call.real("q"), call.axis(), call.take<index_t>(1), call.integer("groups"));
  }
  if (name == "unique") {
    const Unique<T> found = unique(call.take<T>(0));
    return {found.values, found.counts};
  }
  if (name == "sigma_clip") {
    const ClipOptions options{call.real("sigma"), call.integer("max_iterations"), call.flag("robust")};
    return sigma_clip(call.take<T>(0), call.axes(), options);
  }
  return {};
}

}  // namespace

Results call_analysis(Call& call) {
  return with_type(call.type, [&]<class T>(T) { return first_known(call, {filters<T>, series<T>, distributions<T>}); });
}

}  // namespace mt::differential
