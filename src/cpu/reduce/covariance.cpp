// The driver of covariance. The variables are cut into *panels* of consecutive ones, and a task computes the block of
// the matrix that belongs to one pair of panels. Where those pairs are few, the observations are also cut into chunks,
// whose states are merged in order. Neither cut depends on the number of threads.
#include <algorithm>
#include <atomic>
#include <cstring>

#include "backend/covariance_job.hpp"
#include "core/dtype.hpp"
#include "cpu/reduce/covariance_kernels.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/staging.hpp"

namespace mt::cpu {
namespace {

using detail::CovarianceJob;
using math::Comoments;
using math::divide_up;

/// Variables in a panel: enough for packing to be a small part of the work, while a packed panel stays in the
/// second-level cache.
constexpr index_t panel_variables = 32;

/// The fewest tiles in a chunk. The states that a chunk leaves to be merged are then small beside its input.
constexpr index_t shortest_chunk = 16;

struct Plan {
  explicit Plan(const CovarianceJob& job)
      : compute(math::is_long_integer(job.data.source.dtype) ? job.data.source.dtype : compute_type(job.out.dtype)),
        kernel(kernels::find_covariance(compute)),
        side(std::min(job.variables, panel_variables)),
        blocks(math::upper_cells(divide_up(job.variables, side))),
        tile(std::min(job.observations, packed_bytes / size_of(compute))),
        panel_bytes(side * kernel.room(tile)) {
    const index_t tiles = divide_up(job.observations, tile);
    chunk = tile * divide_up(tiles, std::max<index_t>(std::min(wanted_tasks / blocks, tiles / shortest_chunk), 1));
    chunks = divide_up(job.observations, chunk);
  }

  DType compute;
  CovarianceKernels kernel;
  index_t side;    ///< variables in a whole panel
  index_t blocks;  ///< pairs of panels
  index_t tile;    ///< observations in a tile
  index_t panel_bytes;
  index_t chunk = 0;  ///< observations in a chunk
  index_t chunks = 0;
};

/// Consecutive variables, or observations.
struct Span {
  index_t first;
  index_t size;
};

/// The variables of the two panels that make up one block of the matrix, on or above the diagonal.
struct Spans {
  Spans(const CovarianceJob& job, const Plan& plan, index_t block) {
    const math::UpperCell cell = math::upper_cell(block);
    rows = {cell.row * plan.side, plan.side};
    columns = {cell.column * plan.side, std::min(plan.side, job.variables - cell.column * plan.side)};
    if (is_diagonal()) rows = columns;
  }

  [[nodiscard]] bool is_diagonal() const { return rows.first == columns.first; }

  Span rows{};
  Span columns{};
};

class CovarianceWorker {
 public:
  /// `room` holds two packed panels, or one if the job has only one.
  CovarianceWorker(const CovarianceJob& job, const Plan& plan, std::byte* room)
      : job_(job),
        plan_(plan),
        room_(room),
        data_(job.data.source, plan.compute),
        mask_(job.mask.source, DType::boolean) {}

  void aggregate(Comoments* states, const Spans& spans, index_t chunk) {
    std::memset(states, 0, plan_.side * plan_.side * sizeof(Comoments));
    const index_t end = std::min((chunk + 1) * plan_.chunk, job_.observations);
    for (index_t first = chunk * plan_.chunk; first < end; first += plan_.tile) {
      const Span observations{first, std::min(plan_.tile, end - first)};
      const Panel rows = pack(room_, spans.rows, observations);
      const Panel columns = spans.is_diagonal() ? rows : pack(room_ + plan_.panel_bytes, spans.columns, observations);
      plan_.kernel.add_pairs(states, rows, columns, observations.size);
    }
  }

