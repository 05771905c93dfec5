// Interpolation, as `math/interpolation.hpp` describes it. A thread records a segment, and later a thread writes an
// element. Neighbouring threads follow the order of the output in memory.
#include "backend/interpolation_job.hpp"
#include "core/dtype.hpp"
#include "cuda/runtime/typed.cuh"

namespace mt::cuda {
namespace {

using detail::InterpolationJob;
using math::segment_length;

struct InterpolationTask {
  Indexer<InterpolationJob::operands> lines;
  Offsets<InterpolationJob::operands> steps;
  bool has_dense_lines;
  Divisor inner;  ///< the threads for one line if lines are dense, else the lines
  index_t threads;
  math::Segments segments;
  index_t max_gap;
  const double* coordinates;
  Source data;
  Source mask;
  Target out;
  bool* out_mask;
};

/// A thread's line, and its segment or position in that.
struct Share {
  index_t line;
  index_t along;
  Offsets<InterpolationJob::operands> starts;

  MT_DEVICE Share(const InterpolationTask& task, index_t thread) {
    const index_t inner = task.inner.take(thread);
    line = task.has_dense_lines ? thread : inner;
    along = task.has_dense_lines ? inner : thread;
    starts = task.lines[line];
  }

  [[nodiscard]] MT_DEVICE index_t offset(const InterpolationTask& task, int operand, index_t position) const {
    return starts[operand] + position * task.steps[operand];
  }
};

MT_KERNEL record_segments(MT_PARAMETER(InterpolationTask) task) {
  for (index_t i = thread_index(); i < task.threads; i += thread_count()) {
    const Share share(task, i);
    const index_t start = share.along * segment_length;
    std::uint64_t word = 0;
    for (index_t bit = 0; bit < segment_length && start + bit < task.segments.length; ++bit) {
      const index_t offset = share.offset(task, InterpolationJob::mask_operand, start + bit);
      word |= std::uint64_t{read_one<bool, Among<>>(task.mask, offset)} << bit;
    }
    task.segments.record(share.line, share.along, word);
  }
}

template <class T>
MT_KERNEL fill_gaps(MT_PARAMETER(InterpolationTask) task) {
  for (index_t i = thread_index(); i < task.threads; i += thread_count()) {
    const Share share(task, i);
    const index_t position = share.along;
    const auto value = [&](index_t at) {
      return read_one<T, Among<>>(task.data, share.offset(task, InterpolationJob::data_operand, at));
    };
    const auto coordinate = [&](index_t at) {
      return task.coordinates == nullptr ? static_cast<double>(at) : task.coordinates[at];
    };
    const index_t segment = position / segment_length;
    const index_t bit = position % segment_length;
    const std::uint64_t word = task.segments.words[task.segments.place(share.line, segment)];
    const std::uint64_t later = word >> bit;
    const std::uint64_t earlier = word << (segment_length - 1 - bit);
    bool is_specified = (later & 1U) != 0;
    T result = value(position);
    if (!is_specified) {
      const index_t left = earlier == 0 ? task.segments.before(share.line, segment)
                                        : position - (segment_length - 1 - math::highest_bit(earlier));
      const index_t right = later == 0 ? task.segments.after(share.line, segment) : position + math::lowest_bit(later);
      is_specified = left >= 0 && right < task.segments.length && right - left - 1 <= task.max_gap;
      if (is_specified) {
        const math::Chord chord{coordinate(left), coordinate(right), math::convert<double>(value(left)),
                                math::convert<double>(value(right))};
        result = math::convert<T>(chord.at(coordinate(position)));
      }
    }
    const index_t offset = share.offset(task, InterpolationJob::out_operand, position);
    reinterpret_cast<unsigned_t<sizeof(T)>*>(task.out.pointer)[offset] = bits_of(result);
    task.out_mask[offset] = is_specified;
  }
}

InterpolationTask task_for(const InterpolationJob& job, index_t threads_for_line) {
  return {.lines = Indexer<InterpolationJob::operands>(job.lines),
          .steps = {{job.steps[0], job.steps[1], job.steps[2]}},
          .has_dense_lines = job.has_dense_lines,
          .inner = Divisor(job.has_dense_lines ? threads_for_line : job.lines.size()),
          .threads = job.lines.size() * threads_for_line,
          .segments = job.segments,
          .max_gap = job.max_gap,
          .coordinates = job.coordinates,
          .data = job.data,
          .mask = job.mask,
          .out = job.out,
          .out_mask = reinterpret_cast<bool*>(job.out_mask.pointer)};
}

}  // namespace

void CudaBackend::summarise_segments(const InterpolationJob& job) {
  const InterpolationTask task = task_for(job, job.segments.count);
  launch(*this, record_segments, task.threads, task);
}

void CudaBackend::interpolate(const InterpolationJob& job) {
  const InterpolationTask task = task_for(job, job.segments.length);
  detail::visit(job.out.dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (detail::Floating<T>) launch(*this, fill_gaps<T>, task.threads, task);
  });
}

}  // namespace mt::cuda
