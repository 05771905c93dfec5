// Real limits on the memory of a process, on Linux.
#pragma once

#include <malloc.h>
#include <sys/resource.h>

#include <fstream>
#include <stdexcept>
#include <string>

namespace mt::test {

/// A line of /proc/self/status, such as `VmData:`, in bytes.
inline rlim_t status_bytes(const std::string& name) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(name)) return std::stoull(line.substr(name.size())) * 1024;
  }
  throw std::runtime_error("the status of the process has no " + name);
}

/// Stops glibc from keeping large blocks that have been freed, which would be room beyond a limit.
inline void return_freed_blocks() {
#ifdef M_MMAP_THRESHOLD
  mallopt(M_MMAP_THRESHOLD, 1 << 16);
#endif
}

/// Lowers a limit until the end of a scope.
class Limit {
 public:
  Limit(int resource, rlim_t bytes) : resource_(resource) {
    getrlimit(resource, &before_);
    const rlimit lowered = {bytes, before_.rlim_max};
    if (setrlimit(resource, &lowered) != 0) throw std::runtime_error("cannot set a limit");
  }
  Limit(const Limit&) = delete;
  Limit& operator=(const Limit&) = delete;
  ~Limit() { setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_ = {};
};

}  // namespace mt::test
