// Running code with no more stack than the manual asks for.
#pragma once

#include <functional>

namespace mt::test {

/// Runs `work` on a new thread whose stack is 128 KiB, waits for it, and throws what it throws. An overflow is a crash.
void run_on_small_stack(const std::function<void()>& work);

}  // namespace mt::test
