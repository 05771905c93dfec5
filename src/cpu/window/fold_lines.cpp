#include "cpu/window/fold_lines.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/dtype.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/range_watch.hpp"
#include "cpu/runtime/staging.hpp"
#include "cpu/window/fold_kernels.hpp"
#include "cpu/window/fold_split.hpp"
#include "math/split.hpp"

namespace mt::cpu {
namespace {

using detail::FoldJob;
using detail::window_rank;
using math::divide_up;

constexpr index_t tile_cells = tile_bytes / sizeof(double);

/// Cells of a piece whose slots have to be copied: those of a 3 by 3 window then stay in the first-level cache.
constexpr index_t copied_cells = 512;

/// The most slots that are copied for one grid. It must hold a segment of twice a tile's cells.
constexpr index_t copied_slots = 3 * tile_cells;

/// Far enough to hide the latency of memory, and near enough that all streams' prefetches fit the first-level cache.
constexpr index_t slots_ahead = 256;

/// The mask of a segment with no gaps.
constexpr auto all_specified = [] {
  std::array<bool, tile_cells + widest_vector> flags{};
  flags.fill(true);
  return flags;
}();

/// Narrow integers are exact as floats.
DType type_of_sums(DType slots) {
  return size_of(slots) <= 2 || slots == DType::float32 ? DType::float32 : DType::float64;
}

bool has_no_gaps(const FoldJob& job) { return job.mask.source.pointer == nullptr && job.mask.source.constant != 0; }

/// `FoldMode::sum` if that gives the same results, as it needs no division.
FoldMode cheapest_mode(const FoldJob& job) {
  const bool overlaps = std::ranges::any_of(job.axes, [](const math::WindowAxis& axis) {
    return axis.blocks > 1 && (axis.kernel - 1) * axis.dilation >= axis.stride;
  });
  return !overlaps || (job.mode == FoldMode::rescale && has_no_gaps(job)) ? FoldMode::sum : job.mode;
}

bool lies_dense(const detail::Source& source, DType as, index_t step) {
  return source.pointer != nullptr && source.dtype == as && step == 1;
}

bool needs_copies(const FoldJob& job, const FoldPass& pass, Offsets step) {
  return pass.splits || !lies_dense(job.data.source, type_of_sums(job.data.source.dtype), step.data) ||
         !(has_no_gaps(job) || lies_dense(job.mask.source, DType::boolean, step.mask));
}

/// Gives the kernels one plane of a grid: in place if its segments are dense and of their type, else as a copy.
class GridReader {
 public:
  /// If it `splits`, it gives the low parts.
  GridReader(const detail::Source& source, DType as, index_t step, index_t ahead, bool splits)
      : source_(source),
        step_(step),
        ahead_(ahead),
        is_dense_(!splits && lies_dense(source, as, step)),
        convert_(splits ? find_part(source.dtype, Part::low)
                        : (source.dtype == as ? nullptr : kernels::find_convert(as, source.dtype))),
        gathered_(copied_slots * size_of(source.dtype)),
        converted_(copied_slots * size_of(as)) {}

  /// The offset and steps are those of a `Landing`, and so count from cell 0.
  GridPlane read(const FoldGrid& grid, index_t offset, index_t row_step, index_t segment_step) {
    const index_t bytes = source_.pointer == nullptr ? 0 : size_of(source_.dtype);
    const auto start = reinterpret_cast<std::uintptr_t>(bytes == 0 ? zero_tile : source_.pointer);
    const Forecast next{start + (offset + ahead_) * bytes, row_step * bytes, step_ * bytes};
    if (is_dense_) return {source_.pointer, offset, row_step, segment_step, next, segment_step * bytes};
    Region slots(offset + grid.first * step_);
    slots.add_axis(grid.rows, row_step).add_axis(grid.segments, segment_step + grid.shift * step_);
    slots.add_axis(grid.length, step_);
    gather(gathered_.bytes(), source_, slots);
    copied_ = slots.size;
    if (convert_ != nullptr) convert_(converted_.bytes(), gathered_.bytes(), slots.size);
    return {.start = convert_ != nullptr ? converted_.bytes() : gathered_.bytes(),
            .offset = -grid.first,
            .row_step = grid.segments * grid.length,
            .segment_step = grid.length - grid.shift,
            .next = next,
            .next_segment_bytes = segment_step * bytes};
  }

  /// Whether the last read was of 64-bit integers, some of which are too large for their plain sum to be exact.
  [[nodiscard]] bool needs_split() {
    return math::is_long_integer(source_.dtype) &&
           has_high_part(gathered_.bytes(), copied_, is_signed_integer(source_.dtype));
  }

