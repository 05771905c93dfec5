// The driver of rolling reductions, by the method of van Herk, and of Gil and Werman.
//
// A line is cut into *blocks* as long as a window. Every window is then a suffix of one block and a prefix of the next.
// To keep the suffixes in the first-level cache, each block is cut again into *chunks*, and only their totals are kept:
//
//     blocks    |  0     1     2     3  |  0     1     2     3  |     four chunks in each
//     a window           [..|  later    | earlier|...]
//                       leaving                 entering
//
// The windows that start in one chunk share `later` and `earlier`. Each adds a suffix of that chunk, which is
// *leaving*, and a prefix of the same chunk in the next block, which is *entering*. So every element is read twice,
// whatever the window's length.
//
// A task takes a *strip* of lines side by side. Where lines are too few for the lanes and the threads, each is cut into
// *stretches* of windows, which are then taken as lines of their own. Those cuts depend on the shapes alone.
#include "cpu/window/rolling.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "core/storage.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/range_watch.hpp"
#include "cpu/runtime/staging.hpp"
#include "cpu/window/rolling_kernels.hpp"

namespace mt::cpu {
namespace {

using detail::Loop;
using detail::RollingJob;
using math::divide_up;

/// The rows of a chunk where lines lie side by side in memory. With few rows a strip can be wide, so that it reads long
/// pieces of each; with fewer still, the merges for each chunk would count.
constexpr index_t short_chunk = 16;

/// A strip that a `Reader` and a `Writer` need not convert may be wider than one tile. A whole page of each row is a
/// fifth faster than a quarter of one.
constexpr index_t most_tiles = 4;

/// The columns of a strip where they must be transposed. Each is a stream of its own for the hardware prefetcher.
constexpr index_t narrow_strip = 32;

/// A stretch starts by reading a whole window. That is a small part of its time if it spans this many, or this many
/// elements.
constexpr index_t windows_in_long_stretch = 8;
constexpr index_t shortest_long_stretch = 1024;

/// To have this many tasks, stretches may be as short as a window.
constexpr index_t fewest_tasks = 8;

struct Plan {
  Loop columns;       ///< the lines, within an outermost axis of stretches if they are cut
  index_t stretches;  ///< in a line
  index_t windows;    ///< in a stretch; the last stretch also takes what is left over
  index_t width;      ///< of a strip
  index_t chunks;     ///< in a block
  index_t rows;       ///< of each chunk but the last
};

index_t count_stretches(const RollingJob& job, index_t width) {
  const index_t lines = job.lines.size();
  const index_t elements = job.windows * job.step;
  const auto at_most = [&](index_t columns, index_t most) { return std::min(divide_up(columns, lines), most); };
  // The square root keeps the windows that are left over few beside those of a stretch.
  const auto root = static_cast<index_t>(std::sqrt(static_cast<double>(job.windows)));
  const index_t long_ones = elements / std::max(windows_in_long_stretch * job.length, shortest_long_stretch);
  const index_t stretches = std::max({at_most(wanted_tasks * width, std::min(long_ones, root)),
                                      at_most(fewest_tasks * width, std::min(elements / job.length, root)),
                                      at_most(column_group, job.windows)});
  return static_cast<index_t>(std::bit_floor(static_cast<std::size_t>(stretches)));
}

Plan make_plan(const RollingJob& job, const RollingKernels& kernel) {
  index_t capacity = tile_bytes / std::max({size_of(job.data.dtype), size_of(kernel.input), size_of(kernel.output),
                                            index_t{sizeof(float)}});
  const bool lie_side_by_side =
      job.lines.inner_extent() >= column_group && detail::spacing(job.lines.inner_stride(RollingJob::data_operand)) <=
                                                      detail::spacing(job.along.inner_stride(RollingJob::data_operand));
  index_t width = lie_side_by_side ? capacity / short_chunk : narrow_strip;

  const index_t stretches = count_stretches(job, width);
  index_t windows = job.windows / stretches;
  Loop columns = job.lines;
  if (stretches > 1) {
    // Stretches that are a power of two apart would evict each other from the caches.
    if (windows % 2 == 0 && windows > stretches) --windows;
    const auto prepend = [&](index_t* values, index_t value) {
      std::copy_backward(values, values + job.lines.rank, values + job.lines.rank + 1);
      values[0] = value;
    };
    prepend(columns.extents, stretches);
    for (int operand = 0; operand < columns.operands(); ++operand) {
      prepend(columns.strides[operand].data(), windows * job.window_strides[operand]);
    }
    ++columns.rank;
  }
  // Without stretches no result depends on the width, so it may suit the number of threads.
  if (stretches == 1 && job.lines.inner_stride(RollingJob::data_operand) == 1 &&
      has_same_bits(kernel.input, job.data.dtype) && has_same_bits(job.out.dtype, kernel.output)) {
    const index_t tiles = std::clamp<index_t>(job.lines.inner_extent() / (2 * width * thread_limit()), 1, most_tiles);
    width *= tiles;
    capacity *= tiles;
  }
  width = std::min(width, round_up(divide_up(columns.size(), 2), column_group));  // for two threads at least

  const index_t most_rows = std::min(capacity / width, tile_bytes / (column_group * kernel.state_bytes));
  const index_t rows = divide_up(job.length, divide_up(job.length, most_rows));
  return {.columns = columns,
          .stretches = stretches,
          .windows = windows,
          .width = width,
          .chunks = divide_up(job.length, rows),
          .rows = rows};
}

/// Reads rows of a strip in one plane, padded to whole column groups.
class StripReader {
 public:
  StripReader(const RollingJob& job, const Plan& plan, int operand, DType as)
      : along_(job.along),
        operand_(operand),
        bytes_(size_of(as)),
        reader_(operand == RollingJob::data_operand ? job.data : job.mask, as),
        padded_bytes_(plan.rows * plan.width * bytes_),
        padded_(padded_bytes_) {}

