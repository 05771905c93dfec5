#include "cpu/runtime/dispatch.hpp"

#include <cstdlib>
#include <iterator>
#include <string>
#include <string_view>

#include "backend/cpu.hpp"
#include "core/fail.hpp"

namespace mt::cpu {
namespace {

#define MT_NAME(set, unused) #set,
constexpr const char* names[] = {MT_INSTRUCTION_SETS(MT_NAME, )};
#undef MT_NAME

bool runs_here([[maybe_unused]] std::string_view name) {
#ifdef __x86_64__
  __builtin_cpu_init();
  // Every processor with AVX2 and FMA has F16C too, which not every compiler can ask about.
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (name == "avx2") return has_avx2;
  if (name == "avx512") {
    return has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vl");
  }
#endif
  return true;
}

std::size_t pick() {
  const char* variable = std::getenv("MT_ISA");  // NOLINT(concurrency-mt-unsafe)
  const std::string_view wanted = variable == nullptr ? "" : variable;
  std::string choices;
  for (std::size_t set = 0; set < std::size(names); ++set) {
    if (!runs_here(names[set])) continue;
    if (wanted.empty() || wanted == names[set]) return set;
    choices += detail::text(choices.empty() ? "" : ", ", names[set]);
  }
  throw ValueError(detail::text("mt: MT_ISA is \"", wanted,
                                "\", but of the instruction sets in this build this machine runs ",
                                choices.empty() ? "none" : "only ", choices));
}

}  // namespace

constinit std::size_t chosen_set = 0;

void choose_instruction_set() { [[maybe_unused]] static const std::size_t once = chosen_set = pick(); }

const char* instruction_set_name() {
  choose_instruction_set();
  return names[chosen_set];
}

bool has_fast_last_cache() noexcept {
#ifdef __x86_64__
  __builtin_cpu_init();
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

}  // namespace mt::cpu
