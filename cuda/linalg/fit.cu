// Least-squares fits. A thread makes the triangle (see `math/least_squares.hpp`) of one *part* of a line: part `p` of
// `parts` has rows `p`, `p + parts` and so on. Further launches merge parts in the same way, until a line has only one,
// which its thread solves. Lines have several parts only if they are too few to fill the device.
//
// A model may have any number of columns, so triangles and blocks lie in global memory. The words of neighbouring
// threads alternate there, which makes their accesses coalesce.
#include "backend/fit_job.hpp"
#include "cuda/runtime/typed.cuh"

namespace mt::cuda {
namespace {

using detail::FitJob;
using math::Spaced;
using Triangle = math::Triangle<double, Spaced>;

constexpr index_t block_rows = 2 * math::row_group;

/// With more threads than this, their triangles and blocks would not stay in the caches.
constexpr index_t most_workers = 1 << 16;

/// The parts that a thread merges, and the least rows in a part for each column of the model.
constexpr index_t merged_at_once = 16;

struct FitTask {
  math::Model model;
  Indexer<FitJob::operands> lines;
  index_t length;
  index_t data_step;
  index_t mask_step;
  index_t out_step;
  Source data;
  Source mask;
  const double* design;
  Source lowest;
  Source highest;
  Target out;
  bool* is_determined;

  bool has_dense_lines;
  index_t parts = 1;        ///< of a line, which this launch makes
  double* made = nullptr;   ///< their triangles; null if there is one, to be solved
  index_t given_parts = 0;  ///< from the launch before, if there was one
  double* given = nullptr;
  index_t workers = 0;     ///< the threads that take part
  double* room = nullptr;  ///< for each of them a block, and a triangle if none is `made`

  /// Neighbouring threads read neighbouring elements.
  [[nodiscard]] MT_DEVICE index_t number(index_t line, index_t part, index_t count) const {
    return has_dense_lines ? line * count + part : part * lines.size + line;
  }
};

MT_DEVICE void add_rows(const FitTask& task, const Triangle& triangle, Spaced block, Offsets<FitJob::operands> starts,
                        index_t part, math::Range<double> range) {
  const index_t columns = task.model.columns;
  const double per_unit = 1 / range.unit;
  for (index_t position = part; position < task.length;) {
    double used = 0;
#pragma unroll 1
    for (index_t row = 0; row < block_rows; ++row, position += task.parts) {
      const bool is_used = position < task.length &&
                           read_one<bool, Among<>>(task.mask, starts[FitJob::mask_operand] + position * task.mask_step);
      used += is_used ? 1 : 0;
      block[columns * block_rows + row] =
          is_used ? read_one<double>(task.data, starts[FitJob::data_operand] + position * task.data_step) : 0;
      const auto design = [&](index_t column) { return is_used ? task.design[column * task.length + position] : 0; };
      if (task.model.is_polynomial) {
        math::fill_powers<double>(block, block_rows, row, columns, is_used, design(0), range.centre, per_unit);
      } else {
        for (index_t column = 0; column < columns; ++column) block[column * block_rows + row] = design(column);
      }
    }
    if (used > 0) triangle.add(block, block_rows, used);
  }
}

MT_KERNEL_IN(1) fit_parts(MT_PARAMETER(FitTask) task) {
  const index_t triangles = task.lines.size * task.parts;
  const index_t block_words = task.model.block_words(block_rows);
  // The grid may have fewer threads than there are workers.
  const index_t stride = task.workers < thread_count() ? task.workers : thread_count();
  if (thread_index() >= stride) return;
  const Spaced block{task.room + thread_index(), task.workers};
  for (index_t i = thread_index(); i < triangles; i += stride) {
    const index_t line = task.has_dense_lines ? i / task.parts : i % task.lines.size;
    const index_t part = task.has_dense_lines ? i % task.parts : i / task.lines.size;
    const Offsets<FitJob::operands> starts = task.lines[line];
    const auto extreme = [&](const Source& source) {
      return read_one<double, Among<>>(source, starts[FitJob::line_operand]);
    };
    const auto range = math::Range<double>::of(extreme(task.lowest), extreme(task.highest));
    const Triangle triangle(task.model, task.parts > 1 ? Spaced{task.made + i, triangles} : block + block_words);
    triangle.clear();
    if (task.given_parts == 0) add_rows(task, triangle, block, starts, part, range);
    for (index_t other = part; other < task.given_parts; other += task.parts) {
      const Spaced words{task.given + task.number(line, other, task.given_parts), task.lines.size * task.given_parts};
      triangle.merge(Triangle(task.model, words), block);
    }
    if (task.parts > 1) continue;
    task.is_determined[starts[FitJob::line_operand]] = triangle.solve(block, range);
    for (index_t j = 0; j < task.model.columns; ++j) {
      write_one(task.out, starts[FitJob::out_operand] + j * task.out_step, block[j]);
    }
  }
}

}  // namespace

void CudaBackend::fit(const FitJob& job) {
  FitTask task{.model = job.model,
               .lines = Indexer<FitJob::operands>(job.lines),
               .length = job.length,
               .data_step = job.data_step,
               .mask_step = job.mask_step,
               .out_step = job.out_step,
               .data = job.data,
               .mask = job.mask,
               .design = job.design,
               .lowest = job.lowest,
               .highest = job.highest,
               .out = job.out,
               .is_determined = reinterpret_cast<bool*>(job.is_determined.pointer),
               .has_dense_lines = job.has_dense_lines()};
  const index_t lines = job.lines.size();
  const index_t triangle_words = job.model.triangle_words();
  task.parts = std::max<index_t>(std::min(most_workers / lines, job.length / (merged_at_once * job.model.columns)), 1);
  detail::Memory given;
  do {
    const index_t words = job.model.block_words(block_rows) + (task.parts > 1 ? 0 : triangle_words);
    // Their room is at most two words for each element that is read.
    task.workers = std::clamp<index_t>(2 * lines * job.length / words, 1, std::min(lines * task.parts, most_workers));
    const detail::Memory room = scratch<double>(task.workers * words);
    const detail::Memory made =
        task.parts > 1 ? scratch<double>(lines * task.parts * triangle_words) : detail::Memory{};
    task.room = reinterpret_cast<double*>(room.pointer);
    task.made = reinterpret_cast<double*>(made.pointer);
    launch(*this, fit_parts, task.workers, task);
    given = made;
    task.given = task.made;
    task.given_parts = task.parts;
    task.parts = divide_up(task.parts, merged_at_once);
  } while (task.given_parts > 1);
}

}  // namespace mt::cuda
