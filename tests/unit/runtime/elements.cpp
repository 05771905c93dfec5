// Loops over elements, and the rules that keep the writes of `edit` from other tensors.
#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <thread>

#include "mt/detail/loans.hpp"
#include "support/placement.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

using Ints = MaskedTensor<int>;
using Values = std::vector<std::optional<int>>;

constexpr std::nullopt_t no_value = std::nullopt;

static_assert(std::ranges::forward_range<Elements<int>> && std::ranges::sized_range<Elements<int>>);
static_assert(std::is_nothrow_move_constructible_v<Ints> && std::is_nothrow_move_assignable_v<Ints>);
static_assert(!std::is_invocable_v<Accessor<2, int>, int> && !std::is_invocable_v<Editor<1, int>, double>);

Values listed(const Ints& x) {
  const auto range = elements(x);
  CHECK(range.size() == static_cast<std::size_t>(x.size()));
  return {range.begin(), range.end()};
}

Ints sample() { return {{1, na, 3}, {4, 5, 6}}; }

constexpr const char* sample_text = "[[1, --, 3], [4, 5, 6]]";

/// Changes each value and each flag of `sample()`.
void scribble(Editor<2, int> e) {
  for (int i = 0; i < 6; ++i) {
    const bool had_value = e(i / 3, i % 3).has_value();
    e(i / 3, i % 3) = -1;
    if (had_value) e(i / 3, i % 3) = na;
  }
}

constexpr const char* scribbled_text = "[[--, -1, --], [--, --, --]]";

template <class T>
void check_type() {
  MaskedTensor<T> x = {1, na, 0, 1};
  edit<1>(x, [](const auto& e) {
    e(1) = e(0);
    e(0) = e(2).value_or(T(1));
    e(2) = std::optional<double>(1);
    e(3) = std::optional<T>();
  });
  CHECK(shown(cast<int>(x)) == "[0, 1, 1, --]");
  CHECK(accessor<1>(x)(1) == T(1));
  CHECK(std::ranges::count_if(elements(x), [](std::optional<T> value) { return value.has_value(); }) == 3);
}

}  // namespace

