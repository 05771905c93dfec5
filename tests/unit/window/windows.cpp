// unfold, and fold in its four modes.
#include "reference/windows.hpp"

#include <cmath>

#include "support/unit.hpp"

namespace mt::test {
namespace {

/// Small whole numbers, a third of them gaps, over NaN where the type has it.
template <class T>
MaskedTensor<T> scattered_slots(const Shape& shape) {
  const auto positions = counting<index_t>(shape);
  const Mask specified = positions * positions % 1009 % 3 != 0;
  auto values = cast<T>(positions % 97);
  if constexpr (!std::is_integral_v<T>) values = cast<T>(where(specified, values, NAN));
  return keep_where(values, specified);
}

/// Folds the same slots from four layouts, and compares each result with the plain reference.
template <class T>
void check_layouts(index_t channels, const plain::Geometry& geometry, FoldMode mode) {
  INFO("size ", text(geometry.size), ", kernel ", text(geometry.kernel), ", stride ", text(geometry.stride));
  const auto x = scattered_slots<T>({channels * product(geometry.kernel), product(geometry.blocks())});
  const Array expected = plain::fold(Snapshot(detail::unwrap(x)).array(), geometry, mode, 1);
  const auto transposed = transpose(contiguous(transpose(x)));
  const auto reversed = flip(transpose(contiguous(transpose(flip(x, 1)))), 1);
  const auto with_dense_mask = keep_where(transpose(filled(contiguous(transpose(x)), 0)), x.mask());
  const Window window{geometry.kernel, geometry.stride, geometry.padding, geometry.dilation};
  for (const auto& slots : {x, transposed, reversed, with_dense_mask}) {
    CHECK(difference(Snapshot(detail::unwrap(fold(slots, geometry.size, window, mode))), expected) == "");
  }
}

}  // namespace

TEST_SUITE("windows") {
  TEST_CASE("unfold has a row for each channel and tap, and a column for each block") {
    const auto image = tensor({{{1, 2, 3}, {4, na, 6}}, {{7, 8, 9}, {10, 11, 12}}});
    const std::string columns = "[[1, 2], [2, 3], [4, --], [--, 6], [7, 8], [8, 9], [10, 11], [11, 12]]";
    CHECK(shown(unfold(image, {.kernel = {2, 2}})) == columns);
    CHECK(shown(unfold(unsqueeze(image, 0), {.kernel = {2, 2}})) == "[" + columns + "]");
  }

  TEST_CASE("padding is gaps unless it is given a value") {
    const auto x = tensor({{1, na, 3, 4}});
    const Window window{.kernel = {2}, .stride = {2}, .padding = {1}};
    CHECK(shown(unfold(x, window)) == "[[--, --, 4], [1, 3, --]]");
    CHECK(shown(unfold(x, window, 0)) == "[[0, --, 4], [1, 3, 0]]");
    CHECK(shown(unfold(x, {.kernel = {2}, .dilation = {2}})) == "[[1, --], [3, 4]]");
  }

  TEST_CASE("the four modes differ where slots are hidden") {
    const auto windows = hiding({{1, 2}, {100, 3}, {5, 7}}, {{true, true}, {false, true}, {true, false}});
    const auto check_mode = [&](FoldMode mode, const std::string& expected) {
      CHECK(shown(fold_axis(windows, 0, 4, 1, mode)) == expected);
      CHECK(shown(fold(transpose(windows), {4}, {.kernel = {2}}, mode)) == "[" + expected + "]");
    };
    check_mode(FoldMode::rescale, "[1, 4, 8, --]");
    check_mode(FoldMode::sum, "[1, 2, 8, --]");
    check_mode(FoldMode::mean, "[1, 2, 4, --]");
    check_mode(FoldMode::strict, "[1, --, 8, --]");
    CHECK(shown(fold_axis(windows, 0, 4)) == "[1, 4, 8, --]");
    CHECK(shown(fold_axis(windows, 0, 4, 1, FoldMode::mean, {.min_count = 2})) == "[--, --, 4, --]");
    CHECK(shown(fold_axis(windows, 0, 4, 1, FoldMode::sum, {.min_count = 0})) == "[1, 2, 8, 0]");
  }

  TEST_CASE("L differs from cell to cell, and does not count padding") {
    CHECK(shown(fold(ones<int>({4, 4}, device()), {3, 3}, {.kernel = {2, 2}})) ==
          "[[[1, 2, 1], [2, 4, 2], [1, 2, 1]]]");
    CHECK(shown(fold(ones<int>({3, 4}, device()), {4}, {.kernel = {3}, .padding = {1}})) == "[[2, 3, 3, 2]]");
  }

  TEST_CASE("where every specified copy of a cell holds x, rescale gives L times x however many are hidden") {
    const Window window{.kernel = {2, 2}};
    const auto columns = unfold(counting({1, 3, 3}) + 1, window);
    const Mask kept = tensor<bool>({{1, 1, 1, 0}, {0, 1, 0, 0}, {0, 1, 1, 1}, {0, 1, 0, 1}});
    CHECK(shown(fold(keep_where(columns, kept), {3, 3}, window)) == "[[[1, 4, 3], [8, 20, 12], [7, 16, 9]]]");
    CHECK(shown(fold(keep_where(columns, kept), {3, 3}, window, FoldMode::mean)) ==
          "[[[1, 2, 3], [4, 5, 6], [7, 8, 9]]]");
  }

  TEST_CASE("a cell that no window covers is a gap in every mode") {
    for (const FoldMode mode : {FoldMode::rescale, FoldMode::sum, FoldMode::mean, FoldMode::strict}) {
      CHECK(shown(fold_axis(tensor({{1, 2}, {3, 4}}), 0, 6, 3, mode)) == "[1, 2, --, 3, 4, --]");
    }
  }

  TEST_CASE("fold_axis counts its axis in the result") {
    const auto x = tensor<std::int8_t>({{100, na, 3}, {100, 5, 6}});
    const auto windows = unfold_axis(x, -1, 2);
    CHECK(shown(windows) == "[[[100, --], [--, 3]], [[100, 5], [5, 6]]]");
    const MaskedTensor<double> folded = fold_axis(windows, -1, 3);
    CHECK(shown(folded) == "[[100, --, 3], [100, 10, 6]]");
  }

  TEST_CASE("fold takes long runs of slots from constant and broadcast planes") {
    // Padding gives the runs unequal lengths, and the line is longer than a piece.
    const Window window{.kernel = {11}, .padding = {4}};
    constexpr index_t cells = 1100;
    const Shape shape = {11, cells - 2};
    const auto slots = fold(ones<double>(shape, device()), {cells}, window);
    CHECK(shown(slice(slots, {0, range(0, 8)})) == "[5, 6, 7, 8, 9, 10, 11, 11]");

    const Mask constant = ones<float>(shape, device()).mask();
    CHECK(identical(fold(constant, {cells}, window), slots));
    CHECK(identical(fold(broadcast_to(tensor({1}), shape), {cells}, window), slots));
    CHECK(identical(fold(broadcast_to(ones<int>({11, 1}, device()), shape), {cells}, window), slots));
    const auto odd_taps = counting<int>({11, 1}) % 2 == 1;
    CHECK(identical(fold(keep_where(constant, odd_taps), {cells}, window), slots));
    CHECK(identical(fold(unspecified<int>(shape, device()), {cells}, window, FoldMode::sum, {0}), zeros_like(slots)));
  }

  TEST_CASE_TEMPLATE("fold at every width of a few vectors", T, float, double) {
    for (index_t width = 1; width <= 70; width += device().is_cuda() ? 23 : 1) {
      check_layouts<T>(1, {{3, width}, {3, 3}, {1, 1}, {1, 1}, {1, 1}}, FoldMode::rescale);
    }
  }

  TEST_CASE_TEMPLATE("fold in the tiles, boxes and grids of the CPU", T, float, std::int64_t, float16) {
    if (device().is_cuda()) return;
    const auto check = check_layouts<T>;
    check(9, {{13, 83}, {3, 3}, {1, 1}, {1, 1}, {1, 1}}, FoldMode::rescale);  // boxes of some channels
    check(1, {{29, 75}, {5, 5}, {1, 1}, {2, 2}, {1, 1}}, FoldMode::mean);     // boxes of some lines
    check(1, {{20, 21}, {9, 11}, {1, 1}, {4, 5}, {1, 1}}, FoldMode::mean);    // more rows than a grid has
    check(1, {{300}, {70}, {1}, {3}, {1}}, FoldMode::rescale);                // and more segments
    check(2, {{900}, {40}, {16}, {3}, {1}}, FoldMode::rescale);               // segments of taps
    check(1, {{2500}, {3}, {600}, {0}, {4}}, FoldMode::rescale);              // more phases than a piece has cells
    check(1, {{5001}, {3}, {1}, {9}, {1300}}, FoldMode::strict);              // long segments that start far apart
    if (!large_cases()) return;
    check(1, {{60'001}, {4}, {4}, {5}, {6}}, FoldMode::sum);  // boxes of a long line, of which half is never reached
    check(3, {{61, 307}, {4, 3}, {2, 3}, {1, 0}, {1, 2}}, FoldMode::rescale);
    check(1, {{7, 9, 70}, {3, 2, 3}, {1, 1, 1}, {1, 0, 1}, {1, 2, 1}}, FoldMode::rescale);
  }

  TEST_CASE_TEMPLATE("kernel paths: rows of whole words, in more channels and taps than a GPU's thread takes", T,
                     std::uint8_t, std::int16_t) {
    for (const index_t width : {16, 20}) {
      // Each element is its own position modulo a prime, so a window's elements follow from theirs.
      const auto image = [](const MaskedTensor<index_t>& at) { return cast<T>(keep_where(at % 127, at % 5 != 0)); };
      const auto x = image(counting<index_t>({2, 6, 2, width}));
      const auto column = counting<index_t>({width}) + counting<index_t>({5, 1, 1}) * 3 - 6;
      const auto at = counting<index_t>({2, 6, 1, 2, 1}) * width + keep_where(column, (column >= 0) & (column < width));
      const Window window{.kernel = {1, 5}, .padding = {0, 6}, .dilation = {1, 3}};
      const auto windows = unfold(x, window);
      CHECK(identical(windows, reshape(image(at), {2, 30, -1})));
      CHECK(identical(fold(windows, {2, width}, window, FoldMode::mean), cast<double>(x)));
      CHECK(identical(unfold(x, window, 99), reshape(where(at.mask(), image(at), 99), {2, 30, -1})));
    }
  }

  TEST_CASE("windows may reach far into the padding, and no offset overflows") {
    constexpr index_t far = index_t{1} << 57;
    const auto x = slice(transpose(counting({2, 4096})), {range(7, 8)});
    CHECK(shown(unfold(x, {.kernel = {1}, .stride = {far}, .padding = {far}})) == "[[--, 7, --]]");
    CHECK(shown(unfold(x, {.kernel = {2}, .padding = {far}, .dilation = {2 * far}}, 0)) == "[[0, 0], [0, 0]]");
    const auto column = slice(counting({1, 2, 4096}), {range(), range(), range(7, 8)});
    CHECK(shown(unfold(column, {.kernel = {1, 1}, .stride = {far}, .padding = {far, 0}})) == "[[--, 7, --]]");
    CHECK(shown(fold(counting({2, 3}), {3}, {.kernel = {2}, .stride = {far}, .padding = {far}})) == "[[1, 4, --]]");
    CHECK(fold(counting({0, 4096}), {far}, {.kernel = {far - 4095}}).shape() == Shape{0, far});
  }

  TEST_CASE("a window that is malformed or does not fit is refused") {
    const auto x = counting({1, 4, 5});
    CHECK_ERROR(unfold(x, {.kernel = {0, 2}}), ValueError, "unfold", "kernel", "(0, 2)");
    CHECK_ERROR(unfold(x, {.kernel = {2, 2}, .stride = {0}}), ValueError, "unfold", "stride");
    CHECK_ERROR(unfold(x, {.kernel = {2, 2}, .padding = {-1}}), ValueError, "unfold", "padding", "-1");
    CHECK_ERROR(unfold(x, {.kernel = {2, 2}, .dilation = {1, 0}}), ValueError, "unfold", "dilation");
    CHECK_ERROR(unfold(x, {.kernel = {2, 2}, .stride = {1, 1, 1}}), Error, "unfold", "stride");
    CHECK_ERROR(unfold(x, {.kernel = {}}), Error, "unfold", "kernel");
    CHECK_ERROR(unfold(x, {.kernel = {2, 2, 2}}), ShapeError, "unfold", "(1, 4, 5)");
    CHECK_ERROR(unfold(x, {.kernel = {5, 2}}), ShapeError, "unfold", "(5, 2)", "4, 5)");
    CHECK_ERROR(unfold(x, {.kernel = {3, 3}, .dilation = {INT64_MAX}}), Error, "unfold");
    CHECK_ERROR(unfold(x, {.kernel = {3, 3}, .padding = {INT64_MAX}}), Error, "unfold");
    CHECK_ERROR(unfold_axis(x, 1, 5), ShapeError, "unfold_axis", "5", "4");
    CHECK_ERROR(unfold_axis(x, 1, 2, 0), ValueError, "unfold_axis", "0");
    CHECK_ERROR(unfold_axis(x, 3, 2), IndexError, "unfold_axis", "3");
  }

  TEST_CASE("fold says how many blocks it needs") {
    const Window window{.kernel = {2, 2}};
    CHECK_ERROR(fold(counting({4, 9}), {4, 5}, window), ShapeError, "fold", "(4, 5)", "(2, 2)", "12", "9");
    CHECK_ERROR(fold(counting({5, 12}), {4, 5}, window), ShapeError, "fold", "5", "(2, 2)");
    CHECK_ERROR(fold(counting({4, 12}), {20}, window), ShapeError, "fold", "(20");
    CHECK_ERROR(fold(counting({4, 12}), {4, 5}, window, FoldMode::sum, {-1}), ValueError, "fold", "min_count");
    CHECK_ERROR(fold_axis(counting({3, 2}), 0, 9), ShapeError, "fold_axis", "8", "3");
    CHECK_ERROR(fold_axis(counting({3, 2}), 1, 4), IndexError, "fold_axis", "1");
  }
}

}  // namespace mt::test
