#include "ops/fusion/passes.hpp"

#include <algorithm>
#include <bit>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "math/operations.hpp"
#include "ops/fusion/chain_builder.hpp"

namespace mt::detail::fusion {
namespace {

/// A chain that several passes read is computed again in each if it costs no more than this many additions, which is
/// about what writing it and reading it back would.
constexpr int most_recomputed = 8;

/// What a map costs, very roughly, in additions.
int cost_of(const Step& step) {
  const MapWork& work = std::get<MapWork>(step.work);
  if (size_of(work.compute) == 1) return 0;
  if (work.action != Action::map || is_predicate(work.operation)) return 1;
  switch (work.operation) {
    case Operation::divide:
    case Operation::reciprocal:
    case Operation::sqrt: return 4;
    case Operation::pow:
    case Operation::fmod:
    case Operation::remainder:
    case Operation::floor_divide: return 12;
    default: return math::domains[static_cast<int>(work.operation)] == math::Domain::floating ? 12 : 1;
  }
}

/// The steps that `step` reads, each with the read.
auto sources_of(const Step& step) {
  return step.inputs | std::views::filter([](const Read& read) { return read.source != nullptr; });
}

/// Whether the pass that computes `reader` can compute this source too.
bool shares_pass(const Step& reader, const Read& read) {
  if (!can_join(reader, read)) return false;
  const Result& result = *read.source;
  // What is written anyway is only worth computing again beside itself, where that costs nothing.
  return !result.step->marks.is_written || (reader.is_map() && read.plane.offset == 0 && read.shape == result.shape &&
                                            same_steps(read.shape, read.plane.strides, result.strides));
}

void mark_levels(const Steps& steps) {
  for (const auto& step : steps) {
    step->marks.level = 0;
    for (const Read& read : sources_of(*step)) {
      const int level = read.source->step->marks.level + (shares_pass(*step, read) ? 0 : 1);
      step->marks.level = std::max(step->marks.level, level);
    }
  }
}

/// Marks as written the ends of costly chains that more than one pass would compute.
void mark_costly(const Steps& steps) {
  struct Use {
    int cost = 0;
    std::uint64_t passes = 0;  ///< a bit for the maps of each level, and one for the rest
  };
  std::unordered_map<const Step*, Use> uses;
  for (const auto& step : steps) {
    if (step->marks.is_written) continue;
    int cost = cost_of(*step);
    for (const Read& read : sources_of(*step)) cost = std::max(cost, cost_of(*step) + uses[read.source->step].cost);
    uses[step.get()].cost = cost;
  }
  for (const auto& step : std::views::reverse(steps)) {
    Use use = uses[step.get()];
    if (std::popcount(use.passes) > 1 && use.cost > most_recomputed) step->marks.is_written = true;
    if (step->marks.is_written) {
      use.passes = std::uint64_t{1} << static_cast<unsigned>((2 * step->marks.level + (step->is_map() ? 0 : 1)) % 64);
    }
    for (const Read& read : sources_of(*step)) uses[read.source->step].passes |= use.passes;
  }
}

void mark_written(const Steps& steps) {
  for (const auto& step : steps) {
    step->marks.is_written = step->marks.is_stored || !step->is_map();
    for (const Read& read : sources_of(*step)) {
      if (!can_join(*step, read)) read.source->step->marks.is_written = true;
    }
  }
  mark_levels(steps);
  mark_costly(steps);
  mark_levels(steps);
}

/// Whether one job could do both, and would then read less.
bool is_worth_merging(const Pass& a, const Pass& b) {
  const Step& first = a.first();
  const Step& second = b.first();
  if (a.chain.instructions.empty() || first.marks.level != second.marks.level || a.shape() != b.shape() ||
      first.work.index() != second.work.index() || first.crossed != second.crossed) {
    return false;
  }
  const auto* reduce = std::get_if<FedReduction>(&first.work);
  if (reduce != nullptr && reduce->wants_positions() != std::get<FedReduction>(second.work).wants_positions())
    return false;
  return std::ranges::find_first_of(a.inputs, b.inputs, has_same_origin) != a.inputs.end();
}

void add_pass(std::vector<Pass>& passes, Pass pass) {
  for (Pass& other : passes) {
    if (pass.chain.instructions.empty() || !is_worth_merging(other, pass)) continue;
    Pass merged{other.steps};
    merged.steps.push_back(pass.steps.front());
    if (build_chain(merged)) continue;
    other = std::move(merged);
    return;
  }
  passes.push_back(std::move(pass));
}

/// A lone reduction of planes in memory has a job of its own, with larger blocks.
void drop_idle_chain(Pass& pass) {
  const auto is_written = [](const Read& read) { return read.source->step->marks.is_written; };
  if (pass.steps.size() > 1 || pass.first().is_map() || !std::ranges::all_of(sources_of(pass.first()), is_written)) {
    return;
  }
  pass = {.steps = pass.steps, .inputs = pass.first().inputs};
}

std::optional<ChainFailure> make_passes(const Steps& steps, std::vector<Pass>& passes) {
  for (const auto& step : steps) {
    if (!step->marks.is_written) continue;
    Pass pass{{step}};
    if (!std::holds_alternative<std::monostate>(step->work)) {
      if (auto failure = build_chain(pass)) return failure;
    }
    add_pass(passes, std::move(pass));
  }
  for (Pass& pass : passes) drop_idle_chain(pass);
  std::ranges::stable_sort(passes, {}, [](const Pass& pass) { return pass.first().marks.level; });
  return std::nullopt;
}

}  // namespace

bool has_same_origin(const Read& a, const Read& b) {
  return a.source != nullptr ? a.source == b.source : a.plane.buffer.shares_with(b.plane.buffer);
}

std::optional<std::vector<Pass>> plan_passes(const Steps& steps) {
  while (true) {
    mark_written(steps);
    std::vector<Pass> passes;
    const std::optional<ChainFailure> failure = make_passes(steps, passes);
    if (!failure) return passes;
    if (failure->obstacle == nullptr) return std::nullopt;
    failure->obstacle->marks.is_apart = true;
  }
}

}  // namespace mt::detail::fusion
