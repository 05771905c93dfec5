// Inputs that numpy.ma, PyTorch or Arrow get wrong, or once did. The laws rule out each kind for every operation; these
// are the cases as they were reported.
#include "support/unit.hpp"

namespace mt::test {

TEST_SUITE("known faults") {
  TEST_CASE("hidden values do not leak") {
    const auto windows = hiding({{1, 2}, {100, 3}}, {{true, true}, {false, true}});
    CHECK(shown(fold(transpose(windows), {3}, {.kernel = {2}}, FoldMode::sum)) == "[[1, 2, 3]]");
    CHECK(shown(fold_axis(windows, 0, 3, 1, FoldMode::sum)) == "[1, 2, 3]");
    CHECK(shown(floor_divide(hiding<int>({8, 8}, {true, false}), hiding<int>({2, 0}, {true, false}))) == "[4, --]");
  }

  TEST_CASE("the mask is not dropped") {
    const auto x = hiding({1, 50, 3}, {true, false, true});
    CHECK(shown(stack({x, x})) == "[[1, --, 3], [1, --, 3]]");
    CHECK(shown(cat({x, x})) == "[1, --, 3, 1, --, 3]");
    CHECK(shown(pad(x, {1}, {1}, 0)) == "[0, 1, --, 3, 0]");
  }

  TEST_CASE("no sentinel meets the data") {
    CHECK(shown(argmin(hiding({5, infinity}, {false, true}))) == "1");
    CHECK(shown(argmax(hiding({5, -infinity}, {false, true}))) == "1");
    CHECK(shown(argmin(hiding<std::uint8_t>({9, 255}, {false, true}))) == "1");
    CHECK(shown(argmax(hiding<std::int64_t>({9, INT64_MIN}, {false, true}))) == "1");
  }

  TEST_CASE("NaN is not taken for a gap") {
    CHECK(shown(stddev(tensor({{not_a_number, 2, 3}}), 1)) == "[nan]");
    CHECK(shown(tensor({6, 6}) / tensor({2, 0})) == "[3, inf]");
  }

  TEST_CASE("nothing to reduce gives a gap") {
    CHECK(shown(argmax(tensor({na, na}))) == "--");
    CHECK(shown(var(tensor({3, 7, na}), all_axes, {.ddof = 3})) == "--");
  }

  TEST_CASE("a shared mask is not written through") {
    const auto p = tensor({1, 2, na});
    auto q = -p;
    q.set({0}, na);
    CHECK(shown(p) == "[1, 2, --]");
    CHECK(shown(q) == "[--, -2, --]");

    auto logits = tensor({4, na, 2});
    const auto kept = logits;
    logits /= 2;
    CHECK(shown(kept) == "[4, --, 2]");
    CHECK(shown(logits) == "[2, --, 1]");
  }

  TEST_CASE("layout does not change the answer") {
    const Mask first_three = tensor<bool>({{true, true}, {true, false}});
    CHECK(shown(masked_scatter(transpose(counting({2, 2}) * 0), first_three, tensor({7, 8, 9}))) == "[[7, 8], [9, 0]]");
    const auto odd = slice(tensor({na, 1, na, 3, 4}), {range(1, {})});
    CHECK(shown(odd + odd) == "[2, --, 6, 8]");
    CHECK(shown(sum(odd)) == "8");
  }

  TEST_CASE("masked_scatter checks before it writes") {
    const auto x = counting({2, 2});
    CHECK_ERROR(masked_scatter(x, tensor<bool>({true, true}), tensor({7, 8, 9})), ShapeError, "4", "3");
    CHECK(shown(x) == "[[0, 1], [2, 3]]");
  }

  TEST_CASE("the mean of 1e8 floats around 1e6 along axis 0 is within 1e-6" * doctest::skip(!large_cases())) {
    // Broadcasting gives the accumulator all 1e8 values, from a few kilobytes.
    const auto block = 1'000'000 + counting<float>({500, 2}) / 16;
    const auto means = mean(broadcast_to(block, {100'000, 500, 2}), {0, 1});
    CHECK(means.at(0) == doctest::Approx(1e6 + 499.0 / 16).epsilon(1e-6));
    CHECK(means.at(1) == doctest::Approx(1e6 + 500.0 / 16).epsilon(1e-6));
  }

  TEST_CASE("the mean of floats is a float") {
    const MaskedTensor<float> means = mean(hiding<float>({{1}, {2}}, {{true}, {false}}), 1);
    CHECK(shown(means) == "[1, --]");
  }

  TEST_CASE("stack in a loop gives its memory back") {
    const auto x = tensor({1, na, 3});
    const index_t before = live_bytes();
    for (int i = 0; i < 100; ++i) CHECK(stack({x, x}).size() == 6);
    CHECK(live_bytes() == before);
  }

  TEST_CASE("the traps that C++ adds are closed") {
    const MaskedTensor<float> column = {{1}, {2}};
    CHECK(column.shape() == Shape{2, 1});

    auto x = counting({1000});
    x += flip(x, 0);
    CHECK(shown(amin(x)) == "999");
    CHECK(shown(amax(x)) == "999");

    CHECK_ERROR(hide_equal(tensor<std::uint16_t>({34463}), 99999), ValueError, "hide_equal", "99999", "uint16");
  }
}

}  // namespace mt::test
