// Which stream a thread's work goes to.
#pragma once

#include <cuda_runtime_api.h>

namespace mt::cuda {

/// That of this thread's innermost StreamScope on the device, or else the device's default stream.
cudaStream_t current_stream(int ordinal);

}  // namespace mt::cuda