TEST_SUITE("elements") {
  TEST_CASE("every layout is read and written in row-major order") {
    if (device().is_cuda()) return;
    Values expected;
    for (int i = 0; i < 24; ++i) expected.push_back(i % 12 == 5 ? no_value : std::optional(i % 12));
    const Ints dense = broadcast_to(hide_equal(counting<int>({3, 4}), 5), {2, 3, 4});
    for (const Layout data : every_layout()) {
      for (const Layout mask : every_layout()) {
        Ints x = detail::wrap<int>(place(Snapshot(detail::unwrap(dense)).array(), {data, mask}));
        CHECK(listed(x) == expected);
        Values read;
        for (int i = 0; i < 24; ++i) read.push_back(accessor<3>(x)(i / 12, i / 4 % 3, i % 4));
        CHECK(read == expected);

        edit<3>(x, [](auto e) { e(1, 1, 1) = e(1, 2, 3); });
        read[17] = 11;
        CHECK(listed(x) == read);
      }
    }
  }

  TEST_CASE("every element type") {
    []<class... T>() {
      (check_type<T>(), ...);
    }.operator()<bool, std::int8_t, std::uint64_t, float16, bfloat16, float>();
  }

  TEST_CASE("no axes, sixteen axes, no elements and no memory") {
    Ints alone = full<int>({}, 7);
    CHECK(listed(alone) == Values{7});
    edit<0>(alone, [](auto e) { e() = na; });
    CHECK(accessor<0>(alone)() == no_value);

    Ints deep = flip(reshape(sample(), {2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3}), -1);
    edit<16>(deep, [](auto e) { e(1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2) = 0; });
    CHECK(listed(deep) == Values{3, no_value, 1, 6, 5, 0});

    for (Ints empty : {zeros<int>({0, 3}), zeros<int>({3, 0}), unspecified<int>({3, 0})}) {
      CHECK(listed(empty).empty());
      edit<2>(empty, [&](auto /*e*/) { CHECK_ERROR(empty += 1, ValueError, "edited"); });
    }

    Ints gaps = unspecified<int>({2});
    CHECK(listed(gaps) == Values{no_value, no_value});
    CHECK(accessor<1>(gaps)(1) == no_value);
    edit<1>(gaps, [](auto e) { e(1) = 2; });
    CHECK(listed(gaps) == Values{no_value, 2});
    CHECK(gaps.raw_data().pointer[0] == 0);
    CHECK(listed(unspecified<int>({2})) == Values{no_value, no_value});
  }

  TEST_CASE("a wrong rank, a GPU or a number that does not fit is an error") {
    Ints x = sample();
    CHECK_ERROR(accessor<1>(x), ShapeError, "mt::accessor", "rank 1", "(2, 3)");
    CHECK_ERROR(edit<3>(x, [](auto /*e*/) {}), ShapeError, "mt::edit", "rank 3", "(2, 3)");
    edit<2>(x, [](auto e) {
      CHECK_ERROR(e(0, 1) = 2.5, ValueError, "mt::edit", "2.5");
      CHECK_ERROR(e(0, 1) = std::optional(1LL << 40), ValueError, "mt::edit", "1099511627776");
    });
    CHECK(shown(x) == sample_text);
    if (!device().is_cuda()) return;
    Ints far = x.to(device());
    CHECK_ERROR(elements(far), DeviceError, "mt::elements", "cuda");
    CHECK_ERROR(accessor<2>(far), DeviceError, "mt::accessor", "cuda");
    CHECK_ERROR(edit<2>(far, [](auto /*e*/) {}), DeviceError, "mt::edit", "cuda");
    edit<2>(x, [&](auto e) {
      far = x.to(device());
      scribble(e);
    });
    CHECK(shown(far) == sample_text);
  }

  TEST_CASE("readers share the memory, outlive the tensor and see no later write") {
    auto x = std::make_unique<Ints>(sample());
    const std::size_t live = memory_use().live;
    const auto a = accessor<2>(*x);
    const auto range = elements(transpose(*x));
    CHECK(memory_use().live == live);
    edit<2>(*x, scribble);
    x.reset();
    CHECK(a(1, 2) == 6);
    CHECK(std::ranges::equal(range, Values{1, 4, no_value, 5, 3, 6}));
  }

  TEST_CASE("edit copies only what is shared or borrowed, and leaves memory that can be written in place") {
    Ints x = sample();
    const std::array before = {data_address(x), mask_address(x)};
    edit<2>(x, scribble);
    x.set({0, 0}, 1);
    x += 1;
    CHECK(before == std::array{data_address(x), mask_address(x)});

    const int values[] = {1, 2};
    const bool flags[] = {true, false};
    Ints borrowed = borrow<int>({2}, {values}, {flags});
    edit<1>(borrowed, [](auto e) { e(1) = 5; });
    CHECK(shown(borrowed) == "[1, 5]");
    CHECK((values[1] == 2 && !flags[1]));

    Mask twice = x.mask();
    twice = keep_where(twice, twice);  // one plane may be both its data and its mask
    edit<2>(twice, [](auto e) { e(0, 0) = false; });
    CHECK(accessor<2>(twice)(0, 0) == false);
  }

  TEST_CASE("nothing that is taken during an edit sees a later write") {
    for (const bool is_fused : {false, true}) {
      const SmallFusion small;
      Ints x = sample();
      std::vector<Ints> taken(1);
      Mask flags;
      Accumulator<int> totals(0);
      const auto work = [&](Editor<2, int> e) {
        taken[0] = x;
        taken.insert(taken.end(), {x, x.to(Device::cpu()), x + 0, transpose(transpose(x)), chunk(x, 1)[0], cast<int>(x),
                                   cast<int>(sum(x, std::vector<int>{})), mt::cat({x}), roll(x, 0, 0)});
        std::thread([&] { taken.push_back(x); }).join();
        flags = x.mask();
        totals.add(x);
        const auto a = accessor<2>(x);
        const auto columns = unbind(x, 1);
        scribble(e);
        CHECK(a(0, 0) == 1);
        CHECK(shown(columns[1]) == "[--, 5]");
        CHECK(x.at(0, 1) == -1);
        CHECK(sum(x).item() == -1);
      };
      is_fused ? fuse([&] { edit<2>(x, work); }) : edit<2>(x, work);
      for (const Ints& each : taken) CHECK(shown(each) == sample_text);
      CHECK(shown(cast<int>(flags)) == "[[1, 0, 1], [1, 1, 1]]");
      CHECK(shown(totals.sum()) == "[5, 5, 9]");
      CHECK(shown(x) == scribbled_text);
    }
  }

  TEST_CASE("a loan that is made during an edit sees no later write") {
    Ints x = sample();
    edit<2>(x, [&](auto e) {
      const detail::Loan loan = detail::lend("to_dlpack", detail::unwrap(x));
      scribble(e);
      CHECK(static_cast<const int*>(loan.pointer)[5] == 6);
    });
  }

  TEST_CASE("edit comes after the steps and the writes that wait") {
    const SmallFusion small;
    Ints x;
    const auto doubled = fuse([&] {
      x = sample() + 0;
      Ints waiting = x * 2;
      edit<2>(x, scribble);
      return waiting;
    });
    CHECK(shown(doubled) == "[[2, --, 6], [8, 10, 12]]");
    CHECK(shown(x) == scribbled_text);

    const Ints original = arange<int>(10000);
    Ints deferred = original;
    deferred.set({0}, -1);
    const Ints between = deferred;
    edit<1>(deferred, [](auto e) { e(1) = e(0); });
    CHECK(std::array{original.at(0), between.at(0), between.at(1), deferred.at(1)} == std::array{0, -1, 1, -1});
  }

  TEST_CASE("any other write during an edit is an error, and changes nothing") {
    Ints x = sample();
    Ints other = {9};
    edit<2>(x, [&](auto /*e*/) {
      CHECK_ERROR(x.set({0, 0}, 0), ValueError, "mt::set", "(2, 3)", "being edited");
      CHECK_ERROR(x.assign({0}, na), ValueError, "mt::assign");
      CHECK_ERROR(x *= 2, ValueError, "mt::operator*=");
      CHECK_ERROR(x = other, ValueError, "mt::operator=");
      CHECK_ERROR(edit<2>(x, scribble), ValueError, "mt::edit");
      Ints copy = x;
      edit<2>(copy, scribble);
      copy += 1;
    });
    CHECK(shown(x) == sample_text);

    // These are noexcept, so it is edit that throws.
    const std::function<void()> moves[] = {[&] { x = x + 1; }, [&] { other = std::move(x); },
                                           [&] { other = filled(std::move(x), 0); }, [&] { std::swap(x, other); }};
    for (const auto& move : moves) {
      const auto work = [&](Editor<2, int> e) {
        move();
        CHECK(shown(x) == sample_text);
        const std::string moved = shown(other);
        scribble(e);
        CHECK(shown(other) == moved);
      };
      CHECK_ERROR(edit<2>(x, work), ValueError, "mt::edit", "moved");
      CHECK(shown(x) == scribbled_text);
      edit<2>(x, [](auto /*e*/) {});
      x = sample();
    }
  }

  TEST_CASE("an edit may throw, or destroy its tensor") {
    auto x = std::make_unique<Ints>(sample());
    const auto give_up = [](Editor<2, int> e) {
      e(0, 1) = 2;
      throw std::runtime_error("given up");
    };
    CHECK_THROWS_WITH(edit<2>(*x, give_up), "given up");
    *x += 1;
    CHECK(shown(*x) == "[[2, 3, 4], [5, 6, 7]]");
    edit<2>(*x, [&](auto e) {
      x.reset();
      e(0, 0) = 1;
      CHECK(e(0, 0).value_or(0) == 1);
    });
  }

  TEST_CASE("elements are swapped, and copied between types") {
    static_assert(!std::is_move_constructible_v<ElementReference<int>>, "or std::swap would compile");
    Ints x = {1, na, 3};
    MaskedTensor<double> y = {0.5, 0.5, 0.5};
    edit<1>(x, [&](auto e) {
      swap(e(0), e(1));
      std::ranges::swap(e(1), e(2));
      edit<1>(y, [&](auto other) {
        for (int i = 0; i < 2; ++i) other(i) = e(i);
        CHECK_THROWS_AS(e(2) = other(2), ValueError);
      });
    });
    CHECK(identical(x, Ints{na, 3, 1}));
    CHECK(identical(y, MaskedTensor<double>{na, 3, 0.5}));
  }

  TEST_CASE("threads may write distinct elements") {
    Ints x = unspecified<int>({1000});
    edit<1>(x, [](auto e) {
      std::jthread threads[3];
      for (int first = 0; first < 3; ++first) {
        threads[first] = std::jthread([=] {
          for (int i = first; i < 1000; i += 4) e(i) = i;
        });
      }
    });
    const Ints expected = arange<int>(1000);
    CHECK(identical(x, keep_where(expected, remainder(expected, 4) < 3)));
  }
}

}  // namespace mt::test
