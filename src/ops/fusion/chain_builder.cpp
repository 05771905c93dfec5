#include "ops/fusion/chain_builder.hpp"

#include <algorithm>
#include <bitset>
#include <utility>

#include "backend/conversion.hpp"
#include "ops/fusion/chain_layout.hpp"
#include "ops/value.hpp"

namespace mt::detail::fusion {
namespace {

using Index = Instruction::Index;
constexpr Index none = Instruction::none;

/// The most instructions while a chain is built, some of which may turn out not to be needed.
constexpr std::size_t most_drafted = 256;

/// The longest path of steps in a chain. Each is a level of recursion here, and the stack may have only 128 KiB.
constexpr int deepest = 48;

/// A mask as the set of other masks that it is the AND of. Joins in any order or grouping then give one instruction.
using Factors = std::bitset<most_drafted>;

/// `input`, which a step reads, as seen through `view` of that step's result. It needs no `AxisMap` if it is laid out
/// as the result is.
std::optional<Read> seen_through(const Read& view, const std::optional<AxisMap>& map, Read input) {
  const Result& result = *view.source;
  input.shape = view.shape;
  if (map) {
    input.plane = map->applied_to(std::move(input.plane), input.dtype);
  } else if (same_steps(result.shape, input.plane.strides, result.strides)) {
    input.plane.offset += view.plane.offset / size_of(result.dtype) * size_of(input.dtype);
    input.plane.strides = view.plane.strides;
  } else if (same_steps(result.shape, input.plane.strides, repeated(result.shape.size(), 0))) {
    input.plane.strides = repeated(view.shape.size(), 0);
  } else {
    return std::nullopt;
  }
  return input;
}

class Builder {
 public:
  explicit Builder(Pass& pass)
      : pass_(pass),
        limits_(pass.first().frame.device.is_cuda() ? cuda_chain_limits : cpu_chain_limits),
        level_(pass.first().marks.level) {}

  std::optional<ChainFailure> build() {
    pass_.inputs.clear();
    pass_.reductions.clear();
    for (const auto& step : pass_.steps) {
      if (step->is_map()) {
        chain_.results.push_back(compute(*step, step->inputs));
      } else {
        add_reduction(*step);
      }
    }
    if (failure_) return failure_;
    const int most_steps = pass_.first().is_map() ? limits_.outputs : limits_.reductions;
    std::vector<Read> inputs;
    for (const Bits number : lay_out(chain_, limits_)) inputs.push_back(std::move(pass_.inputs[number]));
    if (std::ssize(pass_.steps) > most_steps || !fits(chain_, limits_)) return ChainFailure{};
    pass_.inputs = std::move(inputs);
    pass_.chain = std::move(chain_);
    return std::nullopt;
  }

 private:
  void add_reduction(const Step& step) {
    FedReduction reduction = std::get<FedReduction>(step.work);
    const auto result = [&](Index value) {
      if (std::ranges::count(chain_.results, value) == 0) chain_.results.push_back(value);
      return static_cast<int>(std::ranges::find(chain_.results, value) - chain_.results.begin());
    };
    Index mask = none;
    for (std::size_t i = 1; i < step.inputs.size(); i += 2) {
      const Read& flags = step.inputs[i];
      if (flags.is_constant() && flags.plane.constant != 0) continue;
      const Index value = value_of(flags);
      mask = mask == none ? value : both(mask, value);
    }
    if (mask != none) reduction.mask = result(mask);
    reduction.data = result(value_of(step.inputs[0]));
    if (step.inputs.size() > 2) reduction.second = result(value_of(step.inputs[2]));
    pass_.reductions.push_back(reduction);
  }

  /// `read` is over the positions of the pass.
  Index value_of(const Read& read) {
    if (failure_) return 0;
    if (read.is_constant()) return constant(read.plane.constant, read.dtype);
    for (const auto& [known, value] : seen_) {
      if (is_same_view(known, read)) return value;
    }
    Step* const source = read.source == nullptr ? nullptr : read.source->step;
    const bool is_in_memory = source == nullptr || (source->marks.is_written && source->marks.level < level_);
    const Index value = is_in_memory ? input(read) : compute_through(read, *source);
    seen_.emplace_back(read, value);
    return value;
  }

  Index input(const Read& read) {
    pass_.inputs.push_back(read);
    return add({.action = Action::read, .dtype = read.dtype, .constant = pass_.inputs.size() - 1});
  }

