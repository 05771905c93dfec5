#include "ops/fusion/chain_layout.hpp"

#include <algorithm>
#include <utility>

#include "core/dtype.hpp"

namespace mt::detail::fusion {
namespace {

using Index = Instruction::Index;

/// Calls `function` on each index by which an instruction names another.
template <class Function>
void for_each_use(Instruction& instruction, const Function& function) {
  for (Index* use :
       {&instruction.operands[0], &instruction.operands[1], &instruction.operands[2], &instruction.guard}) {
    if (*use != Instruction::none) function(*use);
  }
}

/// For each value, the place of the last instruction that uses it: the end for a result, and 0 if it is not needed.
std::vector<std::size_t> last_uses(Chain& chain) {
  std::vector<std::size_t> last(chain.instructions.size());
  for (const int result : chain.results) last[result] = last.size();
  for (std::size_t i = last.size(); i-- > 0;) {
    if (last[i] != 0) for_each_use(chain.instructions[i], [&](Index used) { last[used] = std::max(last[used], i); });
  }
  return last;
}

/// A value's slot is never that of one of its own operands, whose elements may be smaller.
void give_slots(Chain& chain, const ChainLimits& limits) {
  const std::vector<std::size_t> last = last_uses(chain);
  std::vector<std::size_t> busy_until[2];
  for (std::size_t i = 0; i < last.size(); ++i) {
    Instruction& instruction = chain.instructions[i];
    if (instruction.action == Action::constant) continue;
    if (instruction.action == Action::read && !limits.inputs_have_slots) continue;
    std::vector<std::size_t>& slots = busy_until[size_of(instruction.dtype) == 1 ? 0 : 1];
    const auto free = std::ranges::find_if(slots, [&](std::size_t until) { return until < i; });
    instruction.slot = static_cast<Index>(free - slots.begin());
    (free == slots.end() ? slots.emplace_back() : *free) = last[i];
  }
  chain.byte_slots = static_cast<int>(busy_until[0].size());
  chain.wide_slots = static_cast<int>(busy_until[1].size());
}

}  // namespace

std::vector<Bits> lay_out(Chain& chain, const ChainLimits& limits) {
  const std::vector<std::size_t> last = last_uses(chain);
  const std::vector<Instruction> draft = std::exchange(chain.instructions, {});
  std::vector<Index> moved_to(draft.size());
  std::vector<Bits> reads;
  for (const Action part : {Action::read, Action::constant, Action::map}) {
    for (std::size_t i = 0; i < draft.size(); ++i) {
      if (last[i] == 0 || std::min(draft[i].action, Action::map) != part) continue;
      moved_to[i] = static_cast<Index>(chain.instructions.size());
      for_each_use(chain.instructions.emplace_back(draft[i]), [&](Index& used) { used = moved_to[used]; });
      if (part == Action::read) reads.push_back(draft[i].constant);
    }
  }
  for (int& result : chain.results) result = moved_to[result];
  chain.inputs = static_cast<int>(reads.size());
  give_slots(chain, limits);
  return reads;
}

bool fits(const Chain& chain, const ChainLimits& limits) {
  return std::ssize(chain.instructions) <= limits.instructions && chain.inputs <= limits.inputs &&
         chain.byte_slots <= limits.byte_slots && chain.wide_slots <= limits.wide_slots;
}

}  // namespace mt::detail::fusion
