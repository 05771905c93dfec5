// gather, index_select and scatter.
#include <limits>

#include "support/unit.hpp"

namespace mt::test {
namespace {

using Mode = ScatterMode;

Indices at(std::initializer_list<Indices::Literal> items) { return tensor<index_t>(items); }

Indices positions(index_t size) { return arange<index_t>(size, device()); }

}  // namespace

TEST_SUITE("indexing") {
  TEST_CASE("gather and index_select copy gaps, and an unspecified index gives one") {
    const auto x = tensor({{1, na, 3}, {4, 5, 6}});
    CHECK(shown(gather(x, 1, at({{1, -1}, {na, 0}}))) == "[[--, 3], [--, 4]]");
    CHECK(shown(gather(x, 0, at({{1, 0}}))) == "[[4, --]]");
    CHECK(shown(index_select(x, 0, at({1, na, 0}))) == "[[4, 5, 6], [--, --, --], [1, --, 3]]");
    CHECK(shown(index_select(x, -1, at({{2}, {0}}))) == "[[[3], [1]], [[6], [4]]]");
    CHECK(shown(index_select(x, 0, argmax(tensor({0, 9})))) == "[4, 5, 6]");
  }

  TEST_CASE("a 0-d tensor counts as a vector of one element") {
    const auto x = sum(tensor({5}));
    const Indices zero = argmax(tensor({1}));
    CHECK(shown(gather(x, 0, zero)) == "5");
    CHECK(shown(index_select(x, -1, at({0, -1}))) == "[5, 5]");
    CHECK(shown(scatter(x, 0, at({0, 0}), tensor({1, 2}), Mode::add)) == "8");
    CHECK(shown(scatter(tensor({1, 2}), 0, zero, x)) == "[5, 2]");
    CHECK_ERROR(gather(x, 1, zero), IndexError, "gather", "axis 1", "()");
  }

  TEST_CASE("each mode, with the old element and without") {
    const auto scattered = [](Mode mode, bool include_self) {
      return shown(scatter(tensor({8, na, 5, na}), 0, at({0, 0, 1, 2, 3}), tensor({2, 4, 4, na, na}), mode,
                           {.include_self = include_self}));
    };
    CHECK(scattered(Mode::update, true) == "[4, 4, --, --]");
    CHECK(scattered(Mode::add, true) == "[14, 4, 5, --]");
    CHECK(scattered(Mode::add, false) == "[6, 4, 5, --]");
    CHECK(scattered(Mode::sub, true) == "[2, -4, 5, --]");
    CHECK(scattered(Mode::sub, false) == "[-6, -4, 5, --]");
    CHECK(scattered(Mode::mul, true) == "[64, 4, 5, --]");
    CHECK(scattered(Mode::div, true) == "[1, 0.25, 5, --]");
    CHECK(scattered(Mode::div, false) == "[0.125, 0.25, 5, --]");
    CHECK(scattered(Mode::min, true) == "[2, 4, 5, --]");
    CHECK(scattered(Mode::max, true) == "[8, 4, 5, --]");
    CHECK(scattered(Mode::max, false) == "[4, 4, 5, --]");
    CHECK(scattered(Mode::mean, false) == "[3, 4, 5, --]");
  }

  TEST_CASE("the source may be a number or a gap") {
    const auto x = tensor<std::uint8_t>({1, na, 3});
    CHECK(shown(scatter(x, 0, at({1, 2}), 7)) == "[1, 7, 7]");
    CHECK(shown(scatter(x, 0, at({0}), na)) == "[--, --, 3]");
    CHECK(shown(scatter(x, 0, at({0}), na, Mode::add)) == "[1, --, 3]");
    CHECK(shown(scatter(x, 0, at({2, 1, 2}), 1, Mode::add)) == "[1, 1, 5]");
    CHECK(shown(scatter(zeros<float16>({2}, device()), 0, at({1, 1}), 0.25, Mode::sub)) == "[0, -0.5]");
    CHECK_ERROR(scatter(x, 0, at({0}), 256), ValueError, "scatter", "256");
  }

  TEST_CASE("integer div floors at each step, and mean once") {
    const auto divided = [](int x, const MaskedTensor<std::int8_t>& divisors) {
      const auto target = full<std::int8_t>({1}, x, device());
      return shown(scatter(target, 0, zeros<int>(divisors.shape(), device()), divisors, Mode::div));
    };
    CHECK(divided(7, tensor<std::int8_t>({2, -2})) == "[-2]");
    CHECK(divided(7, tensor<std::int8_t>({-2, -2})) == "[2]");
    CHECK(divided(7, tensor<std::int8_t>({2, 0, 1})) == "[--]");
    CHECK(divided(-128, tensor<std::int8_t>({-1, 2})) == "[-64]");  // -128 over -1 wraps
    CHECK(divided(-128, tensor<std::int8_t>({2, -1})) == "[64]");
    CHECK(divided(-128, full<std::int8_t>({99}, 127, device())) == "[-1]");
    CHECK(shown(scatter(tensor<std::int8_t>({-128}), 0, at({0, 0}), -127, Mode::mean)) == "[-128]");
  }

  TEST_CASE("every chain of three integer divisors is floor_divide three times") {
    constexpr index_t most = std::numeric_limits<index_t>::max();
    const Indices values = at({-most - 1, -most, -7, -2, -1, 0, 1, 2, 5, most});
    const auto digit = [&](index_t unit) { return gather(values, 0, floor_divide(positions(10000), unit) % 10); };
    const Indices x = digit(1000);
    const Indices result = scatter(unsqueeze(x, 0), 0, zeros<index_t>({3, 10000}, device()),
                                   stack({digit(100), digit(10), digit(1)}), Mode::div);
    CHECK(identical(flatten(result), floor_divide(floor_divide(floor_divide(x, digit(100)), digit(10)), digit(1))));
  }

  TEST_CASE("a mode is honoured on every path") {
    for (const bool deterministic : {true, false}) {
      const ScatterOptions options{.deterministic = deterministic};
      const auto x = tensor<float>({10, 10});
      const auto source = tensor<float>({1, 2, 3});
      CHECK(shown(scatter(x, 0, at({0, 0, 1}), source, Mode::add, options)) == "[13, 13]");
      CHECK(shown(scatter(x + 0, 0, at({0, 0, 1}), source, Mode::add, options)) == "[13, 13]");
      CHECK(shown(scatter(x, 0, at({0, 0, 1}), source, Mode::max, options)) == "[10, 10]");
      const auto rows = scatter(full<float>({2, 40}, 10, device()), 0, broadcast_to(at({{0}, {0}, {1}}), {3, 40}),
                                broadcast_to(unsqueeze(source, 1), {3, 40}), Mode::add, options);
      CHECK(identical(rows, full<float>({2, 40}, 13, device())));
    }
  }

  TEST_CASE("the last duplicate wins, and an unspecified index is never looked at") {
    CHECK(shown(scatter(tensor({0}), 0, at({0, 0, 0}), tensor({4, 5, 6}))) == "[6]");
    const auto x = zeros<double>({2}, device());
    for (const index_t hidden : {-1, 2, -99}) {
      const Indices indices = hiding<index_t>({0, hidden}, {true, false});
      CHECK(shown(scatter(x, 0, indices, hiding({7, 0}, {true, false}))) == "[7, 0]");
      CHECK(shown(scatter(x, 0, indices, 7, Mode::add)) == "[7, 0]");
      CHECK(shown(gather(x, 0, indices)) == "[0, --]");
    }
    CHECK(shown(index_select(zeros<double>({0, 2}, device()), 0, at({na}))) == "[[--, --]]");
  }

  TEST_CASE("an IndexError names the first bad index in row-major order, and changes nothing") {
    const auto x = counting({3, 40});
    const Indices indices =
        transpose(hiding<index_t>({{50, 0}, {1, 3}, {-4, 0}}, {{false, true}, {true, true}, {true, true}}));
    const char* const words = "index -4 at position (0, 2) is out of range for axis 0 of shape (3, 40)";
    CHECK_ERROR(gather(x, 0, indices), IndexError, "mt::gather", words);
    CHECK_ERROR(index_select(x, 0, indices), IndexError, "mt::index_select", words);
    for (const Mode mode : {Mode::update, Mode::add, Mode::max}) {
      CHECK_ERROR(scatter(x, 0, indices, 1, mode), IndexError, "mt::scatter", words);
      CHECK_ERROR(scatter(x, 0, indices, 1, mode, {.deterministic = false}), IndexError, words);
      CHECK_ERROR(scatter(x, 0, indices, na, mode), IndexError, words);
      CHECK_ERROR(scatter(x, 0, broadcast_to(at({{0}, {3}}), {2, 40}), x, mode), IndexError,
                  "index 3 at position (1, 0)");
    }
    CHECK(identical(x, counting({3, 40})));
  }

  TEST_CASE("indices are checked even when nothing moves, and as the numbers that they are") {
    CHECK_ERROR(index_select(zeros<double>({2, 0}, device()), 0, at({2})), IndexError, "index 2");
    CHECK_ERROR(gather(zeros<double>({0}, device()), 0, at({0})), IndexError, "index 0");
    CHECK_ERROR(gather(unspecified<double>({2}, device()), 0, at({-3})), IndexError, "index -3");
    const auto x = counting({300});
    CHECK(shown(gather(x, 0, tensor<std::uint8_t>({255}))) == "[255]");
    CHECK(shown(gather(x, 0, tensor<std::int8_t>({-1}))) == "[299]");
    CHECK_ERROR(gather(x, 0, tensor<std::uint64_t>({~std::uint64_t{0}})), IndexError, "18446744073709551615");
    CHECK_ERROR(gather(x, 0, at({std::numeric_limits<index_t>::min()})), IndexError, "-9223372036854775808");
  }

  TEST_CASE("shapes and modes that do not fit are refused") {
    const auto x = counting({2, 3});
    CHECK_ERROR(gather(x, 0, at({0})), ShapeError, "gather", "(1", "(2, 3)");
    CHECK_ERROR(gather(x, 1, at({{0}, {0}, {0}})), ShapeError, "(3, 1)", "axis 0", "(2, 3)");
    CHECK_ERROR(scatter(x, 1, at({{0, 1}}), counting({2, 1})), ShapeError, "scatter", "source", "(2, 1)");
    CHECK_ERROR(index_select(x, 2, at({0})), IndexError, "index_select", "axis 2");
    CHECK_ERROR(index_select(x, 0, zeros<index_t>(Extents(max_rank, 1), device())), ShapeError, "17 axes");
    CHECK_ERROR(scatter(x > 0, 0, at({{0}}), true, Mode::add), ValueError, "scatter", "add", "bool");
    if (device().is_cuda()) {
      CHECK_ERROR(gather(x, 0, Indices{{0}}), DeviceError, "gather");
      CHECK_ERROR(scatter(x, 0, at({{0}}), MaskedTensor<double>{{1}}), DeviceError, "scatter");
    }
  }

  TEST_CASE("a target that is moved in gives its memory to the result") {
    for (const Mode mode : {Mode::update, Mode::add}) {
      auto x = tensor({0, na, 3});
      const void* data = data_address(x);
      const void* mask = mask_address(x);
      x = scatter(std::move(x), 0, at({1}), 2, mode);
      CHECK(data_address(x) == data);
      CHECK(mask_address(x) == mask);
      const auto reversed = flip(x, 0);
      CHECK(shown(scatter(std::move(x), 0, at({0, 1, 2}), reversed)) == "[3, 2, 0]");
    }
  }

  TEST_CASE("a broadcast mask stays broadcast") {
    const auto table = counting<float>({4, 500});
    const Indices tokens = at({3, na, 0});
    const auto padded = keep_where(table, tensor<bool>({{true}, {true}, {true}, {false}}));
    const index_t before = live_bytes();
    const auto rows = index_select(padded, 0, tokens);
    CHECK(live_bytes() - before < 3 * 500 * 4 + 500);
    CHECK(shown(count(rows, 1)) == "[0, 0, 500]");
    CHECK(mask_address(index_select(table, 0, tokens)) == mask_address(tokens));
  }

  TEST_CASE("kernel paths: one hot place, whose floats add up as doubles do") {
    constexpr index_t size = 70'001;
    const Indices hot = broadcast_to(at({1}), {size});
    const auto x = zeros<float>({3}, device());
    CHECK(shown(scatter(x, 0, hot, cast<float>(positions(size)))) == "[0, 70000, 0]");
    for (const bool deterministic : {true, false}) {
      const float total = sum(scatter(x, 0, hot, 0.1F, Mode::add, {.deterministic = deterministic})).item();
      CHECK(total == static_cast<float>(double{0.1F} * size));
    }
  }

  TEST_CASE("kernel paths: one index, broadcast along its own axis, into axes that do not merge") {
    const auto x = zeros<float>({2, 3, 2000}, device());
    const Indices same = broadcast_to(at({5}), {2, 2, 3});
    CHECK(scatter(x, 2, same, 1, Mode::add, {.include_self = false}).at(1, 1, 5) == 3);
    CHECK(scatter(x, 2, same, 1, Mode::mean).at(1, 1, 5) == 0.75);
    CHECK(scatter(x, 2, same, counting<float>({2, 2, 3})).at(1, 1, 5) == 11);
  }

  TEST_CASE("kernel paths: few indices into a large target") {
    const auto x = zeros<std::int16_t>({300'000}, device());
    const Indices indices = at({299'999, 5, na, -1});
    const auto source = tensor<std::int16_t>({1, 2, 3, 4});
    const auto updated = scatter(x, 0, indices, source);
    CHECK(shown(gather(updated, 0, indices)) == "[4, 2, --, 4]");
    CHECK(sum(updated).item() == 6);
    CHECK(shown(gather(scatter(x, 0, indices, source, Mode::add), 0, indices)) == "[5, 2, --, 5]");
  }
}

}  // namespace mt::test
