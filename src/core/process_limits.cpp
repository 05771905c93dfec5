#include "core/process_limits.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <locale>
#include <string>

namespace mt::detail {
namespace {

namespace fs = std::filesystem;

/// The number at `position` in a file. It is 0 for "max" and -1, which mean no limit, and where there is no file.
double number_in(const fs::path& file, int position = 0) {
  std::ifstream stream(file);
  stream.imbue(std::locale::classic());
  double number = 0;
  for (int i = 0; i <= position; ++i) stream >> number;
  return stream ? std::max(number, 0.0) : 0;
}

void tighten(GroupLimits& limits, const fs::path& group) {
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    if (const double bytes = number_in(group / name); bytes > 0) {
      limits.memory_bytes = std::min(limits.memory_bytes, bytes);
    }
  }
  // A group may run for so many microseconds in each period.
  const double quota = std::max(number_in(group / "cpu.max"), number_in(group / "cpu.cfs_quota_us"));
  const double period = std::max(number_in(group / "cpu.max", 1), number_in(group / "cpu.cfs_period_us"));
  if (quota > 0 && period > 0) limits.cores = std::min(limits.cores, quota / period);
}

}  // namespace

GroupLimits read_group_limits(const fs::path& root) {
  GroupLimits limits;
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string path;
  // A line is "4:memory:/slurm/job_7" in version 1, and "0::/slurm/job_7" in version 2.
  while (getline(memberships, number, ':') && getline(memberships, controllers, ':') && getline(memberships, path)) {
    if (!controllers.empty() && controllers != "memory" && !controllers.starts_with("cpu")) continue;
    // A container may have its own group at the top, and none of the folders that the path names.
    fs::path group = root / "sys/fs/cgroup" / controllers;
    tighten(limits, group);
    for (const fs::path& name : fs::path(path).relative_path()) tighten(limits, group /= name);
  }
  return limits;
}

const GroupLimits& group_limits() {
  static const GroupLimits limits = read_group_limits("/");
  return limits;
}

std::size_t usable_memory() {
  const double installed = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  auto bytes = static_cast<std::size_t>(std::clamp(installed, 0.0, group_limits().memory_bytes));
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) bytes = std::min<std::size_t>(bytes, limit.rlim_cur);
  }
  return bytes;
}

}  // namespace mt::detail
