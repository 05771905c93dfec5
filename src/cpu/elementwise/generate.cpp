// Tensors whose elements follow from their positions: ramps and random numbers.
#include <algorithm>

#include "backend/elementwise_jobs.hpp"
#include "backend/random_job.hpp"
#include "core/float_mode.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/staging.hpp"

namespace mt::cpu {
namespace {

/// Writes `size` elements a piece at a time. `fill(values, first, count)` gives those of one piece as doubles.
template <class Fill>
void generate(detail::Target out, index_t size, const Fill& fill) {
  constexpr index_t piece = tile_bytes / sizeof(double);
  static_assert(piece % math::random_block == 0);
  parallel_for(math::divide_up(size, piece), size, [&](index_t begin, index_t end) {
    Writer writer(out, DType::float64, false);
    for (index_t first = begin * piece; first < end * piece; first += piece) {
      Region region(first);
      region.add_axis(std::min(piece, size - first), 1);
      fill(reinterpret_cast<double*>(writer.open(region)), first, region.size);
      writer.close(region);
    }
  });
}

}  // namespace

void CpuBackend::ramp(const detail::RampJob& job) {
  generate(job.out, job.size, [&](double* values, index_t first, index_t count) {
    for (index_t i = 0; i < count; ++i) values[i] = job.value(first + i);
  });
}

void CpuBackend::draw(const detail::RandomJob& job) {
  const detail::NearestRounding nearest;
  generate(job.out, job.size, [&](double* values, index_t first, index_t count) {
    for (index_t i = 0; i < count; i += math::random_block) {
      double last[math::random_block];
      const bool is_whole = i + math::random_block <= count;
      job.block((first + i) / math::random_block, is_whole ? values + i : last);
      if (!is_whole) std::copy_n(last, count - i, values + i);
    }
  });
}

}  // namespace mt::cpu
