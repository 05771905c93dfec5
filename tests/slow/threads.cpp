// The library among a program's own threads. `./dev test slow races` runs these under ThreadSanitizer.
#include <omp.h>

#include <atomic>
#include <exception>
#include <latch>
#include <optional>
#include <thread>
#include <vector>

#include "io/bytes.hpp"
#include "laws/driver.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

using Doubles = MaskedTensor<double>;

/// Runs `work(0)` to `work(count - 1)` at once, and throws what the first of them threw.
void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::exception_ptr> failures(count);
  std::latch start(count);
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int number = 0; number < count; ++number) {
    threads.emplace_back([&, number] {
      start.arrive_and_wait();
      try {
        work(number);
      } catch (...) {
        failures[number] = std::current_exception();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

/// 0, 1, 2, ..., with a gap for the first.
Doubles ramp(index_t size) { return hide_equal(counting({size}), 0); }

double ramp_total(index_t size) { return static_cast<double>(size * (size - 1)) / 2; }

void is_right_on_threads_that_share_the_inputs(Case& drawn) {
  const std::vector<Tensor> inputs = drawn.place_inputs(drawn.any_placements());
  on_threads(3, [&](int /*number*/) {
    Tensor result = drawn.run(inputs);
    drawn.require_right(result);
    scribble(result);
  });
  drawn.require_unchanged(inputs, "with the threads' writes to their results");
}

void is_the_same_in_a_parallel_region(Case& drawn) {
  const std::vector<Tensor> inputs = drawn.place_inputs(drawn.any_placements());
  const Snapshot outside(drawn.run(inputs));
  require_no(difference(outside, drawn.trial().expected), "outside the region");
  std::array<std::string, 2> problems;
#pragma omp parallel for num_threads(2)
  for (std::string& problem : problems) {
    try {
      problem = difference(Snapshot(drawn.run(inputs)), outside);
    } catch (const std::exception& error) {
      problem = error.what();
    }
  }
  for (const std::string& problem : problems) require_no(problem, "inside the region");
}

}  // namespace

TEST_SUITE("threads") {
  TEST_CASE("threads read one tensor, and write to their own copies and views of it") {
    for (const index_t size : {6, 100'000}) {
      const Doubles shared = ramp(size);
      const auto work = [&](int number) {
        for (int round = 0; round < (size < 100 ? 2000 : 20); ++round) {
          Doubles copy = shared;
          Doubles view = flip(shared, 0);
          copy.set({0}, number);
          view += 1;
          copy.assign({range(1, 3)}, slice(view, {range(-3, -1)}));  // 1 and 2 become 3 and 2
          require_that(sum(copy).item() == ramp_total(size) + number + 2, "a copy is wrong");
          require_that(sum(view).item() == ramp_total(size) + static_cast<double>(size - 1), "a view is wrong");
          require_that(sum(shared).item() == ramp_total(size) && !shared.is_specified(0), "the original changed");
        }
      };
      CHECK_NOTHROW(on_threads(8, work));
    }
  }

  TEST_CASE("the last thread to hold some memory may write to it, once the others have read it") {
    for (int round = 0; round < 300; ++round) {
      std::vector<Doubles> copies(4, ramp(1000));
      CHECK_NOTHROW(on_threads(4, [&](int number) {
        Doubles mine = std::move(copies[number]);
        require_that(sum(mine).item() == ramp_total(1000), "another thread's write shows");
        if (number % 2 == 0) return;
        mine *= number;
        require_that(sum(mine).item() == number * ramp_total(1000), "the write is wrong");
      }));
    }
  }

  TEST_CASE("settings and the cache may change while other threads work") {
    const ThreadScope restore(2);
    const Doubles x = ramp(200'000);
    CHECK_NOTHROW(on_threads(4, [&](int number) {
      for (int round = 0; round < 50; ++round) {
        if (number == 0) set_num_threads(1 + round % 3);
        if (number == 1) release_cached_memory();
        require_that(memory_use(device()).live >= 200'000 * sizeof(double), "live memory is miscounted");
        require_that(sum(x * 2).item() == 2 * ramp_total(200'000), "a sum is wrong");
      }
    }));
  }

  TEST_CASE("threads read, write and drop the tensors of a fuse that is still going on") {
    const ThreadScope threads(2);
    const Doubles x = ramp(200'000);
    std::atomic<int> wrong = 0;
    fuse([&] {
      std::vector<std::jthread> others;
      Doubles y = x;
      for (int step = 1; step <= 120; ++step) {
        y = y + x;
        others.emplace_back([&wrong, step, own = y, centred = y - amax(y)]() mutable {
          if (step % 4 == 0) return;
          if (step % 3 == 0) own *= 1;
          const double total = fuse([&] { return sum(own + centred * 0); }).item();
          wrong += total != (step + 1) * ramp_total(200'000) ? 1 : 0;
        });
      }
    });
    CHECK(wrong == 0);
  }

  TEST_CASE("threads take gradients at once, share a pull, and drop the tensors of a grad that is ending") {
    const Doubles x = ramp(100);
    const auto half_squares = [](const Doubles& t) { return square(slice(t, {range()})) / 2; };
    const auto pull = vjp(half_squares, x).second;
    on_threads(4, [&](int /*number*/) {
      for (int round = 0; round < 50; ++round) {
        std::jthread dropping;
        const auto f = [&](const Doubles& t) {
          dropping = std::jthread([dead_end = exp(sin(t))]() mutable { dead_end = Doubles(); });
          return sum(half_squares(t));
        };
        require_that(identical(grad(f, x), x) && identical(pull(ones_like(x)), x), "a gradient is wrong");
      }
    });
  }

  TEST_CASE("a load that races with saves gets one of their files") {
    const file_bytes::Folder folder;
    save(folder / "x.npz", ramp(1000));
    CHECK_NOTHROW(on_threads(4, [&](int number) {
      for (int round = 0; round < 20; ++round) {
        if (number < 2) save(folder / "x.npz", ramp(1000 + number));
        const Doubles found = load<double>(folder / "x.npz");
        require_that(sum(found).item() == ramp_total(found.size()), "the file is a mixture");
      }
    }));
    CHECK(folder.listing().size() == 1);
  }

  TEST_CASE("every operation may run on several threads that share its arguments") {
    const ThreadScope threads(2);
    check_every_record(small_cases(1), is_right_on_threads_that_share_the_inputs);
    check_every_record(some_large_cases(8), is_right_on_threads_that_share_the_inputs);
  }

  TEST_CASE("every operation gives the same bits inside an OpenMP region, with nesting off or on") {
    const ThreadScope threads(3);
    const int levels_before = omp_get_max_active_levels();
    for (const int levels : {1, 2}) {
      omp_set_max_active_levels(levels);
      check_every_record(some_large_cases(8), is_the_same_in_a_parallel_region);
    }
    omp_set_max_active_levels(levels_before);
  }
}

}  // namespace mt::test
