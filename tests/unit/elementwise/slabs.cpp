// Jobs that `fuse` runs a slab at a time, at every size of slab. Their values are whole numbers, so no order of adding
// them rounds, and the fused run must be identical to the plain one.
#include <functional>
#include <vector>

#include "support/random.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

using Floats = MaskedTensor<float>;
using Job = std::function<std::vector<Floats>()>;

Floats field(const Shape& shape) { return cast<float>(hide_equal(counting<int>(shape) * 7 % 11, 3)); }

void check_in_slabs(const Job& job) {
  const std::vector<Floats> expected = job();
  for (const index_t slab_bytes : {300, 3000, 30000}) {
    for (const bool has_fast_last_cache : {false, true}) {
      CAPTURE(slab_bytes);
      CAPTURE(has_fast_last_cache);
      const SmallFusion small(slab_bytes, has_fast_last_cache);
      const std::vector<Floats> results = fuse(job);
      for (std::size_t i = 0; i < results.size(); ++i) CHECK(identical(results[i], expected[i]));
    }
  }
}

}  // namespace

TEST_SUITE("slabs" * doctest::skip(device().is_cuda())) {
  TEST_CASE("unfold and then fold, in bands of any geometry") {
    Random random(seed(), "bands");
    for (int round = 0; round < 20 + 40 * scale(); ++round) {
      Extents cells(random.between(1, 3));
      for (index_t& extent : cells) extent = random.between(7, 9);
      cells[0] = random.between(20, 90);
      const Window window{.kernel = Extents(cells.size(), random.between(1, cells.size() == 3 ? 2 : 4)),
                          .stride = {random.pick({1, 1, 2, 5})},
                          .padding = {random.between(0, 3)},
                          .dilation = {random.pick({1, 1, 2})}};
      Extents shape = cells;
      shape.insert(shape.begin(), random.between(1, 2));
      if (random.chance(0.5)) shape.insert(shape.begin(), random.between(1, 3));
      const Floats image = field(shape);
      const FoldMode mode = random.pick({FoldMode::rescale, FoldMode::mean, FoldMode::sum, FoldMode::strict});
      const index_t also_kept = random.between(0, 3);
      CAPTURE(round);
      check_in_slabs([&] {
        const Floats shifted = image + 1;
        const Floats patches = unfold(shifted, window);
        const Floats whole = coalesce(patches, amax(patches, -2, {.keepdims = true}));
        const Floats result = coalesce(image, fold(whole, cells, window, mode));
        return also_kept < 2 ? std::vector{result, also_kept == 0 ? whole : shifted} : std::vector{result};
      });
    }
  }

  TEST_CASE("a tensor that is kept is written whole, though windows skip some of it") {
    const Floats x = field({41, 50});
    for (const index_t step : {2, 4, 5}) {
      check_in_slabs([&] {
        const Floats y = x * 2;
        return std::vector{y, fold_axis(unfold_axis(y, 0, 1, step), 0, 41, step)};
      });
    }
  }

  TEST_CASE("lines that are read again, through views") {
    const Floats x = field({37, 5, 67});
    const ReduceOptions keepdims{.keepdims = true};
    const auto later = [](const Floats& y) { return slice(y, {range(2, {})}); };
    const auto earlier = [](const Floats& y) { return slice(y, {range(0, -2)}); };
    for (const int axis : {0, 1, 2}) {
      CAPTURE(axis);
      check_in_slabs([&] { return std::vector{x - median(x, axis, keepdims)}; });
      check_in_slabs([&] {
        const Floats largest = amax(x, axis, keepdims);
        const Floats totals = cumsum(x - largest, axis);
        return std::vector{sum(totals * x, axis), largest, flip(totals, (axis + 1) % 3) + x};
      });
      check_in_slabs([&] {
        const Floats totals = cumsum(x, axis);
        const Floats twice = cummax(later(totals) - earlier(totals), axis);
        return std::vector{later(twice) * earlier(twice)};
      });
      check_in_slabs([&] {
        const Floats windows = unfold_axis(cumsum(x, 1), axis, 3, 2);
        return std::vector{fold_axis(windows - amin(windows, -1, keepdims), axis, x.shape(axis), 2)};
      });
    }
  }

  TEST_CASE("groups, and rows that are picked from a table") {
    const Floats x = field({24, 9, 70});
    const auto month = counting<int>({24}) % 5;
    const auto from_the_end = hide_equal(month - 5, -2);
    const Floats table = field({5, 9, 70}) * 2;
    check_in_slabs([&] { return std::vector{x - index_select(sum_by(x, 0, month, 5), 0, month)}; });
    check_in_slabs([&] { return std::vector{sum(x - index_select(table, 0, from_the_end), {1, 2})}; });
    check_in_slabs([&] { return std::vector{amax(index_select(x * 2, 1, month), 2)}; });
  }

  TEST_CASE("slabs that overlap give the same bits on any number of threads") {
    const Floats image = field({1, 700, 90}) / 7;
    const Window window{.kernel = {3, 3}};
    const SmallFusion small(40000);
    const auto on_threads = [&](int threads) {
      const ThreadScope scope(threads);
      return fuse([&] {
        const Floats patches = unfold(image, window);
        return fold(coalesce(patches, mean(patches, 0, {.keepdims = true})), {700, 90}, window);
      });
    };
    CHECK(identical(on_threads(3), on_threads(1)));
  }
}

}  // namespace mt::test
