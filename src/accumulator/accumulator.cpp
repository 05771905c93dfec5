// The calls of `Accumulator`. Each works out new statistics before it replaces the old, so a failure changes nothing.
#include "mt/accumulator.hpp"

#include <memory>
#include <utility>

#include "accumulator/outline.hpp"
#include "accumulator/statistics.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "ops/fusion/recording.hpp"
#include "ops/reductions.hpp"
#include "ops/views.hpp"

namespace mt::detail {
namespace {

void take_in(const char* call, Accumulation& target, Statistics more) {
  if (target.statistics != nullptr) more = merged(call, *target.statistics, more);
  target.statistics = std::make_shared<const Statistics>(std::move(more));
}

}  // namespace

void add_chunk(Accumulation& target, const Tensor& chunk) {
  const char* const call = "Accumulator::add";
  if (chunk.device != target.device) {
    fail<DeviceError>(call, "the chunk is on ", chunk.device, ", but the accumulator was made for ", target.device);
  }
  const Shape kept = kept_shape(call, chunk.shape, target.axes);
  if (target.statistics != nullptr && target.statistics->shape() != kept) {
    fail<ShapeError>(call, "the chunk has shape ", chunk.shape, ", but those before it had ",
                     chunk_pattern(outline_of(target)));
  }
  const fusion::Pause pause;
  take_in(call, target, statistics_of(call, chunk, target.axes));
}

void merge_into(Accumulation& target, const Accumulation& other) {
  const char* const call = "Accumulator::merge";
  check_alike(call, outline_of(target), "this accumulator", outline_of(other), "the other");
  if (other.statistics == nullptr) return;
  Statistics more = *other.statistics;
  for (const Field& field : every_field) more.*field.member = to_device(std::move(more.*field.member), target.device);
  take_in(call, target, std::move(more));
}

Tensor accumulated(const char* call, Reduction reduction, const Accumulation& source, DType result,
                   VarianceOptions options) {
  const index_t fewest = fewest_values(call, reduction, options);
  if (source.statistics == nullptr) {
    if (options.keepdims || !outline_of(source).reduces_all()) {
      fail<ShapeError>(call, "no chunk has been added, so the result has no shape yet; an empty chunk will do");
    }
    return finished(call, reduction, blank_statistics(call, source.dtype, {}, source.device), result, fewest,
                    options.ddof);
  }
  Tensor x = finished(call, reduction, *source.statistics, result, fewest, options.ddof);
  if (options.keepdims) return x;
  const AxisSet is_reduced = resolve_set(call, source.axes, x.shape);
  Shape shape;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (!is_reduced[axis]) shape.push_back(x.shape[axis]);
  }
  return with_shape(call, x, shape);
}

}  // namespace mt::detail
