// Whole jobs, written as a user would write them. Each is timed inside `fuse`, and without it as its baseline.
#include <cstdint>
#include <numbers>
#include <string>
#include <vector>

#include "inputs.hpp"

namespace mt::bench {
namespace {

// The jobs.

Field rmse(const Field& a, const Field& b) { return sqrt(mean(square(a - b), 1)); }

Field vegetation(const Field& infrared, const Field& red) {
  return keep_where((infrared - red) / (infrared + red), infrared + red > 0.2);
}

Field vapour_pressure(const Field& celsius) { return 6.112 * exp(17.67 * celsius / (celsius + 243.5)); }

Field humidity(const Field& air, const Field& dew_point) {
  return clamp(100 * vapour_pressure(dew_point) / vapour_pressure(air), 0, 100);
}

Field standardise(const Field& x) { return (x - mean(x, 0)) / stddev(x, 0); }

Field trend(const Field& x, const Field& time) {
  const auto own_times = keep_where(time, x.mask());
  const auto centred = own_times - mean(own_times, 0);
  return sum(centred * (x - mean(x, 0)), 0) / sum(square(centred), 0);
}

Field anomaly(const Field& sea, const Indices& month, const Field& latitude) {
  const auto climatology = mean_by(sea, 0, month, 12);
  return average(sea - index_select(climatology, 0, month), cos(latitude), {1, 2});
}

Field clipped_stack(const Field& frames) {
  const auto distance = abs(frames - median(frames, 0));
  return mean(hide_where(frames, distance > 3 * 1.4826 * median(distance, 0)), 0);
}

Field norm_gelu(const Field& x, const Field& gain, const Field& bias) {
  const auto y = (x - mean(x, -1, {.keepdims = true})) / sqrt(var(x, -1, {.keepdims = true}) + 1e-5) * gain + bias;
  return 0.5 * y * (1 + erf(y / std::numbers::sqrt2));
}

Field entropy(const Field& logits) {
  const auto logs = log_softmax(logits / 0.7, -1);
  return -sum(exp(logs) * logs, -1);
}

Field patch_fill(const Field& image) {
  const Window window{.kernel = {5, 5}};
  const auto patches = unfold(image, window);
  const auto whole_patches = coalesce(patches, mean(patches, 1, {.keepdims = true}));
  return coalesce(image, fold(whole_patches, {image.shape(2), image.shape(3)}, window, FoldMode::mean));
}

Field rolling_mean(const Field& x, index_t length) { return mean(rolling(x, 0, length), -1); }
Field rolling_stddev(const Field& x, index_t length) { return stddev(rolling(x, 0, length), -1, {.ddof = 1}); }
Field rolling_median(const Field& x, index_t length) { return median(rolling(x, 0, length), -1); }

// More jobs, with what those above lack: views, mixed types, several results, and very few elements.

Field steepness(const Field& height) {
  const auto east = slice(height, {range(1, -1), range(2, {})}) - slice(height, {range(1, -1), range(0, -2)});
  const auto north = slice(height, {range(2, {}), range(1, -1)}) - slice(height, {range(0, -2), range(1, -1)});
  return sqrt(square(east) + square(north)) / 2;
}

Field calibrate(const MaskedTensor<std::uint8_t>& counts, const Field& dark, const Field& gain) {
  const auto signal = (hide_equal(counts, 255) - dark) * gain;
  return where(signal > 0, signal, 0.1 * signal);
}

std::vector<Field> wind(const Field& east, const Field& north) {
  const auto speed = sqrt(square(east) + square(north));
  return {speed, east / speed, north / speed};
}

std::vector<Field> scores(const Field& forecast, const Field& observed) {
  const auto error = forecast - observed;
  return {mean(error, 0), mean(abs(error), 0), amax(abs(error), 0)};
}

Field ten_steps(const Field& a, const Field& b) { return sqrt(abs(a * 2 - b) + 1) * exp(-b) / 3 + a; }

// Their rows.

/// A job on some inputs, in both forms.
struct Forms {
  Workload fused;
  Workload plain;
};

template <class Job, class... T>
Forms forms(double bytes, Job job, const MaskedTensor<T>&... inputs) {
  const auto fused = [job](const MaskedTensor<T>&... own) { return fuse([&] { return job(own...); }); };
  return {.fused = workload(bytes, fused, inputs...), .plain = workload(bytes, job, inputs...)};
}

void row(const char* group, const std::string& name, const std::string& job, Target target,
         const std::function<Forms()>& prepare) {
  // bench.py has no such group, so this row is only ever a baseline.
  const std::size_t plain = add_row({"without fuse", name, "", [=] { return prepare().plain; }});
  add_row({group, name, job, [=] { return prepare().fused; }, target, plain});
}

/// Prepares a job on two squares with gaps, which moves as many bytes as so many squares hold.
template <class Job>
std::function<Forms()> on_two_squares(int squares, Job job) {
  return [=] {
    const Field a = with_gaps(square_shape(), 1);
    return forms(squares * size_of(a) * element_bytes, job, a, with_gaps(square_shape(), 2));
  };
}

/// The numbers of the positions along the first axis of `x`.
Indices times_of(const Field& x) { return arange<index_t>(x.shape(0), settings().device); }

/// Twenty years of monthly temperatures, which rise slowly.
Field sea_temperatures() {
  const Field noise = with_gaps({240, sized(256), sized(256)}, 1);
  return 15 + noise + 0.005 * reshape(cast<float>(times_of(noise) % 240), {-1, 1, 1});
}

void add_grids() {
  row("jobs", "rmse, 4096²", "rmse", {.over_peer = 2.3}, on_two_squares(2, rmse));
  row("jobs", "vegetation, 4096²", "vegetation", {.over_peer = 0.9}, on_two_squares(3, vegetation));
  row("jobs", "humidity, 4096²", "humidity", {.over_peer = 1}, [] {
    const Field air = 10 + 20 * with_gaps(square_shape(), 1);
    return forms(3 * size_of(air) * element_bytes, humidity, air, 15 * with_gaps(square_shape(), 2));
  });
  // The result has the input's mask, which so need not be written.
  row("jobs", "standardise, 240×256²", "standardise", {.over_peer = 4}, [] {
    const Field sea = sea_temperatures();
    return forms(size_of(sea) * (element_bytes + sizeof(float)), standardise, sea);
  });
  row("jobs", "trend, 240×256²", "trend", {.over_peer = 8}, [] {
    const Field sea = sea_temperatures();
    return forms(size_of(sea) * element_bytes, trend, sea, reshape(cast<float>(times_of(sea) % 240), {-1, 1, 1}));
  });
  row("jobs", "anomaly, 240×256²", "anomaly", {.over_peer = 4}, [] {
    const Field sea = sea_temperatures();
    const Field latitude = unsqueeze(linspace<float>(-1.5, 1.5, sea.shape(1)), 1).to(settings().device);
    return forms(size_of(sea) * element_bytes, anomaly, sea, times_of(sea) % 12, latitude);
  });
}

void add_images() {
  row("jobs", "clipped_stack, 15×1024²", "clipped_stack", {.over_peer = 25}, [] {
    // Whole counts, as from a camera, so that rounding cannot decide what is clipped.
    const Shape shape{15, sized(1024), sized(1024)};
    const Field cosmic_rays = 5000 * cast<float>(uniform(shape, 2) < 0.01);
    const Field frames = reshape(floor(1000 + 100 * with_gaps(shape, 1)) + cosmic_rays, {15, -1, shape[2]});
    return forms(size_of(frames) * element_bytes * 16 / 15, clipped_stack, frames);
  });
  row("jobs", "patch_fill, 8×1×512²", "patch_fill", {.over_peer = 4}, [] {
    const Field image = with_gaps({8, 1, sized(512), sized(512)}, 1);
    return forms(2 * size_of(image) * element_bytes, patch_fill, image);
  });
}

void add_models() {
  row("jobs", "norm_gelu, 40×512×768, half padding", "norm_gelu", {.over_peer = 1.3}, [] {
    const index_t length = sized(512);
    const index_t width = sized(768);
    const Field values = uniform({40, length, width}, 1);
    const Indices lengths = (times_of(values) % 40 * 17 % 40 * 2 + 1) * length;
    const Field x = only_where(values, unsqueeze(sequence_mask(floor_divide(lengths, 80), length), 2));
    // Half of the rows are read, and as many written.
    return forms(size_of(x) * sizeof(float), norm_gelu, x, 0.5 + small_uniform({width}, 2),
                 small_uniform({width}, 3) - 0.5);
  });
  row("jobs", "entropy, 512×32000", "entropy", {.over_peer = 3.5}, [] {
    const Field logits = 8 * with_gaps({sized(512), sized(32000)}, 1);
    return forms(size_of(logits) * element_bytes, entropy, logits);
  });
}

void add_rolling(const char* group, const std::string& statistic, Field (*job)(const Field&, index_t), index_t length,
                 const Shape& shape, double over_peer) {
  std::string name = "rolling " + statistic + " of " + std::to_string(length) + ", " + std::to_string(shape[0]);
  Shape own_shape{sized(shape[0])};
  if (shape.size() == 2) {
    name += "×" + std::to_string(shape[1]);
    own_shape = {sized(shape[0]), sized(shape[1])};
  }
  const index_t own_length = sized(length);
  row(group, name, "moving_" + statistic + " " + std::to_string(own_length), {.over_peer = over_peer}, [=] {
    const Field x = with_gaps(own_shape, 1);
    return forms(2 * size_of(x) * element_bytes, [=](const Field& series) { return job(series, own_length); }, x);
  });
}

void add_more_jobs() {
  const char* group = "more-jobs";
  const Target near_the_peers{.over_peer = 0.8};
  row(group, "steepness, of four views of 4096²", "steepness", near_the_peers, [] {
    const Field height = with_gaps(square_shape(), 1);
    return forms(2 * size_of(height) * element_bytes, steepness, height);
  });
  row(group, "calibrate, uint8 with a row and a column, 4096²", "calibrate", near_the_peers, [] {
    const auto counts = cast<std::uint8_t>(256 * uniform(square_shape(), 1));
    const Field dark = 20 * small_uniform({counts.shape(1)}, 2);
    return forms(size_of(counts) * (1 + element_bytes), calibrate, counts, dark, 1 + uniform({sized(4096), 1}, 3));
  });
  row(group, "wind, three results, 4096²", "wind", near_the_peers, [] {
    const Field east = with_gaps(square_shape(), 1);
    // The results can share one mask.
    const double bytes = size_of(east) * (3 * element_bytes + 2 * sizeof(float));
    return forms(bytes, wind, east, with_gaps(square_shape(), 2));
  });
  row(group, "scores, three reductions of axis 0, 4096²", "scores", near_the_peers, on_two_squares(2, scores));
  row(group, "ten steps, 16 elements", "", {.time = 1.5},
      [] { return forms(3 * 16 * element_bytes, ten_steps, small_with_gaps({16}, 1), small_with_gaps({16}, 2)); });
  add_rolling(group, "mean", rolling_mean, 3651, {200000}, 1);
  add_rolling(group, "stddev", rolling_stddev, 3651, {200000}, 1);
  add_rolling(group, "median", rolling_median, 3651, {200000}, 1);
}

}  // namespace

void add_jobs() {
  add_grids();
  add_images();
  add_models();
  add_rolling("jobs", "mean", rolling_mean, 365, {3650, 4096}, 4);
  add_rolling("jobs", "stddev", rolling_stddev, 365, {3650, 4096}, 5);
  add_rolling("jobs", "median", rolling_median, 101, {3650, 512}, 2.5);
  add_more_jobs();
}

}  // namespace mt::bench
