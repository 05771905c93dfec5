// matmul and partial_conv, a tile of the output to a block. A convolution unfolds its image as it fills the right tile.
#include "cuda/linalg/matmul.hpp"
#include "cuda/linalg/tiles.cuh"

namespace mt::cuda {
namespace {

using detail::ConvolutionJob;
using detail::MatmulJob;

constexpr int spatial = ConvolutionJob::rank;

struct TileTask {
  ConvolutionJob job;  ///< of which a plain product uses only `product`
  Tiles tiles;
  Divisor row_tiles;
  Divisor column_tiles;
  Divisor kernel[spatial];
  Divisor blocks[spatial];
  index_t count;
};

/// The offsets and coordinates of a tap of a channel, or of the first cell of a window. Adding one of each kind gives
/// an element of the image.
struct Displacement {
  index_t data;
  index_t mask;
  index_t cells[spatial];
};

/// Takes a position on each spatial axis from `index`, leaving the rest, and turns it into cells with `cell_of`.
template <class CellOf>
MT_DEVICE Displacement displacement(const ConvolutionJob& job, const Divisor (&extents)[spatial], index_t& index,
                                    const CellOf& cell_of) {
  Displacement result{};
#pragma unroll
  for (int axis = spatial - 1; axis >= 0; --axis) {
    result.cells[axis] = cell_of(job.axes[axis], extents[axis].take(index));
    result.data += result.cells[axis] * job.data_steps[axis];
    result.mask += result.cells[axis] * job.mask_steps[axis];
  }
  return result;
}

MT_DEVICE Displacement tap_at(const TileTask& task, const MaskedMatrix& image, index_t k) {
  Displacement tap =
      displacement(task.job, task.kernel, k, [](const math::WindowAxis& axis, index_t i) { return i * axis.dilation; });
  tap.data += image.data.place(k, 0);
  tap.mask += image.mask.place(k, 0);
  return tap;
}

template <class T>
MT_DEVICE void unfold_tile(Tile<T>& tile, const TileTask& task, const Displacement* taps, index_t first_column,
                           int depth) {
  const ConvolutionJob& job = task.job;
  const int line = static_cast<int>(threadIdx.x) % tile_side;
  const auto k_of = [](int i) { return static_cast<int>(threadIdx.x) / tile_side + i * (block_threads / tile_side); };
  index_t column = first_column + line;
  const bool has_column = column < job.product.columns;
  const Displacement block =
      displacement(job, task.blocks, column, [](const math::WindowAxis& axis, index_t i) { return axis.cell(i, 0); });
  T values[tile_share<T>];
  fetch(values, job.product.right.data.first.source, job.product.right.mask.first.source, [&](int i) {
    if (!has_column || k_of(i) >= depth) return Slot{};
    const Displacement& tap = taps[k_of(i)];
    bool exists = true;
#pragma unroll
    for (int axis = 0; axis < spatial; ++axis) {
      exists &= static_cast<std::uint64_t>(block.cells[axis] + tap.cells[axis]) <
                static_cast<std::uint64_t>(job.axes[axis].cells);
    }
    return Slot{exists, block.data + tap.data, block.mask + tap.mask};
  });
#pragma unroll
  for (int i = 0; i < tile_share<T>; ++i) tile.at(line, k_of(i)) = values[i];
}

/// This thread's part of the output.
struct PatchPlace {
  index_t batch;
  index_t row;
  index_t column;