  void start(const Tile& strip) {
    columns_ = strip.region(operand_);
    if (columns_.size % column_group != 0) std::memset(padded_.bytes(), 0, padded_bytes_);
  }

  Reader::Rows read(index_t first, index_t count) {
    const index_t pitch = round_up(columns_.size, column_group);
    for (index_t done = 0; done < count;) {
      const Region part = even_part(along_, operand_, first + done, count - done);
      const Reader::Rows rows = reader_.read_rows(part, columns_);
      if (part.size == count && pitch == columns_.size) return rows;
      kernels::copy({.out = padded_.bytes() + done * pitch * bytes_,
                     .input = rows.pointer,
                     .element_bytes = bytes_,
                     .rows = part.size,
                     .columns = columns_.size,
                     .out_steps = {pitch, 1},
                     .input_steps = {rows.step, 1}});
      done += part.size;
      if (done == count) return {padded_.bytes(), pitch, rows.next};
    }
    return {nullptr, 0, {}};
  }

 private:
  const Loop& along_;
  int operand_;
  index_t bytes_;
  Reader reader_;
  Region columns_;
  index_t padded_bytes_;
  Scratch padded_;
};

struct ChunkReader {
  StripReader data;
  StripReader mask;
  index_t columns = 0;

  ChunkReader(const RollingJob& job, const Plan& plan, DType as)
      : data(job, plan, RollingJob::data_operand, as), mask(job, plan, RollingJob::mask_operand, DType::boolean) {}

  void start(const Tile& strip) {
    data.start(strip);
    mask.start(strip);
    columns = strip.size;
  }

  Block read(index_t first, index_t rows) {
    return block_of(data.read(first, rows), mask.read(first, rows), rows, columns);
  }
};

class StripWorker {
 public:
  StripWorker(const RollingJob& job, const Plan& plan, const RollingKernels& kernel, bool stream)
      : job_(job),
        plan_(plan),
        kernel_(kernel),
        leaving_(job, plan, kernel.input),
        entering_(job, plan, kernel.input),
        writer_(job.out, kernel.output, stream),
        mask_writer_(mask_target(job), DType::boolean, stream),
        states_(
            allocate_bytes(job.call, detail::host_allocator(), (plan.chunks + 2) * plan.width * kernel.state_bytes)),
        suffixes_(plan.rows * column_group * kernel.state_bytes),
        out_(plan.rows * plan.width * size_of(kernel.output)),
        out_mask_(plan.rows * plan.width) {}

