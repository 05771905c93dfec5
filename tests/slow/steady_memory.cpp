// A long-running program does not grow.
#include <malloc.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "support/random.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

index_t resident_bytes() {
  index_t all_pages = 0;
  index_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
  return resident_pages * ::sysconf(_SC_PAGESIZE);
}

/// What malloc has given out. Resident memory varies by megabytes with its arenas, and would hide a small leak.
index_t held_bytes() {
  release_cached_memory();
  const struct mallinfo2 use = ::mallinfo2();
  return static_cast<index_t>(use.uordblks + use.hblkhd);
}

/// A little of each family, and an error. Returns whether the answers are right.
bool work_on(index_t rows, index_t columns) {
  auto x = keep_where(ones<float>({rows, columns}), arange<int>(columns) > 0);
  x += cumsum(x, 0) - cummax(cumsum(x, 0), 0);
  x.set({0, 0}, na);
  const auto image = unsqueeze(sort(x), 0);
  const auto folded = fold(unfold(image, {.kernel = {2, 2}}), {rows, columns}, {.kernel = {2, 2}}, FoldMode::mean);
  const auto totals = matmul(stack({x, x}), ones<float>({columns}));
  try {
    static_cast<void>(x + ones<float>({columns + 1}));
  } catch (const ShapeError&) {
    return median(folded).item() == 1 && amin(totals).item() == static_cast<float>(columns - 1) &&
           compressed(softmax(x, -1)).size() == rows * (columns - 1);
  }
  return false;
}

}  // namespace

TEST_SUITE("steady memory") {
  TEST_CASE("a long loop over changing sizes, on threads that come and go, holds no more at its end") {
    Random random(seed());
    index_t wrong = 0;
    const auto run_rounds = [&](int rounds) {
      for (int round = 0; round < rounds; ++round) {
        std::jthread([&] {
          for (int i = 0; i < 500; ++i) wrong += work_on(random.between(2, 12), random.between(2, 12)) ? 0 : 1;
          wrong += work_on(random.between(100, 400), random.between(100, 400)) ? 0 : 1;
        }).join();
      }
    };
    run_rounds(100);
    const index_t early = resident_bytes();
    const index_t held_early = held_bytes();
    run_rounds(400);
    const index_t late = resident_bytes();
    const index_t growth = held_bytes() - held_early;
    MESSAGE("resident KiB: ", early / 1024, ", then ", late / 1024, "; the bytes in use grew by ", growth);
    CHECK(wrong == 0);
    CHECK(late < 2 * early);
    // The last threads may not have ended yet. The smallest leak, 32 bytes in each pass, would come to 6 MB.
    CHECK(growth < index_t{64} << 10);
  }
}

}  // namespace mt::test
