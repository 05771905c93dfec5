// The driver of pooling. A task is a *piece* of one row of windows. The input rows that it covers are reduced to one
// row of cells, and then the taps of each window along that row (see `pool_kernels.hpp`). So a window of k by k costs
// 2k steps, and nothing leaves the first-level cache in between.
#include <algorithm>
#include <limits>

#include "backend/window_jobs.hpp"
#include "core/dtype.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/range_watch.hpp"
#include "cpu/runtime/staging.hpp"
#include "cpu/window/pool_kernels.hpp"

namespace mt::cpu {
namespace {

using detail::PoolJob;
using math::Interval;
using math::WindowAxis;

constexpr int inner = detail::window_rank - 1;

/// The most cells from the first window of a piece to its last. The rest is for the last window's taps.
constexpr index_t longest_piece = most_pool_cells / 2;

class PartialBuffer {
 public:
  // Cleared once, since lanes past the end of a row are computed too.
  explicit PartialBuffer(bool splits) { std::fill_n(values_, splits ? 2 * bytes : bytes, std::byte{0}); }

  Partials partials() { return {values_, counts_}; }

 private:
  static constexpr index_t bytes = partials_room * sizeof(double);

  alignas(widest_vector) std::byte counts_[bytes] = {};
  alignas(widest_vector) std::byte values_[2 * bytes];
};

class PoolWorker {
 public:
  PoolWorker(const PoolJob& job, const PoolKernels& kernel, bool stream)
      : job_(job),
        kernel_(kernel),
        data_(job.data, kernel.input),
        mask_(job.mask, DType::boolean),
        out_(job.out, kernel.output, stream),
        rows_at_once_(
            data_.is_stable(job.data_strides[inner]) && mask_.is_stable(job.mask_strides[inner]) ? most_pool_rows : 1),
        cells_(kernel.splits),
        windows_(kernel.splits) {}

  /// Moves to a row of windows, counted over all the outer axes.
  void seek(index_t row) {
    row_ = row;
    for (int axis = inner - 1; axis >= 0; --axis) {
      blocks_[axis] = row % job_.axes[axis].blocks;
      row /= job_.axes[axis].blocks;
    }
  }

  void advance() {
    ++row_;
    for (int axis = inner - 1; axis >= 0 && ++blocks_[axis] == job_.axes[axis].blocks; --axis) blocks_[axis] = 0;
  }

  void pool(Interval windows) {
    const WindowAxis& axis = job_.axes[inner];
    const index_t reach = (windows.size() - 1) * axis.stride + 1;
    const index_t taps_at_once = (most_pool_cells - reach) / axis.dilation + 1;
    Interval taps = axis.taps_on_cells(windows.begin, windows.end - 1);
    // Windows that are all padding still need their gaps written.
    if (taps.size() == 0) taps = {0, 1};
    const Region region = Region(row_ * axis.blocks + windows.begin).add_axis(windows.size(), 1);
    std::byte* out = out_.open(region);
    for (index_t tap = taps.begin; tap < taps.end; tap += taps_at_once) {
      const index_t count = std::min(taps_at_once, taps.end - tap);
      const index_t start = axis.cell(windows.begin, tap);
      const index_t first = fill_cells(start, reach + (count - 1) * axis.dilation);
      kernel_.add_taps(windows_.partials(), cells_.partials(),
                       {.first = first,
                        .windows = windows.size(),
                        .taps = count,
                        .stride = axis.stride,
                        .dilation = axis.dilation,
                        .is_fresh = tap == taps.begin,
                        .out = tap + count == taps.end ? out : nullptr,
                        .out_mask = job_.out_mask != nullptr ? job_.out_mask + region.offset : unwanted_flags_,
                        .stream = out_.is_streaming(),
                        .min_count = job_.min_count});
    }
    out_.close(region);
  }

 private:
  /// Reduces the covered rows over `size` cells from `start`, padding included. Returns where they start in `cells_`.
  index_t fill_cells(index_t start, index_t size) {
    const Interval real = math::steps_within({0, size}, start, 1, {0, job_.axes[inner].cells});
    // So that the cells that are not padding start on a vector.
    const index_t first = -real.begin & (widest_vector - 1);
    const bool has_rows = real.size() > 0 && add_rows(start + real.begin, first + real.begin, real.size());
    if (!has_rows || real.begin > 0) kernel_.clear(cells_.partials(), first, first + (has_rows ? real.begin : size));
    if (has_rows && real.end < size) kernel_.clear(cells_.partials(), first + real.end, first + size);
    return first;
  }

