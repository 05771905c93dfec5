#include "support/child.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <system_error>

namespace mt::test {
namespace {

[[noreturn]] void be_the_child(const std::function<void()>& work, int report) {
  // doctest's handlers would print totals of their own.
  for (const int signal : {SIGFPE, SIGSEGV, SIGABRT}) static_cast<void>(std::signal(signal, SIG_DFL));
  alarm(120);
  try {
    work();
  } catch (const std::exception& error) {
    if (write(report, error.what(), std::strlen(error.what())) <= 0) std::abort();
  }
  _exit(EXIT_SUCCESS);
}

}  // namespace

std::string problem_in_child(const std::function<void()>& work) {
  std::array<int, 2> ends{};
  const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  if (child < 0) throw std::system_error(errno, std::generic_category(), "starting a process");
  if (child == 0) be_the_child(work, ends[1]);
  close(ends[1]);
  std::string message;
  for (char letter = 0; read(ends[0], &letter, 1) == 1;) message += letter;
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status)) return std::string("the child was ended by a signal: ") + strsignal(WTERMSIG(status));
  return WEXITSTATUS(status) == EXIT_SUCCESS ? message : "the child failed";
}

}  // namespace mt::test
