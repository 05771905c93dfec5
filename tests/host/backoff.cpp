// The rule by which jobs take fewer threads, on a made-up machine with a made-up clock.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include "cpu/runtime/backoff.hpp"

#include <doctest/doctest.h>

namespace {

using mt::cpu::Backoff;
using namespace std::chrono_literals;

struct Machine {
  Backoff backoff;
  Backoff::Clock::time_point now = Backoff::Clock::time_point(1h);

  /// The time of `jobs` that each take one thread 128 µs. A team that is larger than `free_cores` waits 8 ms more.
  Backoff::Clock::duration run(int jobs, int wanted, int free_cores) {
    const Backoff::Clock::time_point first = now;
    for (int job = 0; job < jobs; ++job) {
      const Backoff::Clock::time_point start = now;
      const int threads = backoff.threads(wanted, start);
      now += 128us / threads + (threads > free_cores ? 8ms : 0ms);
      if (threads > 1) backoff.report(threads, start, now, 128us);
    }
    return now - first;
  }
};

}  // namespace

TEST_CASE("an idle machine keeps all its threads") { CHECK(Machine().run(1000, 16, 16) == 1000 * 8us); }

TEST_CASE("with one free core, jobs take little longer than on one thread") {
  CHECK(Machine().run(500, 2, 1) < 500 * 128us * 1.5);
  CHECK(Machine().run(50'000, 64, 1) < 50'000 * 128us * 1.1);
}

TEST_CASE("one busy core of many leaves half of the threads at work") {
  CHECK(Machine().run(500'000, 16, 15) < 500'000 * 16us * 1.1);
}

TEST_CASE("all the threads are back within a second of the cores being free") {
  Machine machine;
  machine.run(100'000, 4, 1);
  machine.now += 1s;
  CHECK(machine.run(1000, 4, 4) == 1000 * 32us);
}

TEST_CASE("stalls that are far apart cost no thread") {
  Machine machine;
  for (int stall = 0; stall < 5; ++stall) {
    machine.run(1, 2, 1);
    CHECK(machine.backoff.threads(2, machine.now) == 2);
    machine.now += 1s;
  }
}
