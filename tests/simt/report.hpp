// How the simulator says what it has found.
#pragma once

namespace mt::simt {

/// Prints a finding, the running thread and a command that names the source lines, and aborts.
[[noreturn, gnu::cold, gnu::format(printf, 1, 2)]] void report(const char* format, ...);

}  // namespace mt::simt
