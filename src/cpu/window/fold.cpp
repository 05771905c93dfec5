// The driver of fold. It gathers rather than scatters: each line of cells is cut into *pieces*, and each piece collects
// the slots that land on it. So there are no atomics and no tensor of counts. `fold_kernels.hpp` defines cells, slots
// and segments.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <utility>

#include "backend/window_jobs.hpp"
#include "core/dtype.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/staging.hpp"
#include "cpu/window/fold_kernels.hpp"
#include "cpu/window/fold_plan.hpp"

namespace mt::cpu {
namespace {

using detail::FoldJob;
using detail::window_rank;
using math::Interval;

/// Cells in a piece: the segments of a 3 by 3 window stay in the first-level cache, should they have to be copied.
constexpr index_t piece_cells = 512;

/// Lines that a thread takes together, if that leaves enough tasks.
constexpr index_t widest_band = 32;

/// The mask of a segment with no gaps.
constexpr auto all_specified = [] {
  std::array<bool, piece_cells> flags{};
  flags.fill(true);
  return flags;
}();

/// Segments are added together if their ends differ by no more than this. Cells that only some of them reach are slow.
constexpr index_t widest_fringe = 16;

/// Folds one piece at a time.
///
/// With a stride or a dilation, a segment lands on every `cell_step`-th cell, but the kernels need consecutive ones. So
/// the cells are reordered into that many *phases*: for a step of 2, the even cells and then the odd ones. `write` puts
/// them back in order.
class FoldWorker {
 public:
  FoldWorker(const FoldJob& job, const FoldLine& line, bool stream)
      : job_(job),
        line_(line),
        across_(axes_across(job, line.axis)),
        line_step_{job.data.block_strides[across_[0]], job.mask.block_strides[across_[0]]},
        // Narrow integers are exact as floats.
        dtype_(size_of(job.data.source.dtype) <= 2 || job.data.source.dtype == DType::float32 ? DType::float32
                                                                                              : DType::float64),
        result_(compute_type(job.out.dtype)),
        kernel_(kernels::find_fold(dtype_, result_)),
        data_(job.data.source, dtype_),
        mask_(job.mask.source, DType::boolean),
        out_(job.out, result_, stream),
        out_mask_({reinterpret_cast<std::byte*>(job.out_mask), DType::boolean}, DType::boolean, false) {
    index_t stride = 1;
    for (int axis = window_rank - 1; axis >= 0; stride *= job.axes[axis--].cells) out_strides_[axis] = stride;
  }

  void fold(index_t line_index, Interval piece) {
    const int next = across_[0];
    const bool repeats = used_ > 0 && !has_sums_ && piece.begin == piece_.begin && line_index == last_line_ + 1 &&
                         cell_[next] + 1 < job_.axes[next].cells && job_.axes[next].repeats_at(cell_[next] + 1);
    last_line_ = line_index;
    repeats ? advance() : start(line_index, piece);
    kernel_.finish({results_, specified_, used_, job_.mode, job_.min_count}, has_sums_ ? &sums_ : nullptr, waiting_);
    write();
  }

 private:
  void start(index_t line_index, Interval piece) {
    piece_ = piece;
    out_offset_ = piece.begin * out_strides_[line_.axis];
    for (const int axis : across_) {
      cell_[axis] = line_index % job_.axes[axis].cells;
      line_index /= job_.axes[axis].cells;
      out_offset_ += cell_[axis] * out_strides_[axis];
    }
    phases_ = std::min(line_.inner.cell_step, piece.size());
    phase_cells_ = math::divide_up(piece.size(), phases_);
    used_ = phases_ * phase_cells_;
    has_sums_ = false;
    waiting_.count = 0;
    gather<0>({0, 0});
  }

  /// Moves to the next line with no search: away from the edges, it has the same segments, one block further on.
  void advance() {
    ++cell_[across_[0]];
    out_offset_ += out_strides_[across_[0]];
    const Offsets step = line_step_;
    if (!data_.lies_dense(line_.inner.memory_step.data) || !mask_.lies_dense(line_.inner.memory_step.mask)) {
      for (int k = 0; k < waiting_.count; ++k)
        read_segment(k, {starts_[k].data + step.data, starts_[k].mask + step.mask});
      return;
    }
    const index_t data_bytes = step.data * size_of(dtype_);
    for (FoldSegment& segment : std::span(waiting_.segments, waiting_.count)) {
      segment.data += data_bytes;
      segment.mask += step.mask;
      segment.next_data.start += data_bytes;
      segment.next_mask.start += step.mask;
    }
  }

  void write() {
    const index_t out_step = out_strides_[line_.axis];
    // The first phases have one cell more than the rest, if the piece does not divide evenly.
    const index_t long_phases = piece_.size() - phases_ * (phase_cells_ - 1);
    const auto write_phases = [&](index_t first, index_t count, index_t cells) {
      Region region(out_offset_ + first * out_step);
      region.add_axis(count, out_step).add_axis(cells, phases_ * out_step);
      out_.write(region, results_ + first * phase_cells_ * size_of(result_));
      out_mask_.write(region, reinterpret_cast<const std::byte*>(specified_ + first * phase_cells_));
    };
    write_phases(0, long_phases, phase_cells_);
    for (index_t phase = long_phases; phase < phases_; ++phase) write_phases(phase, 1, phase_cells_ - 1);
  }