  /// False if all the covered rows are padding.
  bool add_rows(index_t column, index_t first, index_t size) {
    const WindowAxis& depth = job_.axes[2];
    const WindowAxis& height = job_.axes[3];
    const auto ahead = [&](const index_t* strides) {
      return size < job_.axes[inner].cells ? size : std::min(height.stride, height.cells) * strides[3];
    };
    PoolRows rows{.data = {},
                  .masks = {},
                  .count = 0,
                  .is_fresh = true,
                  .first = first,
                  .size = size,
                  .data_ahead = ahead(job_.data_strides),
                  .mask_ahead = ahead(job_.mask_strides)};
    const auto flush = [&] {
      kernel_.add_rows(cells_.partials(), rows);
      rows.count = 0;
      rows.is_fresh = false;
    };
    const Interval depth_taps = depth.taps_on_cells(blocks_[2], blocks_[2]);
    const Interval height_taps = height.taps_on_cells(blocks_[3], blocks_[3]);
    for (index_t depth_tap = depth_taps.begin; depth_tap < depth_taps.end; ++depth_tap) {
      for (index_t height_tap = height_taps.begin; height_tap < height_taps.end; ++height_tap) {
        const auto line = [&](Reader& reader, const index_t* strides) {
          const index_t offset = blocks_[0] * strides[0] + blocks_[1] * strides[1] +
                                 depth.cell(blocks_[2], depth_tap) * strides[2] +
                                 height.cell(blocks_[3], height_tap) * strides[3] + column * strides[inner];
          return reader.read_line(offset, size, strides[inner]);
        };
        rows.data[rows.count] = line(data_, job_.data_strides);
        rows.masks[rows.count] = reinterpret_cast<const bool*>(line(mask_, job_.mask_strides));
        if (++rows.count == rows_at_once_) flush();
      }
    }
    if (rows.count > 0) flush();
    return !rows.is_fresh;
  }

  const PoolJob& job_;
  const PoolKernels& kernel_;
  Reader data_;
  Reader mask_;
  Writer out_;
  int rows_at_once_;
  index_t row_ = 0;
  index_t blocks_[inner] = {};
  PartialBuffer cells_;
  PartialBuffer windows_;
  bool unwanted_flags_[longest_piece];
};

/// The type to compute in: `dtype`, or a 64-bit one for windows of over 2^24 taps. Kernels count in lanes as wide as
/// the type, and convert a `float` kernel's counts to `float`, which is exact only so far.
DType counting_type(DType dtype, index_t taps) {
  if (taps <= index_t{1} << std::numeric_limits<float>::digits || size_of(dtype) == sizeof(index_t)) return dtype;
  return is_floating(dtype) ? DType::float64 : DType::int64;
}

}  // namespace

void CpuBackend::pool(const PoolJob& job) {
  const WindowAxis& axis = job.axes[inner];
  index_t rows = 1;
  index_t taps = axis.kernel;
  for (int outer = 0; outer < inner; ++outer) {
    rows *= job.axes[outer].blocks;
    taps *= job.axes[outer].kernel;
  }
  const index_t piece = std::max<index_t>(longest_piece / axis.stride, 1);
  const index_t pieces = math::divide_up(axis.blocks, piece);
  const index_t outputs = rows * axis.blocks;
  const bool stream = is_worth_streaming(outputs * size_of(job.out.dtype));
  const index_t work = outputs * std::min(taps, std::numeric_limits<index_t>::max() / outputs);
  std::atomic<bool> has_overflowed = false;
  const auto run = [&](bool is_careful) {
    const PoolKernels kernel = kernels::find_pool(job.reduction, counting_type(job.data.dtype, taps), is_careful);
    parallel_for(rows * pieces, work, [&](index_t begin, index_t end) {
      const RangeWatch watch(job.data.dtype == DType::float64 ? FE_OVERFLOW : 0, has_overflowed);
      const InScratch<PoolWorker> worker(job, kernel, stream);
      worker->seek(begin / pieces);
      for (index_t task = begin, first = begin % pieces * piece; task < end; ++task) {
        worker->pool({first, std::min(first + piece, axis.blocks)});
        first += piece;
        if (first < axis.blocks) continue;
        first = 0;
        worker->advance();
      }
    });
  };
  run(false);
  if (has_overflowed) run(true);
}

}  // namespace mt::cpu
