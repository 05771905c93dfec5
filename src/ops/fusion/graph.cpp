#include "ops/fusion/graph.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "core/dtype.hpp"
#include "ops/fusion/slab_plan.hpp"
#include "ops/fusion/slabs.hpp"

namespace mt::detail::fusion {
namespace {

/// The most steps that wait at once. It bounds the time to plan them, and the depth of any recursion through them.
constexpr std::size_t most_steps = 96;

/// Steps may keep this much memory alive that no tensor has any more, or else a few times the size of the next.
constexpr index_t most_orphaned_bytes = index_t{32} << 20;
constexpr index_t most_orphaned_planes = 3;

bool is_wanted(Step& step) {
  return std::ranges::any_of(step.made(), [](const Result& result) { return result.is_wanted.load(); });
}

template <class Function>
void for_each_source(const Step& step, const Function& function) {
  for (const Read& read : step.waiting_reads()) function(*read.source->step);
}

/// The borrowed memory that steps read. A run holds it to its end: letting go of it calls the user's code, which may
/// ask for a result.
std::vector<Buffer> loans_of(const Steps& steps) {
  std::vector<Buffer> loans;
  for (const auto& step : steps) {
    for (const Read& read : step->inputs) {
      if (read.plane.buffer.is_borrowed()) loans.push_back(read.plane.buffer);
    }
  }
  return loans;
}

/// Those of `steps` that are marked as stored, and all that they need.
Steps needed_of(Steps steps) {
  for (const auto& step : steps) step->marks = {.is_needed = step->marks.is_stored, .is_stored = step->marks.is_stored};
  for (const auto& step : std::views::reverse(steps)) {
    if (step->marks.is_needed) for_each_source(*step, [](Step& source) { source.marks.is_needed = true; });
  }
  std::erase_if(steps, [](const auto& step) { return !step->marks.is_needed; });
  return steps;
}

/// Marks what a run should store beside the result that was asked for. A tensor that is only a step on the way to
/// another may be a temporary that is about to die, so it is stored only if that is cheap, or is being computed a
/// second time: a loop that looks at each of its results would otherwise go back to its start each time.
void mark_companions(const Steps& steps) {
  for (const auto& step : steps) {
    for_each_source(*step, [&](const Step& source) { step->has_run = step->has_run || source.has_run; });
    const bool is_small = product(step->results[0].shape) < product(step->frame.shape);
    if (is_wanted(*step) && (step->has_run || is_small)) step->marks.is_stored = true;
  }
  for (const auto& step : std::views::reverse(steps)) {
    // The masks of stored data.
    if (!step->marks.is_stored || product(step->results[0].shape) < product(step->frame.shape)) continue;
    for_each_source(*step, [](Step& source) {
      if (source.results[0].dtype == DType::boolean && is_wanted(source)) source.marks.is_stored = true;
    });
  }
}

}  // namespace

void Result::keep() { step->graph->run_for(*this); }

bool is_temporary(const Read& read, index_t positions) {
  return read.source != nullptr && !read.source->step->marks.is_stored && read.dtype != DType::boolean &&
         product(read.source->shape) >= positions;
}

void Step::add_result(DType dtype, const Shape& shape, const Shape& strides) {
  Result& result = results[result_count++];
  result.step = this;
  result.dtype = dtype;
  result.shape = shape;
  result.strides = strides;
}

void Graph::add(const std::shared_ptr<Step>& step) {
  // Before the lock is taken, so that no thread ever waits for one graph while it holds another.
  for (const Read& read : step->inputs) {
    const Result* const result = waiting_result(read.plane.buffer);
    if (result == nullptr || result->step->graph.get() != this) static_cast<void>(read.plane.pointer());
  }
  const std::scoped_lock lock(mutex_);
  if (steps_.size() >= most_steps) std::erase_if(steps_, [](const auto& each) { return each.expired(); });
  if (steps_.size() >= most_steps || mode_ != float_mode() || holds_too_much(*step)) run_wanted();
  mode_ = float_mode();
  for (Read& read : step->inputs) {
    const Storage* const storage = Storage::of(read.plane.buffer);
    if (storage == nullptr || storage->promise == nullptr) continue;
    if (waiting_result(read.plane.buffer) != nullptr) read.source = std::static_pointer_cast<Result>(storage->promise);
    read.plane.buffer = read.source == nullptr ? storage->promise->kept : Buffer();
  }
  steps_.push_back(step);
}

bool Graph::holds_too_much(const Step& next) {
  for (const Read& read : next.inputs) {
    const Storage* storage = Storage::of(read.plane.buffer);
    if (storage != nullptr)
      unchecked_bytes_ += std::min(product(read.shape) * size_of(read.dtype), most_orphaned_bytes);
  }
  if (unchecked_bytes_ < most_orphaned_bytes / 2) return false;
  unchecked_bytes_ = 0;

  struct Use {
    std::size_t reads = 0;
    index_t bytes = 0;
  };
  std::unordered_map<const Storage*, Use> uses;
  const Steps steps = waiting();
  for (const auto& step : steps) {
    for (const Read& read : step->inputs) {
      const Storage* const storage = Storage::of(read.plane.buffer);
      if (storage == nullptr) continue;
      Use& use = uses[storage];
      ++use.reads;
      // The size of borrowed memory is not known, but it is no less than what is read.
      const index_t seen = product(compact_shape(read.shape, {&read.plane})) * size_of(read.dtype);
      use.bytes = storage->allocator != nullptr ? static_cast<index_t>(storage->bytes) : std::max(use.bytes, seen);
    }
  }
  double orphaned = 0;
  // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): a sum of whole numbers
  for (const auto& [storage, use] : uses)
    orphaned += storage->references == use.reads ? static_cast<double>(use.bytes) : 0;
  const auto plane = static_cast<double>(next.frame.size() * size_of(next.inputs[0].dtype));
  return orphaned > std::max<double>(most_orphaned_bytes, most_orphaned_planes * plane);
}

Steps Graph::waiting() {
  Steps steps;
  for (const auto& each : steps_) {
    if (auto step = each.lock()) steps.push_back(std::move(step));
  }
  for (const auto& step : steps) step->marks = {};
  return steps;
}

void Graph::run_for(Result& result) {
  const std::scoped_lock lock(mutex_);
  if (result.is_kept) return;
  const bool is_owner = std::this_thread::get_id() == owner_;
  try {
    run_around(result, is_owner);
  } catch (const std::exception&) {
    // It may have been another result that there was no room for.
    if (!is_owner) throw;
    if (!result.is_kept) run_around(result, false);
  }
  // The owner will use the results in the order of its own stream, which may not be this thread's.
  if (!is_owner) result.step->frame.backend().synchronize();
}

void Graph::run_around(Result& result, bool with_others) {
  Steps steps = waiting();
  const std::vector<Buffer> loans = loans_of(steps);
  if (with_others) {
    // Tensors that nothing reads yet are the other results of the job, which may share its passes.
    for (const auto& step : steps) step->marks.is_stored = is_wanted(*step);
    for (const auto& step : steps) for_each_source(*step, [](Step& source) { source.marks.is_stored = false; });
  }
  result.step->marks.is_stored = true;
  steps = needed_of(std::move(steps));
  mark_companions(steps);
  for (const auto& step : steps) step->has_run = true;
  run_marked(std::move(steps));
}

void Graph::run_all() {
  const std::scoped_lock lock(mutex_);
  run_wanted();
}

void Graph::run_wanted() {
  Steps steps = waiting();
  const std::vector<Buffer> loans = loans_of(steps);
  for (const auto& step : steps) step->marks.is_stored = is_wanted(*step);
  run_marked(needed_of(std::move(steps)));
}

void Graph::run_marked(Steps steps) {
  if (steps.empty()) return;
  const FloatModeScope mode(mode_);
  std::optional<std::vector<Pass>> passes = plan_passes(steps);
  if (!passes) {
    // Some chain is too long, so run each half, and store what the second needs of the first. One step always fits.
    const auto middle = steps.begin() + std::ssize(steps) / 2;
    Steps second(middle, steps.end());
    steps.erase(middle, steps.end());
    for (const auto& step : second) {
      for_each_source(*step, [&](Step& source) {
        if (std::ranges::count(steps, &source, &std::shared_ptr<Step>::get) != 0) source.marks.is_stored = true;
      });
    }
    run_marked(needed_of(std::move(steps)));
    return run_marked(needed_of(std::move(second)));
  }

  // From here on a step, and so each temporary, lives only until the last pass that needs it has run.
  steps.clear();
  for (const Group& group : plan_groups(*passes)) {
    Written written = run_group(group);
    for (const Member& member : group.members) {
      const Pass pass = std::exchange(*member.pass, {});
      for (std::size_t i = 0; member.is_kept && i < pass.steps.size(); ++i) {
        Step& step = *pass.steps[i];
        std::array<Buffer, Step::most_results> memory;
        for (int r = 0; r < step.result_count; ++r) memory[r] = std::move(written.at(&step.results[r]));
        publish(step, memory, *passes);
      }
    }
  }
}

/// Hands the memory of a step's results to all that read them, and last to the tensors: those may write to it at once,
/// unless they see that it is shared.
void Graph::publish(Step& step, std::span<const Buffer> memory, std::vector<Pass>& passes) noexcept {
  const auto hand_to = [&](std::vector<Read>& reads) {
    for (Read& read : reads) {
      if (read.source == nullptr || read.source->step != &step) continue;
      read.plane.buffer = memory[read.source.get() - step.results];
      read.source = nullptr;
    }
  };
  for (Pass& pass : passes) hand_to(pass.inputs);
  std::erase_if(steps_, [&](const auto& each) { return each.expired() || each.lock().get() == &step; });
  for (const auto& each : steps_) {
    if (const auto reader = each.lock()) hand_to(reader->inputs);
  }
  for (int i = 0; i < step.result_count; ++i) {
    if (step.results[i].is_wanted) step.results[i].kept = memory[i];
    step.results[i].is_kept = true;
  }
  step.inputs.clear();
}

}  // namespace mt::detail::fusion
