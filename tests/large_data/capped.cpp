// A file summarised by a process that may not allocate a quarter of its size. Limits bind a whole process, so this is a
// program of its own.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include <fstream>
#include <new>
#include <vector>

#include "../../docs/examples/chunks.hpp"
#include "io/bytes.hpp"
#include "large_data/limit.hpp"
#include "mt/memory_map.hpp"

namespace mt::test {
namespace {

constexpr index_t frames = 4096;
constexpr index_t cells = 16384;
constexpr rlim_t cap = frames * cells * sizeof(float) / 4;

/// Cell `c` of frame `f` is `c + f`, and every odd frame of an odd cell is a fill value.
void write_frames(const std::filesystem::path& path) {
  std::ofstream file(path, std::ios::binary);
  file << file_bytes::npy("<f4", "(4096, 16384)", "");
  std::vector<float> values(cells);
  for (index_t f = 0; f < frames; ++f) {
    for (index_t c = 0; c < cells; ++c) values[c] = (f & c & 1) != 0 ? -999 : static_cast<float>(c + f);
    file.write(reinterpret_cast<const char*>(values.data()), cells * sizeof(float));
  }
  REQUIRE(file.flush().good());
}

/// Each cell holds an arithmetic progression.
void check_results(const Accumulator<float>& found) {
  const auto first = arange<double>(cells);
  const auto step = 1 + remainder(first, 2);
  const auto count = frames / step;
  const auto last = first + (count - 1) * step;
  CHECK(identical(found.count(), cast<index_t>(count)));
  CHECK(identical(found.amin(), cast<float>(first)));
  CHECK(identical(found.amax(), cast<float>(last)));
  CHECK(identical(found.sum(), cast<float>((first + last) / 2 * count)));
  CHECK(identical(found.mean(), cast<float>((first + last) / 2)));
  CHECK(allclose(found.var(), step * step * (count * count - 1) / 12, 1e-7));
}

}  // namespace

TEST_CASE("a file is summarised under a cap on memory of a quarter of its size") {
  set_num_threads(2);  // each thread's stack counts as data
  const file_bytes::Folder folder;
  const std::filesystem::path path = folder / "frames.npy";
  write_frames(path);
  const Limit limit(RLIMIT_DATA, cap);
  CHECK_THROWS_AS(std::ignore = load<float>(path), std::bad_alloc);

  // Pages that have been read stay resident until the kernel wants them back, or their mapping ends.
  Accumulator<float> in_parts(0);
  for (index_t first = 0; first < frames; first += 256) {
    in_parts.merge(summarise(slice(memory_map<float>(path), {range(first, first + 256)})));
  }
  check_results(in_parts);
  MESSAGE("peak resident size: ", status_bytes("VmHWM:") >> 20U, " MiB");
  CHECK(status_bytes("VmHWM:") < cap);

  check_results(summarise(memory_map<float>(path)));

  const Limit addresses(RLIMIT_AS, status_bytes("VmSize:") + cap);
  const std::string refusal = file_bytes::io_error_of(path, [&] { std::ignore = memory_map<float>(path); });
  CHECK(file_bytes::mentions(refusal, "cannot be mapped"));
}

TEST_CASE("an add or a merge that runs out of memory, at whatever step, changes nothing") {
  return_freed_blocks();
  const auto chunk = reshape(arange<double>(1 << 18), {1, -1});
  Accumulator<double> x(0);
  x.add(chunk);
  index_t chunks = 1;
  for (const bool merges : {false, true}) {
    const Accumulator<double> copy = x;  // a sole owner would take this chunk with no memory at all
    int failures = 0;
    for (rlim_t room = 1U << 20U;; room += 2U << 20U, ++failures) {
      release_cached_memory();
      try {
        const Limit limit(RLIMIT_DATA, status_bytes("VmData:") + room);
        merges ? x.merge(x) : x.add(chunk);
        break;
      } catch (const std::bad_alloc&) {
        REQUIRE(identical(x.sum({.keepdims = true}), chunk * chunks));
        REQUIRE(all(x.count() == chunks).item());
      }
    }
    CHECK(failures > 0);
    chunks *= 2;
    CHECK(identical(x.sum({.keepdims = true}), chunk * chunks));
  }
}

}  // namespace mt::test
