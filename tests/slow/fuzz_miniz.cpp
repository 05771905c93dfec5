// Tells libFuzzer which parts of miniz an input reaches. miniz is installed as a binary, with no counters of its own,
// so each of its basic blocks gets a breakpoint, which counts the first visit and then removes itself.
#include <dlfcn.h>
#include <miniz.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <stdexcept>

namespace {

constexpr std::size_t most_code = std::size_t{1} << 18U;
constexpr std::uint8_t breakpoint = 0xcc;
constexpr std::size_t most_blocks = std::size_t{1} << 14U;

[[gnu::section("__libfuzzer_extra_counters")]] std::uint8_t counters[most_blocks];

struct Block {
  std::uint16_t number;
  std::uint8_t first_byte;
};

std::uint8_t* library = nullptr;
Block blocks[most_code];

void on_breakpoint(int /*signal*/, siginfo_t* /*details*/, void* context) {
  greg_t& next_instruction = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
  const greg_t offset = --next_instruction - reinterpret_cast<greg_t>(library);
  library[offset] = blocks[offset].first_byte;
  counters[blocks[offset].number] = 1;
}

}  // namespace

/// MT_MINIZ_BLOCKS names a file with the offset of each block in the shared library.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {  // NOLINT(readability-identifier-naming)
  const char* list = std::getenv("MT_MINIZ_BLOCKS");
  Dl_info found{};
  if (list == nullptr || dladdr(reinterpret_cast<void*>(&mz_version), &found) == 0) return 0;
  library = static_cast<std::uint8_t*>(found.dli_fbase);
  struct sigaction action = {};
  action.sa_sigaction = on_breakpoint;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, nullptr);
  const auto page = static_cast<std::size_t>(getpagesize());
  std::ifstream offsets(list);
  std::uint16_t number = 0;
  for (std::size_t offset = 0; offsets >> offset; ++number) {
    if (offset >= most_code || number >= most_blocks ||
        mprotect(library + offset / page * page, page, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
      throw std::runtime_error("cannot set breakpoints in miniz");
    }
    blocks[offset] = {.number = number, .first_byte = library[offset]};
    library[offset] = breakpoint;
  }
  return 0;
}
