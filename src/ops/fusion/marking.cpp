#include "ops/fusion/marking.hpp"

#include <algorithm>
#include <bit>
#include <ranges>
#include <unordered_map>
#include <vector>

#include "math/operations.hpp"
#include "ops/fusion/chain_builder.hpp"

namespace mt::detail::fusion {
namespace {

/// A chain is computed again wherever it is read, so long as that costs no more than this many additions in all, which
/// is about what writing it and reading it back would.
constexpr int most_recomputed = 8;

/// What a map costs, very roughly, in additions.
int cost_of(const Step& step) {
  const auto& work = std::get<MapWork>(step.work);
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
    for (const Read& read : step->waiting_reads()) {
      const int level = read.source->step->marks.level + (shares_pass(*step, read) ? 0 : 1);
      step->marks.level = std::max(step->marks.level, level);
    }
  }
}

/// What the chain that ends in a step takes, and how it is read.
struct Use {
  int cost = 0;                          ///< along its dearest path
  std::vector<const Step*> temporaries;  ///< that it reads, of its own size or more
  std::vector<const Read*> views;        ///< the distinct ones through which it is read
  std::uint64_t passes = 0;              ///< that read it: a bit for the maps of each level, and one for the rest
};

using Uses = std::unordered_map<const Step*, Use>;

void add_new(std::vector<const Step*>& steps, const Step* step) {
  if (std::ranges::count(steps, step) == 0) steps.push_back(step);
}

/// Ends the chains that would read too many temporaries, or that shifted views would compute many times. Arithmetic
/// is cheap on a GPU, where a further launch is not.
void mark_crowded(const Steps& steps, Uses& uses) {
  for (const auto& step : steps) {
    for (const Read& read : step->waiting_reads()) {
      std::vector<const Read*>& views = uses[read.source->step].views;
      if (std::ranges::none_of(views, [&](const Read* other) { return is_same_view(*other, read); }))
        views.push_back(&read);
    }
  }
  for (const auto& step : steps) {
    if (!step->is_map()) continue;
    Use& use = uses[step.get()];
    for (const Read& read : step->waiting_reads()) {
      const Step* const source = read.source->step;
      if (!source->marks.is_written) {
        use.cost = std::max(use.cost, uses[source].cost);
        for (const Step* temporary : uses[source].temporaries) add_new(use.temporaries, temporary);
      } else if (is_temporary(read, step->frame.size())) {
        add_new(use.temporaries, source);
      }
    }
    use.cost += cost_of(*step);
    double times = 0;
    for (const Read* view : use.views) times += static_cast<double>(product(view->shape));
    times /= static_cast<double>(step->frame.size());
    if (use.temporaries.size() > most_temporaries ||
        (!step->frame.device.is_cuda() && use.cost * (times - 1) > most_recomputed)) {
      step->marks.is_written = step->marks.is_apart = true;
    }
  }
}

/// Ends the costly chains that more than one pass would compute.
void mark_costly(const Steps& steps, Uses& uses) {
  for (const auto& step : std::views::reverse(steps)) {
    const Use& use = uses[step.get()];
    std::uint64_t passes = use.passes;
    if (use.cost * (std::popcount(passes) - 1) > most_recomputed) step->marks.is_written = true;
    if (step->marks.is_written) {
      passes = std::uint64_t{1} << static_cast<unsigned>((2 * step->marks.level + (step->is_map() ? 0 : 1)) % 64);
    }
    for (const Read& read : step->waiting_reads()) uses[read.source->step].passes |= passes;
  }
}

}  // namespace

void mark_written(const Steps& steps) {
  for (const auto& step : steps) {
    step->marks.is_written = step->marks.is_stored || step->marks.is_apart || !step->is_map();
    for (const Read& read : step->waiting_reads()) {
      if (!can_join(*step, read)) read.source->step->marks.is_written = true;
    }
  }
  Uses uses;
  mark_crowded(steps, uses);
  // The levels say which passes read a chain, and change again where that ends one.
  mark_levels(steps);
  mark_costly(steps, uses);
  mark_levels(steps);
}

}  // namespace mt::detail::fusion
