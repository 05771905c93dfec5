// Sizes and values that only one back end's plans tell apart, checked against arithmetic on every device.
#include <limits>
#include <vector>

#include "support/unit.hpp"

namespace mt::test {

TEST_SUITE("kernel paths") {
  TEST_CASE("kernel paths: states that are merged over two levels, with ties in every chunk") {
    constexpr index_t size = 1'200'003;
    const auto positions = arange<index_t>(size, device());
    const auto x = keep_where(cast<float>(positions % 1000), positions >= 700'500);
    CHECK(count(x).item() == size - 700'500);
    CHECK(argmax(x).item() == 700'999);
    CHECK(argmin(x).item() == 701'000);
    const auto pairs = reshape(slice(x, {range(1, size)}), {-1, 2});
    CHECK(shown(argmax(pairs, 0)) == "[350499, 350498]");
    CHECK(shown(count(pairs, 0)) == "[249751, 249752]");
  }

  TEST_CASE_TEMPLATE("kernel paths: the first of equal extremes, in every lane of a row", T, float, double,
                     std::int32_t, std::uint32_t, std::int64_t, std::uint64_t) {
    constexpr index_t length = 101;
    const auto columns = arange<index_t>(length, device());
    const auto rows = reshape(columns, {-1, 1});
    const Mask is_extreme = (columns >= rows) & ((columns - rows) % 7 == 0);
    const auto all_at = [&](T value) { return contiguous(full<T>({length, length}, value, device())); };
    constexpr T least = std::numeric_limits<T>::lowest();
    constexpr T most = std::numeric_limits<T>::max();
    const Mask specified = is_extreme | (columns % 3 != 0);
    const auto peaks = keep_where(where(is_extreme | !specified, all_at(most), all_at(1)), specified);
    const auto troughs = keep_where(where(is_extreme | !specified, all_at(least), all_at(most)), specified);
    CHECK(identical(argmax(peaks, 1), columns));
    CHECK(identical(argmin(troughs, 1), columns));
    CHECK(all(amax(peaks, 1) == most).item());
    CHECK(all(amin(troughs, 1) == least).item());
    // A lane that has had no value holds the worst one, and must not tie with these.
    CHECK(identical(argmax(keep_where(all_at(least), is_extreme), 1), columns));
    CHECK(identical(argmin(keep_where(all_at(most), is_extreme), 1), columns));
  }

  TEST_CASE_TEMPLATE("kernel paths: rows that are padded with gaps at either end", T, float, double, std::int32_t) {
    for (const Shape& shape : {Shape{265, 131}, Shape{13, 1027}}) {
      const auto rows = reshape(arange<index_t>(shape[0], device()), {-1, 1});
      const auto columns = arange<index_t>(shape[1], device());
      const auto lengths = rows * 101 % (shape[1] / 4);
      for (const auto& begins : {rows * 0, shape[1] - lengths, floor_divide(shape[1] - lengths, 2)}) {
        const auto x = keep_where(cast<T>(rows + columns), (columns >= begins) & (columns < begins + lengths));
        const auto of_rows = [&](const auto& expected) { return flatten(keep_where(expected, lengths > 0)); };
        const auto sizes = cast<double>(lengths);
        CHECK(identical(count(x, 1), flatten(lengths)));
        CHECK(identical(cast<double>(mean(x, 1)), of_rows(rows + begins + (sizes - 1) / 2)));
        CHECK(allclose(cast<double>(var(x, 1)), of_rows((sizes * sizes - 1) / 12), 1e-6, 0));
        CHECK(identical(argmin(x, 1), of_rows(begins)));
        CHECK(identical(argmax(x, 1), of_rows(begins + lengths - 1)));
      }
    }
  }

  TEST_CASE("kernel paths: flags whose counts are scanned over two levels") {
    constexpr index_t size = 300'001;
    const auto x = arange<index_t>(size, device());
    const auto thirds = arange<index_t>(100'001, device()) * 3;
    CHECK(identical(masked_select(x, x % 3 == 0), thirds));
    CHECK(identical(flatten(nonzero(x % 3 == 0)), thirds));
    CHECK(identical(masked_scatter(x, x % 3 == 0, -thirds), where(x % 3 == 0, -x, x)));
  }

  TEST_CASE_TEMPLATE("kernel paths: transposed copies with partial tiles", T, std::uint8_t, float16, float, double) {
    const auto x = cast<T>(counting<int>({3, 70, 131}) % 251);
    const std::vector<T> copied = to_vector(contiguous(transpose(x)), 0);
    index_t wrong = 0;
    for (index_t i = 0; i < x.size(); ++i) {
      const index_t source = i / (70 * 131) * (70 * 131) + i % 70 * 131 + i / 70 % 131;
      wrong += static_cast<index_t>(copied[i]) != source % 251 ? 1 : 0;
    }
    CHECK(wrong == 0);
  }

  TEST_CASE_TEMPLATE("kernel paths: pairs, triples and quadruples to lines and back", T, std::uint8_t, float16, float,
                     double) {
    constexpr index_t length = 203;
    for (const index_t group : {2, 3, 4, 5}) {
      const auto groups = cast<T>(counting<int>({length, group}) % 251);
      const auto lines = contiguous(transpose(groups));
      std::vector<double> expected(length * group);
      for (index_t i = 0; i < length * group; ++i)
        expected[i % group * length + i / group] = static_cast<double>(i % 251);
      CHECK(to_vector(cast<double>(lines), 0) == expected);
      CHECK(identical(contiguous(transpose(lines)), groups));
    }
  }

  // The sanitizers see a read past these vectors, which the library's own blocks have room for.
  TEST_CASE("kernel paths: a last block of few rows reads nothing past its planes" *
            doctest::skip(device().is_cuda())) {
    for (const index_t columns : {3, 16, 60}) {
      for (index_t rows = 1024; rows <= 1041; ++rows) {
        const std::vector<float> ones(rows * columns, 1);
        std::vector<std::uint8_t> flags(rows * columns, 1);
        flags.back() = 0;
        const auto x = borrow<float>({rows, columns}, {ones.data()}, {reinterpret_cast<const bool*>(flags.data())});
        std::vector<float> expected(columns, static_cast<float>(rows));
        expected.back() -= 1;
        CHECK(to_vector(sum(x, 0), 0) == expected);
      }
    }
  }

  TEST_CASE_TEMPLATE("kernel paths: narrow integers at the ends of their range, in sums past 32 bits", T, std::int16_t,
                     std::uint16_t) {
    constexpr index_t length = 140'000;
    for (const T value : {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()}) {
      for (const index_t width : {1, 3, 70}) {
        const auto x = broadcast_to(contiguous(full<T>({1, width}, value, device())), {length, width});
        CHECK(all(sum(x, 0) == value * length).item());
        CHECK(all(mean(x, 0) == value).item());
        CHECK(all(var(x, 0) == 0).item());
      }
    }
  }
}

}  // namespace mt::test
