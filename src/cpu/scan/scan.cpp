// The driver of scans and softmax. A tile is a set of lines, and a block is a *stretch* of them: some consecutive
// positions along all of the tile's lines.
//
// Where tiles are too few for the threads, the lines are also cut along their length into chunks. A first pass then
// finds the state of each chunk, and a second writes the results. Neither cut depends on the number of threads.
//
// A `cumsum` of doubles that overflows is done again by a careful kernel. Where it would have overwritten its input by
// then, it looks at each block first, and changes kernels at the first huge term.
#include "cpu/scan/scan.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/range_watch.hpp"
#include "cpu/runtime/row_writer.hpp"

namespace mt::cpu {
namespace {

using detail::ScanJob;
using math::divide_up;

/// Shorter lines cost more to start and to end than to transpose into columns.
constexpr index_t shortest_row = 32;

/// Fewer lines than this leave lanes idle as columns. They are transposed into rows.
constexpr index_t fewest_columns = 16;

/// Columns in a tile: half a page to a page of floats from each row, with their states in the first-level cache.
constexpr index_t narrowest_tile = 512;
constexpr index_t widest_tile = 1024;

/// A block that is transposed on its way in or out is this deep, so that it uses whole cache lines.
constexpr index_t transposed_depth = 32;

/// The longest row, in bytes, for `softmax_of_rows`. It makes three passes over a row, which should stay in the caches.
constexpr index_t largest_cached_row = index_t{1} << 20;

/// The parts of cache lines at the ends of an unaligned row cannot be streamed, and must be a small share of it.
constexpr index_t shortest_streamed = 128;

/// Chunks read the input twice, so lines are only cut if there are fewer tiles than this.
constexpr index_t enough_tiles = 8;

using StateBuffer = ScratchOf<widest_tile * largest_state>;

struct Plan {
  ScanKernels kernel;
  bool is_backward;           ///< the kernel takes each row from its end, so that none need be reversed
  bool by_rows;               ///< the lines are a block's rows; otherwise its columns
  index_t lines;              ///< in a tile, at most
  index_t stretch;            ///< positions along the lines in a block, at most
  bool is_whole;              ///< softmax only: a block holds its lines from end to end
  bool may_overflow = false;  ///< and the careful kernel would not

  [[nodiscard]] const ScanKernels::Passes& passes() const {
    return is_backward ? kernel.backward_rows : (by_rows ? kernel.rows : kernel.columns);
  }

  [[nodiscard]] index_t states_for(index_t count) const { return by_rows ? count : divide_up(count, kernel.lanes); }
};

/// The most lanes that a batch here has.
constexpr index_t most_lanes = widest_vector / sizeof(float);

/// Rounds `count` down to a multiple of `most_lanes`, unless it is less than that.
index_t whole_vectors(index_t count) { return count < most_lanes ? count : count / most_lanes * most_lanes; }

/// Cuts `size` into the fewest parts of at most `longest`, nearly equal and of whole vectors. A `Reader` expects each
/// block to be as far from the last as that was from the one before, so a short last part would spoil two forecasts.
index_t even_part(index_t size, index_t longest) {
  if (size <= longest) return size;
  return std::min(round_up(divide_up(size, divide_up(size, longest)), most_lanes), longest);
}

Plan make_plan(const ScanJob& job) {
  const ScanKernels kernel = job.is_softmax() ? kernels::find_softmax(job.kind, job.out.dtype)
                                              : kernels::find_scan(job.kind, job.out.dtype, false);
  const index_t capacity = tile_bytes / size_of(kernel.element);
  const index_t lines = job.lines.size();
  const bool by_rows = job.length >= shortest_row && (job.has_dense_lines() || lines < fewest_columns);
  const auto is_dense = [&](int operand) {
    return std::abs(by_rows ? job.steps[operand] : job.lines.inner_stride(operand)) <= 1;
  };
  const bool is_transposed = !is_dense(ScanJob::data_operand) || !is_dense(ScanJob::out_operand);
  const index_t depth = is_transposed ? std::min(by_rows ? lines : job.length, transposed_depth) : 1;
  if (by_rows) {
    const index_t stretch = even_part(job.length, whole_vectors(capacity / depth));
    const bool is_backward = job.steps[ScanJob::out_operand] < 0 && kernel.backward_rows.write != nullptr;
    const index_t rows = std::min<index_t>(capacity / stretch, StateBuffer::size / kernel.state_bytes);
    return {.kernel = kernel,
            .is_backward = is_backward,
            .by_rows = true,
            .lines = rows,
            .stretch = stretch,
            .is_whole = job.is_softmax() && stretch == job.length};
  }
  const bool is_whole = job.is_softmax() && job.length <= longest_whole_column;
  index_t width = whole_vectors(std::min(std::clamp(lines / enough_tiles, narrowest_tile, widest_tile),
                                         capacity / (is_whole ? job.length : depth)));
  // A tile that stays within the innermost axis can be read in place.
  width =
      std::min(width, !is_transposed && job.lines.inner_extent() >= shortest_row ? job.lines.inner_extent() : lines);
  return {.kernel = kernel,
          .is_backward = false,
          .by_rows = false,
          .lines = width,
          .stretch = capacity / width,
          .is_whole = is_whole};
}

/// The same cuts, so that lines of ordinary values get the same bits.
Plan made_careful(const ScanJob& job, Plan plan) {
  plan.kernel = kernels::find_scan(job.kind, job.out.dtype, true);
  plan.may_overflow = false;
  return plan;
}

bool is_in_place(const ScanJob& job) { return job.out.pointer == job.data.pointer; }

/// One thread's readers and writers, with which it scans any tiles of a job.
class ScanWorker {
 public:
  ScanWorker(const ScanJob& job, const Plan& plan)
      : job_(job),
        plan_(plan),
        passes_(plan.passes()),
        data_(job.data, plan.kernel.element),
        mask_(job.mask, DType::boolean),
        out_(job.out, plan.kernel.element, should_stream(job)),
        out_mask_(job.out_mask, DType::boolean, false) {}

