// Attention for a few queries, which is bound by reading the keys and values. The keys are cut into parts, a warp takes
// one query through one part, and a second kernel merges the parts' softmaxes in order. Each takes a sum again, with
// smaller weights, if it is not finite (see `math::attention_unit`).
#include <algorithm>

#include "core/invariant.hpp"
#include "cuda/linalg/matmul.hpp"
#include "cuda/linalg/tiles.cuh"

namespace mt::cuda {
namespace {

using detail::AttentionJob;

/// Keys are cut until this many warps are at work, which fills the largest device. It is a constant rather than the
/// size of the device in use, so that the order of a sum depends on the shapes alone.
constexpr index_t busy_warps = 8192;
constexpr index_t least_part_keys = 2 * warp_size;
constexpr index_t most_parts = 256;

constexpr int lane_columns = 4;
/// The columns of the values that one warp sums: a *slab*.
constexpr int slab_columns = lane_columns * warp_size;

template <class Stored>
using sum_type = std::conditional_t<std::is_same_v<Stored, double>, double, float>;

/// The online softmax of one part: its largest score, and the total of the weights relative to that.
template <class T>
struct Softmax {
  T peak;
  T total;
  T has_value;  ///< 0 or 1
};

template <class T>
struct DecodingTask {
  AttentionJob job;
  Divisor queries;
  Divisor slabs;
  Divisor parts;
  Divisor value_width;
  index_t part_keys;
  index_t warps;
  Softmax<T>* softmaxes;  ///< `[batch, query, part]`
  T* means;               ///< `[batch, query, part, column]`: the values of each part, weighted by its own softmax
};

template <class Stored, class T = sum_type<Stored>>
MT_DEVICE T dot(const Matrix& query, const Matrix& key, index_t width) {
  constexpr int step = full_width<Stored>;
  T sum = 0;
#pragma unroll 2
  for (index_t k = 0; k < width; k += step) {
    const Stretch stretch{query.place(0, k), query.column_step, first_lanes(width - k, step)};
    const auto a = load<Stored, step>(query.source, stretch);
    const auto b = load<Stored, step>(key.source, {key.place(0, k), key.column_step, stretch.lanes});
#pragma unroll
    for (int i = 0; i < step; ++i) {
      if (stretch.has(i)) sum = math::add_product(sum, math::convert<T>(a[i]), math::convert<T>(b[i]));
    }
  }
  return sum;
}

MT_DEVICE bool is_allowed(const AttentionJob& job, index_t batch, index_t query, index_t key) {
  bool allowed = true;
  for (int c = 0; c < job.condition_count; ++c) {
    const Matrix flags = job.conditions[c].at(job.batches, batch);
    allowed &= flag_at(flags.source, flags.place(query, key));
  }
  return allowed;
}

/// Adds the first `keys` rows of `value` that have a weight.
template <class Stored, class T>
MT_DEVICE void add_values(T (&sums)[lane_columns], const T* weights, const Matrix& value, int keys, unsigned lanes) {
  constexpr int loads_in_flight = 4;
  for (int first = 0; first < keys; first += loads_in_flight) {
    Packet<Stored, lane_columns> rows[loads_in_flight] = {};
#pragma unroll
    for (int i = 0; i < loads_in_flight; ++i) {
      if (math::is_gap_mark(weights[first + i])) continue;
      rows[i] = load<Stored, lane_columns>(value.source, {value.place(first + i, 0), value.column_step, lanes});
    }
#pragma unroll
    for (int i = 0; i < loads_in_flight; ++i) {
      const T weight = weights[first + i];
#pragma unroll
      for (int j = 0; j < lane_columns; ++j) sums[j] = math::add_product(sums[j], weight, math::convert<T>(rows[i][j]));
    }
  }
}

template <class Stored, class T = sum_type<Stored>>
MT_KERNEL attend_to_parts(MT_PARAMETER(DecodingTask<T>) task) {
  MT_BLOCK_SHARED(all_weights, T[block_threads]);
  T* weights = all_weights + (threadIdx.x - lane_index());
  const AttentionJob& job = task.job;
  T unit = 1;
  T means[lane_columns] = {};
  for (index_t warp = warp_index(); warp < task.warps; warp += unit == 1 ? warp_count() : 0) {
    // The queries that share their keys are neighbours, and so share a cache.
    index_t batch = warp;
    const index_t query = task.queries.take(batch);
    const index_t column = task.slabs.take(batch) * slab_columns + lane_index() * lane_columns;
    const index_t part = task.parts.take(batch);
    const Matrix query_row = job.query.data.at(job.batches, batch).from(query, 0);
    const Matrix keys = job.key.data.at(job.batches, batch);
    const MaskedMatrix values = job.value.at(job.batches, batch);
    const Matrix bias = job.bias.data.at(job.batches, batch);
    const unsigned lanes = column < job.value_width ? first_lanes(job.value_width - column, lane_columns) : 0;
    const index_t visible = job.keys_before(query + 1);
    const index_t end = (part + 1) * task.part_keys < visible ? (part + 1) * task.part_keys : visible;

    Softmax<T> softmax{math::lowest<T>, 0, 0};
    T sums[lane_columns] = {};
    const T share = 1 / unit;
    for (index_t first = part * task.part_keys; first < end; first += warp_size) {
      const index_t key = first + lane_index();
      const bool allowed = key < end && is_allowed(job, batch, query, key);
      const bool has_value = allowed && flag_at(values.mask.source, values.mask.place(key, 0));
      if (__ballot_sync(whole_warp, allowed ? 1 : 0) == 0) continue;
      if (__ballot_sync(whole_warp, has_value ? 1 : 0) != 0) softmax.has_value = 1;
      T score = math::lowest<T>;
      if (allowed) {
        score = dot<Stored>(query_row, keys.from(key, 0), job.width) * static_cast<T>(job.scale);
        if (job.has_bias) score += math::convert<T>(load<Stored, 1>(bias.source, {bias.place(query, key), 0, 1})[0]);
      }
      const T peak = largest_across_lanes(math::at_least(softmax.peak, score), warp_size);
      const T correction = math::attention_weight(softmax.peak - math::attention_shift(peak));
      const T weight = math::attention_weight(score - math::attention_shift(peak));
      softmax.peak = peak;
      softmax.total = softmax.total * correction + weight;
#pragma unroll
      for (T& sum : sums) sum *= correction;
      weights[lane_index()] = has_value ? weight * share : math::gap_mark<T>();
      __syncwarp();
      if (lanes != 0)
        add_values<Stored>(sums, weights, values.data.from(first, column), at_most(end - first, warp_size), lanes);
      __syncwarp();
    }

    const index_t place = (batch * job.queries + query) * task.parts.value() + part;
    softmax.total = sum_across_lanes(softmax.total, warp_size);
    if (column == 0) task.softmaxes[place] = softmax;
    bool needs_second = false;
#pragma unroll
    for (int j = 0; j < lane_columns; ++j) {
      // A total is 0 or at least 1.
      const T mean = sums[j] / math::at_least(softmax.total, T{1});
      if (unit == 1 || !is_finite(means[j])) means[j] = math::attention_mean(mean, unit);
      needs_second |= unit == 1 && !is_finite(mean) && is_finite(softmax.total);
    }
    if (lanes != 0)
      store(task.means, {place * job.value_width + column, 1, lanes},
            make_packet<T, lane_columns>([&](int j) { return means[j]; }));
    unit = __ballot_sync(whole_warp, needs_second ? 1 : 0) != 0 ? math::attention_unit<T>(job.keys) : 1;
  }
}

template <class T>
MT_KERNEL merge_parts(MT_PARAMETER(DecodingTask<T>) task) {
  const AttentionJob& job = task.job;
  const index_t parts = task.parts.value();
  for (index_t i = thread_index(); i < job.batches.count * job.queries * job.value_width; i += thread_count()) {
    index_t row = i;
    const index_t column = task.value_width.take(row);
    const Softmax<T>* softmaxes = task.softmaxes + row * parts;
    T peak = math::lowest<T>;
    for (index_t part = 0; part < parts; ++part) peak = math::at_least(peak, softmaxes[part].peak);
    bool has_value = false;
    const auto mean_in = [&](T unit) {
      const T share = 1 / unit;
      T total = 0;
      T sum = 0;
      for (index_t part = 0; part < parts; ++part) {
        const Softmax<T> softmax = softmaxes[part];
        const T weight = math::attention_weight(softmax.peak - math::attention_shift(peak)) * softmax.total;
        total += weight;
        sum = math::add_product(sum, weight * share, task.means[(row * parts + part) * job.value_width + column]);
        has_value |= softmax.has_value != 0;
      }
      return math::keep(has_value, math::attention_mean(sum / total, unit));
    };
    const T mean = mean_in(1);
    write_one(job.out, i, is_finite(mean) ? mean : mean_in(math::attention_unit<T>(job.keys)));
    if (column == 0 && job.out_mask != nullptr) job.out_mask[row] = has_value;
  }
}

template <class Stored, class T = sum_type<Stored>>
void run(CudaBackend& device, const AttentionJob& job) {
  const index_t rows = job.batches.count * job.queries;
  const index_t slabs = divide_up(job.value_width, slab_columns);
  const index_t wanted =
      std::clamp<index_t>(std::min(busy_warps / (rows * slabs), job.keys / least_part_keys), 1, most_parts);
  const index_t part_keys = divide_up(divide_up(job.keys, wanted), warp_size) * warp_size;
  const index_t parts = divide_up(job.keys, part_keys);
  const detail::Memory softmaxes = device.scratch<Softmax<T>>(rows * parts);
  const detail::Memory means = device.scratch<T>(rows * parts * job.value_width);
  const DecodingTask<T> task{.job = job,
                             .queries = Divisor(job.queries),
                             .slabs = Divisor(slabs),
                             .parts = Divisor(parts),
                             .value_width = Divisor(job.value_width),
                             .part_keys = part_keys,
                             .warps = rows * slabs * parts,
                             .softmaxes = reinterpret_cast<Softmax<T>*>(softmaxes.pointer),
                             .means = reinterpret_cast<T*>(means.pointer)};
  launch(device, attend_to_parts<Stored>, task.warps * warp_size, task);
  launch(device, merge_parts<T>, rows * job.value_width, task);
}

}  // namespace

void attend_by_warps(CudaBackend& device, const AttentionJob& job) {
  switch (job.out.dtype) {
    case DType::float16: return run<float16>(device, job);
    case DType::bfloat16: return run<bfloat16>(device, job);
    case DType::float32: return run<float>(device, job);
    case DType::float64: return run<double>(device, job);
    default: detail::unhandled(job.out.dtype);
  }
}

}  // namespace mt::cuda