  /// Goes through the slots that land on the line along this and each later axis.
  template <int Axis>
  void gather(Offsets start) {
    if constexpr (Axis == window_rank) {
      add_segments(start);
    } else if (Axis == line_.axis) {
      gather<Axis + 1>(start);
    } else {
      job_.axes[Axis].for_each_slot(cell_[Axis], [&](index_t block, index_t tap) {
        gather<Axis + 1>({start.data + block * job_.data.block_strides[Axis] + tap * job_.data.tap_strides[Axis],
                          start.mask + block * job_.mask.block_strides[Axis] + tap * job_.mask.tap_strides[Axis]});
      });
    }
  }

  void add_segments(Offsets start) {
    const auto& [axis, outer, inner] = line_;
    const index_t padding = job_.axes[axis].padding;
    const Interval reaching = math::steps_within({0, outer.count}, -padding, outer.cell_step,
                                                 {piece_.begin - (inner.count - 1) * inner.cell_step, piece_.end});
    for (index_t i = reaching.begin; i < reaching.end; ++i) {
      const index_t first_cell = i * outer.cell_step - padding;
      const Interval segment = math::steps_within({0, inner.count}, first_cell, inner.cell_step, piece_);
      if (segment.size() == 0) continue;
      index_t place = first_cell + segment.begin * inner.cell_step - piece_.begin;
      if (inner.cell_step > 1) place = place % inner.cell_step * phase_cells_ + place / inner.cell_step;
      const Offsets first{start.data + i * outer.memory_step.data + segment.begin * inner.memory_step.data,
                          start.mask + i * outer.memory_step.mask + segment.begin * inner.memory_step.mask};
      add_segment(first, {place, place + segment.size()});
    }
  }

  /// Queues a segment, so that those which land on nearly the same cells are added in one kernel call.
  void add_segment(Offsets start, Interval places) {
    const FoldSegment& first = waiting_.segments[0];
    if (waiting_.count == most_fold_segments ||
        (waiting_.count > 0 &&
         std::abs(first.begin - places.begin) + std::abs(first.end - places.end) > widest_fringe)) {
      add_waiting();
    }
    const int k = waiting_.count++;
    waiting_.segments[k].begin = places.begin;
    waiting_.segments[k].end = places.end;
    read_segment(k, start);
  }

  void read_segment(int k, Offsets start) {
    starts_[k] = start;
    const Offsets steps = line_.inner.memory_step;
    FoldSegment& segment = waiting_.segments[k];
    const index_t size = segment.end - segment.begin;
    segment.data = data_.read_line(start.data, size, steps.data, data_copies_[k]);
    segment.mask = job_.mask.source.pointer == nullptr && job_.mask.source.constant != 0
                       ? all_specified.data()
                       : reinterpret_cast<const bool*>(mask_.read_line(start.mask, size, steps.mask, flag_copies_[k]));
    segment.next_data = data_.forecast(start.data + line_step_.data, steps.data);
    segment.next_mask = mask_.forecast(start.mask + line_step_.mask, steps.mask);
  }

  void add_waiting() {
    if (!std::exchange(has_sums_, true)) {
      for (double* sum : {sums_.totals, sums_.specified, sums_.slots}) std::fill_n(sum, used_ + widest_vector, 0.0);
    }
    kernel_.add(sums_, waiting_);
    waiting_.count = 0;
  }

  /// Padded to equal length, the phases take less than twice the cells of the piece.
  static constexpr index_t room = 2 * piece_cells + widest_vector;

  const FoldJob& job_;
  const FoldLine& line_;
  std::array<int, window_rank - 1> across_;
  Offsets line_step_;
  DType dtype_;
  DType result_;
  FoldKernels kernel_;
  Reader data_;
  Reader mask_;
  Writer out_;
  Writer out_mask_;
  index_t out_strides_[window_rank];
  index_t cell_[window_rank] = {};
  Interval piece_{};
  index_t last_line_ = 0;
  index_t out_offset_ = 0;
  index_t phases_ = 0;
  index_t phase_cells_ = 0;
  index_t used_ = 0;
  FoldSegments waiting_;
  Offsets starts_[most_fold_segments];
  bool has_sums_ = false;
  FoldSums sums_{sum_room_[0], sum_room_[1], sum_room_[2]};
  alignas(widest_vector) double sum_room_[3][room];
  alignas(widest_vector) std::byte results_[room * sizeof(double)];
  bool specified_[room];
  // Some cache lines more, so that the copies do not evict each other.
  alignas(widest_vector) std::byte data_copies_[most_fold_segments][piece_cells * sizeof(double) + 7 * widest_vector];
  alignas(widest_vector) std::byte flag_copies_[most_fold_segments][piece_cells + widest_vector];
};

}  // namespace

void CpuBackend::fold(const FoldJob& job) {
  const FoldLine line = choose_line(job);
  const index_t length = job.axes[line.axis].cells;
  const index_t pieces = math::divide_up(length, piece_cells);
  index_t cells = 1;
  index_t slots = 1;
  for (const math::WindowAxis& axis : job.axes) {
    cells *= axis.cells;
    slots *= axis.blocks * axis.kernel;
  }
  // A task is one piece of a few consecutive lines, a *band*, so that each line can reuse the segments of the last.
  const index_t lines = cells / length;
  const index_t band = std::clamp<index_t>(lines * pieces / wanted_tasks, 1, widest_band);
  parallel_for(math::divide_up(lines, band) * pieces, cells + slots, [&](index_t begin, index_t end) {
    const InScratch<FoldWorker> worker(job, line, is_worth_streaming(cells * size_of(job.out.dtype)));
    for (index_t index = begin; index < end; ++index) {
      const index_t first = index % pieces * piece_cells;
      for (index_t i = index / pieces * band; i < std::min((index / pieces + 1) * band, lines); ++i) {
        worker->fold(i, {first, std::min(first + piece_cells, length)});
      }
    }
  });
}

}  // namespace mt::cpu
