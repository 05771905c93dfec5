// What the two drivers of grouped reductions share. A grouped reduction has a label for each position along one axis,
// and gives a result for each label.
//
// - `groups.cpp` is for many outputs in each group. It sorts the positions by label, and reduces whole rows at a time.
// - `group_rows.cpp` is for few outputs, or a dense grouped axis. It adds one element at a time.
//
// Both keep the states of the plain reductions, and use those reductions' kernels to turn states into results.
#pragma once

#include "backend/reduce_jobs.hpp"
#include "cpu/reduce/attempt.hpp"
#include "cpu/reduce/reduce_kernels.hpp"
#include "cpu/runtime/staging.hpp"

namespace mt::cpu {

/// Turns states into results and writes them to the job's output. Each thread has its own.
class GroupWriter {
 public:
  GroupWriter(const detail::GroupJob& job, const ReduceKernels& kernel)
      : job_(job),
        kernel_(kernel),
        out_(job.out, kernel.result, false),
        out_mask_({reinterpret_cast<std::byte*>(job.out_mask), DType::boolean}, DType::boolean, false) {}

  /// `region` has at most `most_outputs` elements.
  void finish(const std::byte* states, const Region& region) { write(kernel_.finish, states, region); }

  /// The same from runs that cover the whole group, if the kernel can.
  void finish_columns(const std::byte* runs, const Region& region) { write(kernel_.finish_columns, runs, region); }

 private:
  void write(decltype(ReduceKernels::finish) finisher, const std::byte* sums, const Region& region) {
    bool specified[most_outputs];
    finisher(out_.open(region), specified, sums, region.size, job_.min_count, job_.ddof);
    out_.close(region);
    if (job_.out_mask != nullptr) out_mask_.write(region, reinterpret_cast<const std::byte*>(specified));
  }

  const detail::GroupJob& job_;
  const ReduceKernels& kernel_;
  Writer out_;
  Writer out_mask_;
};

/// Walks along the grouped axis, and adds each element to the run of its group.
void reduce_rows_by(const detail::GroupJob& job, const ReduceKernels& kernel, Attempt& attempt);

}  // namespace mt::cpu