  /// Updates the states of a tile's lines with their positions `begin` to `end`.
  void add(std::byte* states, const Tile& lines, index_t begin, index_t end) {
    for (index_t first = begin; first < end; first += plan_.stretch) {
      ScanBlock block{};
      if (read(block, {lines, first, std::min(plan_.stretch, end - first)})) passes_.add(states, block);
    }
  }

  /// For `before`, see `ScanBlock`.
  void write(std::byte* states, const Tile& lines, index_t begin, index_t end, const std::byte* before = nullptr) {
    for (index_t first = begin; first < end; first += plan_.stretch) {
      const Stretch stretch{lines, first, std::min(plan_.stretch, end - first)};
      ScanBlock block{};
      block.before = before;
      const bool has_values = read(block, stretch);
      write(states, stretch, block, has_values);
    }
  }

  /// `write` of whole lines, up to the first block that has a huge term. Returns where it stopped.
  index_t write_while_ordinary(std::byte* states, const Tile& lines) {
    for (index_t first = 0; first < job_.length; first += plan_.stretch) {
      const Stretch stretch{lines, first, std::min(plan_.stretch, job_.length - first)};
      ScanBlock block{};
      const bool has_values = read(block, stretch);
      if (has_values && kernels::has_huge_terms(block.input)) return first;
      write(states, stretch, block, has_values);
    }
    return job_.length;
  }

 private:
  struct Stretch {
    const Tile& lines;
    index_t first;
    index_t size;
  };

  [[nodiscard]] RowGrid grid(const Stretch& stretch, int operand) const {
    const index_t step = job_.steps[operand];
    Region along((plan_.is_backward ? stretch.first + stretch.size - 1 : stretch.first) * step);
    along.add_axis(stretch.size, plan_.is_backward ? -step : step);
    return plan_.by_rows ? RowGrid{stretch.lines.region(operand), along}
                         : RowGrid{along, stretch.lines.region(operand)};
  }

  /// False if the block is all gaps and can be skipped, which those of a fill and of `ewm_mean` cannot. Its data is
  /// then not read.
  bool read(ScanBlock& block, const Stretch& stretch) {
    const RowGrid flags = grid(stretch, ScanJob::mask_operand);
    const bool needs_mask = job_.mask.pointer != nullptr || !plan_.is_whole || !plan_.by_rows;
    const auto mask = needs_mask ? mask_.read_rows(flags.rows, flags.columns) : Reader::Rows{};
    block.input = block_of({}, mask, flags.rows.size, flags.columns.size);
    bool has_values =
        job_.out_mask.pointer != nullptr || job_.mask.pointer == nullptr || job_.kind == detail::Scan::ewm_mean;
    for (index_t row = 0; row < flags.rows.size && !has_values; ++row) {
      has_values = kernels::coverage(block.input.mask + row * mask.step, flags.columns.size) != Coverage::none;
    }
    if (!has_values) return false;
    const RowGrid values = grid(stretch, ScanJob::data_operand);
    block.input = block_of(data_.read_rows(values.rows, values.columns), mask, flags.rows.size, flags.columns.size);
    block.flip = job_.flip();
    block.decay = job_.decay;
    return true;
  }

