// Attention, in the manner of FlashAttention. A block takes 64 queries through the keys, 64 at a time, with an online
// softmax: it keeps each query's *peak*, the largest score so far, and rescales its sums when that rises. Scores,
// weights and sums stay in registers, as the patches of `tiles.cuh`. The 16 lanes that share some queries agree on
// their peaks by shuffles.
//
// If a result is not finite, the block goes through the keys again with smaller weights (see `math::attention_unit`).
#include "cuda/linalg/matmul.hpp"
#include "cuda/linalg/tiles.cuh"

namespace mt::cuda {
namespace {

using detail::AttentionJob;

/// Up to this many queries, warps that split the keys among them are faster than a tile that is mostly empty.
constexpr index_t few_queries = 8;

/// Tiles of value columns whose sums a block keeps: its *slab*. Wider values take several blocks, which each work out
/// the scores.
constexpr int most_value_tiles = 2;

constexpr unsigned patch_row_bits = (1U << patch_side) - 1;

struct AttentionTask {
  AttentionJob job;
  Divisor slabs;
  Divisor query_tiles;
  index_t count;
  float second_share;
};

/// The matrices of a block's batch, from its first query and its first column of values.
struct Operands {
  MaskedMatrix query;
  MaskedMatrix key;
  MaskedMatrix value;
  MaskedMatrix bias;
  Matrix conditions[AttentionJob::most_conditions];
};

template <class T>
struct Shared {
  Tile<T> left;
  Tile<T> right;
  Operands operands;
  Votes votes;
  T share;  ///< of the weights: below 1 on a second pass. It is here because the registers are full
};

struct Work {
  index_t batch;
  index_t first_query;
  index_t first_column;
  int queries;
  int columns;

