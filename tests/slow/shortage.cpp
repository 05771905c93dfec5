// Takes the place of the program's `operator new` and `malloc`, over glibc's.
#include "slow/shortage.hpp"

#include <omp.h>

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <string>
#include <string_view>

#include "laws/driver.hpp"
#include "mt/error.hpp"
#include "simt/control.hpp"
#include "support/settings.hpp"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" void* __libc_malloc(std::size_t bytes);
extern "C" void* __libc_calloc(std::size_t count, std::size_t bytes);
extern "C" void* __libc_realloc(void* block, std::size_t bytes);
extern "C" void* __libc_memalign(std::size_t alignment, std::size_t bytes);
extern "C" void __libc_free(void* block);
// NOLINTEND(readability-identifier-naming)

namespace mt::test {
namespace {

enum class Place : std::uint8_t { nowhere, host, device };

struct Shortage {
  Place place = Place::nowhere;
  index_t allowed = 0;
  bool lasts = false;
  bool includes_malloc = false;
};

constinit Shortage shortage;
constinit std::atomic<index_t> requests = 0;
constinit std::atomic<index_t> live_blocks = 0;
constinit std::atomic<index_t> host_failures = 0;
constinit std::atomic<index_t> threaded_failures = 0;
constinit std::atomic<index_t> device_failures = 0;

bool allows(Place place) {
  if (place != shortage.place) return true;
  const index_t earlier = requests++;
  if (earlier < shortage.allowed || (earlier > shortage.allowed && !shortage.lasts)) return true;
  ++(place == Place::host ? host_failures : device_failures);
  if (omp_in_parallel() != 0) ++threaded_failures;
  return false;
}

/// Whether a new block may be had. If so it is counted.
bool grants_block() {
  if (simt::is_in_runtime) return true;
  if (!allows(Place::host)) return false;
  ++live_blocks;
  return true;
}

void* take(std::size_t bytes, std::size_t alignment) {
  void* block = grants_block() ? __libc_memalign(alignment, bytes) : nullptr;
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void give_back(void* block, bool was_counted) {
  if (block != nullptr && was_counted && !simt::is_in_runtime) --live_blocks;
  __libc_free(block);
}

bool attempt_during(const Shortage& wanted, const std::function<void()>& call) {
  struct Scope {
    ~Scope() { shortage = {}; }
  };
  const Scope scope;
  requests = 0;
  shortage = wanted;
  try {
    call();
    return true;
  } catch (const std::bad_alloc&) {
    if (wanted.place != Place::host || requests <= wanted.allowed) throw;
  } catch (const DeviceError& error) {
    if (wanted.place != Place::device || !std::string_view(error.what()).starts_with("mt::")) throw;
    if (std::string_view(error.what()).find("out of memory") == std::string_view::npos) throw;
  }
  return false;
}

/// With the caches empty, so that every block is asked for.
index_t holdings() {
  // OpenMP starts and ends threads as the size of a team changes, and each holds scratch memory while it lives.
  omp_pause_resource_all(omp_pause_soft);
  release_cached_memory();
  return live_blocks + static_cast<index_t>(memory_use(device()).live);
}

void run_through(Shortage wanted, const std::function<void(const Attempt&)>& scenario) {
  for (bool is_reached = true; is_reached; ++wanted.allowed) {
    const index_t before = holdings();
    try {
      scenario([&](const std::function<void()>& call) { return attempt_during(wanted, call); });
      const index_t after = holdings();
      require_that(after == before, "memory leaked");
    } catch (const std::exception& error) {
      require_no(error.what(), std::string(wanted.place == Place::host ? "host" : "device") + " allocation " +
                                   std::to_string(wanted.allowed + 1) + (wanted.lasts ? " and on" : "") + " failing");
    }
    is_reached = requests > wanted.allowed;
  }
}

}  // namespace

void fail_each_allocation(const std::function<void(const Attempt&)>& scenario, Allocations which) {
  simt::allows_allocation = [] { return allows(Place::device); };
  // With no TZ, each of miniz's calls of mktime frees a string of glibc's and allocates it again.
  ::setenv("TZ", "UTC0", 1);
  // What is made on first use and kept is no leak.
  scenario([](const std::function<void()>& call) { return attempt_during({}, call); });
  if (which == Allocations::of_device_only) return run_through({Place::device, 0, true}, scenario);
  for (const bool lasts : {false, true}) {
    run_through({Place::host, 0, lasts, which == Allocations::of_new_and_malloc}, scenario);
    if (device().is_cuda()) run_through({Place::device, 0, lasts}, scenario);
  }
}

Failures failures() { return {host_failures, threaded_failures, device_failures}; }

}  // namespace mt::test

// The library's other forms of `new` and `delete` call these.
void* operator new(std::size_t bytes) { return mt::test::take(bytes, alignof(std::max_align_t)); }
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return mt::test::take(bytes, static_cast<std::size_t>(alignment));
}
void operator delete(void* block) noexcept { mt::test::give_back(block, true); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { mt::test::give_back(block, true); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { mt::test::give_back(block, true); }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" void* malloc(std::size_t bytes) noexcept {
  return !mt::test::shortage.includes_malloc || mt::test::grants_block() ? __libc_malloc(bytes) : nullptr;
}

extern "C" void* calloc(std::size_t count, std::size_t bytes) noexcept {
  return !mt::test::shortage.includes_malloc || mt::test::grants_block() ? __libc_calloc(count, bytes) : nullptr;
}

extern "C" void* realloc(void* block, std::size_t bytes) noexcept {
  if (block == nullptr) return malloc(bytes);
  const bool is_allowed = !mt::test::shortage.includes_malloc || mt::test::allows(mt::test::Place::host);
  return is_allowed ? __libc_realloc(block, bytes) : nullptr;
}

extern "C" void free(void* block) noexcept { mt::test::give_back(block, mt::test::shortage.includes_malloc); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