  /// Puts the high parts of the last read where its low parts were.
  void take_high_parts() { find_part(source_.dtype, Part::high)(converted_.bytes(), gathered_.bytes(), copied_); }

  /// Moves a plane that was read in place by so many elements.
  void advance(GridPlane& plane, index_t elements) const {
    if (!is_dense_) return;
    plane.offset += elements;
    plane.next.start += elements * plane.next.column_bytes;
  }

 private:
  detail::Source source_;
  index_t step_;
  index_t ahead_;
  bool is_dense_;
  ConvertKernel convert_;
  Scratch gathered_;
  Scratch converted_;
  index_t copied_ = 0;
};

/// With a stride or a dilation, a segment lands on every `cell_step`-th cell, but the kernels need consecutive ones. So
/// a piece is folded as that many *phases*: for a step of 2, the even cells and then the odd ones.
struct Phase {
  Landing segments;
  /// The most segments and rows in one grid.
  index_t most_segments;
  index_t most_rows;
};

/// One thread's readers, writers and buffers, with which it folds any tiles.
class FoldWorker {
 public:
  explicit FoldWorker(const FoldTiles& tiles)
      : tiles_(tiles),
        job_(tiles.job),
        along_(tiles.along),
        row_axis_(*std::ranges::max_element(tiles.order.across, {}, [&](int axis) { return job_.axes[axis].kernel; })),
        across_rows_(fold_axis_of(job_, row_axis_, true)),
        mode_(cheapest_mode(job_)),
        result_(compute_type(job_.out.dtype)),
        kernel_(kernels::find_fold(type_of_sums(job_.data.source.dtype), result_)),
        copies_(needs_copies(job_, tiles.pass, along_.inner.memory_step)),
        data_(job_.data.source, type_of_sums(job_.data.source.dtype), along_.inner.memory_step.data, ahead().data,
              tiles.pass.splits),
        mask_(job_.mask.source, DType::boolean, along_.inner.memory_step.mask, ahead().mask, false),
        out_(job_.out, result_, tiles.pass.stream),
        out_mask_({reinterpret_cast<std::byte*>(job_.out_mask), DType::boolean}, DType::boolean, false) {
    waiting_.mask.start = reinterpret_cast<const std::byte*>(all_specified.data());
  }

  /// Folds `lines` lines of `cells` cells each, from `corner` on.
  void fold(const PerAxis& corner, index_t lines, index_t cells) {
    const int line_axis = tiles_.order.line;
    const int next = tiles_.order.across[0];
    cell_ = corner;
    if (corner[line_axis] != piece_.begin || cells != piece_.size()) cut_into_phases(corner[line_axis], cells);
    for (index_t line = 0; line < lines; ++line, ++cell_[next]) {
      std::byte* const out = results_ + line * cells * size_of(result_);
      if (line > 0 && phase_count_ == 1 && !copies_ && !has_sums_ && job_.axes[next].repeats_at(cell_[next])) {
        // Away from the edges, a line has the grid of the line before, one block further on.
        data_.advance(waiting_.data, job_.data.block_strides[next]);
        mask_.advance(waiting_.mask, job_.mask.block_strides[next]);
        finish(out, specified_ + line * cells);
        continue;
      }
      if (line == 0 || next == row_axis_) rows_ = across_rows_.landing(cell_[row_axis_], 1);
      fold_line(out, specified_ + line * cells);
    }
    Region region;
    for (int axis = 0; axis < window_rank; ++axis) region.offset += corner[axis] * tiles_.out_strides[axis];
    region.add_axis(lines, tiles_.out_strides[next]).add_axis(cells, tiles_.out_strides[line_axis]);
    out_.write(region, results_);
    out_mask_.write(region, reinterpret_cast<const std::byte*>(specified_));
  }

 private:
  /// Segments of blocks go on in the next line, and segments of taps in the next block.
  [[nodiscard]] Offsets ahead() const {
    if (!tiles_.order.is_inner_taps) {
      // A copy is made all at once, so the prefetches must be a whole piece ahead.
      const index_t piece_slots = divide_up(tiles_.piece, along_.inner.cell_step);
      return Offsets{}.plus(copies_ ? std::max(piece_slots, slots_ahead) : slots_ahead, along_.inner.memory_step);
    }
    const index_t overlapping = divide_up(along_.inner.count, along_.outer.cell_step);
    const index_t blocks = std::max(overlapping, divide_up(slots_ahead, along_.inner.count));
    return Offsets{}.plus(std::min(blocks, along_.outer.count), along_.outer.memory_step);
  }

