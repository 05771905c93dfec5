// What `fuse` promises beyond the results of single calls, which the ninth law checks for every record.
#include <atomic>
#include <cfenv>
#include <limits>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

#include "support/small_stack.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

using Floats = MaskedTensor<float>;

/// 0 to 6 again and again, with a gap in place of each 3.
Floats field(const Shape& shape) { return cast<float>(hide_equal(counting<int>(shape) % 7, 3)); }

/// 1 to 5 again and again, with a gap at each multiple of `period` that hides a signalling NaN.
template <class T>
MaskedTensor<T> mined(const Shape& shape, int period) {
  const auto count = counting<int>(shape);
  const std::vector<T> nan = {std::numeric_limits<T>::signaling_NaN()};
  const auto values = where(count % period == 0, from_range({1}, nan).to(device()), cast<T>(count % 5 + 1));
  return keep_where(values, count % period != 0);
}

/// Each step that the CPU does in registers, with a tensor and a number on either side, after steps of each kind.
template <class T>
std::vector<MaskedTensor<T>> formulas(const MaskedTensor<T>& a, const MaskedTensor<T>& b) {
  const auto root = sqrt(square(a) + b);
  const auto compared = [](const auto& x, const auto& y) {
    return cast<T>(x < y) + 2 * cast<T>(x <= y) + 4 * cast<T>(x > y) + 8 * cast<T>(x >= y) + 16 * cast<T>(x == y) +
           32 * cast<T>(x != y);
  };
  return {((a + b) * a - b) / a,
          b / (a - (b * (a + (b + 9)))),
          3 / (7 + 0.3 * (2 - (a - 0.1) / 3 * 0.7 + 20)),
          exp(-abs(a - b)) / clamp(exp(a / b), 2, 9) + clamp(a, b, b * 2),
          minimum(a / 3, b) * maximum(b, a * a) - maximum(minimum(a, 4), 2),
          root,
          a / root,
          compared(a + 1, b) / compared(a * 2, 4)};
}

}  // namespace

