// What a write costs: when it copies its target, and how large it leaves the mask.
#include <array>
#include <thread>

#include "support/peak.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

using Floats = MaskedTensor<float>;

constexpr index_t rows = 128;
constexpr index_t columns = 160;

/// Each row is 0, 1, 2, ... plus its own number, with a gap at its end. Both planes are large enough for a write to be
/// deferred.
Floats table() {
  const Floats values = counting<float>({rows, 1}) + counting<float>({columns});
  return contiguous(keep_where(values, counting<int>({columns}) < columns - 1));
}

/// Whether `write(x, i)` for some rows leaves both planes where they were.
template <class Write>
bool stays_in_place(Floats& x, const Write& write) {
  const std::array before = {data_address(x), mask_address(x)};
  const index_t live = live_bytes();
  const index_t peak = peak_bytes([&] {
    for (index_t i = 0; i < 4; ++i) write(i);
  });
  return before == std::array{data_address(x), mask_address(x)} && peak < rows * columns && live_bytes() == live;
}

}  // namespace

TEST_SUITE("sharing") {
  TEST_CASE("a result computed from one row shares nothing with the tensor") {
    Floats x = table();
    const Floats doubled = slice(x, {1}) * 2;
    const Floats running = cumsum(slice(x, {1}), 0);
    const Floats hidden = keep_where(counting<float>({columns}), slice(x.mask(), {1}));
    Floats scaled = slice(x, {1});
    scaled *= 3;
    CHECK(stays_in_place(x, [&](index_t i) { x.assign({i}, doubled); }));
    CHECK(shown(slice(x, {3, range(-3, {})})) == "[316, 318, --]");
    CHECK(running.at(2) + hidden.at(2) + scaled.at(2) == 6 + 2 + 9);
  }

  TEST_CASE("a temporary view in the statement of a write does not make it copy") {
    Floats x = table();
    CHECK(stays_in_place(x, [&](index_t i) { x.assign({i}, slice(x, {i}) - mean(slice(x, {i}))); }));
    CHECK(stays_in_place(x, [&](index_t i) { x.set({i, 0}, slice(x, {i + 1}).at(1)); }));
    CHECK(stays_in_place(x, [&](index_t i) { x.assign({i, 2}, amax(slice(x, {-1})).item()); }));
    CHECK(stays_in_place(x, [&](index_t i) { fuse([&] { x.assign({i, 3}, amin(slice(x, {-1})) + 1); }); }));
    CHECK(shown(slice(x, {range(2, 5), range(0, 4)})) == "[[-78, -78, 285, 128], [5, -78, 285, 128], [4, 5, 6, 7]]");
    const void* data = data_address(x);
    x.set({0, 0}, slice(x, {4}).at(0));
    x += 1;
    CHECK(data_address(x) == data);
    CHECK(x.at(0, 0) == 5);
  }

  TEST_CASE("a view that outlives a write keeps its values and its memory, and costs one copy") {
    Floats x = table();
    const Floats view = slice(x, {0, range(0, 3)});
    const Floats& extended = slice(x, {0, range(-2, {})});
    const void* shared = data_address(x);
    x.assign({0}, 7);
    CHECK(shown(view) == "[0, 1, 2]");
    CHECK(shown(slice(x, {0, range(-2, {})})) == "[7, 7]");
    CHECK(data_address(x) != shared);
    CHECK(stays_in_place(x, [&](index_t i) { x.assign({i}, na); }));
    CHECK(data_address(view) == shared);
    CHECK(shown(view) + shown(extended) == "[0, 1, 2][158, --]");
  }

  TEST_CASE("a write to a shared tensor has the values of its time, whoever first reads it") {
    const Floats original = table();
    std::array<float, 2> values = {-1, -2};
    Floats source = borrow<float>({2}, {values.data()}).to(device());
    Floats x = flip(transpose(original), 1);
    x.assign({range(0, 2), -1}, source);
    values.fill(9);
    source += 1;
    const Floats corner = slice(x, {range(0, 3), range(-2, {})});
    Floats later = x;
    later.set({0, -1}, na);
    CHECK(shown(fuse([&] { return slice(later * 1, {0, range(-2, {})}); })) == "[1, --]");
    CHECK(shown(corner) == "[[1, -1], [2, -2], [3, 2]]");
    CHECK(shown(slice(original, {0, range(0, 2)})) == "[0, 1]");
  }

  TEST_CASE("threads may be the first to read a written tensor together" * doctest::skip(device().is_cuda())) {
    for (int round = 0; round < 20; ++round) {
      Floats x = table();
      Floats view = slice(x, {0});
      x.assign({1}, round);
      std::array<float, 2> seen{};
      {
        const std::jthread first([&] { seen[0] = x.at(1, 5); });
        const std::jthread second([&] { seen[1] = x.at(1, -1) + x.at(2, 0); });
        view = Floats();
      }
      CHECK(seen == std::array{static_cast<float>(round), static_cast<float>(round + 2)});
    }
  }

  TEST_CASE("a mask stays broadcast along the axes that a write covers with one flag") {
    Floats cache = unspecified<float>({2, 3, 4, 5}, device());
    for (index_t token = 0; token < 2; ++token) cache.assign({range(), range(), token}, counting<float>({2, 3, 5}));
    CHECK(cache.raw_mask().strides == Shape{0, 0, 1, 0});
    cache.assign({range(), range(), 2}, keep_where(counting<float>({2, 3, 5}), tensor<bool>({{{true}}, {{false}}})));
    CHECK(cache.raw_mask().strides == Shape{4, 0, 1, 0});
    CHECK(shown(count(cache, {1, 3})) == "[[15, 15, 15, 0], [15, 15, 0, 0]]");
    cache.assign({0, range(0, 2), 0}, na);
    cache.set({1, 0, 3, 0}, 1);
    CHECK(shown(count(cache, {1, 3})) == "[[5, 15, 15, 0], [15, 15, 0, 1]]");
  }

  TEST_CASE("joining many small tensors takes little more than a pointer for each") {
    // The simulator takes a block for each part, so it gets just enough for a second batch.
    const index_t count = device().is_cuda() ? 4400 : 20'000;
    std::vector<Floats> parts = unbind(counting<float>({count, 3}));
    parts[4321].set({1}, na);
    Floats expected = counting<float>({count, 3});
    expected.set({4321, 1}, na);
    constexpr index_t for_plans = 10'000'000;
    Floats joined;
    CHECK(peak_bytes([&] { joined = stack(parts); }) < 32 * count + for_plans);
    CHECK(identical(joined, expected));
    if (device().is_cuda()) return;
    CHECK(peak_bytes([&] { joined = cat(parts); }) < 32 * count + for_plans);
    CHECK(identical(joined, flatten(expected)));
    CHECK(peak_bytes([&] { joined = stack_padded(parts); }) < 32 * count + for_plans);
    CHECK(identical(joined, expected));
  }
}

}  // namespace mt::test
