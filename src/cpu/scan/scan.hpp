// What the drivers of scans and softmax, `scan.cpp` and `softmax_rows.cpp`, share.
#pragma once

#include "backend/scan_jobs.hpp"
#include "core/dtype.hpp"
#include "cpu/runtime/staging.hpp"
#include "cpu/scan/scan_kernels.hpp"

namespace mt::cpu {

/// Whether to write with streaming stores. Not if the output overwrites the input, which has just been read into cache.
inline bool should_stream(const detail::ScanJob& job) {
  return job.out.pointer != job.data.pointer &&
         is_worth_streaming(job.lines.size() * job.length * size_of(job.out.dtype));
}

void softmax_of_rows(const detail::ScanJob& job, const ScanKernels& kernel);

}  // namespace mt::cpu