  [[nodiscard]] MT_DEVICE bool has_query(int i) const { return patch_row() * patch_side + i < queries; }
};

/// A thread's part of the running softmax of its four queries.
template <class T, int ValueTiles>
struct Running {
  T peaks[patch_side];
  T totals[patch_side];  ///< over this thread's keys only
  Patch<T> sums[ValueTiles];
  /// A `patch_bit` for each sum that has a term. If the values have no gaps within rows, only the first is used, and
  /// its bits stand for scores instead: those that were allowed, for a key whose value is specified.
  unsigned specified[ValueTiles];
};

MT_DEVICE void find_operands(Operands& operands, const AttentionJob& job, const Work& work) {
  const int thread = static_cast<int>(threadIdx.x);
  if (thread < job.condition_count)
    operands.conditions[thread] = job.conditions[thread].at(job.batches, work.batch).from(work.first_query, 0);
  if (thread == warp_size) operands.query = job.query.at(job.batches, work.batch).from(work.first_query, 0);
  if (thread == 2 * warp_size) operands.key = job.key.at(job.batches, work.batch);
  if (thread == 3 * warp_size) operands.value = job.value.at(job.batches, work.batch).from(0, work.first_column);
  if (thread == 4 * warp_size) operands.bias = job.bias.at(job.batches, work.batch).from(work.first_query, 0);
}

/// Those of `lanes` whose flags are true, for the keys from `key` on.
MT_DEVICE unsigned true_lanes(const Matrix& flags, index_t row, index_t key, unsigned lanes) {
  const auto packet = load<bool, patch_side>(flags.source, {flags.place(row, key), flags.column_step, lanes});
#pragma unroll
  for (int j = 0; j < patch_side; ++j) lanes &= packet[j] ? ~0U : ~patch_bit(0, j);
  return lanes;
}

/// The bits of this thread's scores that causality and the conditions allow.
MT_DEVICE unsigned find_allowed(const AttentionJob& job, const Operands& operands, const Work& work, index_t key) {
  unsigned allowed = 0;
#pragma unroll 1
  for (int i = 0; i < patch_side && work.has_query(i); ++i) {
    const int query = patch_row() * patch_side + i;
    const index_t visible = job.keys_before(work.first_query + query + 1) - key;
    unsigned lanes = visible > 0 ? first_lanes(visible, patch_side) : 0;
    for (int c = 0; c < job.condition_count && lanes != 0; ++c)
      lanes = true_lanes(operands.conditions[c], query, key, lanes);
    allowed |= lanes * patch_bit(i, 0);
  }
  return allowed;
}

/// The dot products of queries and keys. It clears the bits of `allowed` for those with no term whose two factors are
/// specified.
template <class T>
MT_DEVICE Patch<T> score(Shared<T>& shared, const AttentionJob& job, const Work& work, index_t first_key,
                         unsigned& allowed) {
  Patch<T> scores{};
  unsigned specified = job.scores_may_be_empty() ? 0 : ~0U;
  for (index_t k = 0; k < job.width; k += tile_depth<T>) {
    const int depth = at_most(job.width - k, tile_depth<T>);
    if (k > 0) __syncthreads();
    fill_tile(shared.left, shared.operands.query.from(0, k), work.queries, depth);
    fill_tile(shared.right, shared.operands.key.from(first_key, k), job.keys - first_key, depth);
    __syncthreads();
    if (allowed == 0) continue;
    add_products(scores, shared.left, shared.right, depth);
    if ((allowed & ~specified) != 0) specified |= specified_sums(shared.left, shared.right, depth);
  }
  allowed &= specified;
  return scores;
}

/// Turns dot products into weights, with the gap mark where one is not allowed, and rescales what has been summed so
/// far to the new peaks. The weights, but not their totals, are multiplied by `share`.
template <class T, int ValueTiles>
MT_DEVICE void weigh(Patch<T>& scores, Running<T, ValueTiles>& running, const AttentionJob& job,
                     const MaskedMatrix& bias, index_t key, unsigned allowed, T share) {
#pragma unroll
  for (int i = 0; i < patch_side; ++i) {
    const auto is_allowed = [&](int j) { return (allowed & patch_bit(i, j)) != 0; };
    T biases[patch_side] = {};
    if (job.has_bias) {
      fetch(biases, bias.data.source, {nullptr, DType::boolean, 1},
            [&](int j) { return slot_of(bias, patch_row() * patch_side + i, key + j, is_allowed(j)); });
    }
    T peak = running.peaks[i];
#pragma unroll
    for (int j = 0; j < patch_side; ++j) {
      scores.values[i][j] =
          is_allowed(j) ? scores.values[i][j] * static_cast<T>(job.scale) + biases[j] : math::lowest<T>;
      peak = math::at_least(peak, scores.values[i][j]);
    }
    peak = largest_across_lanes(peak, patches_across);
    const T shift = math::attention_shift(peak);
    const T correction = math::attention_weight(running.peaks[i] - shift);
    running.peaks[i] = peak;
    running.totals[i] *= correction;
#pragma unroll
    for (int j = 0; j < patch_side; ++j) {
      const T weight = math::attention_weight(scores.values[i][j] - shift);
      running.totals[i] += weight;
      scores.values[i][j] = is_allowed(j) ? weight * share : math::gap_mark<T>();
#pragma unroll
      for (Patch<T>& sums : running.sums) sums.values[i][j] *= correction;
    }
  }
}

template <class T, int ValueTiles>
MT_DEVICE void add_values(Running<T, ValueTiles>& running, Shared<T>& shared, const AttentionJob& job, const Work& work,
                          const Patch<T>& weights, index_t first_key, int keys) {
  for (int k = 0; k < keys; k += tile_depth<T>) {
    const int depth = at_most(keys - k, tile_depth<T>);
    const int own = patch_column() * patch_side - k;
#pragma unroll
    for (int tile = 0; tile < ValueTiles; ++tile) {
      const int column = tile * tile_side;
      if (column >= work.columns) continue;
      __syncthreads();
      if (tile == 0 && own >= 0 && own < tile_depth<T>) {
#pragma unroll
        for (int j = 0; j < patch_side; ++j) {
          shared.left.quads[own + j][patch_row()] = {
              {weights.values[0][j], weights.values[1][j], weights.values[2][j], weights.values[3][j]}};
        }
      }
      fill_tile(shared.right, shared.operands.value.from(first_key + k, column).transposed(), work.columns - column,
                depth);
      __syncthreads();
      if (!work.has_query(0) || column + patch_column() * patch_side >= work.columns) continue;
      add_products(running.sums[tile], shared.left, shared.right, depth);
      if (job.value.has_gaps_within_rows() && running.specified[tile] != patch_bit(patch_side, 0) - 1) {
        running.specified[tile] |= specified_sums(shared.left, shared.right, depth);
      }
    }
  }
}

/// The results that the first pass wrote where they are finite, and elsewhere those of the second.
template <class T>
MT_OUTLINED Packet<T, patch_side> mended(const AttentionJob& job, Stretch stretch, Packet<T, patch_side> in_units) {
  const auto first = read<T, patch_side>({job.out.pointer, job.out.dtype, 0}, stretch);
  const T unit = math::attention_unit<T>(job.keys);
  return make_packet<T, patch_side>(
      [&](int j) { return is_finite(first[j]) ? first[j] : math::attention_mean(in_units[j], unit); });
}

/// Writes the results, or on a second pass those that were not finite. Returns whether a sum may have overflowed.
template <class T, int ValueTiles>
MT_DEVICE bool finish(Running<T, ValueTiles>& running, const AttentionJob& job, const Work& work, bool is_second) {
  bool may_have_overflowed = false;
  const bool by_column = job.value.has_gaps_within_rows();
  const unsigned of_any_lane =
      across_lanes(running.specified[0], patches_across, [](unsigned a, unsigned b) { return a | b; });
#pragma unroll
  for (int i = 0; i < patch_side; ++i) {
    const T total = sum_across_lanes(running.totals[i], patches_across);
    if (!work.has_query(i)) continue;
    const index_t row = work.batch * job.queries + work.first_query + patch_row() * patch_side + i;
    const bool has_any = (of_any_lane & patch_row_bits * patch_bit(i, 0)) != 0;
    if (!by_column && job.out_mask != nullptr && work.first_column == 0 && patch_column() == 0)
      job.out_mask[row] = has_any;
#pragma unroll
    for (int tile = 0; tile < ValueTiles; ++tile) {
      const int column = tile * tile_side + patch_column() * patch_side;
      if (column >= work.columns) continue;
      const Stretch stretch{row * job.value_width + work.first_column + column, 1,
                            first_lanes(work.columns - column, patch_side)};
      const auto specified = make_packet<bool, patch_side>(
          [&](int j) { return by_column ? (running.specified[tile] & patch_bit(i, j)) != 0 : has_any; });
      if (by_column) store(job.out_mask, stretch, specified);
      auto means = make_packet<T, patch_side>(
          [&](int j) { return math::keep(specified[j], running.sums[tile].values[i][j] / total); });
      if (is_second) means = mended(job, stretch, means);
      write(job.out, stretch, means);
#pragma unroll
      for (int j = 0; j < patch_side; ++j) may_have_overflowed |= !is_finite(means[j]) && is_finite(total);
    }
  }
  return may_have_overflowed;
}

template <class T, int ValueTiles>
MT_KERNEL_IN(ValueTiles == 1 ? 2 : 1)
attend_by_tiles(MT_PARAMETER(AttentionTask) task) {
  constexpr int slab_columns = ValueTiles * tile_side;
  MT_BLOCK_SHARED(shared, Shared<T>);
  const AttentionJob& job = task.job;
  bool is_second = false;
  for (index_t i = blockIdx.x; i < task.count; i += is_second ? 0 : gridDim.x) {
    Work work{.batch = i, .first_query = 0, .first_column = 0, .queries = 0, .columns = 0};
    work.first_column = task.slabs.take(work.batch) * slab_columns;
    // The last queries see the most keys, so they go first and leave the short tasks to even out the end.
    work.first_query = (task.query_tiles.value() - 1 - task.query_tiles.take(work.batch)) * tile_side;
    work.queries = at_most(job.queries - work.first_query, tile_side);
    work.columns = at_most(job.value_width - work.first_column, slab_columns);
    __syncthreads();
    find_operands(shared.operands, job, work);
    if (threadIdx.x == 0) shared.share = is_second ? task.second_share : 1;
    __syncthreads();

    Running<T, ValueTiles> running{};
#pragma unroll
    for (T& peak : running.peaks) peak = math::lowest<T>;
    const index_t end = job.keys_before(work.first_query + work.queries);
    for (index_t first_key = 0; first_key < end; first_key += tile_side) {
      const index_t key = first_key + patch_column() * patch_side;
      unsigned allowed = find_allowed(job, shared.operands, work, key);
      if (!any_in_block(shared.votes, allowed != 0)) continue;
      Patch<T> weights = score(shared, job, work, first_key, allowed);
      weigh(weights, running, job, shared.operands.bias, key, allowed, shared.share);
      add_values(running, shared, job, work, weights, first_key, at_most(end - first_key, tile_side));
      if (!job.value.has_gaps_within_rows() && allowed != 0) {
        constexpr unsigned each_row = 0x1111;
        running.specified[0] |= allowed & each_row * true_lanes(shared.operands.value.mask.transposed(), 0, key,
                                                                first_lanes(job.keys - key, patch_side));
      }
    }
    const bool was_second = shared.share != 1;
    is_second = any_in_block(shared.votes, finish(running, job, work, was_second) && !was_second);
  }
}

template <class T, int ValueTiles>
void run(CudaBackend& device, const AttentionJob& job) {
  const index_t slabs = divide_up(job.value_width, ValueTiles * tile_side);
  const index_t query_tiles = divide_up(job.queries, tile_side);
  const index_t count = job.batches.count * query_tiles * slabs;
  const AttentionTask task{job, Divisor(slabs), Divisor(query_tiles), count, 1 / math::attention_unit<float>(job.keys)};
  launch(device, attend_by_tiles<T, ValueTiles>, count * block_threads, task);
}

}  // namespace

void CudaBackend::attend(const AttentionJob& job) {
  const bool has_whole_rows =
      !job.query.has_gaps_within_rows() && !job.key.has_gaps_within_rows() && !job.value.has_gaps_within_rows();
  if (job.queries <= few_queries && has_whole_rows) return attend_by_warps(*this, job);
  if (job.out.dtype == DType::float64) return run<double, most_value_tiles>(*this, job);
  if (compute_type(job.out.dtype) != DType::float32) detail::unhandled(job.out.dtype);
  // Half as many sums leave registers for a second block, which hides the first one's loads.
  job.value_width <= tile_side ? run<float, 1>(*this, job) : run<float, most_value_tiles>(*this, job);
}

}  // namespace mt::cuda