  void run(const Tile& strip) {
    leaving_.start(strip);
    entering_.start(strip);
    const Region out_columns = strip.region(RollingJob::out_operand);
    // The strip with the last stretch goes on to the end of the line. Its other stretches then repeat a few windows of
    // their neighbours, which are in the same strip.
    const bool has_last = strip.corner[0] + strip.extents[0] == plan_.columns.extents[0];
    const index_t windows = has_last ? job_.windows - (plan_.stretches - 1) * plan_.windows : plan_.windows;
    const index_t last_start = (windows - 1) * job_.step;
    RollingCall call{.rule = {job_.reduction, job_.data.dtype, job_.min_count, job_.ddof},
                     .leaving = {},
                     .entering = {},
                     .later = nullptr,
                     .earlier = states(plan_.chunks + 1),
                     .entered = nullptr,
                     .suffixes = suffixes_.bytes(),
                     .first = 0,
                     .step = job_.step,
                     .windows = 0,
                     .out = out_.bytes(),
                     .out_mask = reinterpret_cast<bool*>(out_mask_.bytes())};
    for (index_t chunk = 0; chunk <= plan_.chunks; ++chunk) kernel_.clear(states(chunk), strip.size);

    // The line's first block enters as a block before the line leaves.
    index_t done = 0;
    for (index_t block = -job_.length;; block += job_.length) {
      kernel_.clear(call.earlier, strip.size);
      for (index_t chunk = block < 0 ? 1 : 0; chunk < plan_.chunks; ++chunk) {
        const index_t start = block + chunk * plan_.rows;
        const index_t rows = std::min(plan_.rows, job_.length - chunk * plan_.rows);
        call.first = done * job_.step - start;
        call.windows = call.first < rows ? std::min(windows - done, divide_up(rows - call.first, job_.step)) : 0;
        call.leaving = call.windows > 0 ? leaving_.read(start, rows) : Block{};
        call.entering = entering_.read(start + job_.length, std::min(rows, last_start - start));
        call.later = states(chunk + 1);
        call.entered = states(chunk);
        kernel_.roll(call);
        if (call.windows == 0) continue;
        const Region region = outputs_of(job_, done, call.windows).around(out_columns);
        writer_.write(region, out_.bytes());
        if (job_.out_mask != nullptr) mask_writer_.write(region, out_mask_.bytes());
        done += call.windows;
        if (done == windows) return;
      }
      for (index_t chunk = plan_.chunks - 2; chunk > 0; --chunk) {
        kernel_.merge(states(chunk), states(chunk + 1), strip.size);
      }
    }
  }

 private:
  /// Until a chunk has left, the states of its block from there on; afterwards, those of the chunk that entered. After
  /// the last chunk's come states that stay empty, and then `earlier`.
  [[nodiscard]] std::byte* states(index_t chunk) const {
    return states_.pointer + chunk * plan_.width * kernel_.state_bytes;
  }

  const RollingJob& job_;
  const Plan& plan_;
  const RollingKernels& kernel_;
  ChunkReader leaving_;
  ChunkReader entering_;
  Writer writer_;
  Writer mask_writer_;
  detail::Memory states_;
  Scratch suffixes_;
  Scratch out_;
  Scratch out_mask_;
};

}  // namespace

bool CpuBackend::roll(const RollingJob& job) {
  if (job.q) {
    roll_quantiles(job);
    return true;
  }
  const RollingKernels kernel = kernels::find_rolling(job.reduction, job.data.dtype, job.out.dtype, false);
  const Plan plan = make_plan(job, kernel);
  const Tiling strips(plan.columns, plan.width);
  const bool stream = is_worth_streaming(job.lines.size() * job.windows * size_of(job.out.dtype));
  std::atomic<bool> is_out_of_range = false;
  const auto run = [&](const RollingKernels& chosen, int watched) {
    parallel_for(strips.count(), plan.columns.size() * job.span(plan.windows), [&](index_t begin, index_t end) {
      const RangeWatch watch(watched, is_out_of_range);
      StripWorker worker(job, plan, chosen, stream);
      for (index_t strip = begin; strip < end; ++strip) worker.run(strips[strip]);
    });
  };
  // Squares that underflow are negligible in a variance that does not, but a root would bring them back.
  const int underflow = job.reduction == detail::Reduction::stddev ? FE_UNDERFLOW : 0;
  run(kernel, job.data.dtype == DType::float64 ? FE_OVERFLOW | underflow : 0);
  // The plan stays, so that windows of ordinary values keep their bits.
  if (is_out_of_range) run(kernels::find_rolling(job.reduction, job.data.dtype, job.out.dtype, true), 0);
  return true;
}

}  // namespace mt::cpu
