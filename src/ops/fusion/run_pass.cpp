// From a pass to its job.
#include <algorithm>
#include <vector>

#include "core/dtype.hpp"
#include "ops/fusion/passes.hpp"

namespace mt::detail::fusion {
namespace {

std::vector<Source> sources_of(const Pass& pass, const Part& part) {
  std::vector<Source> sources(part.inputs.size());
  for (std::size_t i = 0; i < sources.size(); ++i) sources[i] = source_of(part.inputs[i], pass.inputs[i].dtype);
  return sources;
}

void run_chain(const Pass& pass, const Part& part) {
  std::vector<const Shape*> strides;
  std::vector<Target> outputs;
  for (std::size_t i = 0; i < part.outputs.size(); ++i) {
    strides.push_back(&part.outputs[i].strides);
    outputs.push_back({part.outputs[i].pointer(), pass.steps[i]->results[0].dtype});
  }
  for (const Plane& input : part.inputs) strides.push_back(&input.strides);
  part.frame.backend().run_chain({.chain = pass.chain,
                                  .loop = plan_loop(part.frame.shape, strides, Traversal::memory),
                                  .outputs = std::move(outputs),
                                  .inputs = sources_of(pass, part),
                                  .cached = part.cached,
                                  .streams = part.streams});
}

void reduce_chain(const Pass& pass, const Part& part) {
  std::vector<FedReduction> reductions = pass.reductions;
  std::vector<const Shape*> strides{leading_strides(pass, part.inputs)};
  const Plane* output = part.outputs.data();
  for (std::size_t i = 0; i < reductions.size(); output += pass.steps[i++]->result_count) {
    strides.push_back(&output->strides);
    reductions[i].out.pointer = output->pointer();
    if (pass.steps[i]->result_count == 2) reductions[i].out_mask = reinterpret_cast<bool*>(output[1].pointer());
  }
  for (const Plane& input : part.inputs) strides.push_back(&input.strides);

  const Shape kept = with_ones(part.frame.shape, pass.first().crossed);
  const Shape reduced = with_ones(part.frame.shape, ~pass.first().crossed);
  const Loop kept_loop = plan_loop(kept, strides, Traversal::memory);
  std::fill_n(strides.begin() + ChainReduceJob::first_out_operand, reductions.size(), nullptr);
  const bool wants_positions = reductions[0].wants_positions();
  part.frame.backend().reduce_chain(
      {.call = part.frame.call,
       .chain = pass.chain,
       .kept = kept_loop,
       .reduced = plan_loop(reduced, strides, wants_positions ? Traversal::logical : Traversal::memory),
       .reductions = std::move(reductions),
       .inputs = sources_of(pass, part),
       .cached = part.cached});
}

void run_alone(Step& step, const Part& part) {
  const auto is_ready = [&](const Plane& output) { return is_row_major(part.frame.shape, output); };
  if (!step.writes_row_major || std::ranges::all_of(part.outputs, is_ready)) return step.run(part);
  std::vector<Plane> dense;
  for (const Result& result : step.made()) dense.push_back(part.frame.allocate(result.dtype));
  step.run({part.frame, part.box, part.inputs, dense});
  for (std::size_t i = 0; i < dense.size(); ++i)
    copy_into(part.frame, part.outputs[i], dense[i], step.results[i].dtype);
}

}  // namespace

const Shape* leading_strides(const Pass& pass, std::span<const Plane> inputs) {
  const Shape* leading = nullptr;
  index_t most = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const index_t bytes = product(compact_shape(pass.inputs[i].shape, {&inputs[i]})) * size_of(pass.inputs[i].dtype);
    if (bytes > most) leading = &inputs[i].strides;
    most = std::max(most, bytes);
  }
  return leading;
}

void run_pass(const Pass& pass, const Part& part) {
  if (pass.chain.instructions.empty()) return run_alone(*pass.steps.front(), part);
  pass.reductions.empty() ? run_chain(pass, part) : reduce_chain(pass, part);
}

}  // namespace mt::detail::fusion
