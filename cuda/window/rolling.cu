#include "cuda/runtime/backend.hpp"

namespace mt::cuda {

bool CudaBackend::roll(const detail::RollingJob& /*job*/) { return false; }

}  // namespace mt::cuda
