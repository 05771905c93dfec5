#include "accumulator/statistics.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "backend/reduce_jobs.hpp"
#include "core/dtype.hpp"
#include "core/layout.hpp"
#include "math/reductions.hpp"
#include "ops/planes.hpp"
#include "ops/reductions.hpp"
#include "ops/runtime.hpp"

namespace mt::detail {
namespace {

/// The states of one reduction. Those of all parts lie one after another.
struct Part {
  Reduction reduction;
  DType dtype;  ///< picks the kernels
  index_t state_bytes;
  index_t offset;  ///< in bytes for each element of the result
};

struct Parts {
  std::array<Part, 5> all;
  int count = 0;
  index_t bytes = 0;  ///< for each element of the result

  explicit Parts(DType dtype) : all() {
    // The CPU's own kernels for narrow integers have other states than a GPU's, but for the sum.
    const DType real = is_floating(dtype) || math::is_long_integer(dtype) ? dtype : DType::float64;
    add(Reduction::sum, dtype);
    if (!is_floating(dtype)) add(Reduction::mean, real);
    add(Reduction::var, real);
    add(Reduction::amin, dtype);
    add(Reduction::amax, dtype);
  }

  void add(Reduction reduction, DType dtype) {
    const index_t size =
        math::visit(reduction, dtype, []<class R>(R) { return sizeof(typename R::Aggregator::State); });
    all[count++] = {reduction, dtype, size, std::exchange(bytes, bytes + size)};
  }

  [[nodiscard]] const Part* begin() const { return all.data(); }
  [[nodiscard]] const Part* end() const { return all.data() + count; }

  /// Counts, and the means of floating values, come from the states of the sum.
  Part operator[](Reduction reduction) const {
    const Part* const found = std::ranges::find(*this, reduction, &Part::reduction);
    return found == end() ? all[0] : *found;
  }
};

constexpr index_t word = sizeof(index_t);

/// A job of `part` with no inputs or outputs yet.
ReduceJob job_of(const char* call, const Part& part, const Loop& kept, const Loop& reduced) {
  return {.call = call,
          .reduction = part.reduction,
          .dtype = part.dtype,
          .kept = kept,
          .reduced = reduced,
          .data = {},
          .mask = {},
          .out = {},
          .out_mask = nullptr,
          .min_count = 0,
          .ddof = 0};
}

/// The job that starts from the states of `part`, which has `size` of them among the `words`.
ReduceJob job_from_states(const char* call, const Part& part, const Tensor& words, index_t size) {
  const Shape dense = {1};
  ReduceJob job = job_of(call, part, plan_loop({size}, {nullptr, nullptr, &dense}, Traversal::logical), Loop());
  job.given = words.data.pointer() + part.offset * size;
  return job;
}

}  // namespace

Shape kept_shape(const char* call, Shape shape, const Axes& axes) {
  for (const index_t axis : AxesAccess::resolve(call, axes, shape)) shape[axis] = 1;
  return shape;
}

Statistics Statistics::blank(const char* call, DType dtype, const Shape& shape, Device device) {
  const Frame frame = checked_frame(call, {checked_size(call, {product(shape), Parts(dtype).bytes / word})}, device);
  Statistics made;
  made.dtype_ = dtype;
  made.shape_ = shape;
  // The empty states of all these reductions are zeros.
  made.words_ = frame.tensor(DType::int64, copy_plane(frame, frame.constant(0), DType::int64), frame.all_true());
  return made;
}

Statistics Statistics::copy(const char* call, Device device) const {
  Statistics made = *this;
  if (device == words_.device) {
    made.words_.data = copy_plane(frame_of(call, words_), words_.data, DType::int64);
  } else {
    made.words_ = to_device(words_, device);
  }
  return made;
}

void Statistics::pack(const char* call, std::byte* out) const {
  if (bytes() > 0) frame_of(call, words_).backend().download(out, words_.data.pointer(), bytes());
}

Statistics Statistics::unpacked(const char* call, const std::byte* packed) const {
  const Frame frame = frame_of(call, words_);
  Statistics made = *this;
  made.words_.data = frame.allocate(DType::int64);
  if (bytes() > 0) frame.backend().upload(made.words_.data.pointer(), packed, bytes());
  return made;
}

void Statistics::add(const char* call, const Tensor& chunk) {
  if (chunk.size() == 0 || is_all_false(chunk.mask)) return;
  Shape reduced = chunk.shape;
  for (std::size_t axis = 0; axis < reduced.size(); ++axis) reduced[axis] /= shape_[axis];
  const Shape strides = row_major_strides(shape_);
  const auto plan = [&](const Shape& shape, const Shape* outs) {
    return plan_loop(shape, {&chunk.data.strides, &chunk.mask.strides, outs}, Traversal::memory);
  };
  ReduceJob job = job_of(call, {}, plan(shape_, &strides), plan(reduced, nullptr));
  job.data = source_of(chunk.data, chunk.dtype);
  job.mask = source_of(chunk.mask, DType::boolean);
  Backend& backend = backend_of(call, chunk.device);
  for (const Part& part : Parts(dtype_)) {
    job.reduction = part.reduction;
    job.dtype = part.dtype;
    job.states = words_.data.pointer() + part.offset * job.kept.size();
    backend.reduce(job);
  }
}

void Statistics::merge(const char* call, const Statistics& other) {
  if (bytes() == 0) return;
  const Tensor given = to_device(other.words_, words_.device);
  for (const Part& part : Parts(dtype_)) {
    ReduceJob job = job_from_states(call, part, given, product(shape_));
    job.states = words_.data.pointer() + part.offset * product(shape_);
    backend_of(call, words_.device).reduce(job);
  }
}

Tensor Statistics::finished(const char* call, Reduction reduction, DType result, index_t fewest, index_t ddof) const {
  const Frame frame{call, words_.device, shape_};
  Part part = Parts(dtype_)[reduction];
  if (reduction == Reduction::count) {
    // It is the last word of the state of a sum.
    Plane counts = words_.data;
    counts.offset += part.state_bytes - word;
    counts.strides = row_major_strides(shape_);
    for (index_t& stride : counts.strides) stride *= part.state_bytes / word;
    return frame.tensor(result, copy_plane(frame, counts, result), frame.all_true());
  }
  Plane data = frame.allocate(result);
  Plane mask = frame.allocate(DType::boolean);
  if (frame.size() > 0) {
    part.reduction = reduction;
    ReduceJob job = job_from_states(call, part, words_, frame.size());
    job.out = {data.pointer(), result};
    job.out_mask = reinterpret_cast<bool*>(mask.pointer());
    job.min_count = fewest;
    job.ddof = ddof;
    frame.backend().reduce(job);
  }
  return frame.tensor(result, std::move(data), fewest == 0 ? frame.all_true() : std::move(mask));
}

}  // namespace mt::detail
