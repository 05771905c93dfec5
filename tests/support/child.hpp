// Running a check in a forked process, where it may hang, trap or change the process's settings.
#pragma once

#include <functional>
#include <string>

namespace mt::test {

/// What went wrong with `work` in a child process: the message that it threw, or the signal that ended it. Nothing if
/// it finished. It is stopped after two minutes.
std::string problem_in_child(const std::function<void()>& work);

}  // namespace mt::test
