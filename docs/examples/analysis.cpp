// Recipes for series, fields and tables. Each runs on made-up data, and on real data if MT_TEST_DATA names a folder.

#include <numbers>
#include <utility>

#include <doctest/doctest.h>
#include <mt/mt.hpp>

#include "real_data.hpp"

using doctest::Approx;
using mt::Boundary;
using mt::FoldMode;
using mt::index_t;
using mt::na;
using mt::range;

namespace {

using Field = mt::MaskedTensor<double>;

std::pair<Field, Field> trend_and_cycle(const Field& year, const Field& y) {
  const Field angle = 2 * std::numbers::pi * year;
  const Field t = year - mean(year);
  const Field design = mt::stack({square(t), t, ones_like(t), sin(angle), cos(angle)}, 1);
  const Field fit = lstsq(design, y);
  const Field trend = matmul(slice(design, {range(), range(0, 3)}), slice(fit, {range(0, 3)}));
  return {trend, matmul(design, fit) - trend};
}

Field steepness(const Field& sst, double sigma) {
  const Field blurred = gaussian_filter(sst, sigma, {0, 1}, {.boundary = {Boundary::gaps, Boundary::wrap}});
  const Field smooth = keep_where(blurred, sst.mask());
  const Field slope = {0.5, 0, -0.5};
  const Field north = convolve(smooth, slope, 0, FoldMode::strict);
  const Field east = convolve(smooth, slope, 1, FoldMode::strict, {.boundary = {Boundary::wrap}});
  return keep_where(hypot(north, east), sst.mask());
}

Field grow_gaps(const Field& image, index_t reach) {
  const mt::Mask box = mt::ones<bool>({2 * reach + 1, 2 * reach + 1}, image.device());
  return keep_where(image, convolve(image, box, {0, 1}, FoldMode::strict, {.boundary = {Boundary::nearest}}).mask());
}

Field complete_rows(const Field& table) { return index_select(table, 0, flatten(nonzero(all(table.mask(), 1)))); }

Field spearman(const Field& table) {
  // At [row, i, j], the rank in column i among the rows that column j has too.
  const Field ranks = rankdata(keep_where(unsqueeze(table, 2), unsqueeze(table.mask(), 1)), 0);
  const Field scores = (ranks - mean(ranks, 0)) / stddev(ranks, 0);
  return mean(scores * transpose(scores), 0);
}

}  // namespace

TEST_CASE("a trend and a seasonal cycle") {
  // Weeks from 1958 to 2001, with every ninth week and the whole of 1964 missing.
  const auto week = mt::arange<int>(2284);
  const Field year = 1958.24 + week * (7 / 365.25);
  const Field growth = 314 + 0.8 * (year - 1958) + 0.012 * square(year - 1958);
  const Field wave = 3 * sin(2 * std::numbers::pi * year);
  const auto [trend, cycle] = trend_and_cycle(year, hide_where(growth + wave, (week % 9 == 0) | (floor(year) == 1964)));
  CHECK(allclose(trend, growth));
  CHECK(allclose(cycle, wave, 0, 1e-6));

  // The figures are from numpy.linalg.lstsq.
  if (const Field co2 = real_data("mauna_loa_co2.npz"); co2.size() > 0) {
    const auto [rise, seasons] = trend_and_cycle(year, co2);
    CHECK(allclose(slice(rise, {range(0, {}, 2283)}), Field{314.11922175, 372.67044660}, 0, 1e-7));
    CHECK(amax(seasons).item() == Approx(2.8121933));
  }
}

TEST_CASE("fronts on a periodic longitude") {
  // The second half is 10 degrees warmer, so that one front lies on the seam. One cell is land.
  Field sst = broadcast_to(15 + 10.0 * (mt::arange<int>(72) >= 36), {18, 72});
  sst.set({9, 20}, na);
  const mt::Mask is_front = steepness(sst, 1) > 3;
  CHECK(identical(nonzero(slice(is_front, {9})), mt::Indices{{0}, {35}, {36}, {71}}));
  CHECK(!is_front.is_specified(9, 21));

  // The figures are from scipy.ndimage.gaussian_filter and numpy.roll.
  if (const Field months = real_data("ostia_sst.npz"); months.size() > 0) {
    const Field steep = steepness(slice(months, {0}), 1);
    CHECK(count(steep).item() == 4738);
    CHECK(amax(steep).item() == Approx(1.3221040));
    CHECK(mean(slice(steep, {mt::ellipsis, 0})).item() == Approx(0.1169619));
  }
}

TEST_CASE("growing a mask") {
  Field image = mt::ones<double>({6, 8});
  image.set({2, 3}, na);
  image.set({5, 7}, na);
  CHECK(count(slice(grow_gaps(image, 1), {range(1, 4), range(2, 5)})).item() == 0);
  CHECK(count(grow_gaps(image, 1)).item() == 6 * 8 - 9 - 4);

  // The figure is from scipy.ndimage.binary_dilation.
  if (const Field depth = real_data("motorcycle_disparity.npz"); depth.size() > 0) {
    CHECK(count(grow_gaps(depth, 1)).item() == 297809);
  }
}

TEST_CASE("complete rows, and rank correlation") {
  const Field table = {{1, 10, 9}, {2, na, 7}, {3, 1000, 8}, {4, 100, na}};
  CHECK(identical(complete_rows(table), Field{{1, 10, 9}, {3, 1000, 8}}));
  CHECK(allclose(spearman(table), Field{{1, 0.5, -0.5}, {0.5, 1, -1}, {-0.5, -1, 1}}));

  // The figures are from pandas.
  if (const Field air = real_data("airquality.npz"); air.size() > 0) {
    CHECK(complete_rows(air).shape() == mt::Shape{111, 6});
    CHECK(allclose(slice(spearman(air), {0}), Field{1, 0.34818647, -0.59015512, 0.77404296, 0.13786121, -0.05619841}));
  }
}
