// A reduction of planes in memory.
#include <optional>

#include "backend/reduce_jobs.hpp"
#include "core/float_mode.hpp"
#include "cpu/reduce/attempt.hpp"
#include "cpu/reduce/reduce_driver.hpp"

namespace mt::cpu {
namespace {

using detail::ReduceJob;

/// The `Feed` of `reduce_driver.hpp` that reads its blocks.
class PlaneFeed {
 public:
  PlaneFeed(const ReduceJob& job, const ReducePass& pass)
      : job_(job), plan_(pass.plan), data_(job.data, pass.outputs[0].kernel.input), mask_(job.mask, DType::boolean) {
    const ReduceKernels& kernel = pass.outputs[0].kernel;
    if (kernel.has_second) second_.emplace(job.second, kernel.second_input);
    if (job.second_mask.pointer != nullptr) second_mask_.emplace(job.second_mask, DType::boolean);
  }

  /// The data of a block that is all gaps is not read.
  void read(const Tile& rows, const Tile& columns) {
    const index_t height = plan_.interleaved == 1 ? rows.size : 1;
    const index_t width = plan_.interleaved == 1 ? columns.size : rows.size * columns.size;
    Reader::Rows mask{};
    Coverage covered = job_.mask.constant != 0 ? Coverage::all : Coverage::none;
    if (job_.mask.pointer != nullptr) {
      mask = read_plane(mask_, ReduceJob::mask_operand, rows, columns);
      if (second_mask_) {
        join(mask, read_plane(*second_mask_, ReduceJob::second_mask_operand, rows, columns), height, width);
      }
      covered = coverage_of(mask, height, width);
    }
    is_all_gaps_ = covered == Coverage::none;
    if (is_all_gaps_) return;
    if (covered == Coverage::all) mask.pointer = nullptr;
    block_ = block_of(read_plane(data_, ReduceJob::data_operand, rows, columns), mask, height, width);
    block_.power = job_.power;
    if (second_) {
      const auto second = read_plane(*second_, ReduceJob::second_operand, rows, columns);
      block_.second = second.pointer;
      block_.second_step = second.step;
      block_.next_second = second.next;
    }
  }

  [[nodiscard]] const Block* block(int /*reduction*/) const { return is_all_gaps_ ? nullptr : &block_; }

 private:
  Reader::Rows read_plane(Reader& reader, int operand, const Tile& rows, const Tile& columns) const {
    if (plan_.interleaved == 1) return reader.read_rows(rows.region(operand), columns.region(operand));
    return reader.read_rows(Region(), rows.region(operand).around(columns.region(operand)));
  }

  /// Leaves `mask` true where the second input is specified too.
  void join(Reader::Rows& mask, const Reader::Rows& other, index_t rows, index_t size) {
    for (index_t row = 0; row < rows; ++row) {
      const std::byte* const first = mask.pointer + row * mask.step;
      const std::byte* const second = other.pointer + row * other.step;
      std::byte* const both = joined_.bytes() + row * size;
#pragma omp simd
      for (index_t i = 0; i < size; ++i) both[i] = first[i] & second[i];
    }
    mask = {joined_.bytes(), size, mask.next};
  }

  const ReduceJob& job_;
  const ReducePlan& plan_;
  Block block_{};
  bool is_all_gaps_ = false;
  Reader data_;
  Reader mask_;
  std::optional<Reader> second_;
  std::optional<Reader> second_mask_;
  TileBuffer joined_;
};

/// For a job that is given states: merges them into others, or turns them into results.
void pass_on_states(const ReduceJob& job, const ReduceKernels& kernel) {
  const Tiling tiles(job.kept, most_outputs);
  parallel_for(tiles.count(), job.kept.size(), [&](index_t begin, index_t end) {
    for (index_t index = begin; index < end; ++index) {
      const Region region = tiles[index].region(ReduceJob::out_operand);
      const std::byte* const given = job.given + region.offset * kernel.state_bytes;
      if (job.states != nullptr) {
        kernel.merge(job.states + region.offset * kernel.state_bytes, given, region.size);
        continue;
      }
      Writer writer(job.out, kernel.result, false);
      kernel.finish(writer.open(region), job.out_mask + region.offset, given, region.size, job.min_count, job.ddof);
      writer.close(region);
    }
  });
}

void reduce_with(const ReduceJob& job, Attempt& attempt) {
  const ReduceOutput output{.kernel = find_kernels(job.reduction, job.dtype, job.min_count, attempt.care),
                            .out = job.out,
                            .out_mask = job.out_mask,
                            .operand = ReduceJob::out_operand,
                            .min_count = job.min_count,
                            .ddof = job.ddof,
                            .states = job.states};
  if (job.given != nullptr) return pass_on_states(job, output.kernel);
  run_reductions<PlaneFeed>(job, {.call = job.call,
                                  .kept = job.kept,
                                  .reduced = job.reduced,
                                  .plan = plan_reduction(job, output.kernel),
                                  .outputs = {&output, 1},
                                  .attempt = attempt});
}

}  // namespace

void CpuBackend::reduce(const ReduceJob& job) {
  using enum detail::Reduction;
  const detail::NearestRounding nearest(job.reduction == logsumexp || job.reduction == positive_norm ||
                                        job.reduction == negative_norm);
  const auto run = [&](Attempt& attempt) { reduce_with(job, attempt); };
  if (job.states == nullptr && job.given == nullptr) return run_in_range(risks_of(job.reduction, job.dtype), run);
  // States that outlive the job may be merged with any others, and cannot be added to twice.
  Attempt careful{Care::careful, 0};
  run(careful);
}

}  // namespace mt::cpu
