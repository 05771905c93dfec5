// The kernels of softmax, which follow the plan of `scan_plan.cuh`. A line is read twice: for its largest value and the
// total of its weights (see `math/softmax.hpp`), and then to write. One launch does both, unless lines are cut into
// chunks.
#include "cuda/scan/scan_plan.cuh"
#include "math/scans.hpp"
#include "math/softmax.hpp"

namespace mt::cuda {
namespace {

/// Steps along its columns that a thread loads together. It updates their largest values once for them all.
constexpr int column_depth = 4;

/// The state of an online softmax: the largest value so far, and the excess of the weights relative to it.
template <class T>
struct Weights {
  T largest;
  double excess;

  /// The total of all the weights, relative to a value that is at least as large.
  [[nodiscard]] MT_DEVICE double total_beside(T higher) const {
    const double total = excess + math::top_weight;
    return total != 0 && higher > largest ? math::reweighed<double>(total, largest, higher) : total;
  }

  /// Adds the elements `logit(0)` to `logit(Count - 1)`.
  template <int Count, class Logit>
  MT_DEVICE void add(const Logit& logit) {
    T candidate = largest;
#pragma unroll
    for (int k = 0; k < Count; ++k) candidate = math::at_least(candidate, logit(k));
    bool seeks_top = candidate > largest;
    if (seeks_top) *this = {candidate, total_beside(candidate)};
    T sum = 0;
#pragma unroll
    for (int k = 0; k < Count; ++k) {
      const T difference = logit(k) - largest;
      const bool is_top = seeks_top && difference == 0;
      sum += math::keep(!is_top, math::softmax_weight(difference));
      seeks_top = seeks_top && !is_top;
    }
    excess += sum;
  }
};

/// `Weights` in the form of a scan, so that `carry_states` can combine them.
template <class T>
struct Weighing {
  using Lane = T;

  template <class V>
  using State = Weights<V>;

  template <class V>
  MT_DEVICE static Weights<V> identity() {
    return {math::least_finite<V>, -math::top_weight};
  }

