// Covariance and correlation. The variables are cut into *panels* of up to 32, and the observations into chunks.
//
// 1. `gather_pairs`: a block takes one chunk of two panels through shared memory, a tile at a time. Each of its threads
//    sums up four pairs of variables. Where the variables are few, several threads share the observations of a pair.
// 2. `merge_pairs`: if a pair was shared among warps or blocks, this merges their states.
//
// The plan depends on the shape alone.
#include <bit>

#include "backend/covariance_job.hpp"
#include "core/dtype.hpp"
#include "cuda/runtime/typed.cuh"
#include "cuda/runtime/warp.cuh"
#include "math/comoments.hpp"

namespace mt::cuda {
namespace {

using detail::CovarianceJob;
using math::Comoments;

/// The widest panel has 2^5 variables, which gives each thread of a block its own two by two pairs.
constexpr int widest_shift = 5;

/// A tile of a panel has 2^10 elements.
constexpr int tile_shift = 10;
constexpr int loads_in_tile = (1 << tile_shift) / block_threads;

/// Each variable's row is one longer than the tile, which spreads a column over the banks.
constexpr int tile_room = (1 << tile_shift) + (1 << widest_shift);

/// Enough to fill the largest device.
constexpr index_t wanted_blocks = 1024;

/// Tiles in a chunk, at the least.
constexpr index_t shortest_chunk = 4;

struct Task {
  CovarianceJob job;
  int shift;           ///< a panel has 2^shift variables
  bool is_transposed;  ///< variables lie nearer to each other than observations
  bool is_signed;
  index_t chunk;  ///< observations
  Divisor chunks;
  index_t blocks;  ///< pairs of panels, times chunks
  index_t slots;   ///< states for each pair of variables; if one, results are written instead
  Comoments* states;

  [[nodiscard]] MT_SHARED_CODE int tile_length() const { return 1 << (tile_shift - shift); }

  /// Threads that share the observations of a pair, as a power of two.
  [[nodiscard]] MT_SHARED_CODE int sharing_shift() const { return 2 * (widest_shift - shift); }
};

MT_DEVICE void write_result(const CovarianceJob& job, math::UpperCell cell, const Comoments& state) {
  const bool specified = static_cast<double>(state.count) > job.ddof;
  const double result = specified ? state.result(job.correlates, job.ddof, cell.row == cell.column) : 0;
  const auto write_at = [&](index_t offset) {
    write_one(job.out, offset, result);
    if (job.out_mask != nullptr) job.out_mask[offset] = specified;
  };
  write_at(cell.row * job.variables + cell.column);
  if (cell.row != cell.column) write_at(cell.column * job.variables + cell.row);
}

struct Tile {
  double values[tile_room];
  bool flags[tile_room];
};

/// A thread's part of a tile, on its way from global to shared memory.
template <class T>
struct Fetched {
  T values[loads_in_tile];
  bool flags[loads_in_tile];

  /// The variable and the observation, within the tile, of this thread's load number `k`.
  MT_DEVICE static void place(const Task& task, int k, int& variable, int& observation) {
    const int i = static_cast<int>(threadIdx.x) + k * block_threads;
    variable = task.is_transposed ? i & ((1 << task.shift) - 1) : i >> (tile_shift - task.shift);
    observation = task.is_transposed ? i >> task.shift : i & (task.tile_length() - 1);
  }

  MT_DEVICE void fetch(const Task& task, index_t panel, index_t first, index_t end) {
#pragma unroll
    for (int k = 0; k < loads_in_tile; ++k) {
      int variable = 0;
      int observation = 0;
      place(task, k, variable, observation);
      const index_t row = (panel << task.shift) + variable;
      const index_t column = first + observation;
      const auto offset = [&](const detail::TableSource& plane) {
        return row * plane.variable_stride + column * plane.observation_stride;
      };
      values[k] = 0;
      flags[k] = false;
      if (row >= task.job.variables || column >= end) continue;
      values[k] = read_one<T>(task.job.data.source, offset(task.job.data));
      flags[k] = load<bool, 1>(task.job.mask.source, {offset(task.job.mask), 0, 1})[0];
    }
  }

