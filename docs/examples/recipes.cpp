// Whole jobs with measurements, on data that they make up.

#include <cstdint>
#include <numbers>
#include <utility>

#include <doctest/doctest.h>
#include <mt/mt.hpp>

using mt::index_t;
using mt::MaskedTensor;
using mt::na;

TEST_CASE("a monthly climatology") {
  // Ten years of [month, latitude, longitude] that warm by 0.1 a year, with one meridian on land.
  const auto time = mt::arange<index_t>(120);
  const auto latitude = unsqueeze(mt::linspace<double>(-60, 60, 5), 1) * (std::numbers::pi / 180);
  const auto series = 3 * sin(time * (std::numbers::pi / 6)) + 0.1 * floor_divide(time, 12);
  const auto sea = keep_where(reshape(series, {120, 1, 1}) + 28 * cos(latitude), mt::arange<int>(8) != 3);

  const auto month = time % 12;
  const auto [climatology, global] = mt::fuse([&] {
    const auto means = mean_by(sea, 0, month, 12);
    const auto anomaly = sea - index_select(means, 0, month);
    return std::pair(means, average(anomaly, cos(latitude), {1, 2}));
  });

  CHECK(!climatology.is_specified(0, 2, 3));
  CHECK(allclose(global, 0.1 * (floor_divide(time, 12) - 4.5)));
}

TEST_CASE("a sigma-clipped stack") {
  // Nine frames of a flat sky that flickers from 996 to 1004, with a cosmic ray and a saturated pixel.
  auto raw = contiguous(broadcast_to(reshape(mt::arange<std::uint16_t>(9) + 996, {9, 1, 1}), {9, 64, 64}));
  raw.set({4, 10, 20}, 30000);
  raw.set({4, 11, 21}, 65535);

  const auto [image, kept] = mt::fuse([&] {
    const auto frames = mt::cast<float>(hide_equal(raw, 65535));
    const auto distance = abs(frames - median(frames, 0));
    const auto clipped = hide_where(frames, distance > 3 * 1.4826 * median(distance, 0));
    return std::pair(mean(clipped, 0), count(clipped, 0));
  });

  CHECK(sum(kept).item() == raw.size() - 2);
  CHECK(identical(image, mt::full<float>({64, 64}, 1000)));
}

TEST_CASE("a rolling mean") {
  const MaskedTensor<double> series = {1, 3, na, 7, na, na, 2, 4};

  const auto windows = rolling(series, 0, 3);  // each value with the two before it
  const auto smoothed = mean(windows, -1, {.min_count = 2});

  CHECK(identical(smoothed, MaskedTensor<double>{na, 2, 2, 5, na, na, na, 3}));
}