TEST_SUITE("fuse") {
  TEST_CASE("it gives whatever the function gives") {
    const SmallFusion small;
    Floats x = tensor<float>({1, na, 3});
    fuse([&] { x = x * 2; });
    CHECK(shown(x) == "[2, --, 6]");
    CHECK(fuse([&] { return sum(x + 1).item(); }) == 10);
    CHECK(&fuse([&]() -> Floats& { return x; }) == &x);
    CHECK(shown(*fuse([&] { return std::make_unique<Floats>(x - 1); })) == "[1, --, 5]");
    CHECK(shown(fuse([&] { return fuse([&] { return x + 1; }) * 2; })) == "[6, --, 14]");
    struct Pinned {
      Floats value;
      std::mutex mutex;
    };
    CHECK(shown(fuse([&] { return Pinned{-x, {}}; }).value) == "[-2, --, -6]");
  }

  TEST_CASE("what is dead is never computed, and what is alive is computed before it returns") {
    const SmallFusion small;
    const Floats x = field({1000});
    const index_t before = live_bytes();
    Floats escaped;
    fuse([&] {
      const Floats dead = x + 1;
      escaped = dead * 2;
      CHECK(live_bytes() == before);
    });
    CHECK(live_bytes() == before + 1000 * index_t{sizeof(float)});
    CHECK(escaped.at(999) == 12);
  }

  TEST_CASE("errors are thrown by the call that has them, and leave every tensor whole") {
    const SmallFusion small;
    const Floats x = tensor<float>({1, na, 3});
    fuse([&] {
      const Floats y = x * 2;
      CHECK_ERROR(y + tensor<float>({1, 2}), ShapeError, "operator+", "(3)", "(2)");
      CHECK_ERROR(add(y, filled(y, 0), Join::same), ValueError, "Join::same");
      CHECK_ERROR(index_select(counting<float>({2, 8}) + 1, 0, tensor<int>({1}) + 1), IndexError, "index 2");
      CHECK_ERROR(y.at(1), GapError, "at");
    });

    std::vector<float> memory = {1, 2, 3};
    const Floats borrowed = borrow<float>({3}, {memory.data()});
    Floats escaped;
    const auto fails = [&] {
      escaped = borrowed + 1;
      throw std::runtime_error("stop");
    };
    CHECK_THROWS_WITH(fuse(fails), "stop");
    memory[0] = 100;
    CHECK(shown(escaped) == "[2, 3, 4]");
    // The thread is out of `fuse`, so this is computed at once.
    escaped = borrowed + 1;
    memory[0] = 1;
    CHECK(shown(escaped) == "[101, 3, 4]");
  }

  TEST_CASE("a write does not reach a call that was made before it") {
    const SmallFusion small;
    fuse([] {
      Floats x = tensor<float>({1, na, 3});
      const Floats doubled = x * 2;
      x.set({0}, 10);
      const Floats tripled = x * 3;
      x += 1;
      x.assign({range(1, 3)}, 0);
      CHECK(shown(doubled) == "[2, --, 6]");
      CHECK(shown(tripled) == "[30, --, 9]");
      CHECK(shown(x) == "[11, 0, 0]");
    });
  }

  TEST_CASE("memory that is borrowed inside with no owner is read at once") {
    const SmallFusion small;
    const Floats total = fuse([] {
      Floats so_far = zeros<float>({2});
      std::vector<float> local(2);
      for (const float value : {1.0F, 2.0F, 4.0F}) {
        local = {value, -value};
        const Floats seen = borrow<float>({2}, {local.data()});
        so_far = so_far + seen + sum(abs(seen));
      }
      local = {0, 0};
      return so_far;
    });
    CHECK(shown(total) == "[21, 7]");
  }

  TEST_CASE("a call keeps the rounding mode that it was made in" * doctest::skip(device().is_cuda())) {
    const SmallFusion small;
    const Floats one = ones<float>({1});
    const auto [up, down] = fuse([&] {
      std::fesetround(FE_UPWARD);
      const Floats above = one / 3;
      std::fesetround(FE_DOWNWARD);
      const Floats below = one / 3;
      std::fesetround(FE_TONEAREST);
      return std::pair(above, below);
    });
    CHECK(up.item() == 0x1.555556p-2F);
    CHECK(down.item() == 0x1.555554p-2F);
    CHECK(std::fegetround() == FE_TONEAREST);
  }

#ifdef __GLIBC__
  TEST_CASE("no trap springs in a gap, also where the mask narrows on the way" * doctest::skip(device().is_cuda())) {
    const ThreadScope alone(1);  // each thread has its own traps
    const Floats a = field({701, 203}) + 8;
    const Floats b = flip(field({701, 203}), 1);
    const auto job = [&] {
      const Floats rest = a - b - 5;
      return sum(log(a - b) + 1 / hide_equal(rest, 0) + sqrt(keep_where(rest, rest >= 0)), 0);
    };
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    const Floats result = fuse(job);
    fedisableexcept(FE_ALL_EXCEPT);
    CHECK(allclose(result, job()));
  }

  TEST_CASE_TEMPLATE("formulas round as single steps do, and spring no trap in a gap", T, float, double) {
    if (device().is_cuda()) return;
    const SmallFusion small;
    const ThreadScope alone(1);
    // Rows that are padded, that end in a piece which overlaps the one before, and that are long enough to be streamed.
    for (const Shape& shape :
         {Shape{3, 50}, Shape{3, 131}, Shape{2, 4500}, Shape{large_cases() ? 2080 / index_t{sizeof(T)} : 2, 4100}}) {
      const auto a = slice(mined<T>(shape, 3), {range(0, {}), range(1, {})});
      const auto b = slice(mined<T>(shape, 7), {range(0, {}), range(0, -1)});
      const auto expected = formulas(a, b);
      for (std::size_t i = 0; i < expected.size(); ++i) {
        CAPTURE(i);
        feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
        const auto result = fuse([&] { return formulas(a, b)[i]; });
        fedisableexcept(FE_ALL_EXCEPT);
        CHECK(identical(result, expected[i]));
      }
      const auto together = fuse([&] { return formulas(a, b); });
      for (std::size_t i = 0; i < expected.size(); ++i) CHECK(identical(together[i], expected[i]));
    }
  }
#endif

  TEST_CASE("a single call on large operands with two masks is right, and may still reuse one" *
            doctest::skip(!large_cases())) {
    const Shape shape = {1031, 2053};
    const auto count = counting<int>(shape);
    Floats a = mined<float>(shape, 3);
    const Floats b = mined<float>(shape, 7);
    const Floats expected = keep_where(cast<float>(2 * (count % 5 + 1)), (count % 3) * (count % 7) != 0);
    CHECK(identical(a + b, expected));
    CHECK(identical(clamp(expected, a, b) * 2, expected));
    CHECK(bytes_needed([&] { a = std::move(a) + b; }) < a.size());
    CHECK(identical(a, expected));
  }

  TEST_CASE("other threads may use its tensors while it goes on") {
    const SmallFusion small;
    const Floats x = tensor<float>({1, na, 3});
    std::atomic<int> wrong = 0;
    fuse([&] {
      std::vector<std::jthread> threads;
      Floats y = x;
      for (int step = 1; step <= 30; ++step) {
        y = y + 1;
        threads.emplace_back([&wrong, step, own = y]() mutable {
          const SmallFusion small_too;
          if (step % 3 == 0) own.set({1}, 0);
          const float total = step % 2 == 0 ? sum(own).item() : fuse([&] { return sum(own * 1); }).item();
          wrong += total != static_cast<float>(4 + 2 * step) ? 1 : 0;
        });
      }
      CHECK(shown(y) == "[31, --, 33]");
    });
    CHECK(wrong == 0);
  }

  TEST_CASE("a million steps take bounded memory and a small stack" * doctest::skip(device().is_cuda())) {
    const SmallFusion small;
    const int steps = large_cases() ? 1'000'000 : 10'000;
    Floats x = {0, na};
    const index_t before = live_bytes();
    index_t most = 0;
    run_on_small_stack([&] {
      const SmallFusion small_too;
      fuse([&] {
        for (int step = 0; step < steps; ++step) {
          x += 1;
          if (step % 1000 == 0) most = std::max(most, live_bytes() - before);
        }
      });
    });
    CHECK(x.at(0) == static_cast<float>(steps));
    CHECK(most < 100);
  }

  TEST_CASE("a loop that looks at each of its results does not go back to its start" *
            doctest::skip(device().is_cuda())) {
    const SmallFusion small;
    const auto owner = std::make_shared<std::vector<float>>(4, 1.0F);
    fuse([&] {
      Floats x = borrow<float>({4}, {owner->data()}, {}, {}, owner);
      for (int step = 1; step <= 3; ++step) {
        x = x * 2;
        CHECK(sum(x).item() == static_cast<float>(4 << step));
      }
      // Nothing needs the first tensor any more.
      CHECK(owner.use_count() == 1);
    });
  }

  TEST_CASE("steps that wait do not keep many dead inputs alive" *
            doctest::skip(device().is_cuda() || !large_cases())) {
    constexpr index_t size = index_t{1} << 22;
    const index_t before = live_bytes();
    index_t most = 0;
    const Floats total = fuse([&] {
      Floats so_far = zeros<float>({size});
      for (int frame = 0; frame < 16; ++frame) {
        so_far += full<float>({size}, frame);
        most = std::max(most, live_bytes() - before);
      }
      return so_far;
    });
    CHECK(total.at(-1) == 120);
    CHECK(most <= 6 * size * index_t{sizeof(float)});
  }

  TEST_CASE("the temporaries of a loop are not all alive at once" *
            doctest::skip(device().is_cuda() || !large_cases())) {
    const Floats x = field({1 << 20});
    const auto planes_for = [&](const auto& term) {
      const auto job = [&] {
        Floats total = zeros<float>({});
        for (int round = 0; round < 20; ++round) total = total + term(x * round);
        return total;
      };
      const Floats expected = job();
      return bytes_needed([&] { CHECK(identical(fuse(job), expected)); }) / (x.size() * index_t{sizeof(float)});
    };
    CHECK(planes_for([](const Floats& y) { return amax(cummax(y, 0)); }) <= 3);
    CHECK(planes_for([](const Floats& y) { return cummax(y, 0); }) <= 7);
  }

  TEST_CASE("the owner of borrowed memory may use a tensor as it is let go") {
    const SmallFusion small;
    const std::vector<float> memory = {1, 2};
    Floats late;
    float seen = 0;
    const Floats last = fuse([&] {
      std::shared_ptr<const void> owner(memory.data(), [&](const void* /*memory*/) { seen = late.at(1); });
      late = cumsum(cumsum(borrow<float>({2}, {memory.data()}, {}, {}, owner), 0) + 1, 0);
      owner.reset();
      return cumsum(late, 0);
    });
    CHECK(seen == 6);
    CHECK(shown(last) == "[2, 8]");
  }

  TEST_CASE("whole jobs need no temporary of the input's size" * doctest::skip(device().is_cuda() || !large_cases())) {
    const ThreadScope two(2);
    const Floats a = field({64, 16, 4096});
    const Floats b = flip(a, 0);
    const index_t plane = a.size() * index_t{sizeof(float)};
    const auto beside_result = [&](index_t result_bytes, const auto& job) {
      const Floats expected = job();
      Floats result;
      const index_t needed = bytes_needed([&] { result = fuse(job); });
      CHECK(allclose(result, expected, 1e-4, 1e-4));
      return needed - result_bytes;
    };
    const ReduceOptions keepdims{.keepdims = true};
    const Window window{.kernel = {3}};
    CHECK(beside_result(0, [&] { return sqrt(mean(square(a - b), -1)); }) < 16384);
    CHECK(beside_result(0, [&] { return amax(abs(a - b)) - amin(a * b); }) < 16384);
    CHECK(beside_result(plane + a.size(), [&] { return keep_where((a - b) / (a + b), a + b > 1); }) == 0);
    CHECK(beside_result(plane, [&] { return (a - mean(a, 0)) / stddev(a, 0); }) < plane / 2);
    CHECK(beside_result(0, [&] { return sum(softmax(a / 2, -1) * b, -1); }) < plane / 4);
    CHECK(beside_result(0, [&] { return mean(abs(a - median(a, 1, keepdims)), 1); }) < plane / 4);
    CHECK(beside_result(0, [&] { return sum(a - index_select(a, 0, arange<int>(64) % 12), {1, 2}); }) < plane / 4);
    CHECK(beside_result(plane + a.size(), [&] { return fold(unfold(a, window) * 2, {4096}, window); }) < plane / 4);
  }
}

}  // namespace mt::test
