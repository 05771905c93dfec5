// Arithmetic, comparisons, logic and choices.
#include "support/unit.hpp"

namespace mt::test {

TEST_SUITE("elementwise") {
  TEST_CASE("operands broadcast, and a gap in either is a gap") {
    CHECK(shown(tensor({1, na, 3}) + tensor({{10}, {na}})) == "[[11, --, 13], [--, --, --]]");
    CHECK(shown(10 - tensor<int>({1, na})) == "[9, --]");
    CHECK_ERROR(counting({2, 3}) * counting({4, 3}), ShapeError, "operator*", "(2, 3)", "(4, 3)");
  }

  TEST_CASE("Join::either takes a lone gap as the identity") {
    const auto a = tensor({na, 8, 6, na});
    const auto b = tensor({4, na, 3, na});
    CHECK(shown(add(a, b, Join::either)) == "[4, 8, 9, --]");
    CHECK(shown(subtract(a, b, Join::either)) == "[-4, 8, 3, --]");
    CHECK(shown(multiply(a, b, Join::either)) == "[4, 8, 18, --]");
    CHECK(shown(divide(a, b, Join::either)) == "[0.25, 8, 2, --]");
    CHECK(shown(add(tensor({na, -0.0}), tensor({-0.0, na}), Join::either)) == "[-0, -0]");
    CHECK(shown(minimum(a, b, Join::either)) == "[4, 8, 3, --]");
    CHECK(shown(maximum(-a, -5, Join::either)) == "[-5, -5, -5, -5]");
  }

  TEST_CASE("Join::same insists on equal masks, however they are stored") {
    const auto a = tensor({1, na, 3});
    CHECK(shown(add(a, tensor({{1, na, 1}, {2, na, 2}}), Join::same)) == "[[2, --, 4], [3, --, 5]]");
    CHECK(shown(add(slice(a, {range(0, 3, 2)}), ones<double>({2}, device()), Join::same)) == "[2, 4]");
    CHECK_ERROR(add(a, tensor({1, 2, 3}), Join::same), ValueError, "add", "Join::same");
    CHECK_ERROR(minimum(a, unspecified_like(a), Join::same), ValueError, "minimum", "Join::same");
  }

  TEST_CASE("floating arithmetic is IEEE and makes no gaps") {
    CHECK(shown(tensor({1, -1, 0}) / 0) == "[inf, -inf, nan]");
    CHECK(shown(tensor<int>({1, 7}) / tensor<int>({0, 2})) == "[inf, 3.5]");
    CHECK(shown(log(tensor({-1, 0, na}))) == "[nan, -inf, --]");
    CHECK(shown(sqrt(tensor<int>({-1, 9}))) == "[nan, 3]");
    CHECK(shown(pow(tensor({0, not_a_number, -8, -2}), tensor({0, 0, 0.5, 3}))) == "[1, 1, nan, -8]");
  }

  TEST_CASE("floor_divide and remainder floor, and fmod truncates") {
    const auto a = tensor<int>({7, -7, 7, -7, 7});
    const auto b = tensor<int>({2, 2, -2, -2, 0});
    CHECK(shown(floor_divide(a, b)) == "[3, -4, -4, 3, --]");
    CHECK(shown(a % b) == "[1, 1, -1, -1, --]");
    CHECK(shown(fmod(a, b)) == "[1, -1, 1, -1, --]");
    CHECK(shown(floor_divide(cast<float>(a), b)) == "[3, -4, -4, 3, inf]");
    CHECK(shown(remainder(cast<float>(a), b)) == "[1, 1, -1, -1, nan]");
    CHECK(shown(floor_divide(tensor({1, -1, 0, -0.0}), tensor({0.1, infinity, -3, -3}))) == "[9, -1, -0, 0]");
    CHECK(shown(floor_divide(a, 0)) == "[--, --, --, --, --]");
  }

  TEST_CASE("integers wrap and never trap") {
    const auto least = tensor<int>({INT32_MIN});
    CHECK(shown(floor_divide(least, -1)) == "[-2147483648]");
    CHECK(shown(least % -1) == "[0]");
    CHECK(shown(fmod(tensor<std::int64_t>({INT64_MIN}), -1)) == "[0]");
    CHECK(shown(abs(least)) == "[-2147483648]");
    CHECK(shown(least - 1) == "[2147483647]");
    CHECK(shown(-tensor<std::uint8_t>({1})) == "[255]");
    CHECK(shown(pow(tensor<std::int8_t>({2, 3, 0, 1}), tensor<std::int8_t>({7, 5, 0, -1}))) == "[-128, -13, 1, --]");
  }

  TEST_CASE("a number must fit in arithmetic, and compares exactly") {
    const auto x = tensor<std::uint8_t>({0, 255, na});
    CHECK_ERROR(x + 256, ValueError, "operator+", "256", "uint8");
    CHECK_ERROR(x * -1, ValueError, "operator*", "-1", "uint8");
    CHECK(shown(x * 0.5) == "[0, 127.5, --]");
    CHECK(shown(x < 256) == "[true, true, --]");
    CHECK(shown(x == -1) == "[false, false, --]");
    CHECK(shown(-1 < tensor<std::uint64_t>({UINT64_MAX})) == "[true]");
    CHECK(shown(tensor<std::int64_t>({-1}) != UINT64_MAX) == "[true]");
    CHECK(shown(tensor<std::int64_t>({INT64_MAX}) > INT64_MAX - 1) == "[true]");
    CHECK(shown(x > 0.5) == "[false, true, --]");
  }

  TEST_CASE("beside a half tensor a number stays a float in arithmetic, and is rounded in a comparison") {
    CHECK(shown(tensor<float16>({0.5}) * 100000) == "[49984]");
    CHECK(shown(tensor<float16>({0.1}) == 0.1) == "[true]");
    CHECK(shown(tensor<float>({0.1}) == 0.1) == "[true]");
  }

  TEST_CASE("minimum, maximum and clamp pass a NaN on") {
    const auto a = tensor({not_a_number, 1, 5});
    const auto b = tensor({2, not_a_number, 3});
    CHECK(shown(minimum(a, b)) == "[nan, nan, 3]");
    CHECK(shown(maximum(a, b)) == "[nan, nan, 5]");
    CHECK(shown(clamp(a, 2, 4)) == "[nan, 2, 4]");
    CHECK(shown(clamp(a, b, 9)) == "[nan, nan, 5]");
    CHECK(shown(clamp(tensor<int>({0, 5, 5}), 0.5, tensor<int>({9, 3, na}))) == "[0.5, 3, --]");
  }

  TEST_CASE("logical operations need both operands, and Kleene's only a decisive one") {
    const Mask a = tensor<bool>({true, false, na, true, false});
    const Mask b = tensor<bool>({na, na, na, false, false});
    CHECK(shown(logical_or(a, b)) == "[--, --, --, true, false]");
    CHECK(shown(kleene_or(a, b)) == "[true, --, --, true, false]");
    CHECK(shown(logical_and(a, b)) == "[--, --, --, false, false]");
    CHECK(shown(kleene_and(a, b)) == "[--, false, --, false, false]");
    CHECK(shown(logical_xor(a, true)) == "[false, true, --, false, true]");
    CHECK(shown(~a) == "[false, true, --, false, true]");
  }

  TEST_CASE("bitwise operations work on the bits of integers") {
    const auto x = tensor<std::int8_t>({12, -1, na});
    CHECK(shown(x & 10) == "[8, 10, --]");
    CHECK(shown(x | 10) == "[14, -1, --]");
    CHECK(shown(x ^ tensor<std::uint8_t>({255})) == "[243, -256, --]");
    CHECK(shown(~x) == "[-13, 0, --]");
  }

  TEST_CASE("where takes the chosen branch's element, value or gap") {
    const Mask condition = tensor<bool>({true, true, false, false, na});
    CHECK(shown(where(condition, tensor<int>({1, na, na, 4, 5}), tensor<float>({na, 7, 0.5, na, 9}))) ==
          "[1, --, 0.5, --, --]");
    CHECK(shown(where(condition, 1, 0.5)) == "[1, 1, 0.5, 0.5, --]");
    CHECK(shown(where(condition, na, 2)) == "[--, --, 2, 2, --]");
    CHECK_ERROR(where(condition, counting({2}), 0), ShapeError, "where", "(5", "(2");
  }

  TEST_CASE("masked_fill makes the filled elements specified") {
    CHECK(shown(masked_fill(tensor({na, na, 3, 4}), tensor<bool>({true, false, false, na}), 9)) == "[9, --, 3, --]");
    CHECK_ERROR(masked_fill(tensor<int>({1}), tensor<bool>({false}), infinity), ValueError, "masked_fill", "inf");
  }
}

}  // namespace mt::test
