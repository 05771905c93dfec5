// Reductions.
#include "support/unit.hpp"

namespace mt::test {

TEST_SUITE("reductions") {
  TEST_CASE("a reduction is the plain reduction of the specified values, and a gap where there are none") {
    const auto x = tensor<int>({{2, na, 6}, {na, na, na}, {0, 3, 3}});
    CHECK(shown(count(x, 1)) == "[2, 0, 3]");
    CHECK(shown(sum(x, 1)) == "[8, --, 6]");
    CHECK(shown(prod(x, 1)) == "[12, --, 0]");
    CHECK(shown(mean(x, 1)) == "[4, --, 2]");
    CHECK(shown(var(x, 1)) == "[4, --, 2]");
    CHECK(shown(stddev(x, 0)) == "[1, 0, 1.5]");
    CHECK(shown(amin(x, 1)) == "[2, --, 0]");
    CHECK(shown(amax(x, 1)) == "[6, --, 3]");
    CHECK(shown(argmin(x, 1)) == "[0, --, 0]");
    CHECK(shown(argmax(x, 1)) == "[2, --, 1]");
    CHECK(shown(all(x, 1)) == "[true, --, false]");
    CHECK(shown(any(x, 1)) == "[true, --, true]");
  }

  TEST_CASE("a gap is not a zero") {
    CHECK(shown(var(tensor({2, na, 4}))) == "1");
    CHECK(shown(amax(tensor({-2, na, -4}))) == "-2");
  }

  TEST_CASE("keepdims keeps the reduced axes") {
    CHECK(shown(sum(counting({2, 2, 2}), {0, -1}, {.keepdims = true})) == "[[[10], [18]]]");
  }

  TEST_CASE("fewer than min_count values give a gap, except in count") {
    const auto x = tensor({{1, 2}, {3, na}});
    CHECK(shown(sum(x, 1, {.min_count = 2})) == "[3, --]");
    CHECK(shown(argmax(x, 1, {.min_count = 2})) == "[1, --]");
    CHECK(shown(count(x, 1, {.min_count = 2})) == "[2, 1]");
  }

  TEST_CASE("with min_count 0, nothing reduces to the identity if there is one") {
    for (const auto& x : {tensor({na, na}), zeros<double>({0}, device())}) {
      CHECK(shown(sum(x)) == "--");
      CHECK(shown(sum(x, 0, {.min_count = 0})) == "0");
      CHECK(shown(prod(x, 0, {.min_count = 0})) == "1");
      CHECK(shown(all(x, 0, {.min_count = 0})) == "true");
      CHECK(shown(any(x, 0, {.min_count = 0})) == "false");
      CHECK(shown(mean(x, 0, {.min_count = 0})) == "--");
      CHECK(shown(amin(x, 0, {.min_count = 0})) == "--");
    }
  }

  TEST_CASE("var divides by the number of specified values less ddof") {
    const auto x = tensor({3, 7, na});
    CHECK(shown(var(x, 0, {.ddof = 1})) == "8");
    CHECK(shown(var(x, all_axes, {.ddof = 2})) == "--");
  }

  TEST_CASE("a specified NaN wins, and otherwise the first extreme does") {
    const auto x = tensor({1, na, not_a_number, -infinity, not_a_number});
    CHECK(shown(amin(x)) == "nan");
    CHECK(shown(amax(x)) == "nan");
    CHECK(shown(argmin(x)) == "2");
    CHECK(shown(argmax(x)) == "2");
    CHECK(shown(argmax(tensor({-0.0, 0.0}))) == "0");
  }

  TEST_CASE("a position is row-major within the reduced axes, whatever their order and strides") {
    const auto x = tensor({{0, 9}, {9, 0}, {1, 1}});
    CHECK(shown(argmax(transpose(x))) == "1");
    CHECK(shown(argmax(flip(x, 0), {1, 0})) == "2");
  }

  TEST_CASE("integers sum in 64 bits, and their mean does not wrap") {
    CHECK(shown(sum(full<std::int8_t>({70000}, 127, device()))) == "8890000");
    CHECK(shown(sum(tensor<bool>({true, na, true}))) == "2");
    CHECK(shown(sum(tensor<std::int64_t>({INT64_MAX, 1}))) == "-9223372036854775808");
    CHECK(mean(tensor<std::int64_t>({INT64_MAX, INT64_MAX})).item() == 0x1p63);
  }

  TEST_CASE("half types accumulate in float") {
    CHECK(shown(sum(ones<float16>({4096}, device()))) == "4096");
    CHECK(shown(mean(full<float16>({3}, 60000, device()))) == "60000");
    CHECK(shown(sum(ones<bfloat16>({1024, 2}, device()), 0)) == "[1024, 1024]");
  }

  TEST_CASE("an infinity in a sum stays an infinity") {
    CHECK(shown(sum(tensor<float>({1, infinity, 2}))) == "inf");
    CHECK(shown(mean(tensor({1, -infinity, 2}))) == "-inf");
    CHECK(shown(sum(tensor({infinity, -infinity}))) == "nan");
    CHECK(shown(var(tensor({infinity, 1}))) == "nan");
  }

  TEST_CASE_TEMPLATE("one value decides any or all wherever it is, unless it is hidden", T, bool, float) {
    const index_t length = large_cases() && !device().is_cuda() ? 150'001 : 1001;
    for (const index_t place : {index_t{0}, index_t{300}, length / 2, length - 1}) {
      INFO("at ", place);
      const Mask elsewhere = arange<index_t>(length, device()) != place;
      const auto one_false = cast<T>(elsewhere);
      const auto one_true = cast<T>(!elsewhere);
      const auto lines = stack({one_true, keep_where(one_true, elsewhere), keep_where(one_true, elsewhere & false)});
      CHECK(any(one_true).item());
      CHECK(!all(one_false).item());
      CHECK(all(keep_where(one_false, elsewhere)).item());
      CHECK(shown(any(lines, 1)) == "[true, false, --]");
      CHECK(shown(any(contiguous(transpose(lines)), 0)) == "[true, false, --]");
      CHECK(shown(any(lines, 1, {.min_count = length})) == "[true, --, --]");
    }
  }

  TEST_CASE("bad axes and options are refused") {
    const auto x = counting({2, 3});
    CHECK_ERROR(sum(x, 2), IndexError, "sum", "2");
    CHECK_ERROR(argmin(x, -3), IndexError, "argmin", "-3");
    CHECK_ERROR(amax(x, 1LL << 32), IndexError, "amax", "4294967296");
    CHECK_ERROR(mean(x, {1, -1}), ValueError, "mean", "1");
    CHECK_ERROR(mean(x, std::vector<int>(40, 0)), Error, "mean");
    CHECK_ERROR(prod(x, 0, {.min_count = -1}), ValueError, "prod", "min_count", "-1");
    CHECK_ERROR(stddev(x, 0, {.ddof = -2}), ValueError, "stddev", "ddof", "-2");
  }
}

}  // namespace mt::test
