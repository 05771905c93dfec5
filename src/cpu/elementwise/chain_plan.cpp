#include "cpu/elementwise/chain_plan.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <utility>

namespace mt::cpu {
namespace {

using detail::Action;
using detail::Instruction;
using detail::Operation;

constexpr Instruction::Index none = Instruction::none;

/// A bit for each instruction.
using ValueSet = std::bitset<detail::cpu_chain_limits.instructions>;

/// The move that does a step, or `end` if no formula can. A clamp has a `minimum` too.
Move::Kind move_for(const Instruction& step) {
  if (step.action != Action::map || !is_floating(step.from)) return Move::end;
  switch (step.operation) {
    case Operation::exp: return Move::exp;
    case Operation::square: return Move::square;
    case Operation::sqrt: return Move::sqrt;
    case Operation::negate: return Move::negate;
    case Operation::abs: return Move::abs;
    case Operation::add: return Move::add;
    case Operation::subtract: return Move::subtract;
    case Operation::multiply: return Move::multiply;
    case Operation::divide: return Move::divide;
    case Operation::minimum: return Move::minimum;
    case Operation::clamp:
    case Operation::maximum: return Move::maximum;
    case Operation::equal: return Move::equal;
    case Operation::not_equal: return Move::not_equal;
    case Operation::less: return Move::less;
    case Operation::less_equal: return Move::less_equal;
    case Operation::greater: return Move::greater;
    case Operation::greater_equal: return Move::greater_equal;
    default: return Move::end;
  }
}

FormulaKernel formula_for(const Instruction& step) {
  return move_for(step) == Move::end ? nullptr : kernels::find_formula(step.from);
}

bool is_slow(Move::Kind kind) { return kind == Move::divide || kind == Move::sqrt || kind == Move::exp; }
bool is_arithmetic(Move::Kind kind) { return kind >= Move::square && kind <= Move::divide; }

/// A rough time for a step, which sets its share of the prefetches. Most floating maps that no formula has are slow.
int cost_of(const Instruction& step) {
  if (size_of(step.from) == 1) return 1;
  const Move::Kind kind = move_for(step);
  return is_slow(kind) || (kind == Move::end && step.action == Action::map && is_floating(step.from)) ? 40 : 8;
}

}  // namespace

ChainPlan::ChainPlan(const detail::Chain& planned) : chain(planned), uses(planned.instructions.size()) {
  for (auto result = static_cast<Index>(chain.results.size()); result-- > 0;) {
    uses[chain.results[result]].result = result;
    uses[chain.results[result]].must_be_whole = true;
  }
  narrow_guards();
  stages.reserve(uses.size());
  for (int i = 0; i < std::ssize(uses); ++i) {
    widest = std::max(widest, size_of(chain.instructions[i].dtype));
    if (chain.instructions[i].slot != none) add_step(i);
  }
  moves.reserve(4 * uses.size());
  kept.reserve(uses.size());
  for (Stage& stage : stages) {
    stage.fetched = stage.fetched * all_fetched / stages.back().fetched;
    stage.first_kept = static_cast<int>(kept.size());
    stage.formula != nullptr ? write_formula(stage) : kept.push_back(stage.begin);
    stage.last_kept = static_cast<int>(kept.size());
  }
}

/// In `a * 2 + b`, the product is needed only where the sum is specified. With the sum's guard, it joins its formula.
void ChainPlan::narrow_guards() {
  const int count = static_cast<int>(uses.size());
  std::vector<ValueSet> factors(count);  // the masks that each mask is the AND of
  for (int i = 0; i < count; ++i) {
    const Instruction& step = chain.instructions[i];
    const bool joins = step.action == Action::map && step.operation == Operation::bit_and;
    factors[i] = joins ? factors[step.operands[0]] | factors[step.operands[1]] : ValueSet().set(i);
  }
  // Until its own turn, a value has the guard that its readers so far have in common.
  ValueSet is_read;
  for (const int result : chain.results) is_read.set(result);
  for (int i = count; i-- > 0;) {
    const Instruction& step = chain.instructions[i];
    Index& guard = uses[i].guard;
    const bool can_narrow = guard != none && guard < i && formula_for(step) != nullptr && step.dtype == step.from &&
                            (step.guard == none || (factors[step.guard] & ~factors[guard]).none());
    if (!can_narrow) guard = step.guard;
    if (guard != none) uses[guard].is_guard = uses[guard].is_loaded = true;
    for (const Index operand : step.operands) {
      if (operand == none) break;
      uses[operand].guard = !is_read[operand] || uses[operand].guard == guard ? guard : none;
      is_read.set(operand);
    }
  }
}

void ChainPlan::add_step(int i) {
  const Instruction& step = chain.instructions[i];
  const FormulaKernel formula = formula_for(step);
  if (formula == nullptr || stages.empty() || stages.back().formula != formula || uses[i].guard != uses[i - 1].guard) {
    stages.push_back({.begin = i, .formula = formula, .fetched = stages.empty() ? 0 : stages.back().fetched});
  }
  Stage& stage = stages.back();
  stage.end = i + 1;
  stage.fetched += cost_of(step);
  if (formula != nullptr) {
    const auto operands = operands_in_formula(i, stage.begin);
    for (const Index& operand : operands) {
      const bool is_held = &operand == operands.data() && operand == i - 1 && i > stage.begin;
      if (operand != none && !is_held) uses[operand].is_loaded = true;
    }
    return;
  }

  if (step.action == Action::map) stage.map = kernels::find_chain_map(step.operation, step.from);
  if (step.action == Action::choose) stage.map = kernels::find_chain_choose(size_of(step.dtype));
  const bool takes_repeated = stage.map != nullptr;
  if (step.action == Action::convert) {
    uses[step.operands[0]].is_converted = true;
    stage.convert = kernels::find_convert(step.dtype, step.from);
  } else if (!takes_repeated) {
    stage.map = kernels::find_map(step.operation, step.from);
  }
  for (const Index operand : step.operands) {
    if (operand == none) break;
    uses[operand].is_loaded = true;
    if (!takes_repeated) uses[operand].must_be_whole = true;
  }
}

/// The one that is to be `x` comes first: if it can be, the last step's result, or else one that is not a constant.
std::array<ChainPlan::Index, 3> ChainPlan::operands_in_formula(int i, int begin) const {
  const Instruction& step = chain.instructions[i];
  auto operands = std::to_array(step.operands);
  if (operands[1] != none && is_arithmetic(move_for(step)) &&
      ((i > begin && operands[1] == i - 1) || chain.instructions[operands[0]].action == Action::constant)) {
    std::swap(operands[0], operands[1]);
  }
  return operands;
}

void ChainPlan::write_formula(Stage& stage) {
  stage.first_move = static_cast<int>(moves.size());
  Move::Kind hidden = Move::end;  // the move that made what the hidden lanes of `x` hold, if they hold NaN or zero
  const auto hide = [&](Move::Kind how) {
    if (std::exchange(hidden, how) != how) moves.push_back({.code = how});
  };
  for (int i = stage.begin; i < stage.end; ++i) {
    const auto result = static_cast<Index>(i);
    const Instruction& step = chain.instructions[i];
    const Move::Kind kind = move_for(step);
    const auto [first, second, third] = operands_in_formula(i, stage.begin);
    const auto add_move = [&](int code, Index operand) {
      const Instruction& other = chain.instructions[operand];
      if (other.action == Action::constant) code += Move::with_constant;
      moves.push_back({.code = code, .operand = operand, .result = result, .constant = other.constant});
    };
    if (i > stage.begin && is_slow(kind)) {
      moves.push_back({.code = Move::fetch});
      ++stage.fetching_moves;
    }
    if (i == stage.begin || first != i - 1) {
      moves.push_back({.code = Move::load, .operand = first});
      hidden = Move::hide_as_nan;
    }
    hide(is_arithmetic(kind) ? Move::hide_as_nan : Move::hide_as_zero);
    if (second == none) moves.push_back({.code = kind});
    if (second != none) add_move(kind + (first == step.operands[0] ? 0 : Move::swapped), second);
    if (third != none) add_move(Move::minimum, third);
    if (!is_arithmetic(kind)) hidden = Move::end;

    if (!uses[i].is_loaded && uses[i].result == none) continue;
    kept.push_back(i);
    if (uses[i].is_converted) hide(Move::hide_as_zero);  // a conversion has no guard
    if (step.dtype != DType::boolean) moves.push_back({.code = Move::store, .result = result});
  }
  moves.push_back({.code = Move::end});
}

}  // namespace mt::cpu
