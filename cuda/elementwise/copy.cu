// Copies: of one plane, of one that is transposed on the way, and of many pieces in a single launch.
#include <vector>

#include "backend/elementwise_jobs.hpp"
#include "core/dtype.hpp"
#include "cuda/runtime/packet.cuh"

namespace mt::cuda {
namespace {

using detail::CopyJob;

struct CopyTask {
  PacketIndexer<2> packets;
  std::byte* out;
  Source input;
};

/// A block copies a *share* of packets at a time. Each thread loads all of its own before it stores any.
constexpr int packets_at_once = 4;
constexpr index_t packets_in_share = packets_at_once * block_threads;

/// Copies one share of `packets`, given `locate(packet)` for the place of each.
template <class T, class Locate>
MT_DEVICE void copy_share(std::byte* out, const Source& input, index_t packets, index_t share, const Locate& locate) {
  const index_t first = share * packets_in_share + threadIdx.x;
  Stretch targets[packets_at_once] = {};
  Packet<T, full_width<T>> values[packets_at_once] = {};
#pragma unroll
  for (int k = 0; k < packets_at_once; ++k) {
    if (first + k * block_threads >= packets) break;
    const Place<2> place = locate(first + k * block_threads);
    targets[k] = place[0];
    values[k] = load<T, full_width<T>>(input, place[1]);
  }
#pragma unroll
  for (int k = 0; k < packets_at_once; ++k) {
    if (targets[k].lanes != 0) store(out, {targets[k].offset, targets[0].step, targets[k].lanes}, values[k]);
  }
}

template <class T>
MT_KERNEL copy_packets(MT_PARAMETER(CopyTask) task) {
  for (index_t share = blockIdx.x; share * packets_in_share < task.packets.size; share += gridDim.x) {
    copy_share<T>(task.out, task.input, task.packets.size, share, [&](index_t i) { return task.packets[i]; });
  }
}

constexpr int tile_side = 64;

/// Shorter sides would leave most of a tile empty, and the caches serve them well enough.
constexpr index_t shortest_tiled_side = 16;

/// The output is dense along a row of a tile, and the input along a column.
struct TransposeTask {
  Indexer<4> tiles;  ///< operands: the output, the input, the first row, the first column
  Axis<2> rows;
  Axis<2> columns;
  std::byte* out;
  const std::byte* input;
};

template <class T>
MT_KERNEL transpose_tiles(MT_PARAMETER(TransposeTask) task) {
  constexpr int lines_at_once = block_threads / tile_side;
  // The extra word puts the elements of a column in different banks.
  MT_BLOCK_SHARED(tile, T[tile_side][tile_side + (sizeof(T) < 4 ? 4 / sizeof(T) : 1)]);
  const int along = static_cast<int>(threadIdx.x % tile_side);
  const int first_line = static_cast<int>(threadIdx.x / tile_side);
  for (index_t i = blockIdx.x; i < task.tiles.size; i += gridDim.x) {
    const auto corner = task.tiles[i];
    const index_t rows = task.rows.extent.value() - corner[2];
    const index_t columns = task.columns.extent.value() - corner[3];
    const T* input = reinterpret_cast<const T*>(task.input) + corner[1] + along * task.rows.strides[1];
#pragma unroll
    for (int step = 0; step < tile_side; step += lines_at_once) {
      const int column = first_line + step;
      if (along < rows && column < columns) tile[column][along] = input[column * task.columns.strides[1]];
    }
    __syncthreads();
    T* out = reinterpret_cast<T*>(task.out) + corner[0] + along * task.columns.strides[0];
#pragma unroll
    for (int step = 0; step < tile_side; step += lines_at_once) {
      const int row = first_line + step;
      if (row < rows && along < columns) out[row * task.rows.strides[0]] = tile[along][row];
    }
    __syncthreads();
  }
}

TransposeTask plan_transpose(const CopyJob& job, int row_axis) {
  // Two more operands, whose offsets are a tile's first row and first column.
  detail::Loop tiles = job.loop.with_operands(4);
  const auto cut = [&](int axis, int position_operand) {
    const Axis<2> whole{Divisor(tiles.extents[axis]), {tiles.strides[0][axis], tiles.strides[1][axis]}};
    tiles.extents[axis] = divide_up(tiles.extents[axis], tile_side);
    tiles.strides[0][axis] *= tile_side;
    tiles.strides[1][axis] *= tile_side;
    tiles.strides[position_operand][axis] = tile_side;
    return whole;
  };
  const Axis<2> rows = cut(row_axis, 2);
  const Axis<2> columns = cut(tiles.rank - 1, 3);
  return {Indexer<4>(tiles), rows, columns, job.out, job.input.pointer};
}

template <class T>
void copy_one(CudaBackend& device, const CopyJob& job) {
  const int across = transposed_axis(job.loop);
  if (across >= 0 && std::min(job.loop.extents[across], job.loop.inner_extent()) >= shortest_tiled_side) {
    const TransposeTask task = plan_transpose(job, across);
    return launch(device, transpose_tiles<T>, task.tiles.size * block_threads, task);
  }
  const CopyTask task{{job.loop, full_width<T>}, job.out, job.input};
  launch(device, copy_packets<T>, divide_up(task.packets.size, packets_at_once), task);
}

/// Of many copies in one launch, each is a *piece*. A block finds the piece of its share by bisection.
struct Piece {
  index_t first_share;
  index_t packets;
  PacketRows<2> rows;
  index_t first_axis;
  int outer_rank;
  std::byte* out;
  Source input;
};

struct PiecesTask {
  const Piece* pieces;
  const Axis<2>* axes;
  index_t count;
  index_t shares;
};

template <class T>
MT_KERNEL copy_pieces(MT_PARAMETER(PiecesTask) task) {
  for (index_t share = blockIdx.x; share < task.shares; share += gridDim.x) {
    index_t found = 0;
    for (index_t end = task.count; end - found > 1;) {
      const index_t middle = (found + end) / 2;
      const bool is_reached = task.pieces[middle].first_share <= share;
      found = is_reached ? middle : found;
      end = is_reached ? end : middle;
    }
    const Piece piece = task.pieces[found];
    copy_share<T>(piece.out, piece.input, piece.packets, share - piece.first_share,
                  [&](index_t i) { return piece.rows.place(task.axes + piece.first_axis, piece.outer_rank, i); });
  }
}

template <class T>
void copy_many(CudaBackend& device, std::span<const CopyJob> jobs) {
  std::vector<Piece> pieces;
  std::vector<Axis<2>> axes;
  index_t shares = 0;
  for (const CopyJob& job : jobs) {
    const PacketIndexer<2> packets(job.loop, full_width<T>);
    pieces.push_back({shares, packets.size, packets.rows, std::ssize(axes), packets.outer.rank, job.out, job.input});
    axes.insert(axes.end(), packets.outer.axes, packets.outer.axes + packets.outer.rank);
    shares += divide_up(packets.size, packets_in_share);
  }
  const std::span piece_bytes = std::as_bytes(std::span(pieces));
  const std::span axis_bytes = std::as_bytes(std::span(axes));
  std::vector<std::byte> bytes(piece_bytes.size() + axis_bytes.size());
  std::ranges::copy(axis_bytes, std::ranges::copy(piece_bytes, bytes.begin()).out);
  const detail::Memory table = device.scratch<std::byte>(std::ssize(bytes));
  device.upload(table.pointer, bytes.data(), bytes.size());
  launch(device, copy_pieces<T>, shares * block_threads,
         {reinterpret_cast<const Piece*>(table.pointer),
          reinterpret_cast<const Axis<2>*>(table.pointer + piece_bytes.size()), std::ssize(pieces), shares});
}

}  // namespace

void CudaBackend::copy(std::span<const CopyJob> jobs) {
  detail::visit_size(size_of(jobs.front().input.dtype), [&]<class T>(std::type_identity<T>) {
    jobs.size() == 1 ? copy_one<T>(*this, jobs.front()) : copy_many<T>(*this, jobs);
  });
}

}  // namespace mt::cuda