 private:
  Panel pack(std::byte* room, Span variables, Span observations) {
    const index_t step = plan_.kernel.room(observations.size);
    for (index_t i = 0; i < variables.size; ++i) {
      const auto line = [&](Reader& reader, const detail::TableSource& plane) {
        return reader.read_line(
            (variables.first + i) * plane.variable_stride + observations.first * plane.observation_stride,
            observations.size, plane.observation_stride);
      };
      plan_.kernel.pack(room + i * step, line(data_, job_.data), reinterpret_cast<const bool*>(line(mask_, job_.mask)),
                        observations.size);
    }
    return {room, variables.size};
  }

  const CovarianceJob& job_;
  const Plan& plan_;
  std::byte* room_;
  Reader data_;
  Reader mask_;
};

/// Writes each result on both sides of the diagonal.
void finish(const CovarianceJob& job, const Comoments* states, const Spans& spans) {
  double results[panel_variables * panel_variables];
  bool specified[panel_variables * panel_variables];
  const index_t width = spans.columns.size;
  for (index_t row = 0; row < spans.rows.size; ++row) {
    for (index_t column = 0; column < width; ++column) {
      const index_t i = row * width + column;
      const Comoments& state = states[spans.is_diagonal() && column < row ? column * width + row : i];
      specified[i] = static_cast<double>(state.count) > job.ddof;
      results[i] = specified[i] ? state.result(job.correlates, job.ddof, spans.is_diagonal() && row == column) : 0;
    }
  }
  const auto write = [&](detail::Target target, DType from, const void* dense) {
    Writer writer(target, from, false);
    const auto write_with = [&](index_t row_stride, index_t column_stride) {
      Region region(spans.rows.first * row_stride + spans.columns.first * column_stride);
      writer.write(region.add_axis(spans.rows.size, row_stride).add_axis(width, column_stride),
                   static_cast<const std::byte*>(dense));
    };
    write_with(job.variables, 1);
    if (!spans.is_diagonal()) write_with(1, job.variables);
  };
  write(job.out, DType::float64, results);
  if (job.out_mask == nullptr) return;
  write({reinterpret_cast<std::byte*>(job.out_mask), DType::boolean}, DType::boolean, specified);
}

}  // namespace

void CpuBackend::covariance(const CovarianceJob& job) {
  const Plan plan(job);
  const index_t tasks = plan.blocks * plan.chunks;
  const index_t pairs = plan.side * plan.side;

  // Packed panels are too large for a stack, so each worker has room of its own, and takes tasks while there are any.
  const index_t workers = std::min<index_t>(thread_limit(), tasks);
  const index_t worker_bytes = plan.panel_bytes * (plan.blocks == 1 ? 1 : 2);
  const detail::Memory room = allocate_bytes(job.call, allocator(), workers * worker_bytes);
  const detail::Memory partial =
      allocate_bytes(job.call, allocator(), (plan.chunks == 1 ? workers : tasks) * pairs * sizeof(Comoments));
  const auto states_of = [&](index_t slot) { return reinterpret_cast<Comoments*>(partial.pointer) + slot * pairs; };

  std::atomic<index_t> next_task = 0;
  const index_t elements = job.variables * std::max(job.observations, job.variables);
  parallel_for(workers, elements, [&](index_t slot, index_t /*end*/) {
    CovarianceWorker worker(job, plan, room.pointer + slot * worker_bytes);
    for (index_t task = next_task++; task < tasks; task = next_task++) {
      const Spans spans(job, plan, task % plan.blocks);
      Comoments* states = states_of(plan.chunks == 1 ? slot : task);
      worker.aggregate(states, spans, task / plan.blocks);
      if (plan.chunks == 1) finish(job, states, spans);
    }
  });
  if (plan.chunks == 1) return;

  for (index_t block = 0; block < plan.blocks; ++block) {
    for (index_t task = block + plan.blocks; task < tasks; task += plan.blocks) {
      for (index_t pair = 0; pair < pairs; ++pair) states_of(block)[pair].merge(states_of(task)[pair]);
    }
    finish(job, states_of(block), Spans(job, plan, block));
  }
}

}  // namespace mt::cpu
