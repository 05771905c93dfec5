// The calls of `Accumulator`. Where one could fail half way, it works on a copy of the statistics, so a failure changes
// nothing.
#include "mt/accumulator.hpp"

#include <atomic>
#include <memory>
#include <utility>

#include "accumulator/outline.hpp"
#include "accumulator/statistics.hpp"
#include "backend/reduce_jobs.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "ops/reductions.hpp"
#include "ops/views.hpp"

namespace mt::detail {

void add_chunk(Accumulation& target, const Tensor& chunk) {
  const char* const call = "Accumulator::add";
  refuse_gradient(call, chunk);
  if (chunk.device != target.device) {
    fail<DeviceError>(call, "the chunk is on ", chunk.device, ", but the accumulator was made for ", target.device);
  }
  const Shape kept = kept_shape(call, chunk.shape, target.axes);
  if (target.statistics != nullptr && target.statistics->shape() != kept) {
    fail<ShapeError>(call, "the chunk has shape ", chunk.shape, ", but those before it had ",
                     chunk_pattern(outline_of(target)));
  }
  // A copy would take as long as adding a short chunk does.
  if (target.statistics.use_count() == 1 && chunk.size() / ReduceJob::longest_without_memory < product(kept)) {
    std::atomic_thread_fence(std::memory_order_acquire);  // another thread may have been reading its last other copy
    return target.statistics->add(call, chunk);
  }
  Statistics more = target.statistics != nullptr ? target.statistics->copy(call, target.device)
                                                 : Statistics::blank(call, target.dtype, kept, target.device);
  more.add(call, chunk);
  target.statistics = std::make_shared<Statistics>(std::move(more));
}

void merge_into(Accumulation& target, const Accumulation& other) {
  const char* const call = "Accumulator::merge";
  check_alike(call, outline_of(target), "this accumulator", outline_of(other), "the other");
  if (other.statistics == nullptr) return;
  const Statistics& given = *other.statistics;
  Statistics both = (target.statistics != nullptr ? *target.statistics : given).copy(call, target.device);
  if (target.statistics != nullptr) both.merge(call, given);
  target.statistics = std::make_shared<Statistics>(std::move(both));
}

Tensor accumulated(const char* call, Reduction reduction, const Accumulation& source, DType result,
                   VarianceOptions options) {
  const index_t fewest = fewest_values(call, reduction, options);
  if (source.statistics == nullptr) {
    if (options.keepdims || !outline_of(source).reduces_all()) {
      fail<ShapeError>(call, "no chunk has been added, so the result has no shape yet; an empty chunk will do");
    }
    return Statistics::blank(call, source.dtype, {}, source.device)
        .finished(call, reduction, result, fewest, options.ddof);
  }
  Tensor x = source.statistics->finished(call, reduction, result, fewest, options.ddof);
  if (options.keepdims) return x;
  const AxisSet is_reduced = resolve_set(call, source.axes, x.shape);
  Shape shape;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (!is_reduced[axis]) shape.push_back(x.shape[axis]);
  }
  return with_shape(call, x, shape);
}

}  // namespace mt::detail
