// scatter at the ends of the range, and by whole rows.
#include <limits>

#include "support/peak.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

using Mode = ScatterMode;

/// Scatters `terms` into one place that holds `old`, in a shape for each path, and checks that it gets `expected`.
template <class T>
void check_on_every_path(std::initializer_list<typename MaskedTensor<T>::Literal> old,
                         std::initializer_list<typename MaskedTensor<T>::Literal> terms, Mode mode, T expected) {
  const MaskedTensor<T> sources = unsqueeze(tensor<T>(terms), 1);
  // One place; few indices for the places; and whole rows.
  for (const Shape& shape : {Shape{1, 1}, Shape{200, 1}, Shape{1, 70}}) {
    for (const bool deterministic : {true, false}) {
      const Shape lookup{sources.shape(0), shape[1]};
      const auto result = scatter(broadcast_to(tensor<T>(old), shape), 0, broadcast_to(tensor<index_t>({0}), lookup),
                                  contiguous(broadcast_to(sources, lookup)), mode, {.deterministic = deterministic});
      CHECK_MESSAGE(result.at(0, -1) == expected, "into ", shape, deterministic ? "" : ", in any order");
    }
  }
}

}  // namespace

TEST_SUITE("indexing") {
  TEST_CASE("the mean of 64-bit integers is exact, and rounded down") {
    constexpr std::int64_t time = 1'700'000'000'000'000'000;
    constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
    check_on_every_path<std::int64_t>({na}, {time, time, time, time, time, time}, Mode::mean, time);
    check_on_every_path<std::int64_t>({-time}, {-time, -time, na, -time, -time, -time - 1}, Mode::mean, -time - 1);
    check_on_every_path<std::int64_t>({-most - 1}, {-most - 1, -most - 1}, Mode::mean, -most - 1);
    check_on_every_path<std::int64_t>({most}, {most, -most, -most, -1}, Mode::mean, -1);
    constexpr std::uint64_t top = std::numeric_limits<std::uint64_t>::max();
    check_on_every_path<std::uint64_t>({top}, {top, top - 1}, Mode::mean, top - 1);
    check_on_every_path<std::uint64_t>({na}, {top, 1, 2}, Mode::mean, top / 3 + 1);
  }

  TEST_CASE("a sum of doubles may leave the range on its way to a result that fits") {
    constexpr double huge = 0x1.8p1023;
    constexpr double most = std::numeric_limits<double>::max();
    check_on_every_path<double>({na}, {huge, na, huge}, Mode::mean, huge);
    check_on_every_path<double>({most}, {most}, Mode::mean, most);
    check_on_every_path<double>({most}, {0x1p959, 0x1p959, 0x1p959}, Mode::mean, most / 4);
    check_on_every_path<double>({na}, {huge, huge, -huge}, Mode::add, huge);
    check_on_every_path<double>({-huge}, {huge, huge}, Mode::add, huge);
    check_on_every_path<double>({huge}, {huge, huge}, Mode::sub, -huge);
    check_on_every_path<double>({1}, {huge, huge}, Mode::add, std::numeric_limits<double>::infinity());
  }

  TEST_CASE("kernel paths: huge terms in some chunks of a long line, beside a place whose terms are tiny") {
    const index_t size = device().is_cuda() ? 1 << 10 : 1 << 17;
    const Indices position = arange<index_t>(size, device());
    const auto terms = where(position % 2 == 0, where(position < size / 4, 0x1p1023, 0.0), 0x1p-1074);
    const auto means = scatter(unspecified<double>({2}, device()), 0, position % 2, terms, Mode::mean);
    CHECK(means.at(0) == 0x1p1021);
    CHECK(means.at(1) == 0x1p-1074);
  }

  TEST_CASE("whole rows are summed as doubles, with gaps in the sources, the target or neither") {
    const auto rows = [](std::initializer_list<MaskedTensor<float>::Literal> column) {
      const auto values = unsqueeze(tensor<float>(column), 1);
      return contiguous(broadcast_to(values, {values.shape(0), 600}));
    };
    const Indices indices = broadcast_to(tensor<index_t>({{0}, {1}, {0}, {2}, {0}, {3}}), {6, 600});
    const auto x = rows({0x1p24, 5, na, 7, 8});
    const auto source = rows({1, 2, na, 3, 1, na});
    CHECK(identical(scatter(x, 0, indices, source, Mode::add), rows({0x1p24 + 2, 7, 3, 7, 8})));
    CHECK(identical(scatter(x, 0, indices, source, Mode::sub), rows({0x1p24 - 2, 3, -3, 7, 8})));
    CHECK(identical(scatter(x, 0, indices, source, Mode::mean), rows({5592406, 3.5, 3, 7, 8})));
    CHECK(identical(scatter(x, 0, indices, source, Mode::add, {.include_self = false}), rows({2, 2, 3, 7, 8})));
    const Mask odd = arange<int>(600, device()) % 2 == 1;
    CHECK(identical(scatter(x, 0, indices, keep_where(source, odd), Mode::add),
                    where(odd, rows({0x1p24 + 2, 7, 3, 7, 8}), x)));
  }

  TEST_CASE("a source that is a view of the target is copied in its stead") {
    auto x = counting<float>({4, 3});
    auto source = slice(x, {range(0, 1)});
    const void* memory = data_address(x);
    x = scatter(std::move(x), 0, broadcast_to(tensor<index_t>({2}), {1, 3}), std::move(source));
    CHECK(data_address(x) == memory);
    CHECK(shown(x) == "[[0, 1, 2], [3, 4, 5], [0, 1, 2], [9, 10, 11]]");
  }

  TEST_CASE("an update of whole rows leaves one flag for each row") {
    auto cache = unspecified<float>({2, 4, 3}, device());
    for (const index_t token : {2, 0}) {
      cache = scatter(std::move(cache), 1, broadcast_to(tensor<index_t>({token}), {2, 1, 3}), token);
    }
    CHECK(cache.raw_mask().strides == Shape{0, 1, 0});
    CHECK(shown(slice(cache, {1})) == "[[0, 0, 0], [--, --, --], [2, 2, 2], [--, --, --]]");
    cache = scatter(std::move(cache), 1, tensor<index_t>({{{0, 1}}}), tensor<float>({{{na, 5}}}));
    CHECK(shown(slice(cache, {range(), range(0, 2)})) == "[[[--, 0, 0], [--, 5, --]], [[0, 0, 0], [--, --, --]]]");
  }

  TEST_CASE("picking from windows or a broadcast too large for any memory") {
    const auto series = keep_where(counting<float>({1 << 16, 2}), counting<int>({1 << 16, 2}) != 15);
    const auto windows = broadcast_to(unfold_axis(series, 0, 1 << 15), {1 << 20, (1 << 15) + 1, 2, 1 << 15});
    const Indices picks = tensor<index_t>({{{{7, 7}, {7, na}}}});
    CHECK(shown(gather(windows, 1, picks)) == "[[[[14, 16], [--, --]]]]");
    CHECK_ERROR(gather(windows, 1, picks * 10'000), IndexError, "gather", "index 70000");
    const auto few = index_select(slice(windows, {0}), 0, tensor<index_t>({-1, 3}));
    CHECK(shown(slice(few, {range(), range(), range(0, 2)})) == "[[[65536, 65538], [65537, 65539]], [[6, 8], [7, 9]]]");
    const auto filled =
        masked_scatter(zeros<float>({3}, device()), tensor<bool>({true, false, true}), windows, {.allow_extra = true});
    CHECK(shown(filled) == "[0, 0, 2]");
    const Indices everywhere = broadcast_to(tensor<index_t>({2}), {index_t{1} << 40});
    CHECK_ERROR(scatter(tensor({1}), 0, everywhere, na, Mode::add), IndexError, "index 2 at position (0");
  }

  TEST_CASE("one index into a large target takes no memory for the other places") {
    auto x = zeros<float>({100'000, 4}, device());
    const Indices five = tensor<index_t>({{5}});
    for (const Mode mode : {Mode::update, Mode::add, Mode::mul}) {
      CHECK(peak_bytes([&] { x = scatter(std::move(x), 0, five, 3, mode); }) < 10'000);
    }
    CHECK(shown(slice(x, {range(4, 6), range(0, 2)})) == "[[0, 0], [18, 0]]");
  }
}

}  // namespace mt::test
