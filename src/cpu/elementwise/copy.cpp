// Copies.
#include <algorithm>

#include "backend/elementwise_jobs.hpp"
#include "core/dtype.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/staging.hpp"

namespace mt::cpu {
namespace {

using detail::CopyJob;

/// From this many copies on, there are enough to go round the threads whole.
constexpr index_t many_jobs = 64;

Tiling tiling_of(const CopyJob& job) {
  return {job.loop, tile_bytes / size_of(job.input.dtype), transposed_axis(job.loop)};
}

void copy_tiles(const CopyJob& job, const Tiling& tiling, index_t begin, index_t end, bool stream) {
  Reader reader(job.input, job.input.dtype);
  Writer writer({job.out, job.input.dtype}, job.input.dtype, stream);
  for (index_t index = begin; index < end; ++index) {
    const Tile tile = tiling[index];
    writer.write(tile.region(0), reader.read(tile.region(1)));
  }
}

}  // namespace

void CpuBackend::copy(std::span<const CopyJob> jobs) {
  index_t elements = 0;
  for (const CopyJob& job : jobs) elements += job.loop.size();
  const bool stream = is_worth_streaming(elements * size_of(jobs.front().input.dtype));
  if (std::ssize(jobs) >= many_jobs) {
    return parallel_for(std::ssize(jobs), elements, [&](index_t begin, index_t end) {
      for (const CopyJob& job : jobs.subspan(begin, end - begin)) {
        const Tiling tiling = tiling_of(job);
        copy_tiles(job, tiling, 0, tiling.count(), stream);
      }
    });
  }
  for (const CopyJob& job : jobs) {
    const Tiling tiling = tiling_of(job);
    parallel_for(tiling.count(), job.loop.size(),
                 [&](index_t begin, index_t end) { copy_tiles(job, tiling, begin, end, stream); });
  }
}

}  // namespace mt::cpu
