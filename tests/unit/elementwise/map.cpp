// `map` in a file that only the host's compiler sees. Its kernels are in map_kernels.cu.
#include "mt/map.hpp"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <vector>

#include "map/map_checks.hpp"
#include "support/small_stack.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

template <class... T>
void check_each_type() {
  (check_map_of<T, T, bool>([](auto x, bool keep) { return keep ? x : decltype(x){1}; }), ...);
}

double halved(double x) { return x / 2; }

/// What a function throws.
struct Refusal {
  int value;
};

}  // namespace

TEST_SUITE("map on the host" * doctest::skip(device().is_cuda())) {
  TEST_CASE("map agrees with a plain loop for every element type") {
    check_each_type<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t,
                    std::int64_t, std::uint64_t, float16, bfloat16, float, double>();
  }

  TEST_CASE("map takes any number of tensors of different types") {
    check_map_of<void, double>([](double x) { return x > 4; });
    check_map_of<void, float, float>([](float a, float b) { return a * a + b * b; });
    check_map_of<void, std::uint8_t, double, float16, std::int64_t, bool, float, std::int16_t>(
        [](int a, double b, float c, std::int64_t d, bool e, float f, int g) {
          return a + 10 * b + 100 * c + 1e3 * static_cast<double>(d) + (e ? 1e4 : 0) + 1e5 * f + 1e6 * g;
        });
  }

  TEST_CASE("map takes more tensors than a thread's scratch has room for, on a small stack") {
    const auto x = transpose(counting<int>({301, 250}));
    const auto gappy = contiguous(keep_where(x, remainder(x, 3) != 0));
    [&]<std::size_t... index>(std::index_sequence<index...> /*inputs*/) {
      const auto total = [](auto... values) { return (values + ...); };
      MaskedTensor<int> result;
      run_on_small_stack([&] { result = map(total, gappy, (x + index)...); });
      CHECK(identical(result, 25 * gappy + 23 * 24 / 2));
    }(std::make_index_sequence<24>());
  }

  TEST_CASE("the function may itself call the library") {
    const auto x = transpose(counting<int>({20, 30}));
    const auto table = transpose(counting<int>({5, 4}));
    CHECK(identical(map([&](int i) { return sum(table + i).item(); }, x), cast<std::int64_t>(20 * x + 190)));
  }

  TEST_CASE("map takes functions, function objects and captures, and has the type that they return") {
    const auto x = tensor<int>({1, na, 6});
    const std::vector<std::int8_t> table = {0, 10, 20, 30, 40, 50, 60};
    CHECK(identical(map(halved, x), tensor<double>({0.5, na, 3})));
    CHECK(identical(map(std::less<>(), x, tensor<int>({2})), tensor<bool>({true, na, false})));
    CHECK(identical(map([&](int i) -> const auto& { return table.at(i); }, x), tensor<std::int8_t>({10, na, 60})));
    CHECK(identical(map([](int i) { return float16(static_cast<float>(i)); }, x), tensor<float16>({1, na, 6})));
    // bfloat16 has 8 significant bits, and ties go to the even neighbour.
    CHECK(identical(map<bfloat16>([](int i) { return 256.0F + static_cast<float>(i); }, x),
                    tensor<bfloat16>({256, na, 262})));
  }

  TEST_CASE("the function sees only pairs that occur at a specified element") {
    const auto left = counting<int>({300, 401});
    const auto right = -left;
    const auto a = keep_where(left, remainder(left, 3) == 0);
    const auto b = keep_where(right, remainder(floor_divide(left, 5000), 2) == 1);
    std::atomic<int> strangers = 0;
    const auto watch = [&](int x, int y) {
      if (x != -y || x % 3 != 0 || x / 5000 % 2 != 1) ++strangers;
      return x - y;
    };
    const ThreadScope threads(3);
    CHECK(identical(map(watch, a, b), a - b));
    CHECK(identical(map(watch, transpose(a), contiguous(transpose(b))), transpose(a - b)));
    CHECK(strangers == 0);
  }

  TEST_CASE("with no specified element the function is not called") {
    const auto refuse = [](auto... /*values*/) -> int { throw Refusal{0}; };
    CHECK(shown(map(refuse, tensor({1, na}), tensor({na, 2}))) == "[--, --]");
    CHECK(shown(map(refuse, unspecified<float>({2}), tensor({1}))) == "[--, --]");
    CHECK(map(refuse, zeros<float>({0, 3})).shape() == Shape{0, 3});
  }

  TEST_CASE("hidden values and padding raise no floating exception") {
    const auto x = hiding<float>({0, 2, 0, 4}, {false, true, false, true});
    std::feclearexcept(FE_ALL_EXCEPT);
    const auto y = map([](float value) { return 8 / value; }, x);
    CHECK(std::fetestexcept(FE_DIVBYZERO | FE_INVALID) == 0);
    CHECK(shown(y) == "[--, 4, --, 2]");
  }

  TEST_CASE("what the function throws reaches the caller, and is the same for any number of threads") {
    const auto x = counting<int>({200000});
    for (const int count : {1, 4}) {
      const ThreadScope threads(count);
      int thrown = 0;
      try {
        static_cast<void>(map([](int i) { return i % 30011 == 30010 ? throw Refusal{i} : i; }, x));
      } catch (const Refusal& refusal) {
        thrown = refusal.value;
      }
      CHECK(thrown == 30010);
    }
  }

  TEST_CASE("a result that is written past the caches is whole" * doctest::skip(!large_cases() || device().is_cuda())) {
    const auto x = counting<double>({1031, 1021});
    const auto gappy = hide_where(x, (remainder(x, 7) == 0) | ((x > 1e4) & (x < 3e4)));
    const auto subtract = [](double a, double b) { return a - 2 * b; };
    CHECK(identical(map(subtract, gappy, x), -gappy));
    CHECK(identical(map(subtract, gappy, transpose(contiguous(transpose(x)))), -gappy));
    CHECK(identical(map([](double a) { return a + 1; }, slice(x, {range(), range(1, {})})),
                    slice(x + 1, {range(), range(1, {})})));
    // The last tile ends part way through its first piece, or through a later one.
    for (const index_t tail : {44, 300, 555}) {
      const auto start = slice(flatten(gappy), {range(0, (1 << 20) + tail)});
      CHECK(identical(map([](double a) { return a + 1; }, start), start + 1));
    }
  }

  TEST_CASE("the result keeps a lone mask and the inputs' order in memory, but nothing that is borrowed") {
    const auto x = transpose(tensor({{1, na, 3}, {4, 5, 6}}));
    const auto y = map(std::plus<>(), x, ones<double>({2}));
    CHECK(mask_address(y) == mask_address(x));
    CHECK(y.raw_data().strides == Shape{1, 3});

    const double values[] = {2, 4};
    bool specified[] = {true, false};
    const auto halves = map(halved, borrow<double>({2}, {values}, {specified}));
    specified[1] = true;
    CHECK(shown(halves) == "[1, --]");
  }
}

TEST_SUITE("map") {
  TEST_CASE("map names the shapes that do not fit") {
    CHECK_ERROR(map(std::plus<>(), counting({2, 3}), counting({4})), ShapeError, "mt::map", "(2, 3)", "(4)");
  }

  TEST_CASE("on a GPU, map asks for nvcc" * doctest::skip(!device().is_cuda())) {
    CHECK_ERROR(map([](double x) { return x; }, counting({3})), DeviceError, "mt::map", "cuda:", "nvcc", ".to()");
    CHECK_ERROR(map(std::plus<>(), counting({3}), ones<double>({3})), DeviceError, "mt::map", "cuda:", "cpu");
  }
}

}  // namespace mt::test
