// Chooses the CUDA stream on which a thread's work is queued.
//
// Each thread keeps a list of its open StreamScopes, innermost first. When a scope begins, an event makes its stream
// wait for the thread's earlier work; when it ends, another makes the thread's later work wait for its stream. So all
// that one thread queues on a device runs in order, and a tensor may be used or freed inside or outside any scope.
#pragma once

#include <cuda_runtime_api.h>

namespace mt::cuda {

/// The stream of this thread's innermost StreamScope on the device, or else the device's default stream.
cudaStream_t current_stream(int ordinal);

}  // namespace mt::cuda
