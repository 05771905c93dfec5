// matmul: the choice among cuBLAS, the tile kernel of `matmul_tiles.cu`, and the kernel here, for products too thin for
// tiles. Those are bound by memory. The depth of each sum is cut into *parts*, a thread or a warp sums each part, and a
// second kernel adds the parts.
#include <algorithm>

#include "cuda/linalg/matmul.hpp"
#include "cuda/linalg/tiles.cuh"

namespace mt::cuda {
namespace {

using detail::MatmulJob;

/// With no more rows or columns than this, or no more sums in a matrix than a block has threads, a tile is mostly
/// empty.
constexpr index_t thin_extent = 4;

constexpr index_t least_products_per_thread = 32;
constexpr index_t most_parts = 2048;

constexpr int loads_in_flight = 4;

struct ThinTask {
  MatmulJob job;
  Divisor columns;
  Divisor rows;
  Divisor sums;
  int group;  ///< lanes that share a part: 1, or a warp
  index_t parts;
  index_t part_depth;
  Target partial;  ///< `[parts, sums]`, which is the output itself if there is one part
};

template <class T>
MT_DEVICE T sum_part(const MaskedMatrix& left, const MaskedMatrix& right, index_t first, index_t end, int step) {
  T sum = 0;
  for (index_t k = first; k < end; k += loads_in_flight * step) {
    T a[loads_in_flight];
    T b[loads_in_flight];
    fetch(a, left.data.source, left.mask.source,
          [&](int i) { return slot_of(left, 0, k + i * step, k + i * step < end); });
    fetch(b, right.data.source, right.mask.source,
          [&](int i) { return slot_of(right, k + i * step, 0, k + i * step < end); });
#pragma unroll
    for (int i = 0; i < loads_in_flight; ++i) {
      if constexpr (std::is_floating_point_v<T>) {
        if (math::is_gap_mark(a[i]) || math::is_gap_mark(b[i])) continue;
      }
      sum = math::add_product(sum, a[i], b[i]);
    }
  }
  return sum;
}

template <class T>
MT_KERNEL multiply_thin(MT_PARAMETER(ThinTask) task) {
  const MatmulJob& job = task.job;
  const bool is_shared = task.group == warp_size;
  const int lane = is_shared ? lane_index() : 0;
  const index_t step = is_shared ? warp_count() : thread_count();
  for (index_t i = is_shared ? warp_index() : thread_index(); i < task.parts * task.sums.value(); i += step) {
    index_t part = i;
    index_t batch = task.sums.take(part);
    const index_t column = task.columns.take(batch);
    const index_t row = task.rows.take(batch);
    const index_t first = part * task.part_depth;
    const index_t end = first + task.part_depth < job.depth ? first + task.part_depth : job.depth;
    T sum = sum_part<T>(job.left.at(job.batches, batch).from(row, 0), job.right.at(job.batches, batch).from(0, column),
                        first + lane, end, task.group);
    if (is_shared) sum = sum_across_lanes(sum, warp_size);
    if (lane == 0) write_one(task.partial, i, sum);
  }
}

template <class T>
MT_KERNEL add_parts(MT_PARAMETER(ThinTask) task) {
  const T* partial = reinterpret_cast<const T*>(task.partial.pointer);
  for (index_t i = warp_index(); i < task.sums.value(); i += warp_count()) {
    T sum = 0;
    for (index_t part = lane_index(); part < task.parts; part += warp_size)
      sum += partial[part * task.sums.value() + i];
    sum = sum_across_lanes(sum, warp_size);
    if (lane_index() == 0) write_one(task.job.out, i, sum);
  }
}

template <class T>
void run_thin(CudaBackend& device, const MatmulJob& job) {
  ThinTask task{};
  task.job = job;
  task.columns = Divisor(job.columns);
  task.rows = Divisor(job.rows);
  const index_t sums = job.batches.count * job.rows * job.columns;
  task.sums = Divisor(sums);
  // Neighbouring lanes read neighbouring elements of the larger operand.
  const index_t depth_step = job.rows >= job.columns ? job.left.data.first.column_step : job.right.data.first.row_step;
  task.group = job.depth >= 2 * warp_size && (depth_step == 1 || sums < warp_size) ? warp_size : 1;
  const index_t wanted =
      std::min(wanted_threads / task.group / sums, job.depth / (least_products_per_thread * task.group));
  task.part_depth =
      divide_up(divide_up(job.depth, std::clamp<index_t>(wanted, 1, most_parts)), task.group) * task.group;
  task.parts = divide_up(job.depth, task.part_depth);
  const detail::Memory partial = task.parts > 1 ? device.scratch<T>(task.parts * sums) : detail::Memory{};
  task.partial = task.parts > 1 ? Target{partial.pointer, detail::dtype_of<T>} : job.out;
  launch(device, multiply_thin<T>, task.parts * sums * task.group, task);
  if (task.parts > 1) launch(device, add_parts<T>, sums * warp_size, task);
}

}  // namespace

void CudaBackend::matmul(const MatmulJob& job) {
  if (std::min(job.rows, job.columns) <= thin_extent || job.rows * job.columns <= block_threads) {
    return visit_matmul_type(job.out.dtype, [&]<class T>(std::type_identity<T>) { run_thin<T>(*this, job); });
  }
  if (!multiply_with_cublas(*this, job)) return multiply_tiles(*this, job, Tiles::all);
  if (job.left.may_have_gaps() || job.right.may_have_gaps()) multiply_tiles(*this, job, Tiles::with_nan);
}

}  // namespace mt::cuda
