// Pooling and rolling statistics: small answers, errors, and the memory that they may take.
#include <cstdint>

#include "support/unit.hpp"

namespace mt::test {

TEST_SUITE("pooling") {
  TEST_CASE("windows do not overlap unless a stride is given, and padding is gaps") {
    const auto x = hiding({{1, 3, 100, 100, 6}}, {{true, true, false, false, true}});
    CHECK(shown(avg_pool(x, {.kernel = {2}})) == "[[2, --]]");
    CHECK(shown(avg_pool(x, {.kernel = {2}, .stride = {1}, .padding = {1}})) == "[[1, 2, 3, --, 6, 6]]");
    CHECK(shown(max_pool(-x, {.kernel = {2}, .stride = {1}, .padding = {2}})) == "[[--, -1, -1, -3, --, -6, -6, --]]");
    CHECK(shown(max_pool(x, {.kernel = {3}, .stride = {1}}, {.min_count = 2})) == "[[3, --, --]]");
    CHECK(shown(avg_pool(x, {.kernel = {2}, .dilation = {4}})) == "[[3.5]]");
  }

  TEST_CASE("max_pool takes the lowest value for a value, and NaN for the largest") {
    CHECK(shown(max_pool(tensor<std::int8_t>({{na, -128, na, na}}), {.kernel = {2}})) == "[[-128, --]]");
    const auto largest = max_pool(tensor({{na, -infinity, not_a_number, 1, 1, not_a_number}}), {.kernel = {2}});
    CHECK(identical(largest, tensor({{-infinity, not_a_number, not_a_number}})));
  }

  TEST_CASE("avg_pool of the largest floats does not overflow") {
    const auto x = full<float>({1, 2, 2}, 0x1p127, device());
    CHECK(avg_pool(x, {.kernel = {2, 2}}).item() == 0x1p127F);
  }

  TEST_CASE("pooling checks its arguments") {
    const auto x = counting({1, 4, 5});
    CHECK_ERROR(avg_pool(x, {}), ShapeError, "avg_pool", "one to three");
    CHECK_ERROR(max_pool(x, {.kernel = {2, 2, 2}}), ShapeError, "max_pool", "(1, 4, 5)");
    CHECK_ERROR(max_pool(x, {.kernel = {5, 5}}), ShapeError, "does not fit", "(4, 5)");
    CHECK_ERROR(avg_pool(x, {.kernel = {0, 2}}), ValueError, "kernel (0, 2)");
    CHECK_ERROR(avg_pool(x, {.kernel = {2, 2}, .stride = {0}}), ValueError, "stride");
    CHECK_ERROR(avg_pool(x, {.kernel = {2, 2}}, {.min_count = -1}), ValueError, "min_count is -1");
  }

  TEST_CASE("a window that is nearly all padding costs only its cells") {
    constexpr index_t far = index_t{1} << 40;
    const Window window{.kernel = {2 * far + 3}, .padding = {far}};
    CHECK(shown(avg_pool(tensor<float>({{1, na, 4}}), window)) == "[[2.5]]");
    CHECK(shown(max_pool(tensor<std::int8_t>({{1, na, 4}}), window)) == "[[4]]");
    CHECK(shown(max_pool(tensor<float>({{1, na, 4}}), window, {.min_count = far})) == "[[--]]");
  }

  TEST_CASE("kernel paths: a window that is wider than a tile") {
    // Window w covers w - 200 to w + 2499, of the cells 0 to 2599.
    const Window window{.kernel = {2700}, .stride = {1}, .padding = {200}};
    const auto x = counting<float>({1, 2600});
    const auto first = maximum(counting<float>({1, 301}) - 200, 0);
    const auto last = minimum(counting<float>({1, 301}) + 2499, 2599);
    CHECK(identical(max_pool(x, window), last));
    CHECK(identical(avg_pool(x, window), (first + last) / 2));
  }

  // Windows of 30 would take 30 times the input. A result takes as much as the input, so twice that is ample.

  TEST_CASE("pooling allocates nothing of the windows' size") {
    const auto x = hide_equal(counting<float>({1, 60, 100}), 7);
    const index_t allowed = 2 * x.size() * index_t{sizeof(float) + sizeof(bool)};
    const Window window{.kernel = {5, 6}, .stride = {1}, .padding = {2}};
    CHECK(bytes_needed([&] { return avg_pool(x, window); }) <= allowed);
    CHECK(bytes_needed([&] { return max_pool(x, window); }) <= allowed);
  }

  TEST_CASE("a rolling statistic allocates nothing of the windows' size, along any axis") {
    const auto x = hide_equal(counting<float>({80, 80}), 7);
    const index_t allowed = 2 * x.size() * index_t{sizeof(float) + sizeof(bool)};
    for (const int axis : {0, 1}) {
      CAPTURE(axis);
      CHECK(bytes_needed([&] { return mean(unfold_axis(x, axis, 30), -1, {.min_count = 20}); }) <= allowed);
      CHECK(bytes_needed([&] { return var(unfold_axis(x, axis, 30), -1, {.min_count = 20}); }) <= allowed);
      CHECK(bytes_needed([&] { return amax(unfold_axis(x, axis, 30), -1, {.min_count = 20}); }) <= allowed);
    }
  }
}

}  // namespace mt::test