  void cut_into_phases(index_t first, index_t cells) {
    piece_ = {first, first + cells};
    phase_count_ = std::min(along_.inner.cell_step, cells);
    phase_cells_ = divide_up(cells, phase_count_);
    const index_t length = along_.inner.count;
    for (index_t index = 0; index < phase_count_; ++index) {
      Phase& phase = phases_[index];
      const Landing segments = phase.segments = along_.landing(first + index, phase_cells_);
      if (segments.count == 0) continue;
      const index_t overlapping = std::min(segments.count, divide_up(length, segments.shift));
      phase.most_segments = overlapping > most_fold_streams ? most_fold_streams : segments.count;
      phase.most_rows = most_fold_streams / std::min(overlapping, most_fold_streams);
      if (!copies_) continue;
      // Every segment of a grid is copied as far as any of them is needed. So long ones must not start far apart.
      if (length > 2 * phase_cells_) {
        phase.most_segments = std::min(phase.most_segments, 1 + phase_cells_ / segments.shift);
      }
      const index_t width = std::min(length, phase_cells_ + (phase.most_segments - 1) * segments.shift);
      phase.most_segments = std::min(phase.most_segments, copied_slots / width);
      phase.most_rows = std::min(phase.most_rows, copied_slots / (width * phase.most_segments));
    }
  }

  void fold_line(std::byte* out, bool* specified) {
    if (phase_count_ == 1) return fold_phase(phases_[0], out, specified);
    const index_t bytes = size_of(result_);
    for (index_t index = 0; index < phase_count_; ++index) {
      fold_phase(phases_[index], phase_results_ + index * phase_cells_ * bytes,
                 phase_specified_ + index * phase_cells_);
    }
    interleave(out, phase_results_, bytes);
    interleave(reinterpret_cast<std::byte*>(specified), reinterpret_cast<const std::byte*>(phase_specified_), 1);
  }

  void interleave(std::byte* out, const std::byte* phases, index_t element_bytes) const {
    kernels::copy({.out = out,
                   .input = phases,
                   .element_bytes = element_bytes,
                   .rows = phase_count_,
                   .columns = phase_cells_,
                   .out_steps = {1, phase_count_},
                   .input_steps = {phase_cells_, 1}});
  }

  void fold_phase(const Phase& phase, std::byte* out, bool* specified) {
    waiting_.segments = 0;
    has_sums_ = false;
    if (phase.segments.count > 0 && rows_.count > 0) add_grids<0>(phase, rows_.offset);
    finish(out, specified);
  }

  void finish(std::byte* out, bool* specified) {
    const FoldResults results{out, specified, phase_cells_, mode_, job_.min_count};
    if (!tiles_.pass.splits) return kernel_.finish(results, has_sums_ ? &sums_ : nullptr, waiting_);
    add_waiting();
    finish_split(results, sums_, high_sums().totals);
  }

  /// Goes through the slots that land on the line along this and each later axis.
  template <int Axis>
  void add_grids(const Phase& phase, Offsets start) {
    if constexpr (Axis == window_rank) {
      for (index_t row = 0; row < rows_.count; row += phase.most_rows) {
        for (index_t segment = 0; segment < phase.segments.count; segment += phase.most_segments) {
          add_grid(phase, start, row, segment);
        }
      }
    } else if (Axis == tiles_.order.line || Axis == row_axis_) {
      add_grids<Axis + 1>(phase, start);
    } else {
      const Offsets block_step{job_.data.block_strides[Axis], job_.mask.block_strides[Axis]};
      const math::WindowAxis& axis = job_.axes[Axis];
      if (axis.kernel == 1 && axis.blocks == axis.cells && axis.padding == 0) {
        return add_grids<Axis + 1>(phase, start.plus(cell_[Axis], block_step));
      }
      axis.for_each_slot(cell_[Axis], [&](index_t block, index_t tap) {
        const Offsets tap_step{job_.data.tap_strides[Axis], job_.mask.tap_strides[Axis]};
        add_grids<Axis + 1>(phase, start.plus(block, block_step).plus(tap, tap_step));
      });
    }
  }

  /// The last grid waits for `finish`, so that a line which has only one needs no sums in memory.
  void add_grid(const Phase& phase, Offsets start, index_t row, index_t segment) {
    if (waiting_.segments > 0) add_waiting();
    const Landing& all = phase.segments;
    FoldGrid& grid = waiting_;
    grid.rows = std::min(phase.most_rows, rows_.count - row);
    grid.segments = std::min(phase.most_segments, all.count - segment);
    grid.shift = all.shift;
    const index_t first = all.first + segment * all.shift;
    // Slots that land on the piece in none of the segments are left out.
    const index_t skipped = std::max<index_t>(-first - (grid.segments - 1) * all.shift, 0);
    grid.first = first + skipped;
    grid.length = std::min(along_.inner.count, phase_cells_ - first) - skipped;
    start = start.plus(1, all.offset).plus(row, rows_.step).plus(segment, all.step);
    grid.data = data_.read(grid, start.data, rows_.step.data, all.step.data);
    if (!tiles_.pass.needs_split && data_.needs_split()) tiles_.pass.needs_split = true;
    if (!has_no_gaps(job_)) grid.mask = mask_.read(grid, start.mask, rows_.step.mask, all.step.mask);
  }