  [[nodiscard]] MT_DEVICE bool has_row(const MatmulJob& job, int i) const {
    return row + i < job.rows && column < job.columns;
  }
  [[nodiscard]] MT_DEVICE Stretch stretch(const MatmulJob& job, int i) const {
    return {(batch * job.rows + row + i) * job.columns + column, 1, first_lanes(job.columns - column, patch_side)};
  }
};

template <class T>
MT_DEVICE bool output_has_nan(const MatmulJob& job, PatchPlace place) {
  bool found = false;
  if constexpr (std::is_floating_point_v<T>) {
    for (int i = 0; i < patch_side && place.has_row(job, i); ++i) {
      const auto values = read<T, patch_side, std::conditional_t<sizeof(T) == 4, WidenedTo<T>, Among<>>>(
          {job.out.pointer, job.out.dtype, 0}, place.stretch(job, i));
#pragma unroll
      for (int j = 0; j < patch_side; ++j) found |= math::is_nan(values[j]);
    }
  }
  return found;
}

/// Whether the tile that starts at `row` has only rows of padding. Every thread reads all the flags, since a vote would
/// take registers that the kernel cannot spare.
MT_DEVICE bool is_padding(const MatmulJob& job, index_t batch, index_t row) {
  if (job.used_rows.first.source.pointer == nullptr) return false;
  const Matrix flags = job.used_rows.at(job.batches, batch).from(row, 0);
  for (int i = 0; i < at_most(job.rows - row, tile_side); ++i) {
    if (flag_at(flags.source, flags.place(i, 0))) return false;
  }
  return true;
}

template <class T, bool Unfolds>
MT_DEVICE void write_patch(const ConvolutionJob& job, PatchPlace place, const Patch<T>& sums) {
  const bool is_scaled = Unfolds && job.factors.first.source.pointer != nullptr;
#pragma unroll
  for (int i = 0; i < patch_side; ++i) {
    if (!place.has_row(job.product, i)) continue;
    const Stretch stretch = place.stretch(job.product, i);
    Packet<T, patch_side> factors{};
    if (is_scaled) {
      const Matrix matrix = job.factors.at(job.product.batches, place.batch);
      factors = load<T, patch_side>(matrix.source, {matrix.place(place.row + i, place.column), 1, stretch.lanes});
    }
    write(job.product.out, stretch, make_packet<T, patch_side>([&](int j) {
            return is_scaled ? sums.values[i][j] * factors[j] : sums.values[i][j];
          }));
  }
}

template <class T, bool Unfolds>
MT_KERNEL_IN(sizeof(T) == 4 ? 2 : 1)
multiply_by_tiles(MT_PARAMETER(TileTask) task) {
  MT_BLOCK_SHARED(left_tile, Tile<T>);
  MT_BLOCK_SHARED(right_tile, Tile<T>);
  MT_BLOCK_SHARED(taps, Displacement[Unfolds ? tile_depth<T> : 1]);
  MT_BLOCK_SHARED(votes, Votes);
  const MatmulJob& job = task.job.product;
  for (index_t tile = blockIdx.x; tile < task.count; tile += gridDim.x) {
    index_t batch = tile;
    const index_t row = task.row_tiles.take(batch) * tile_side;
    const index_t column = task.column_tiles.take(batch) * tile_side;
    const PatchPlace place{batch, row + patch_row() * patch_side, column + patch_column() * patch_side};
    if (!Unfolds && task.tiles == Tiles::with_nan && !any_in_block(votes, output_has_nan<T>(job, place))) continue;
    if (!Unfolds && is_padding(job, batch, row)) {
      write_patch<T, Unfolds>(task.job, place, {});
      continue;
    }

    const MaskedMatrix left = job.left.at(job.batches, batch);
    const MaskedMatrix right = job.right.at(job.batches, batch);
    Patch<T> sums{};
    for (index_t k = 0; k < job.depth; k += tile_depth<T>) {
      const int depth = at_most(job.depth - k, tile_depth<T>);
      if (Unfolds && static_cast<int>(threadIdx.x) < depth) taps[threadIdx.x] = tap_at(task, right, k + threadIdx.x);
      __syncthreads();
      fill_tile(left_tile, left.from(row, k), job.rows - row, depth);
      if constexpr (Unfolds) {
        unfold_tile(right_tile, task, taps, column, depth);
      } else {
        fill_tile(right_tile, right.from(k, column).transposed(), job.columns - column, depth);
      }
      __syncthreads();
      if (place.has_row(job, 0)) add_products(sums, left_tile, right_tile, depth);
    }
    write_patch<T, Unfolds>(task.job, place, sums);
  }
}

TileTask plan_tiles(const MatmulJob& job) {
  TileTask task{};
  task.job.product = job;
  task.row_tiles = Divisor(divide_up(job.rows, tile_side));
  task.column_tiles = Divisor(divide_up(job.columns, tile_side));
  task.count = job.batches.count * task.row_tiles.value() * task.column_tiles.value();
  return task;
}

}  // namespace

void multiply_tiles(CudaBackend& device, const MatmulJob& job, Tiles tiles) {
  TileTask task = plan_tiles(job);
  task.tiles = tiles;
  visit_matmul_type(job.out.dtype, [&]<class T>(std::type_identity<T>) {
    launch(device, multiply_by_tiles<T, false>, task.count * block_threads, task);
  });
}

void CudaBackend::convolve(const ConvolutionJob& job) {
  TileTask task = plan_tiles(job.product);
  task.job = job;
  for (int axis = 0; axis < spatial; ++axis) {
    task.kernel[axis] = Divisor(job.axes[axis].kernel);
    task.blocks[axis] = Divisor(job.axes[axis].blocks);
  }
  detail::visit_floating(compute_type(job.product.out.dtype), [&]<class T>(std::type_identity<T>) {
    launch(*this, multiply_by_tiles<T, true>, task.count * block_threads, task);
  });
}

}  // namespace mt::cuda
