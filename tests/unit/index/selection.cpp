// masked_scatter, masked_select and their kin.
#include "support/unit.hpp"

namespace mt::test {

TEST_SUITE("selection") {
  TEST_CASE("masked_scatter fills the selected places from the source, gaps included") {
    const auto x = tensor({na, 2, 3, na, 5});
    const Mask selector = tensor<bool>({true, false, true, false, true});
    CHECK(shown(masked_scatter(x, selector, tensor({7, na, 9}))) == "[7, 2, --, --, 9]");
  }

  TEST_CASE("an unspecified selector takes nothing from the source and leaves a gap") {
    const Mask selector = hiding<bool>({true, true, true}, {true, false, true});
    CHECK(shown(masked_scatter(tensor({1, 2, 3}), selector, tensor({7, 8}))) == "[7, --, 8]");
    CHECK(shown(masked_select(tensor({1, 2, na}), selector)) == "[1, --]");
  }

  TEST_CASE("a selector broadcasts to the tensor, and the source is read in row-major order") {
    const auto x = counting({3, 2});
    const Mask rows = tensor<bool>({{true}, {false}, {true}});
    CHECK(shown(masked_scatter(x, rows, transpose(tensor({{6, 8}, {na, 9}})))) == "[[6, --], [2, 3], [8, 9]]");
    CHECK(shown(masked_select(x, rows)) == "[0, 1, 4, 5]");
    CHECK(shown(masked_select(x, tensor<bool>({false, true}))) == "[1, 3, 5]");
    CHECK_ERROR(masked_select(tensor({1, 2}), rows), ShapeError, "masked_select", "(3, 1)", "(2");
  }

  TEST_CASE("the source must have as many elements as are selected, or more with allow_extra") {
    const auto x = zeros<double>({4}, device());
    const Mask selector = tensor<bool>({true, false, true, true});
    CHECK_ERROR(masked_scatter(x, selector, counting({1, 2})), ShapeError, "masked_scatter", "3", "(1, 2)");
    CHECK_ERROR(masked_scatter(x, selector, counting({7})), ShapeError, "masked_scatter", "3", "7");
    CHECK_ERROR(masked_scatter(x, selector, counting({2}), {.allow_extra = true}), ShapeError, "3", "2");
    CHECK(shown(masked_scatter(x, selector, counting({7}), {.allow_extra = true})) == "[0, 0, 1, 2]");
  }

  TEST_CASE("a tensor that is moved in may also be the source or the selector") {
    auto x = tensor({1, na, 3, 4});
    const auto reversed = flip(x, 0);
    CHECK(shown(masked_scatter(std::move(x), tensor<bool>({true}), reversed)) == "[4, 3, --, 1]");
    Mask flags = tensor<bool>({true, false, true});
    const Mask selector = flags;
    CHECK(shown(masked_scatter(std::move(flags), selector, tensor<bool>({false, na}))) == "[false, false, --]");
  }

  TEST_CASE("compressed and nonzero leave the gaps out") {
    const auto x = hiding({{0, 50, not_a_number}, {4, -0.0, 60}}, {{true, false, true}, {true, true, false}});
    CHECK(shown(compressed(x)) == "[0, nan, 4, -0]");
    CHECK(shown(nonzero(x)) == "[[0, 2], [1, 0]]");
    CHECK(nonzero(unspecified_like(x)).shape() == Shape{0, 2});
    CHECK(nonzero(count(x)).shape() == Shape{1, 0});
  }
}

}  // namespace mt::test