  MT_DEVICE static Weights<T> combine(Weights<T> earlier, Weights<T> later) {
    const bool rises = later.largest > earlier.largest;
    const Weights<T> lower = rises ? earlier : later;
    const Weights<T> higher = rises ? later : earlier;
    return {higher.largest, lower.total_beside(higher.largest) + higher.excess};
  }
};

template <class T>
MT_DEVICE T factor_of(const ScanTask& task, Weights<T> weights) {
  return static_cast<T>(math::normaliser(weights.excess + (task.logarithmic ? 0 : math::top_weight), task.logarithmic));
}

/// The weights of a chunk of a row, for each thread of its group.
template <class T>
MT_DEVICE Weights<T> weigh_row(const ScanTask& task, const Chunk& chunk, index_t first, int stride) {
  constexpr int width = scan_row_width<T>;
  Weights<T> weights = Weighing<T>::template identity<T>();
  ScanElements<T, width> next = read_along<T, width>(task, chunk, first);
  for (index_t position = first; position < chunk.end; position += stride) {
    const ScanElements<T, width> elements = next;
    next = read_along<T, width>(task, chunk, position + stride);
    weights.template add<width>([&](int k) { return math::logit(elements.values[k], elements.specified[k]); });
  }
  // Agreeing on the largest value first takes one exponential, where combining weights takes one at each step.
  const auto maxima = scan_group<math::RunningLargest<T>>(math::Prefix<T, 1>{{weights.largest}}, task.group_shift);
  const T largest = maxima.whole.parts[0];
  const bool has_first_top = weights.largest == largest && maxima.before.parts[0] < largest;
  const math::Prefix<double, 1> share{{has_first_top ? weights.excess : weights.total_beside(largest)}};
  return {largest, scan_group<math::RunningSum<double>>(share, task.group_shift).whole.parts[0]};
}

template <class T>
MT_KERNEL softmax_rows(MT_PARAMETER(ScanTask) task) {
  constexpr int width = scan_row_width<T>;
  const int place = place_in_group(task.group_shift);
  const int stride = width << task.group_shift;
  for (index_t i = thread_index(); i - threadIdx.x < task.threads; i += thread_count()) {
    const Chunk chunk(task, i);
    const index_t first = chunk.begin + place * width;
    const Weights<T> weights = task.writes && task.states != nullptr
                                   ? task.state<Weights<T>>(chunk.place.position, chunk.number)
                                   : weigh_row<T>(task, chunk, first, stride);
    if (!task.writes) {
      if (i < task.threads && place == 0) task.state<Weights<T>>(chunk.place.position, chunk.number) = weights;
      continue;
    }
    const T factor = factor_of(task, weights);
    for (index_t position = first; position < chunk.end; position += stride) {
      const ScanElements<T, width> elements = read_along<T, width>(task, chunk, position);
      write(task.out, chunk.along(task, ScanJob::out_operand, position, width), make_packet<T, width>([&](int k) {
              return math::normalised(elements.values[k], elements.specified[k], weights.largest, factor,
                                      task.logarithmic);
            }));
    }
  }
}

template <class T, int Width>
MT_DEVICE void weigh_columns(const ScanTask& task, const Chunk& chunk, Weights<T> (&weights)[Width]) {
  for (index_t position = chunk.begin; position < chunk.end; position += column_depth) {
    ScanElements<T, Width> rows[column_depth];
#pragma unroll
    for (int row = 0; row < column_depth; ++row) rows[row] = read_across<T, Width>(task, chunk, position + row);
#pragma unroll
    for (int k = 0; k < Width; ++k) {
      weights[k].template add<column_depth>(
          [&](int row) { return math::logit(rows[row].values[k], rows[row].specified[k]); });
    }
  }
}

template <class T>
MT_KERNEL softmax_columns(MT_PARAMETER(ScanTask) task) {
  constexpr int width = scan_column_width<T>;
  for (index_t i = thread_index(); i < task.threads; i += thread_count()) {
    const Chunk chunk(task, i);
    const Stretch lines{chunk.place.position, 1, chunk.place.lanes};
    const bool is_weighed = task.writes && task.states != nullptr;
    Weights<T> weights[width];
#pragma unroll
    for (int k = 0; k < width; ++k) {
      weights[k] = Weighing<T>::template identity<T>();
      if (is_weighed && lines.has(k)) weights[k] = task.state<Weights<T>>(lines.offset + k, chunk.number);
    }
    if (!is_weighed) weigh_columns(task, chunk, weights);
    if (!task.writes) {
#pragma unroll
      for (int k = 0; k < width; ++k) {
        if (lines.has(k)) task.state<Weights<T>>(lines.offset + k, chunk.number) = weights[k];
      }
      continue;
    }
    const auto factors = make_packet<T, width>([&](int k) { return factor_of(task, weights[k]); });
    ScanElements<T, width> next = read_across<T, width>(task, chunk, chunk.begin);
    for (index_t position = chunk.begin; position < chunk.end; ++position) {
      const ScanElements<T, width> elements = next;
      next = read_across<T, width>(task, chunk, position + 1);
      write(task.out, chunk.across(task, ScanJob::out_operand, position), make_packet<T, width>([&](int k) {
              return math::normalised(elements.values[k], elements.specified[k], weights[k].largest, factors[k],
                                      task.logarithmic);
            }));
    }
  }
}

template <class T>
ScanKernels kernels_of() {
  return {softmax_rows<T>,   softmax_columns<T>,   carry_states<Weighing<T>>,
          scan_row_width<T>, scan_column_width<T>, sizeof(Weights<T>)};
}

}  // namespace

ScanKernels softmax_kernels(DType result) {
  return detail::visit_floating(compute_type(result), []<class T>(std::type_identity<T>) { return kernels_of<T>(); });
}

}  // namespace mt::cuda
