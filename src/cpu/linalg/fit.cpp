// The driver of least-squares fits. A tile is a set of lines, each of which has a lane. If the lines are too few to
// fill the lanes, a tile is one line, and each lane takes some of its rows.
//
// Where tiles are too few for the threads, the lines are also cut into chunks. The triangles of a line's lanes and
// chunks are merged in order, so no result depends on the number of threads.
#include <algorithm>

#include "backend/fit_job.hpp"
#include "cpu/linalg/fit_kernels.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/staging.hpp"

namespace mt::cpu {
namespace {

using detail::FitJob;
using math::divide_up;

/// The rows that a lane takes at once. They share a root and two divisions for each column, which nothing can overlap.
constexpr index_t block_rows = 64;

/// With `block_rows`, this fills a tile with doubles.
constexpr index_t widest_tile = tile_bytes / sizeof(double) / block_rows;

/// Fewer lines than this are taken one at a time.
constexpr index_t fewest_side_by_side = 4;

/// Lines are only cut if there are fewer tiles than this.
constexpr index_t enough_tiles = 8;

/// Merging a triangle is as much work as adding its rows, but without SIMD. So each must stand for this many times
/// more.
constexpr index_t rows_to_merge = 8;

struct Plan {
  FitKernels kernel;
  bool is_one_line;
  index_t lines;           ///< in a tile, at most
  index_t stretch;         ///< positions along the lines in a block, at most
  index_t batches;         ///< of triangles, for a tile
  index_t triangle_bytes;  ///< for a batch

  [[nodiscard]] index_t tile_state_bytes() const { return batches * triangle_bytes; }
};

Plan make_plan(const FitJob& job) {
  const FitKernels kernel = kernels::find_fit();
  const bool is_one_line =
      job.lines.size() < fewest_side_by_side && job.length >= rows_to_merge * kernel.lanes * job.model.columns;
  const index_t triangle_bytes = job.model.triangle_words() * kernel.lanes * index_t{sizeof(double)};
  // A tile's triangles should stay in the second-level cache.
  const index_t most_batches = std::max<index_t>(8 * tile_bytes / triangle_bytes, 1);
  const index_t lines = is_one_line ? 1 : std::min({widest_tile, most_batches * kernel.lanes, job.lines.size()});
  return {.kernel = kernel,
          .is_one_line = is_one_line,
          .lines = lines,
          .stretch = is_one_line ? block_rows * kernel.lanes : block_rows,
          .batches = divide_up(lines, kernel.lanes),
          .triangle_bytes = triangle_bytes};
}

/// One thread's readers and writers, with which it fits any tiles of a job.
class FitWorker {
 public:
  FitWorker(const FitJob& job, const Plan& plan)
      : job_(job),
        plan_(plan),
        data_(job.data, DType::float64),
        mask_(job.mask, DType::boolean),
        lowest_(job.lowest, DType::float64),
        highest_(job.highest, DType::float64),
        out_(job.out, DType::float64, false),
        is_determined_(job.is_determined, DType::boolean, false),
        room_(job.model.block_words(round_up(std::min(block_rows, job.length), math::row_group)) * plan.kernel.lanes *
              index_t{sizeof(double)}),
        coefficients_(job.model.columns * widest_tile * index_t{sizeof(double)}) {}

  /// Makes the triangles of a tile's lines from their positions `begin` to `end`.
  void add(std::byte* triangles, const Tile& lines, index_t begin, index_t end) {
    plan_.kernel.clear(triangles, job_.model, plan_.batches);
    FitBlock block = block_for(lines);
    const Region data_lines = lines.region(FitJob::data_operand);
    const Region mask_lines = lines.region(FitJob::mask_operand);
    for (index_t first = begin; first < end; first += plan_.stretch) {
      const index_t size = std::min(plan_.stretch, end - first);
      const auto read = [&](Reader& reader, const Region& across, index_t step) {
        Region along(first * step);
        along.add_axis(size, step);
        return plan_.is_one_line ? reader.read_rows(across, along) : reader.read_rows(along, across);
      };
      block.input = block_of(read(data_, data_lines, job_.data_step), read(mask_, mask_lines, job_.mask_step),
                             plan_.is_one_line ? 1 : size, plan_.is_one_line ? size : lines.size);
      block.design = job_.design + first;
      plan_.kernel.add(triangles, block, room_.bytes());
    }
  }

