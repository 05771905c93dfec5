#include "cpu/runtime/backend.hpp"

namespace mt::cpu {

bool CpuBackend::roll(const detail::RollingJob& /*job*/) { return false; }

}  // namespace mt::cpu