  void write(std::byte* states, const Stretch& stretch, ScanBlock& block, bool has_values) {
    const RowGrid results = grid(stretch, ScanJob::out_operand);
    const RowWriter::Rows out = out_.open(results);
    block.out = out.pointer;
    block.out_step = out.step;
    block.stream = out.stream;
    if (has_values && !job_.is_softmax() && !plan_.is_backward && results.columns.size >= shortest_streamed) {
      const RowWriter::Rows unaligned = out_.take_unaligned();
      block.streamed = unaligned.pointer;
      block.streamed_step = unaligned.step;
    }
    if (!has_values) {
      write_zeros(block);
    } else if (plan_.is_whole) {
      Scratch room(plan_.by_rows ? TileBuffer::size : whole_columns_bytes);
      passes_.whole(block, room.bytes());
    } else if (job_.out_mask.pointer == nullptr) {
      passes_.write(states, block);
    } else {
      const RowGrid flags = grid(stretch, ScanJob::out_mask_operand);
      const RowWriter::Rows out_mask = out_mask_.open(flags);
      block.out_mask = reinterpret_cast<bool*>(out_mask.pointer);
      block.out_mask_step = out_mask.step;
      passes_.write(states, block);
      out_mask_.close(flags);
    }
    out_.close(results);
  }

  void write_zeros(const ScanBlock& block) const {
    const index_t bytes = size_of(plan_.kernel.element);
    for (index_t row = 0; row < block.input.rows; ++row) {
      copy_bytes(block.out + row * block.out_step * bytes, zero_tile, block.input.columns * bytes, block.stream);
    }
  }

