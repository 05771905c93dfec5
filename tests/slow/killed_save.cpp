// A process that dies while it saves leaves the old file whole, or the new one.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <functional>
#include <thread>

#include "io/bytes.hpp"
#include "support/random.hpp"
#include "support/settings.hpp"

namespace mt::test {
namespace {

using file_bytes::Folder;
using file_bytes::read_file;

MaskedTensor<int> ramp(int first) { return hide_equal((arange<int>(300'000) + first) % 11, 3); }

/// The signal that ended a child which ran `work` while this process ran `meanwhile`, or 0.
int signal_that_ends(const std::function<void()>& work, const std::function<void(pid_t)>& meanwhile) {
  const pid_t child = ::fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    work();
    ::_exit(0);
  }
  meanwhile(child);
  int status = 0;
  REQUIRE(::waitpid(child, &status, 0) == child);
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

}  // namespace

TEST_SUITE("killed saves") {
  TEST_CASE("a save that is killed at any byte leaves the old file") {
    const Folder folder;
    const std::filesystem::path path = folder / "x.npz";
    const MaskedTensor<int> x = ramp(0);
    save(path, x);
    const auto size = static_cast<index_t>(read_file(path).size());
    file_bytes::write_file(path, "old");
    for (const index_t room : {index_t{0}, index_t{1}, index_t{100}, size / 2, size * 9 / 10, size - 100, size - 1}) {
      const auto save_until_killed = [&] {
        const rlimit no_core = {0, 0};
        const rlimit limit = {static_cast<rlim_t>(room), static_cast<rlim_t>(room)};
        ::setrlimit(RLIMIT_CORE, &no_core);
        ::setrlimit(RLIMIT_FSIZE, &limit);
        std::signal(SIGXFSZ, SIG_DFL);
        save(path, x);
      };
      CHECK(signal_that_ends(save_until_killed, [](pid_t /*child*/) {}) == SIGXFSZ);
      CHECK(read_file(path) == "old");
    }
  }

  TEST_CASE("a loop of saves that is killed at any time leaves one of its files") {
    const Folder folder;
    const std::filesystem::path path = folder / "x.npz";
    const std::array<MaskedTensor<int>, 2> versions = {ramp(0), ramp(5)};
    save(path, versions[0]);
    const auto keep_saving = [&] {
      for (std::size_t turn = 0; turn < 100'000; ++turn) save(path, versions[turn % 2]);
    };
    Random random(seed());
    for (int round = 0; round < 100; ++round) {
      const auto kill_soon = [&](pid_t child) {
        std::this_thread::sleep_for(std::chrono::microseconds(random.between(0, 30'000)));
        ::kill(child, SIGKILL);
      };
      CHECK(signal_that_ends(keep_saving, kill_soon) == SIGKILL);
      const MaskedTensor<int> found = load<int>(path);
      CHECK((identical(found, versions[0]) || identical(found, versions[1])));
    }
  }
}

}  // namespace mt::test
