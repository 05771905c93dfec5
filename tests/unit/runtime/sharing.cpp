// What shares memory, what reuses it, and what never takes any.
#include <array>
#include <memory>

#include "support/unit.hpp"

namespace mt::test {
namespace {

/// Both planes are in memory, and nothing else refers to them.
MaskedTensor<float> with_a_gap(const Shape& shape) {
  auto x = counting<float>(shape);
  x.set(Extents(shape.size(), 0), na);
  return x;
}

}  // namespace

TEST_SUITE("sharing") {
  TEST_CASE("a copy shares memory until one of the two is written") {
    const auto x = tensor({1, na, 3});
    auto y = x;
    CHECK(data_address(y) == data_address(x));
    CHECK(mask_address(y) == mask_address(x));
    y.set({1}, 2);
    CHECK(shown(x) == "[1, --, 3]");
    CHECK(shown(y) == "[1, 2, 3]");
  }

  TEST_CASE("a live view makes the next write copy, once") {
    auto x = with_a_gap({4});
    const auto view = slice(x, {range(1, 3)});
    const void* shared = data_address(x);
    x.set({1}, 7);
    const void* own = data_address(x);
    x.set({2}, 8);
    x += 1;
    CHECK(own != shared);
    CHECK(data_address(x) == own);
    CHECK(shown(view) == "[1, 2]");
    CHECK(shown(x) == "[--, 8, 9, 4]");
  }

  TEST_CASE("a write to one place of a broadcast or overlapping view reaches only that place") {
    auto rows = broadcast_to(tensor({1, na}), {2, 2});
    rows.set({0, 1}, 5);
    CHECK(shown(rows) == "[[1, 5], [1, --]]");
    auto windows = unfold_axis(tensor({1, 2, na}), 0, 2);
    windows.set({0, 1}, 9);
    CHECK(shown(windows) == "[[1, 9], [2, --]]");
    auto sums = unfold_axis(tensor({1, 2, 3}), 0, 2);
    sums += 1;
    CHECK(shown(sums) == "[[2, 3], [3, 4]]");
    CHECK(shown(unfold_axis(tensor({1, 2, 3}), 0, 2) * 10) == "[[10, 20], [20, 30]]");
  }

  TEST_CASE("a write to a mask does not reach its tensor, even when data and mask are one plane") {
    const auto x = tensor({1, na});
    Mask specified = x.mask();
    specified.set({1}, true);
    CHECK(shown(x) == "[1, --]");
    Mask flags = tensor<bool>({true, false, true});
    flags = keep_where(flags, flags);
    flags.set({0}, false);
    CHECK(shown(flags) == "[false, --, true]");
    flags = tensor<bool>({true, false, true});
    flags = keep_where(flags, flags);
    CHECK(shown(!std::move(flags)) == "[false, --, false]");
  }

  TEST_CASE("views take no memory") {
    const auto x = with_a_gap({8, 1, 64});
    const index_t before = live_bytes();
    const std::vector views = {slice(x, {range(1, {}, 2), 0}),
                               permute(x, {2, 0, 1}),
                               transpose(x),
                               squeeze(x, 1),
                               unsqueeze(x, 0),
                               broadcast_to(x, {5, 8, 9, 64}),
                               flip(x, {0, 2}),
                               unfold_axis(x, 2, 8),
                               unbind(x)[3],
                               chunk(x, 3)[1],
                               split(x, {1, 7})[1],
                               reshape(x, {2, -1}),
                               reshape(slice(x, {range(0, 8, 2)}), {4, 8, 8}),
                               flatten(x),
                               contiguous(x),
                               cast<float>(x),
                               x.to(device())};
    const Mask specified = x.mask();
    CHECK(live_bytes() == before);
    CHECK(data_address(specified) == mask_address(x));
  }

  TEST_CASE("reshape copies only the plane whose strides force it") {
    const auto x = keep_where(counting({2, 3}), tensor<bool>({true, false, true}));
    const auto flat = flatten(x);
    CHECK(shown(flat) == "[0, --, 2, 3, --, 5]");
    CHECK(data_address(flat) == data_address(x));
  }

  TEST_CASE("an operation that keeps the mask shares it, and one that keeps the data shares that") {
    const auto x = with_a_gap({100});
    CHECK(mask_address(-x) == mask_address(x));
    CHECK(mask_address(sqrt(x) * 2 + x) == mask_address(x));
    CHECK(mask_address(cast<int>(x)) == mask_address(x));
    CHECK(mask_address(x + ones_like(x)) == mask_address(x));
    CHECK(data_address(keep_where(x, x > 5)) == data_address(x));
  }

  TEST_CASE("an rvalue gives its memory to the result") {
    const auto other = with_a_gap({1000});
    auto x = with_a_gap({1000});
    const void* memory = data_address(x);
    x = exp(-abs(std::move(x) * 2));
    CHECK(data_address(x) == memory);
    x = other - std::move(x);
    CHECK(data_address(x) == memory);
    x = clamp(std::move(x), 0, 1);
    CHECK(data_address(x) == memory);
    x = masked_fill(std::move(x), other > 5, 0);
    CHECK(data_address(x) == memory);
    x = filled(std::move(x), 0);
    CHECK(data_address(x) == memory);
    x = masked_scatter(std::move(x), other < 3, tensor<float>({7, 8}));
    CHECK(data_address(x) == memory);
    CHECK(shown(slice(x, {range(0, 7)})) == "[--, 7, 8, 1, 1, 1, 0]");
  }

  TEST_CASE("assigning one row of a tensor to the next does not copy the tensor") {
    auto x = with_a_gap({50, 64});
    const void* data = data_address(x);
    const void* mask = mask_address(x);
    int copies = 0;
    for (int i = 1; i < 50; ++i) {
      x.assign({i}, slice(x, {i - 1}));
      if (data_address(x) != data || mask_address(x) != mask) ++copies;
    }
    CHECK(copies == 0);
    CHECK(shown(slice(x, {-1, range(0, 3)})) == "[--, 1, 2]");
  }

  TEST_CASE("no gaps take no memory, and nor do all gaps") {
    const index_t before = live_bytes();
    const auto nothing = unspecified<double>({1 << 20, 1 << 20}, device());
    CHECK(live_bytes() == before);
    const auto x = sqrt(counting({4, 8}) + 1);
    CHECK(x.raw_mask().strides == Shape{0, 0});
  }

  TEST_CASE("a padding mask stays small through a chain of elementwise operations") {
    const Mask padding = unsqueeze(sequence_mask(tensor<int>({2, 5, 0}), 5), -1);
    const auto x = keep_where(counting<float>({3, 5, 64}), padding);
    const auto y = cast<double>(clamp(exp(-x) * x + counting<float>({64}), 0, 9) - keep_where(x, padding));
    CHECK(y.raw_mask().strides[2] == 0);
    CHECK(shown(count(y, {1, 2})) == "[128, 320, 0]");
  }

  TEST_CASE("a selector of whole rows is never expanded") {
    constexpr index_t rows = 16;
    constexpr index_t width = 1 << 14;
    const auto x = ones<std::uint8_t>({rows, width}, device()) + ones<std::uint8_t>({rows, width}, device());
    const Mask selector = counting<int>({rows, 1}) == 3;
    const auto source = slice(x, {0}) * 2;
    CHECK(bytes_needed([&] { CHECK(masked_select(x, selector).size() == width); }) < rows * width / 2);
    CHECK(bytes_needed([&] { CHECK(masked_scatter(x, selector, source).at(3, 9) == 4); }) < rows * width * 3 / 2);
  }

  TEST_CASE("borrow copies nothing, shows what the owner writes, and never writes") {
    std::vector<int> values = {1, 2, 3, 4, 5, 6};
    const std::array<bool, 3> specified = {true, false, true};
    const std::size_t before = memory_use().live;
    auto x = borrow<int>({2, 3}, {values.data()}, {specified.data(), {0, 1}});
    CHECK(memory_use().live == before);
    values[0] = 7;
    CHECK(shown(x) == "[[7, --, 3], [4, --, 6]]");
    CHECK(shown(borrow<int>({3}, {&values[5], {-2}})) == "[6, 4, 2]");
    x += 1;
    CHECK(shown(x) == "[[8, --, 4], [5, --, 7]]");
    CHECK(values == std::vector{7, 2, 3, 4, 5, 6});
    CHECK_ERROR(borrow<int>({2, 3}, {values.data(), {1}}), ShapeError, "borrow", "(2, 3)");
    CHECK_ERROR(borrow<int>({2, 3}, {}), ValueError, "borrow", "null");
  }

  TEST_CASE("every write lets go of borrowed memory, even a write of gaps") {
    const auto after = [](void (*write)(MaskedTensor<int>&)) {
      std::array<int, 3> values = {1, 2, 3};
      std::array<bool, 3> specified = {true, true, true};
      auto x = borrow<int>({3}, {values.data()}, {specified.data()});
      write(x);
      values.fill(9);
      specified.fill(false);
      return shown(x);
    };
    CHECK(after([](MaskedTensor<int>& x) { x.set({0}, 0); }) == "[0, 2, 3]");
    CHECK(after([](MaskedTensor<int>& x) { x.set({0}, na); }) == "[--, 2, 3]");
    CHECK(after([](MaskedTensor<int>& x) { x.assign({range(0, 2)}, na); }) == "[--, --, 3]");
    CHECK(after([](MaskedTensor<int>& x) { x.assign({0}, unspecified<int>({})); }) == "[--, 2, 3]");
    CHECK(after([](MaskedTensor<int>& x) { x += 0; }) == "[1, 2, 3]");
  }

  TEST_CASE("a computed result never refers to borrowed memory, even where it equals its argument") {
    std::array<int, 2> values = {1, 2};
    std::array<bool, 2> specified = {true, false};
    const auto x = borrow<int>({2}, {values.data()}, {specified.data()});
    const Mask yes = ones<bool>({2});
    const Mask no = zeros<bool>({2});
    const std::vector<MaskedTensor<int>> results = {x + 0,
                                                    cast<int>(x),
                                                    floor(x),
                                                    ceil(x),
                                                    round(x),
                                                    trunc(x),
                                                    where(yes, x, na),
                                                    coalesce(x, unspecified_like(x)),
                                                    masked_fill(x, no, 0),
                                                    masked_select(x, yes),
                                                    masked_scatter(x, no, MaskedTensor<int>()),
                                                    cat({x}),
                                                    pad(x, {0}, {0}),
                                                    roll(x, 0, 0),
                                                    amax(x, std::vector<int>()),
                                                    keep_where(MaskedTensor<int>{1, 2}, x.mask())};
    values.fill(9);
    specified = {false, true};
    for (const auto& result : results) CHECK(shown(result) == "[1, --]");
  }

  TEST_CASE("the owner of borrowed memory is released with the last view") {
    auto owner = std::make_shared<std::vector<int>>(4, 1);
    const std::weak_ptr<const void> watcher = owner;
    auto view = slice(borrow<int>({4}, {owner->data()}, {}, Device::cpu(), owner), {range(2, 4)});
    owner.reset();
    CHECK(shown(view) == "[1, 1]");
    CHECK_FALSE(watcher.expired());
    view = MaskedTensor<int>();
    CHECK(watcher.expired());
  }

  TEST_CASE("freed memory is cached, reused, and released on request") {
    constexpr index_t bytes = 1 << 20;
    const auto make = [] { return arange<float>(bytes / 4, device()); };
    release_cached_memory();
    const index_t before = live_bytes();
    auto x = make();
    const void* memory = data_address(x);
    CHECK(live_bytes() >= before + bytes);
    CHECK(reinterpret_cast<std::uintptr_t>(memory) % 64 == 0);
    x = MaskedTensor<float>();
    CHECK(live_bytes() == before);
    CHECK(memory_use(device()).cached >= bytes);
    const std::size_t cached = memory_use(device()).cached;
    // A device's pool chooses the address itself.
    CHECK((data_address(make()) == memory || device().is_cuda()));
    CHECK(memory_use(device()).cached == cached);
    release_cached_memory();
    CHECK(memory_use(device()).cached == 0);
  }

  TEST_CASE("a loop does not grow the cache") {
    const auto x = with_a_gap({1 << 14});
    const auto step = [&] { CHECK(stack({x + 1, x * 2}).size() == 1 << 15); };
    const index_t once = bytes_needed(step);
    const index_t ten_times = bytes_needed([&] {
      for (int i = 0; i < 10; ++i) step();
    });
    CHECK(ten_times == once);
  }
}

}  // namespace mt::test