  /// Merges the triangles of a tile's chunks, which follow each other, into those of the first.
  void merge(std::byte* triangles, const Tile& lines, index_t chunks) {
    const index_t lanes = plan_.kernel.lanes;
    const auto triangle = [&](index_t chunk, index_t lane) {
      std::byte* batch = triangles + chunk * plan_.tile_state_bytes() + lane / lanes * plan_.triangle_bytes;
      return math::Triangle<double, math::Spaced>(job_.model, {reinterpret_cast<double*>(batch) + lane % lanes, lanes});
    };
    for (index_t chunk = 0; chunk < chunks; ++chunk) {
      for (index_t lane = 0; lane < (plan_.is_one_line ? lanes : lines.size); ++lane) {
        const index_t line = plan_.is_one_line ? 0 : lane;
        if (chunk == 0 && lane == line) continue;
        triangle(0, line).merge(triangle(chunk, lane), {reinterpret_cast<double*>(room_.bytes()), 1});
        // The lane will be solved with the rest of its batch, and must not overflow then.
        if (chunk == 0) triangle(chunk, lane).clear();
      }
    }
  }

  void solve(std::byte* triangles, const Tile& lines) {
    auto* coefficients = reinterpret_cast<double*>(coefficients_.bytes());
    bool is_determined[widest_tile];
    plan_.kernel.solve(triangles, block_for(lines), room_.bytes(), coefficients, widest_tile, is_determined);
    Region out = lines.region(FitJob::out_operand);
    for (index_t j = 0; j < job_.model.columns; ++j, out.offset += job_.out_step) {
      out_.write(out, reinterpret_cast<const std::byte*>(coefficients + j * widest_tile));
    }
    is_determined_.write(lines.region(FitJob::line_operand), reinterpret_cast<const std::byte*>(is_determined));
  }

 private:
  FitBlock block_for(const Tile& lines) {
    const Region region = lines.region(FitJob::line_operand);
    const auto read = [&](Reader& reader) {
      return reinterpret_cast<const double*>(job_.model.is_polynomial ? reader.read(region) : zero_tile);
    };
    return {.model = job_.model,
            .input = block_of({}, {}, 0, lines.size),
            .is_one_line = plan_.is_one_line,
            .design = nullptr,
            .design_step = job_.length,
            .lowest = read(lowest_),
            .highest = read(highest_)};
  }

  const FitJob& job_;
  const Plan& plan_;
  Reader data_;
  Reader mask_;
  Reader lowest_;
  Reader highest_;
  Writer out_;
  Writer is_determined_;
  Scratch room_;
  Scratch coefficients_;
};

}  // namespace

void CpuBackend::fit(const FitJob& job) {
  const Plan plan = make_plan(job);
  const Tiling tiles(job.lines, plan.lines);
  const index_t work = job.lines.size() * job.length * std::min(job.model.columns, index_t{16});
  const index_t possible = std::min(possible_chunks(job.length, tiles.full_size()),
                                    job.length / (rows_to_merge * plan.kernel.lanes * job.model.columns));
  const index_t wanted =
      tiles.count() >= enough_tiles ? 1 : std::clamp<index_t>(possible, 1, wanted_tasks / tiles.count());
  const index_t chunk_length = round_up(divide_up(job.length, wanted), plan.stretch);
  const index_t chunks = divide_up(job.length, chunk_length);

  detail::Memory parts;
  if (chunks > 1) {
    parts = allocate_bytes(job.call, detail::host_allocator(), tiles.count() * chunks * plan.tile_state_bytes());
    parallel_for(tiles.count() * chunks, work, [&](index_t begin, index_t end) {
      FitWorker worker(job, plan);
      for (index_t task = begin; task < end; ++task) {
        const index_t first = task % chunks * chunk_length;
        worker.add(parts.pointer + task * plan.tile_state_bytes(), tiles[task / chunks], first,
                   std::min(first + chunk_length, job.length));
      }
    });
  }
  parallel_for(tiles.count(), work, [&](index_t begin, index_t end) {
    FitWorker worker(job, plan);
    Scratch own(plan.tile_state_bytes());
    for (index_t index = begin; index < end; ++index) {
      const Tile lines = tiles[index];
      std::byte* triangles = chunks > 1 ? parts.pointer + index * chunks * plan.tile_state_bytes() : own.bytes();
      if (chunks == 1) worker.add(triangles, lines, 0, job.length);
      if (chunks > 1 || plan.is_one_line) worker.merge(triangles, lines, chunks);
      worker.solve(triangles, lines);
    }
  });
}

}  // namespace mt::cpu
