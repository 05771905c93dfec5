#include "ops/fusion/passes.hpp"

#include <algorithm>
#include <utility>

#include "ops/fusion/chain_builder.hpp"
#include "ops/fusion/marking.hpp"

namespace mt::detail::fusion {
namespace {

bool writes_temporary(const Pass& pass) {
  return std::ranges::any_of(pass.steps, [](const auto& step) {
    return step->is_map() && !step->marks.is_stored && step->results[0].dtype != DType::boolean;
  });
}

/// Whether `pass` reads a temporary of its own size that `other` does not.
bool reads_own_temporary(const Pass& pass, const Pass& other) {
  return std::ranges::any_of(pass.inputs, [&](const Read& read) {
    const auto is_same = [&](const Read& theirs) { return has_same_origin(read, theirs); };
    return is_temporary(read, product(pass.shape())) && std::ranges::none_of(other.inputs, is_same);
  });
}

/// Whether one job could do both, and would then read less.
bool is_worth_merging(const Pass& a, const Pass& b) {
  const Step& first = a.first();
  const Step& second = b.first();
  if (a.chain.instructions.empty() || first.marks.level != second.marks.level || a.shape() != b.shape() ||
      first.work.index() != second.work.index() || first.crossed != second.crossed) {
    return false;
  }
  // Temporaries that are made or read together are alive together, though they may be needed one after another.
  if ((writes_temporary(a) && writes_temporary(b)) || (reads_own_temporary(a, b) && reads_own_temporary(b, a)))
    return false;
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
  if (pass.steps.size() > 1 || pass.first().is_map() ||
      !std::ranges::all_of(pass.first().waiting_reads(), is_written)) {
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
  return std::nullopt;
}

/// Puts each pass just before the first that reads it, so that temporaries die young.
std::vector<Pass> in_order(std::vector<Pass> passes) {
  std::vector<Pass> ordered;
  ordered.reserve(passes.size());
  const auto take = [&](const auto& self, Pass& pass) -> void {
    // Those that were recorded first go first: in a loop, they are what the earlier rounds left.
    for (Pass& writer : passes) {
      if (pass.reads(writer)) self(self, writer);
    }
    ordered.push_back(std::exchange(pass, {}));
  };
  for (Pass& pass : passes) {
    const auto reads_it = [&](const Pass& other) { return other.reads(pass); };
    if (!pass.steps.empty() && std::ranges::none_of(passes, reads_it)) take(take, pass);
  }
  return ordered;
}

}  // namespace

std::optional<std::vector<Pass>> plan_passes(const Steps& steps) {
  while (true) {
    mark_written(steps);
    std::vector<Pass> passes;
    const std::optional<ChainFailure> failure = make_passes(steps, passes);
    if (!failure) return in_order(std::move(passes));
    if (failure->obstacle == nullptr) return std::nullopt;
    failure->obstacle->marks.is_apart = true;
  }
}

}  // namespace mt::detail::fusion
