#include "ops/fusion/recording.hpp"

#include <algorithm>
#include <utility>

#include "backend/cpu.hpp"
#include "core/dtype.hpp"
#include "core/float_mode.hpp"
#include "mt/detail/fusion.hpp"
#include "ops/fusion/graph.hpp"

namespace mt::detail {
namespace fusion {
namespace {

/// What a thread has while it is in `fuse`. Like `depth` it has no destructor, so a destructor may still call `fuse` as
/// the thread ends.
struct Recorder {
  std::shared_ptr<Graph>* graph = nullptr;  ///< made for the first step
  std::uint64_t earlier_loans = 0;
  bool is_paused = false;
};

constinit thread_local Recorder recorder;
thread_local FusionTuning tuning{.has_fast_last_cache = cpu::has_fast_last_cache()};

/// Leaves a scope, and gives the graph if that was the outermost.
std::shared_ptr<Graph> leave() noexcept {
  if (--depth > 0 || recorder.graph == nullptr) return nullptr;
  const std::unique_ptr<std::shared_ptr<Graph>> held(std::exchange(recorder.graph, nullptr));
  return *held;
}

}  // namespace

constinit thread_local int depth = 0;

Pause::Pause() : was_paused_(std::exchange(recorder.is_paused, true)) {}

Pause::~Pause() { recorder.is_paused = was_paused_; }

bool is_worth_putting_off(const Frame& frame, std::span<const Plane* const> inputs) {
  if (recorder.is_paused) return false;
  const index_t size = frame.size();
  // On a GPU a launch costs more than recording a step does.
  bool is_worth = size >= tuning.smallest_put_off || frame.device.is_cuda();
  for (const Plane* input : inputs) {
    const Storage* const storage = Storage::of(input->buffer);
    if (storage == nullptr) continue;
    // Memory that was borrowed in this scope with no owner may be a local's, and gone before the step would run.
    if (storage->loan > recorder.earlier_loans) return false;
    is_worth = is_worth || waiting_result(input->buffer) != nullptr;
  }
  // A chain runs in one mode, but functions must round to nearest while arithmetic follows the caller.
  return is_worth && size > 0 && rounds_to_nearest();
}

std::shared_ptr<Step> new_step(const Frame& frame, AxisSet crossed, const Tensor& x) {
  auto step = new_step(frame);
  step->crossed = crossed;
  step->read(x.data, x.dtype, x.shape);
  step->read(x.mask, DType::boolean, x.shape);
  return step;
}

std::array<Plane, Step::most_results> put_off(const std::shared_ptr<Step>& step) {
  static_cast<void>(step->frame.backend());  // so that an error of the device is thrown by the call that has it
  if (recorder.graph == nullptr) recorder.graph = new std::shared_ptr<Graph>(std::make_shared<Graph>());
  step->graph = *recorder.graph;
  std::array<Plane, Step::most_results> planes;
  for (int i = 0; i < step->result_count; ++i) {
    Result& result = step->results[i];
    planes[i] = {.buffer = promised_buffer({step, &result}, product(result.shape) * size_of(result.dtype)),
                 .strides = result.strides};
  }
  step->graph->add(step);
  return planes;
}

Tensor put_off(const std::shared_ptr<Step>& step, const Shape& shape, const Frame& frame, DType dtype, bool has_gaps) {
  step->add_result(dtype, shape, row_major_strides(shape));
  if (has_gaps) step->add_result(DType::boolean, shape, row_major_strides(shape));
  auto [data, mask] = put_off(step);
  data.strides = mask.strides = row_major_strides(frame.shape);
  return frame.tensor(dtype, std::move(data), has_gaps ? std::move(mask) : frame.all_true());
}

void catch_up() {
  if (depth > 0 && recorder.graph != nullptr) (*recorder.graph)->run_all();
}

void try_to_catch_up() noexcept {
  try {
    catch_up();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the next use of a tensor tries again, and throws
  }
}

}  // namespace fusion

FusionTuning& fusion_tuning() { return fusion::tuning; }

FusionScope::FusionScope() noexcept {
  if (fusion::depth++ == 0) fusion::recorder.earlier_loans = loans_without_owner();
}

FusionScope::~FusionScope() {
  if (!is_open_) return;
  if (fusion::depth == 1) fusion::try_to_catch_up();
  fusion::leave();
}

void FusionScope::finish() {
  is_open_ = false;
  if (const auto graph = fusion::leave()) graph->run_all();
}

}  // namespace mt::detail
