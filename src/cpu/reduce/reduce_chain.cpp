// Reductions that a chain feeds: each block is computed into the cache, reduced, and never stored.
#include <algorithm>
#include <atomic>
#include <cfenv>
#include <vector>

#include "cpu/elementwise/chain_worker.hpp"
#include "cpu/reduce/attempt.hpp"
#include "cpu/reduce/reduce_driver.hpp"

namespace mt::cpu {
namespace {

using detail::ChainReduceJob;
using detail::FedReduction;
using detail::Instruction;

struct PlannedJob {
  const ChainReduceJob& job;
  ChainPlan plan;
  mutable std::atomic<int> raised = 0;  ///< those of an attempt's `risks` that the chain itself has raised
};

/// The `Feed` of `reduce_driver.hpp` that computes its blocks.
class ChainFeed {
 public:
  ChainFeed(const PlannedJob& planned, const ReducePass& pass)
      : job_(planned.job),
        pass_(pass),
        raised_(planned.raised),
        worker_(planned.plan, job_.inputs, job_.cached),
        made_(job_.chain.results.size()),
        converted_(2 * job_.reductions.size()),
        outputs_(job_.chain.results.size()),
        results_(job_.chain.results.size()),
        blocks_(job_.reductions.size()) {}

  void read(const Tile& rows, const Tile& columns) {
    const bool is_interleaved = pass_.plan.interleaved > 1;
    is_one_row_ = is_interleaved || columns.size < ChainWorker::shortest_row;
    height_ = is_interleaved ? 1 : rows.size;
    width_ = is_interleaved ? rows.size * columns.size : columns.size;
    worker_.read(rows, columns, job_.first_input_operand(), is_one_row_);
    bool must_run = false;
    for (int i = 0; i < std::ssize(results_); ++i) {
      const Reader::Rows* const input = worker_.as_read(i);
      outputs_[i] = {.pointer = input != nullptr ? nullptr : made_[i].bytes(), .step = width_};
      results_[i] =
          input != nullptr ? *input : Reader::Rows{.pointer = outputs_[i].pointer, .step = width_, .next = {}};
      if (is_one_row_) {
        results_[i].step = width_;
        results_[i].next.row_bytes = width_ * results_[i].next.column_bytes;
      }
      must_run = must_run || input == nullptr;
    }
    if (must_run) run_chain();
    for (int i = 0; i < std::ssize(blocks_); ++i) make_block(i);
  }

  [[nodiscard]] const Block* block(int reduction) const {
    return blocks_[reduction].data == nullptr ? nullptr : &blocks_[reduction];
  }

 private:
  /// An overflow or underflow in the chain is no reason to reduce it again, so its flags are set aside until the end.
  void run_chain() {
    const bool is_watched = pass_.attempt.risks != 0 && !pass_.attempt.is_failing();
    worker_.run(outputs_);
    if (const int raised = is_watched ? detail::raised_flags() & pass_.attempt.risks : 0; raised != 0) {
      raised_ |= raised;
      detail::clear_flags(raised);
    }
  }

  void make_block(int i) {
    const FedReduction& reduction = job_.reductions[i];
    const DType input = pass_.outputs[i].kernel.input;
    Reader::Rows mask{};
    if (reduction.mask != Instruction::none) {
      const Coverage covered = coverage_of(results_[reduction.mask], height_, width_);
      blocks_[i].data = nullptr;
      if (covered == Coverage::none) return;
      if (covered == Coverage::mixed) mask = results_[reduction.mask];
    }
    Block& block = blocks_[i] =
        block_of(as_type(reduction.data, reduction.data_dtype, input, converted_[2 * i]), mask, height_, width_);
    block.power = reduction.power;
    // Memory would be idle while a computed block is reduced.
    if (outputs_[reduction.data].pointer != nullptr && !is_one_row_) block.next_data = worker_.forecast(i);
    if (reduction.second == Instruction::none) return;
    const Reader::Rows second =
        as_type(reduction.second, reduction.second_dtype, pass_.outputs[i].kernel.second_input, converted_[2 * i + 1]);
    block.second = second.pointer;
    block.second_step = second.step;
    block.next_second = second.next;
  }

  /// The rows of a result, as the type that a reduction's kernels take.
  Reader::Rows as_type(int result, DType from, DType to, TileBuffer& room) const {
    const Reader::Rows& rows = results_[result];
    if (has_same_bits(to, from)) return rows;
    const ConvertKernel convert = kernels::find_convert(to, from);
    const index_t stretch = rows.step == width_ ? height_ * width_ : width_;
    for (index_t row = 0; row < height_; row += stretch / width_) {
      convert(room.bytes() + row * width_ * size_of(to), rows.pointer + row * rows.step * size_of(from), stretch);
    }
    return {room.bytes(), width_, rows.next};
  }

  const ChainReduceJob& job_;
  const ReducePass& pass_;
  std::atomic<int>& raised_;
  ChainWorker worker_;
  std::vector<TileBuffer> made_;
  std::vector<TileBuffer> converted_;
  std::vector<ChainWorker::Output> outputs_;
  std::vector<Reader::Rows> results_;
  std::vector<Block> blocks_;
  bool is_one_row_ = false;
  index_t height_ = 0;
  index_t width_ = 0;
};

void reduce_with(const PlannedJob& planned, Attempt& attempt) {
  const ChainReduceJob& job = planned.job;
  std::vector<ReduceOutput> outputs;
  index_t widest = planned.plan.widest;
  index_t tile_outputs = most_outputs;
  for (const FedReduction& reduction : job.reductions) {
    outputs.push_back({.kernel = find_kernels(reduction.reduction, reduction.dtype, reduction.min_count, attempt.care),
                       .out = reduction.out,
                       .out_mask = reduction.out_mask,
                       .operand = ChainReduceJob::first_out_operand + static_cast<int>(outputs.size()),
                       .min_count = reduction.min_count,
                       .ddof = reduction.ddof});
    widest = std::max(widest, size_of(outputs.back().kernel.input));
    tile_outputs = std::min(tile_outputs, outputs.back().kernel.most_outputs);
  }
  run_reductions<ChainFeed>(planned, {.call = job.call,
                                      .kept = job.kept,
                                      .reduced = job.reduced,
                                      .plan = plan_buffered(job.kept, job.reduced, tile_bytes / widest, tile_outputs),
                                      .outputs = outputs,
                                      .attempt = attempt});
}

}  // namespace

void CpuBackend::reduce_chain(const ChainReduceJob& job) {
  const PlannedJob planned{job, ChainPlan(job.chain)};
  int risks = 0;
  for (const FedReduction& reduction : job.reductions) risks |= risks_of(reduction.reduction, reduction.dtype);
  run_in_range(risks, [&](Attempt& attempt) { reduce_with(planned, attempt); });
  if (planned.raised != 0) std::feraiseexcept(planned.raised);
}

}  // namespace mt::cpu