  MT_DEVICE void share(const Task& task, Tile& tile) const {
#pragma unroll
    for (int k = 0; k < loads_in_tile; ++k) {
      int variable = 0;
      int observation = 0;
      place(task, k, variable, observation);
      const int i = variable * (task.tile_length() + 1) + observation;
      tile.values[i] = math::carried<double>(values[k]);
      tile.flags[i] = flags[k];
    }
  }
};

template <class T>
MT_KERNEL_IN(1)
gather_pairs(MT_PARAMETER(Task) task) {
  MT_BLOCK_SHARED(tiles, Tile[2]);
  const int length = task.tile_length();
  const int sharers = 1 << task.sharing_shift();
  const int sharer = static_cast<int>(threadIdx.x) & (sharers - 1);
  // The thread's rows are `row` and `row + half` of one panel, and likewise its columns.
  const int half = 1 << (task.shift - 1);
  const int row = static_cast<int>(threadIdx.x) >> (task.sharing_shift() + task.shift - 1);
  const int column = (static_cast<int>(threadIdx.x) >> task.sharing_shift()) & (half - 1);

  for (index_t block = blockIdx.x; block < task.blocks; block += gridDim.x) {
    index_t number = block;
    const index_t chunk = task.chunks.take(number);
    const math::UpperCell panels = math::upper_cell(number);
    const bool is_diagonal = panels.row == panels.column;
    const Tile& rows = tiles[0];
    const Tile& columns = tiles[is_diagonal ? 0 : 1];
    const index_t begin = chunk * task.chunk;
    const index_t end = begin + task.chunk < task.job.observations ? begin + task.chunk : task.job.observations;

    math::RunningComoments<T> runs[4] = {};
    Fetched<T> next_rows{};
    Fetched<T> next_columns{};
    // Each tile is loaded while the one before it is added.
    for (index_t first = begin, step = 0; first < end + length; first += length, ++step) {
      __syncthreads();
      next_rows.share(task, tiles[0]);
      if (!is_diagonal) next_columns.share(task, tiles[1]);
      __syncthreads();
      next_rows.fetch(task, panels.row, first, end);
      if (!is_diagonal) next_columns.fetch(task, panels.column, first, end);
      for (int observation = sharer; step > 0 && observation < length; observation += sharers) {
#pragma unroll
        for (int k = 0; k < 4; ++k) {
          const int i = (row + k / 2 * half) * (length + 1) + observation;
          const int j = (column + k % 2 * half) * (length + 1) + observation;
          if (rows.flags[i] && columns.flags[j]) runs[k].add(rows.values[i], columns.values[j], task.is_signed);
        }
      }
    }

#pragma unroll
    for (int k = 0; k < 4; ++k) {
      const Comoments state = merge_lanes(runs[k].close(), sharers < warp_size ? sharers : warp_size);
      const math::UpperCell cell{(panels.row << task.shift) + row + k / 2 * half,
                                 (panels.column << task.shift) + column + k % 2 * half};
      if (sharer % warp_size != 0 || cell.row > cell.column || cell.column >= task.job.variables) continue;
      if (task.slots == 1) {
        write_result(task.job, cell, state);
      } else {
        const index_t slot = sharer / warp_size * task.chunks.value() + chunk;
        task.states[(math::upper_cells(cell.column) + cell.row) * task.slots + slot] = state;
      }
    }
  }
}

/// A warp for each pair of variables.
MT_KERNEL merge_pairs(MT_PARAMETER(Task) task) {
  for (index_t pair = warp_index(); pair < math::upper_cells(task.job.variables); pair += warp_count()) {
    Comoments state{};
    for (index_t slot = lane_index(); slot < task.slots; slot += warp_size) {
      state.merge(task.states[pair * task.slots + slot]);
    }
    state = merge_lanes(state, task.slots < warp_size ? static_cast<int>(task.slots) : warp_size);
    if (lane_index() == 0) write_result(task.job, math::upper_cell(pair), state);
  }
}

}  // namespace

void CudaBackend::covariance(const CovarianceJob& job) {
  Task task{};
  task.job = job;
  task.is_signed = is_signed_integer(job.data.source.dtype);
  task.shift = std::clamp<int>(std::bit_width(static_cast<std::uint64_t>(job.variables - 1)), 1, widest_shift);
  task.is_transposed = job.variables > 1 && std::abs(job.data.variable_stride) < std::abs(job.data.observation_stride);

  // The states take no more memory than the input does as floats.
  const index_t pairs = math::upper_cells(job.variables);
  const index_t panel_pairs = math::upper_cells(divide_up(job.variables, index_t{1} << task.shift));
  const index_t tiles = divide_up(job.observations, task.tile_length());
  const index_t affordable = job.variables * job.observations / (pairs * index_t{sizeof(Comoments) / sizeof(float)});
  const index_t wanted = std::min({wanted_blocks / panel_pairs, tiles / shortest_chunk, affordable});
  task.chunk = task.tile_length() * divide_up(tiles, std::max<index_t>(wanted, 1));
  task.chunks = Divisor(divide_up(job.observations, task.chunk));
  task.blocks = panel_pairs * task.chunks.value();
  task.slots = task.chunks.value() * divide_up(index_t{1} << task.sharing_shift(), warp_size);

  const detail::Memory states = task.slots == 1 ? detail::Memory{} : scratch<Comoments>(pairs * task.slots);
  task.states = reinterpret_cast<Comoments*>(states.pointer);
  const auto floating = compute_type(job.out.dtype) == DType::float32 ? gather_pairs<float> : gather_pairs<double>;
  launch(*this, math::is_long_integer(job.data.source.dtype) ? gather_pairs<std::uint64_t> : floating,
         task.blocks * block_threads, task);
  if (task.slots > 1) launch(*this, merge_pairs, pairs * warp_size, task);
}

}  // namespace mt::cuda
