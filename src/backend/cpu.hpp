// What the rest of the library knows of the CPU back end.
#pragma once

#include <functional>

#include "backend/backend.hpp"

namespace mt::detail {
struct AttentionGradientJob;
}

namespace mt::cpu {

/// Throws if `MT_ISA` names an instruction set that this machine lacks, or if there is no memory for the calling
/// thread's scratch. So no job can fail for either reason once it has begun to write.
detail::Backend& backend();

/// The name of the instruction set in use.
const char* instruction_set_name();

/// Whether a core reads its third-level cache nearly as fast as its second. AMD's do; Intel's servers do not.
bool has_fast_last_cache() noexcept;

void set_thread_limit(int count);
int thread_limit();

/// Calls `function(begin, end)` on ranges that make up 0 to `count`, on several threads if the `elements` that they
/// touch are worth it. The jobs that `function` runs then stay on its thread. What it throws is thrown here.
void share_out(index_t count, index_t elements, const std::function<void(index_t, index_t)>& function);

/// A job that only the CPU has a kernel for. On a GPU the gradient is composed from other jobs.
void attend_backward(const detail::AttentionGradientJob& job);

}  // namespace mt::cpu
