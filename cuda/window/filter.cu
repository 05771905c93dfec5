// convolve and gaussian_filter, with one launch for each pass. A thread sums the taps of one cell, and the cells that
// neighbours share come from the first-level cache. Between passes the sums of the whole tensor lie in scratch memory.
// `math/filter.hpp` has the vocabulary.
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "backend/filter_job.hpp"
#include "core/layout.hpp"
#include "cuda/runtime/typed.cuh"

namespace mt::cuda {
namespace {

using detail::FilterJob;
using detail::FilterPass;
using Sums = math::FilterSums<double>;

/// Near an edge, a thread keeps its positions along this many axes in registers, and works out any others for each tap.
constexpr int held_axes = 3;

struct Tap {
  double weight;
  double share;
  index_t in_data;  ///< from a cell that is far from every edge
  index_t in_mask;
};

/// An axis along which the taps lie.
struct TapAxis {
  Divisor extent;
  Divisor inner_cells;
  index_t data_stride;
  index_t mask_stride;
  math::Interval inside;  ///< the positions whose taps cross no edge
  detail::FilterEdges edges;

  [[nodiscard]] MT_DEVICE index_t position_of(index_t cell) const {
    index_t rest = inner_cells.quotient(cell);
    return extent.take(rest);
  }
};

struct FilterTask {
  Indexer<2> cells;  ///< operands: the data and the mask
  TapAxis axes[max_rank];
  int rank;
  const Tap* taps;
  const index_t* offsets;  ///< as in `FilterPass`
  index_t count;
  Source data;
  Source mask;
  bool is_split;
  const double* input_sums;  ///< N, then the low parts, then any high parts; null in the first pass
  double* output_sums;       ///< null in the last
  math::FilterRule rule;
  Target out;
  bool* out_mask;
};

/// Adds a tap that lands at these offsets. `T` is what the input is read as, or `Sums` after the first pass.
template <class T>
MT_DEVICE void add_tap(Sums& sums, const FilterTask& task, const Tap& tap, index_t in_data, index_t in_mask) {
  Sums terms{};
  if constexpr (std::is_same_v<T, Sums>) {
    const double* input = task.input_sums + in_data;
    terms = {input[0], input[task.cells.size], task.is_split ? input[2 * task.cells.size] : 0};
  } else {
    const bool specified = load_flags<1>(task.mask, {in_mask, 0, 1})[0];
    if constexpr (std::is_same_v<T, float>) {
      terms = {specified ? 1.0 : 0.0, math::keep(specified, read_one<float>(task.data, in_data)), 0};
    } else {
      using Stored = std::conditional_t<std::is_same_v<T, double>, WidenedTo<T>, Among<>>;
      terms = math::split_terms<T>(math::carried<double>(read_one<T, Stored>(task.data, in_data)), specified);
    }
  }
  sums.weight = fma(tap.share, terms.weight, sums.weight);
  sums.low = fma(tap.weight, terms.low, sums.low);
  if (!std::is_same_v<T, float> && task.is_split) sums.high = fma(tap.weight, terms.high, sums.high);
}

template <class T>
MT_DEVICE Sums sum_near_edge(const FilterTask& task, index_t cell, Offsets<2> center) {
  index_t positions[held_axes];
#pragma unroll
  for (int k = 0; k < held_axes; ++k) positions[k] = k < task.rank ? task.axes[k].position_of(cell) : 0;
  Sums sums{};
  for (index_t tap = 0; tap < task.count; ++tap) {
    index_t in_data = center[0];
    index_t in_mask = center[1];
    bool is_gap = false;
    const auto step_along = [&](int k, index_t position) {
      const TapAxis& axis = task.axes[k];
      index_t source = position + task.offsets[tap * task.rank + k];
      source = source < 0                      ? axis.edges.before(source)
               : source >= axis.extent.value() ? axis.edges.after(source)
                                               : source;
      is_gap = is_gap || source < 0;
      in_data += (source - position) * axis.data_stride;
      in_mask += (source - position) * axis.mask_stride;
    };
#pragma unroll
    for (int k = 0; k < held_axes; ++k) {
      if (k < task.rank) step_along(k, positions[k]);
    }
    for (int k = held_axes; k < task.rank; ++k) step_along(k, task.axes[k].position_of(cell));
    if (!is_gap) add_tap<T>(sums, task, task.taps[tap], in_data, in_mask);
  }
  return sums;
}

template <class T>
MT_KERNEL filter_cells(MT_PARAMETER(FilterTask) task) {
  const index_t cells = task.cells.size;
  for (index_t cell = thread_index(); cell < cells; cell += thread_count()) {
    const Offsets<2> center = task.cells[cell];
    bool is_inside = true;
    for (int k = 0; k < task.rank; ++k) {
      const index_t position = task.axes[k].position_of(cell);
      is_inside = is_inside && position >= task.axes[k].inside.begin && position < task.axes[k].inside.end;
    }
    Sums sums{};
    if (is_inside) {
#pragma unroll 4
      for (index_t i = 0; i < task.count; ++i) {
        const Tap& tap = task.taps[i];
        add_tap<T>(sums, task, tap, center[0] + tap.in_data, center[1] + tap.in_mask);
      }
    } else {
      sums = sum_near_edge<T>(task, cell, center);
    }
    if (task.output_sums != nullptr) {
      task.output_sums[cell] = sums.weight;
      task.output_sums[cells + cell] = sums.low;
      if (task.is_split) task.output_sums[2 * cells + cell] = sums.high;
    } else {
      write_one(task.out, cell, task.rule.result(sums, task.is_split));
      if (task.out_mask != nullptr) task.out_mask[cell] = task.rule.is_specified(sums.weight);
    }
  }
}

Kernel<FilterTask> first_kernel(DType dtype) {
  if (dtype == DType::int64) return filter_cells<std::int64_t>;
  if (dtype == DType::uint64) return filter_cells<std::uint64_t>;
  return detail::compute_type(dtype) == DType::float32 ? filter_cells<float> : filter_cells<double>;
}

/// Fills in the parts of `task` that differ from pass to pass, and launches it.
void run_pass(CudaBackend& device, FilterTask task, const FilterJob& job, const FilterPass& pass) {
  const bool is_first = task.input_sums == nullptr;
  const Shape dense = detail::row_major_strides(job.shape);
  const Shape& data_strides = is_first ? job.data_strides : dense;
  const Shape& mask_strides = is_first ? job.mask_strides : dense;
  task.cells = Indexer<2>(plan_loop(job.shape, {&data_strides, &mask_strides}, detail::Traversal::logical));
  task.rank = static_cast<int>(pass.axes.size());
  for (int k = 0; k < task.rank; ++k) {
    const int axis = pass.axes[k];
    const math::Interval reach = pass.reach(k);
    task.axes[k] = {.extent = Divisor(job.shape[axis]),
                    .inner_cells = Divisor(detail::product(job.shape, axis + 1, job.shape.size())),
                    .data_stride = data_strides[axis],
                    .mask_stride = mask_strides[axis],
                    .inside = {-reach.begin, job.shape[axis] - reach.end + 1},
                    .edges = job.edges[axis]};
  }

  task.count = pass.taps();
  const std::size_t tap_bytes = task.count * sizeof(Tap);
  const std::span offsets = std::as_bytes(std::span(pass.offsets));
  std::vector<std::byte> bytes(tap_bytes + offsets.size());
  for (index_t i = 0; i < task.count; ++i) {
    const Tap tap{pass.weights[i], pass.shares[i], pass.distance(i, data_strides), pass.distance(i, mask_strides)};
    std::memcpy(&bytes[i * sizeof tap], &tap, sizeof tap);
  }
  std::ranges::copy(offsets, bytes.data() + tap_bytes);
  const detail::Memory table = device.scratch<std::byte>(std::ssize(bytes));
  device.upload(table.pointer, bytes.data(), bytes.size());
  task.taps = reinterpret_cast<const Tap*>(table.pointer);
  task.offsets = reinterpret_cast<const index_t*>(table.pointer + tap_bytes);
  launch(device, is_first ? first_kernel(job.data.dtype) : filter_cells<Sums>, task.cells.size, task);
}

}  // namespace

void CudaBackend::filter(const FilterJob& job) {
  FilterTask task{};
  task.data = job.data;
  task.mask = job.mask;
  task.is_split = size_of(job.data.dtype) == sizeof(double);
  task.rule = job.rule;
  task.out = job.out;
  task.out_mask = job.out_mask;
  detail::Memory input;
  for (const FilterPass& pass : job.passes) {
    detail::Memory output;
    if (&pass != &job.passes.back()) output = scratch<double>((task.is_split ? 3 : 2) * detail::product(job.shape));
    task.input_sums = reinterpret_cast<const double*>(input.pointer);
    task.output_sums = reinterpret_cast<double*>(output.pointer);
    run_pass(*this, task, job, pass);
    input = std::move(output);
  }
}

}  // namespace mt::cuda
