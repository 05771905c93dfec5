// The library in a program that has OpenMP regions and threads of its own.
#include <doctest/doctest.h>
#include <omp.h>

#include <cfenv>
#include <stdexcept>
#include <string>
#include <thread>

#include "mt/mt.hpp"
#include "support/child.hpp"

namespace mt::test {
namespace {

void add_up() {
  if (sum(ones<float>({1024, 1024})).item() != 1024 * 1024) throw std::runtime_error("the sum is wrong");
}

/// How many of a region's three threads round to nearest.
int threads_rounding_to_nearest() {
  int count = 0;
#pragma omp parallel num_threads(3) reduction(+ : count)
  count += std::fegetround() == FE_TONEAREST ? 1 : 0;
  return count;
}

}  // namespace

TEST_CASE("the thread count follows OMP_NUM_THREADS and omp_set_num_threads") {
  CHECK(num_threads() == 3);
  omp_set_num_threads(5);
  CHECK(num_threads() == 5);
  omp_set_num_threads(3);
}

TEST_CASE("calls work inside the program's own region") {
  float total = 0;
#pragma omp parallel num_threads(3) reduction(+ : total)
  total += mean(ones<float>({1024, 1024})).item();
  CHECK(total == 3);
}

TEST_CASE("the program's threads keep their own rounding mode") {
  REQUIRE(threads_rounding_to_nearest() == 3);
  std::fesetround(FE_UPWARD);
  add_up();
  std::fesetround(FE_TONEAREST);
  CHECK(threads_rounding_to_nearest() == 3);
}

TEST_CASE("a child can use the library after the program's regions, and regions after the library") {
  REQUIRE(threads_rounding_to_nearest() == 3);
  CHECK(problem_in_child(add_up) == "");
  add_up();
  CHECK(problem_in_child([] {
          if (threads_rounding_to_nearest() != 3) throw std::runtime_error("a thread is missing");
        }) == "");
}

TEST_CASE("a process may fork while its OpenMP threads hold tensors") {
  const auto hold_and_fork = [] {
#pragma omp parallel num_threads(3)
    {
      thread_local const MaskedTensor<float> own = arange<float>(20'000);
    }
    if (const std::string problem = problem_in_child(add_up); !problem.empty()) throw std::runtime_error(problem);
  };
  CHECK(problem_in_child(hold_and_fork) == "");
}

TEST_CASE("a process may fork while another thread is in the library") {
  const std::jthread other([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      static_cast<void>(ones<float>({100'000}) + 1);
      release_cached_memory();
    }
  });
  for (int round = 0; round < 100; ++round) REQUIRE(problem_in_child(add_up) == "");
}

}  // namespace mt::test
