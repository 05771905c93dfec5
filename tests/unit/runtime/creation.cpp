// Making tensors and masks.
#include <array>
#include <list>

#include "support/unit.hpp"

namespace mt::test {

TEST_SUITE("creation") {
  TEST_CASE_TEMPLATE("every number type can be made in every way", T, std::int8_t, std::uint8_t, std::int16_t,
                     std::uint16_t, std::int32_t, std::uint32_t, std::int64_t, std::uint64_t, float16, bfloat16, float,
                     double) {
    const auto x = tensor<T>({{1, na}});
    const std::vector made = {full<T>({2}, 7, device()),
                              zeros<T>({}, device()),
                              ones<T>({1, 0}, device()),
                              unspecified<T>({2}, device()),
                              arange<T>(3, device()),
                              linspace<T>(8, 2, 3, device()),
                              eye<T>(2, device()),
                              full_like(x, 7),
                              zeros_like(x),
                              ones_like(x),
                              unspecified_like(x)};
    std::string all;
    for (const auto& one : made) all += shown(one) + " ";
    CHECK(all == "[7, 7] 0 [[]] [--, --] [0, 1, 2] [8, 5, 2] [[1, 0], [0, 1]] [[7, 7]] [[0, 0]] [[1, 1]] [[--, --]] ");
  }

  TEST_CASE("masks can be made likewise") {
    CHECK(shown(ones<bool>({2}, device())) == "[true, true]");
    CHECK(shown(eye<bool>(2, device())) == "[[true, false], [false, true]]");
  }

  TEST_CASE("arange stops below a bound that is not whole") {
    CHECK(shown(arange<double>(2.5, device())) == "[0, 1, 2]");
    CHECK(shown(arange<int>(2.0F, device())) == "[0, 1]");
    CHECK(shown(arange<int>(float16(0.25F), device())) == "[0]");
    CHECK(shown(arange<int>(-infinity, device())) == "[]");
    CHECK_ERROR(arange<double>(not_a_number, device()), ValueError, "mt::arange", "NaN");
    CHECK_ERROR(arange<double>(1e30, device()), ShapeError, "mt::arange", "1e+30");
  }

  TEST_CASE("arange is one function of an index") {
    MaskedTensor<int> (*const typed)(index_t, Device) = &arange<int>;
    const auto deduced = arange<int>;
    CHECK(identical(typed(2, device()), deduced(2, device())));
    CHECK(shown(arange<int>({}, device())) == "[]");
    CHECK(shown(arange<int>(std::integral_constant<int, 2>{}, device())) == "[0, 1]");
  }

  TEST_CASE("arange and linspace follow NumPy") {
    CHECK(shown(arange<int>(-2, device())) == "[]");
    CHECK(arange<std::uint8_t>(256, device()).at(-1) == 255);
    CHECK(sum(arange<int>(70001, device())).item() == 70001LL * 35000);
    CHECK(shown(linspace<double>(0, 1, 5, device())) == "[0, 0.25, 0.5, 0.75, 1]");
    CHECK(linspace<double>(0.1, 0.7, 50, device()).at(-1) == 0.7);
    CHECK(identical(linspace<double>(-1e308, 1e308, 3, device()), tensor({-1e308, 0, 1e308})));
    CHECK(identical(linspace<double>(1e308, -1e308, 2, device()), tensor({1e308, -1e308})));
    CHECK(shown(linspace<double>(3, 9, 1, device())) == "[3]");
    CHECK(shown(linspace<double>(3, 9, 0, device())) == "[]");
    CHECK(shown(linspace<int>(-1, 1, 5, device())) == "[-1, -1, 0, 0, 1]");
    CHECK_ERROR(arange<std::uint8_t>(257, device()), ValueError, "arange", "uint8");
  }

  TEST_CASE("a shape that no tensor can have is refused before anything is allocated") {
    CHECK_ERROR(zeros<float>({2, -3}, device()), ShapeError, "zeros", "(2, -3)");
    CHECK_ERROR(ones<float>(Extents(17, 1), device()), ShapeError, "ones", "17", "16");
    CHECK_ERROR(unspecified<float>({1LL << 32, 1LL << 32}, device()), ShapeError, "unspecified", "4294967296");
    CHECK_ERROR(full<double>({1LL << 62}, 1, device()), ShapeError, "full");
    CHECK_ERROR(eye<float>(-1, device()), ShapeError, "eye", "-1");
    CHECK_ERROR(full<std::int8_t>({2}, 128, device()), ValueError, "full", "128", "int8");
  }

  TEST_CASE("from_range copies any sized range, with a mask of bool or bytes") {
    std::vector<float> values = {1, 2, 3, 4};
    const auto x = from_range({2, 2}, values, std::vector<bool>{true, false, true, true});
    values[0] = 9;
    CHECK(shown(x) == "[[1, --], [3, 4]]");
    CHECK(shown(from_range({2}, std::list{5, 6})) == "[5, 6]");
    CHECK(shown(count(from_range({4}, values, std::array<std::uint8_t, 4>{255, 0, 2, 1}))) == "3");
    CHECK(shown(from_range({2}, std::vector<bool>{false, true})) == "[false, true]");
    CHECK_ERROR(from_range({3}, values), ShapeError, "from_range", "3", "4");
    CHECK_ERROR(from_range({4}, values, std::vector<bool>(5)), ShapeError, "from_range", "mask", "5");
  }

  TEST_CASE("to_vector is row-major, with a value for the gaps") {
    CHECK(to_vector(transpose(tensor<int>({{1, na}, {3, 4}})), -1) == std::vector{1, 3, -1, 4});
    CHECK(to_vector(broadcast_to(tensor<bool>({false, na}), {2, 2}), true) == std::vector{false, true, false, true});
    CHECK(to_vector(MaskedTensor<int>(), 0).empty());
    CHECK_ERROR(to_vector(tensor<std::uint8_t>({1}), -1), ValueError, "to_vector", "-1");
  }

  TEST_CASE("cast truncates and saturates floating values, and wraps integers") {
    const auto x = tensor<float>({-1.9, 2.9, 1e30, -infinity, not_a_number, na});
    CHECK(shown(cast<std::int8_t>(x)) == "[-1, 2, 127, -128, 0, --]");
    CHECK(shown(cast<std::int32_t>(x)) == "[-1, 2, 2147483647, -2147483648, 0, --]");
    CHECK(shown(cast<std::uint64_t>(x)) == "[0, 2, 18446744073709551615, 0, 0, --]");
    CHECK(shown(cast<std::int64_t>(tensor({0x1p63, -0x1p63}))) == "[9223372036854775807, -9223372036854775808]");
    CHECK(shown(cast<std::uint8_t>(tensor<int>({-1, 258}))) == "[255, 2]");
    CHECK(shown(cast<bool>(tensor({0, -0.0, 1e-300, not_a_number}))) == "[false, false, true, true]");
    CHECK(shown(cast<bool>(tensor<std::int64_t>({256, 1LL << 32}))) == "[true, true]");
  }

  TEST_CASE("keep_where and hide_where only narrow the mask, and an unspecified condition hides") {
    const auto x = tensor({1, 2, 3, na});
    const Mask condition = tensor<bool>({true, false, na, true});
    CHECK(shown(keep_where(x, condition)) == "[1, --, --, --]");
    CHECK(shown(hide_where(x, condition)) == "[--, 2, --, --]");
    CHECK(shown(keep_where(tensor({1, 2}), tensor<bool>({{true}, {false}}))) == "[[1, 2], [--, --]]");
    CHECK_ERROR(keep_where(x, tensor<bool>({true, false})), ShapeError, "keep_where", "(4", "(2");
  }

  TEST_CASE("hide_invalid and hide_equal turn sentinels into gaps") {
    const auto x = tensor<float>({1, not_a_number, -infinity, -999.9, na});
    CHECK(shown(hide_invalid(x)) == "[1, --, --, -999.9, --]");
    CHECK(shown(hide_equal(x, -999.9)) == "[1, nan, -inf, --, --]");
    CHECK(shown(hide_equal(x, not_a_number)) == "[1, --, -inf, -999.9, --]");
  }

  TEST_CASE("filled and coalesce turn gaps into values") {
    CHECK(shown(filled(tensor<int>({1, na}), -1)) == "[1, -1]");
    CHECK(shown(coalesce(tensor<int>({1, na, na}), tensor<float>({7, 0.5, na}))) == "[1, 0.5, --]");
    CHECK_ERROR(filled(tensor<int>({1}), 0.5), ValueError, "filled", "0.5");
  }

  TEST_CASE("sequence_mask is true before each length") {
    CHECK(shown(sequence_mask(tensor<int>({1, 5, na}), 2)) == "[[true, false], [true, true], [--, --]]");
    CHECK(shown(count(compressed(keep_where(counting({300}), sequence_mask(tensor<std::int8_t>({100}), 300))))) ==
          "100");
    CHECK_ERROR(sequence_mask(tensor<int>({1}), -2), Error, "sequence_mask", "-2");
  }

  TEST_CASE("tril and triu put specified zeros in the rest") {
    const auto x = tensor({{1, na, 3}, {na, 5, 6}});
    CHECK(shown(tril(x)) == "[[1, 0, 0], [--, 5, 0]]");
    CHECK(shown(triu(x, 1)) == "[[0, --, 3], [0, 0, 6]]");
    CHECK(shown(tril(x, INT64_MAX)) == "[[1, --, 3], [--, 5, 6]]");
    CHECK(shown(triu(x, INT64_MIN)) == "[[1, --, 3], [--, 5, 6]]");
    CHECK_ERROR(tril(tensor({1, 2})), ShapeError, "tril", "(2");
  }
}

}  // namespace mt::test
