// The limits of the process: reading those of control groups, and keeping the cache within them.
#include <doctest/doctest.h>

#include <cmath>
#include <map>
#include <memory>
#include <string>

#include "core/process_limits.hpp"
#include "io/bytes.hpp"
#include "large_data/limit.hpp"

namespace mt::test {
namespace {

detail::GroupLimits limits_from(const std::string& memberships, const std::map<std::string, std::string>& files) {
  const file_bytes::Folder root;
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root / name).parent_path());
    file_bytes::write_file(root / name, text + '\n');
  };
  write("proc/self/cgroup", memberships);
  for (const auto& [name, text] : files) write("sys/fs/cgroup/" + name, text);
  return detail::read_group_limits(root / "");
}

}  // namespace

TEST_CASE("a container's limits are read from either version of control groups") {
  const detail::GroupLimits second = limits_from("0::/", {{"cpu.max", "150000 100000"}, {"memory.max", "536870912"}});
  CHECK(second.cores == 1.5);
  CHECK(second.memory_bytes == 536870912);
  const detail::GroupLimits first = limits_from("5:memory:/docker/ab12\n3:cpu,cpuacct:/docker/ab12\n1:name=systemd:/",
                                                {{"cpu,cpuacct/cpu.cfs_quota_us", "100000"},
                                                 {"cpu,cpuacct/cpu.cfs_period_us", "50000"},
                                                 {"memory/memory.limit_in_bytes", "1073741824"}});
  CHECK(first.cores == 2);
  CHECK(first.memory_bytes == 1073741824);
}

TEST_CASE("the tightest limit of a group and those above it counts") {
  const detail::GroupLimits limits = limits_from("0::/jobs/7/step", {{"jobs/cpu.max", "800000 100000"},
                                                                     {"jobs/memory.max", "9000"},
                                                                     {"jobs/7/cpu.max", "max 100000"},
                                                                     {"jobs/7/memory.high", "4000"},
                                                                     {"jobs/7/step/memory.max", "max"},
                                                                     {"jobs/8/memory.max", "1000"}});
  CHECK(limits.cores == 8);
  CHECK(limits.memory_bytes == 4000);
}

TEST_CASE("without control groups, or with no quota, there is no limit") {
  CHECK(std::isinf(detail::read_group_limits("/nowhere").memory_bytes));
  CHECK(
      std::isinf(limits_from("1:cpu:/", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}).cores));
}

TEST_CASE("the cache leaves the program its room under a limit that is set late") {
  constexpr rlim_t room = rlim_t{300} << 20U;
  return_freed_blocks();
  const auto row = ones<float>({1, 20'000});
  CHECK(sum(ones<float>({1 << 20})).item() == 1 << 20);
  for (const auto& [resource, used] : {std::pair(RLIMIT_AS, "VmSize:"), std::pair(RLIMIT_DATA, "VmData:")}) {
    release_cached_memory();
    const rlim_t bytes = status_bytes(used) + room;
    const Limit limit(resource, bytes);
    auto x = row;
    for (int i = 0; i < 200; ++i) x = cat({x, row});
    CHECK(memory_use().cached > 0);
    CHECK(memory_use().cached <= bytes / 16);
    CHECK_NOTHROW(std::ignore = std::make_unique_for_overwrite<char[]>(room / 2));
  }
}

}  // namespace mt::test