  void add_waiting() {
    const bool is_first = !std::exchange(has_sums_, true);
    const auto add_to = [&](const FoldSums& sums) {
      for (double* sum : {sums.totals, sums.specified, sums.slots})
        std::fill_n(sum, is_first ? phase_cells_ + widest_vector : 0, 0);
      if (waiting_.segments > 0) kernel_.add(sums, phase_cells_, waiting_);
    };
    add_to(sums_);
    if (!tiles_.pass.splits) return;
    data_.take_high_parts();
    add_to(high_sums());
  }

  FoldSums high_sums() {
    auto& arrays = *reinterpret_cast<SumRoom*>(high_room_.bytes());
    return {arrays[0], arrays[1], arrays[2]};
  }

  using SumRoom = double[3][tile_cells + widest_vector];

  /// Padded to equal length, the phases take less than twice the cells of the piece.
  static constexpr index_t room = 2 * tile_cells + widest_vector;

  const FoldTiles& tiles_;
  const FoldJob& job_;
  const FoldAxis& along_;
  int row_axis_;  ///< the axis whose slots are the rows of the grids
  FoldAxis across_rows_;
  FoldMode mode_;
  DType result_;
  FoldKernels kernel_;
  bool copies_;
  GridReader data_;
  GridReader mask_;
  Writer out_;
  Writer out_mask_;
  PerAxis cell_{};
  math::Interval piece_{};
  Landing rows_{};
  index_t phase_count_ = 0;
  index_t phase_cells_ = 0;
  FoldGrid waiting_{};
  bool has_sums_ = false;
  FoldSums sums_{sum_room_[0], sum_room_[1], sum_room_[2]};
  Phase phases_[copied_cells];
  ScratchOf<sizeof(SumRoom)> high_room_;
  alignas(widest_vector) SumRoom sum_room_;
  alignas(widest_vector) std::byte results_[room * sizeof(double)];
  alignas(widest_vector) std::byte phase_results_[room * sizeof(double)];
  bool specified_[room];
  bool phase_specified_[room];
};

}  // namespace

FoldTiles::FoldTiles(const FoldJob& whole, const FoldOrder& walk, const PerAxis& strides, FoldPass& shared)
    : job(whole),
      order(walk),
      out_strides(strides),
      pass(shared),
      along(fold_axis_of(job, order.line, order.is_inner_taps)) {
  const index_t length = job.axes[order.line].cells;
  const index_t phases = along.inner.cell_step;
  // Lines whose cells are not adjacent share cache lines with their neighbours, so a tile must have several.
  const bool is_adjacent = out_strides[order.line] == 1;
  index_t longest = is_adjacent && phases <= copied_cells ? tile_cells : copied_cells;
  if (phases == 1 && needs_copies(job, pass, along.inner.memory_step)) longest = copied_cells;
  piece = std::min(length, round_up(divide_up(length, divide_up(length, longest)), widest_vector));

  index_t cells = 1;
  index_t slots = 1;
  for (const math::WindowAxis& axis : job.axes) {
    cells *= axis.cells;
    slots *= axis.blocks * axis.kernel;
  }
  const index_t lines = job.axes[order.across[0]].cells;
  const index_t enough_cells = smallest_task / divide_up(slots, cells);
  band = piece < length && is_adjacent ? 1 : std::clamp<index_t>(std::min(tile_cells, enough_cells) / piece, 1, lines);
  tiles = divide_up(length, piece) * divide_up(lines, band) * (cells / length / lines);
}

void FoldTiles::fold(index_t begin, index_t end) const {
  const RangeWatch watch(job.data.source.dtype == DType::float64 ? FE_OVERFLOW : 0, pass.needs_split);
  const InScratch<FoldWorker> worker(*this);
  const int next = order.across[0];
  for (index_t index = begin; index < end && (pass.splits || !pass.needs_split); ++index) {
    PerAxis corner{};
    index_t rest = index;
    const auto place = [&](int axis, index_t side) {
      const index_t count = divide_up(job.axes[axis].cells, side);
      corner[axis] = std::exchange(rest, rest / count) % count * side;
    };
    place(order.line, piece);
    for (const int axis : order.across) place(axis, axis == next ? band : 1);
    worker->fold(corner, std::min(band, job.axes[next].cells - corner[next]),
                 std::min(piece, job.axes[order.line].cells - corner[order.line]));
  }
}

}  // namespace mt::cpu