  const ScanJob& job_;
  const Plan& plan_;
  const ScanKernels::Passes& passes_;
  Reader data_;
  Reader mask_;
  RowWriter out_;
  RowWriter out_mask_;
};

/// Takes a tile's lines on from `first` with the careful kernel. Its states begin with the plain ones.
void finish_carefully(const ScanJob& job, const Plan& plain, const std::byte* states, const Tile& lines,
                      index_t first) {
  const Plan plan = made_careful(job, plain);
  StateBuffer wider;
  plan.kernel.clear(wider.bytes(), plan.states_for(lines.size));
  for (index_t i = 0; i < plan.states_for(lines.size); ++i) {
    std::memcpy(wider.bytes() + i * plan.kernel.state_bytes, states + i * plain.kernel.state_bytes,
                plain.kernel.state_bytes);
  }
  ScanWorker(job, plan).write(wider.bytes(), lines, first, job.length);
}

/// Softmax makes its second pass over a tile right after the first, and so finds it in the cache if it fits.
void scan_whole_lines(const ScanJob& job, const Plan& plan, const Tiling& tiles) {
  const bool looks_first = plan.may_overflow && is_in_place(job);
  std::atomic<bool> has_overflowed = false;
  parallel_for(tiles.count(), job.lines.size() * job.length, [&](index_t begin, index_t end) {
    const RangeWatch watch(plan.may_overflow && !looks_first ? FE_OVERFLOW : 0, has_overflowed);
    ScanWorker worker(job, plan);
    StateBuffer states;
    for (index_t index = begin; index < end; ++index) {
      const Tile tile = tiles[index];
      if (!plan.is_whole) plan.kernel.clear(states.bytes(), plan.states_for(tile.size));
      if (!plan.is_whole && job.is_softmax()) {
        worker.add(states.bytes(), tile, 0, job.length);
        plan.kernel.close(states.bytes(), plan.states_for(tile.size));
      }
      if (!looks_first) {
        worker.write(states.bytes(), tile, 0, job.length);
      } else if (const index_t done = worker.write_while_ordinary(states.bytes(), tile); done < job.length) {
        finish_carefully(job, plan, states.bytes(), tile, done);
      }
    }
  });
  if (has_overflowed) scan_whole_lines(job, made_careful(job, plan), tiles);
}

void scan_in_chunks(const ScanJob& job, const Plan& plan, const Tiling& tiles, index_t chunk_length) {
  const index_t chunks = divide_up(job.length, chunk_length);
  const index_t tasks = chunks * tiles.count();
  const index_t elements = job.lines.size() * job.length;
  const index_t tile_states = plan.states_for(tiles.full_size());
  const index_t row_states = tile_states * tiles.count();
  // Row `c` of the states will cover all the chunks before `c`, and so the last row will cover whole lines.
  const detail::Memory memory =
      allocate_bytes(job.call, detail::host_allocator(), (chunks + 1) * row_states * plan.kernel.state_bytes);
  const auto states = [&](index_t row, index_t tile = 0) {
    return memory.pointer + (row * row_states + tile * tile_states) * plan.kernel.state_bytes;
  };
  const int watched = plan.may_overflow ? FE_OVERFLOW : 0;
  std::atomic<bool> has_overflowed = false;
  const auto for_each_task = [&](index_t count, int exceptions, const auto& function) {
    parallel_for(count, elements, [&](index_t begin, index_t end) {
      const RangeWatch watch(exceptions, has_overflowed);
      ScanWorker worker(job, plan);
      for (index_t task = begin; task < end; ++task) {
        const index_t chunk = task / tiles.count();
        function(worker, chunk, task % tiles.count(), std::min((chunk + 1) * chunk_length, job.length));
      }
    });
  };

  plan.kernel.clear(states(0), (chunks + 1) * row_states);
  // The second pass repeats these sums, and adds to them only what makes a result. So if they include the last chunk,
  // any overflow on the way is met before the input is overwritten.
  const bool sums_last = job.is_softmax() || (plan.may_overflow && is_in_place(job));
  const index_t summed_tasks = sums_last ? tasks : tasks - tiles.count();
  for_each_task(summed_tasks, watched, [&](ScanWorker& worker, index_t chunk, index_t tile, index_t end) {
    worker.add(states(chunk + 1, tile), tiles[tile], chunk * chunk_length, end);
  });
  {
    const RangeWatch watch(watched, has_overflowed);
    for (index_t row = 2; row <= chunks; ++row) plan.kernel.prepend(states(row), states(row - 1), row_states);
  }
  if (has_overflowed) return scan_in_chunks(job, made_careful(job, plan), tiles, chunk_length);
  if (job.is_softmax()) plan.kernel.close(states(chunks), row_states);
  for_each_task(tasks, sums_last ? 0 : watched, [&](ScanWorker& worker, index_t chunk, index_t tile, index_t end) {
    std::byte* const before = states(job.is_softmax() ? chunks : chunk, tile);
    if (!plan.kernel.rounds || chunk == 0) return worker.write(before, tiles[tile], chunk * chunk_length, end);
    StateBuffer own;
    plan.kernel.clear(own.bytes(), tile_states);
    worker.write(own.bytes(), tiles[tile], chunk * chunk_length, end, before);
  });
  if (has_overflowed) scan_in_chunks(job, made_careful(job, plan), tiles, chunk_length);
}

/// Whether `softmax_of_rows` suits the job: its lines are dense, fit in the caches, and are either enough for the
/// threads or too short to be cut into chunks.
bool has_rows_to_cache(const ScanJob& job, const ScanKernels& kernel) {
  return job.has_dense_lines() && job.length * size_of(kernel.element) <= largest_cached_row &&
         (job.lines.size() >= enough_tiles || job.length < 2 * smallest_task);
}

}  // namespace

void CpuBackend::scan(const ScanJob& job) {
  const detail::NearestRounding nearest(job.is_softmax());
  Plan plan = make_plan(job);
  plan.may_overflow = job.kind == detail::Scan::cumsum && job.out.dtype == DType::float64;
  if (job.is_softmax() && !plan.is_whole && has_rows_to_cache(job, plan.kernel))
    return softmax_of_rows(job, plan.kernel);
  const Tiling tiles(job.lines, plan.lines);
  const index_t possible = possible_chunks(job.length, tiles.full_size());
  if (plan.is_whole || tiles.count() >= enough_tiles || possible < 2) return scan_whole_lines(job, plan, tiles);
  const index_t chunks = std::min(wanted_tasks / tiles.count(), possible);
  scan_in_chunks(job, plan, tiles, round_up(divide_up(job.length, chunks), plan.stretch));
}

}  // namespace mt::cpu