  Index compute_through(const Read& view, Step& source) {
    if (depth_ == deepest) return give_up(nullptr);
    const auto map = AxisMap::of(view.plane, view.dtype, view.shape, view.source->shape, view.source->strides);
    std::vector<Read> inputs;
    for (const Read& input : source.inputs) {
      std::optional<Read> seen = seen_through(view, map, input);
      if (!seen) return give_up(&source);
      inputs.push_back(*std::move(seen));
    }
    ++depth_;
    const Index value = compute(source, inputs);
    --depth_;
    return value;
  }

  /// The instructions that do what the job of a map would do.
  Index compute(const Step& step, std::span<const Read> inputs) {
    const MapWork& work = std::get<MapWork>(step.work);
    const DType result = step.results[0].dtype;
    const Read& flags = inputs.back();
    if (flags.is_constant() && flags.plane.constant == 0) return constant(0, result);
    const Index guard = limits_.has_guards && !flags.is_constant() ? value_of(flags) : none;

    Instruction instruction{.action = work.action, .from = work.compute, .dtype = result, .guard = guard};
    for (std::size_t i = 0; i + 1 < inputs.size(); ++i) {
      const Read& read = inputs[i];
      const DType type = work.type_of(i);
      instruction.operands[i] = read.is_constant()
                                    ? constant(cast_value(to_value(read.plane.constant, read.dtype), type), type)
                                    : converted(value_of(read), read.dtype, type, guard);
    }
    if (work.action == Action::convert) return cast(instruction.operands[0], work.compute, result, guard);
    if (work.action == Action::choose) return add(instruction);

    instruction.operation = work.operation;
    if (result == DType::boolean) {
      return work.operation == Operation::bit_and ? both(instruction.operands[0], instruction.operands[1])
                                                  : add(instruction);
    }
    instruction.dtype = work.compute;
    return converted(add(instruction), work.compute, result, guard);
  }

  Index constant(Bits bits, DType dtype) { return add({.action = Action::constant, .dtype = dtype, .constant = bits}); }

  /// The guard only spares the work where all is gaps.
  Index converted(Index value, DType from, DType to, Index guard) {
    if (has_same_bits(to, from)) return value;
    return add({.action = Action::convert, .from = from, .dtype = to, .operands = {value, none, none}, .guard = guard});
  }

  /// Converts with zeros in the gaps: a hidden NaN or a huge hidden value would raise an exception.
  Index cast(Index value, DType from, DType to, Index guard) {
    if (is_floating(from) && guard != none && from != to) {
      const Index zero = constant(0, from);
      value = add(
          {.action = Action::choose, .from = from, .dtype = from, .operands = {guard, value, zero}, .guard = guard});
    }
    return converted(value, from, to, guard);
  }

  Index both(Index a, Index b) {
    if (failure_) return 0;
    const Factors factors = factors_[a] | factors_[b];
    if (const auto known = std::ranges::find(factors_, factors); known != factors_.end()) {
      return static_cast<Index>(known - factors_.begin());
    }
    const Index value = add({.action = Action::map,
                             .operation = Operation::bit_and,
                             .from = DType::uint8,
                             .dtype = DType::boolean,
                             .operands = {a, b, none}});
    factors_[value] = factors;
    return value;
  }

  /// Adds an instruction, unless the chain has it already.
  Index add(const Instruction& instruction) {
    std::vector<Instruction>& all = chain_.instructions;
    const auto value = static_cast<Index>(std::ranges::find(all, instruction) - all.begin());
    if (value < std::ssize(all)) return value;
    if (all.size() == most_drafted) return give_up(nullptr);
    all.push_back(instruction);
    factors_.emplace_back().set(value);
    return value;
  }

  Index give_up(Step* obstacle) {
    if (!failure_) failure_ = {obstacle};
    return 0;
  }

  Pass& pass_;
  const ChainLimits& limits_;
  int level_;
  int depth_ = 0;
  Chain chain_;
  std::vector<Factors> factors_;  ///< of each instruction
  std::vector<std::pair<Read, Index>> seen_;
  std::optional<ChainFailure> failure_;
};

}  // namespace

bool can_join(const Step& reader, const Read& read) {
  const Step& source = *read.source->step;
  // Through a broadcast or through windows, a chain would compute each element many times.
  return !std::holds_alternative<std::monostate>(reader.work) && source.is_map() && !source.marks.is_apart &&
         product(read.shape) <= product(read.source->shape);
}

std::optional<ChainFailure> build_chain(Pass& pass) { return Builder(pass).build(); }

}  // namespace mt::detail::fusion
