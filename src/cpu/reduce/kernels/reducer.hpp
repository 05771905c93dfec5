// `Reducer` makes the kernels of a reduction from its aggregator. It reduces a block in one of two directions:
//
// - Along rows (`add_rows`). The lanes share out a row's elements, and their runs are merged into the row's state.
// - Down columns (`add_columns`). Each column has a lane to itself, and so one run, which waits in memory between
//   calls.
//
// `reduce_kernels.hpp` gives the order in which a driver calls the kernels.
#pragma once

#include <cstring>
#include <new>

#include "cpu/reduce/kernels/batch_adder.hpp"
#include "cpu/reduce/kernels/closing.hpp"
#include "cpu/reduce/kernels/padded_rows.hpp"
#include "cpu/runtime/kernels/flags.hpp"
#include "math/reductions.hpp"

namespace mt::cpu::MT_ISA {
// Each file has its own copies, so that none is a symbol for the linker to share.
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header)

/// A *span* is this many elements of a row, whose mask is tested together for being all gaps, all specified or mixed.
/// Much shorter, and a sparse mask makes that branch unpredictable.
constexpr index_t span = 256;

/// Beyond this, the second run and the skipping of gaps in `reduce_row` repay its setting up.
constexpr index_t longest_short_row = 128;

/// Rows that are added between loading a column's run and storing it. More would evict each other from the first-level
/// cache when their stride is a power of two.
constexpr index_t rows_at_once = 4;

/// An origin that stays far from the mean for so many steps multiplies the rounding error of a variance by as much.
constexpr index_t steps_between_centring = 16;

/// Where to prefetch in the next row while adding the span at `begin`, in rows of `size` elements. Each sixteen spans
/// are fetched as four interleaved streams, a page of floats apart: an Ice Lake Xeon reads those a fifth faster than
/// one.
MT_INLINE index_t span_to_fetch(index_t begin, index_t size) {
  if (size < 16 * span) return begin;
  const index_t place = begin / span % 16;
  const index_t first = begin - place * span;
  return first + 16 * span <= size ? first + (place % 4 * 4 + place / 4) * span : begin;
}

/// Prefetches what the block's forecasts give for this row and column.
template <bool Masked, bool HasSecond>
MT_INLINE void look_ahead(const Block& block, index_t row, index_t column) {
  prefetch(block.next_data, row, column);
  if constexpr (HasSecond) prefetch(block.next_second, row, column);
  if (Masked && column % (cache_line / 2) == 0) prefetch(block.next_mask, row, column);
}

/// Whether most spans are all gaps, judged by one from each of a few rows. With fewer such spans, skipping them costs
/// more than it saves.
MT_INLINE bool is_mostly_long_gaps(const Block& block) {
  constexpr index_t samples = 8;
  if (block.columns < span) return false;
  index_t others = 0;
  for (index_t i = 0; i < samples && others < samples / 2; ++i) {
    const bool* flags = block.mask + i * block.rows / samples * block.mask_step + i % (block.columns / span) * span;
    others += coverage_of(flags, span) == Coverage::none ? 0 : 1;
  }
  return others < samples / 2;
}

template <class Aggregator>
struct Reducer {
  using Input = typename Aggregator::Input;
  using Lane = typename Aggregator::Lane;
  using Adder = BatchAdder<Aggregator>;
  using State = typename Aggregator::State;
  using V = Batch<Lane>;
  using Run = RunOf<Aggregator>;

  static constexpr index_t width = lanes<Lane>;
  /// Independent runs hide the latency of an addition; more would not fit in sixteen registers.
  static constexpr index_t runs_in_row = 2;
  static constexpr index_t stride = runs_in_row * width;

  static constexpr bool has_second = Adder::has_second;
  /// Of a run in one lane, or of a state if that is larger.
  static constexpr index_t output_bytes = sizeof(Run) / width > sizeof(State) ? sizeof(Run) / width : sizeof(State);

  /// Whether a row can use `add_later` from the start, because `RowRuns::start` gives every lane a value.
  static constexpr bool rows_start_later = std::is_same_v<Aggregator, math::Moments<float>>;
  /// Whether any lane may take any element, as it may not where the lane tells its position.
  static constexpr bool has_free_lanes = !requires(State state) { state.position; };

  /// Whether a short row fills the lanes, and closing its run takes only a few instructions.
  static constexpr bool takes_short_rows =
      sizeof(Lane) >= sizeof(float) &&
      (requires { Aggregator::lanes_add_up; } || requires { Aggregator::lanes_multiply; });

  /// Adds columns `begin` to `end` of a row. Meanwhile it prefetches the next row's data from column `fetched` on.
  template <bool Masked>
  MT_INLINE static void add_span(Run (&runs)[runs_in_row], const Block& block, index_t row, index_t begin, index_t end,
                                 index_t fetched) {
    const Input* data = Adder::data_row(block, row);
    const bool* mask = Adder::mask_row(block, row);
    const auto extras = Adder::extras_row(block, row);
    index_t i = begin;
    index_t stop = end;
    const auto add_all = [&]<Form How>() __attribute__((always_inline)) {
      const index_t first_step = i / stride;
      for (V step(static_cast<Lane>(first_step)); i < stop; i += stride, step += V(1)) {
        for (index_t run = 0; run < runs_in_row; ++run) {
          look_ahead<false, has_second>(block, row, fetched - begin + i + run * width);
          Adder::template add<How, Masked>(runs[run], data, mask, extras, i + run * width, step);
        }
      }
    };
    if constexpr (Adder::has_origin) {
      for (index_t part = begin; part < end; part = stop) {
        runs[0].recentre();
        runs[1].recentre();
        stop = part + steps_between_centring * stride < end ? part + steps_between_centring * stride : end;
        Adder::template with_form<rows_start_later>(add_all, runs[0], runs[1]);
      }
    } else {
      Adder::template with_form<rows_start_later>(add_all, runs[0], runs[1]);
    }
  }

  /// The row has only gaps outside `extent`. If `padded` is not null, it does the prefetching.
  [[gnu::noinline]] static State reduce_row(const Block& block, index_t row, index_t position, math::Interval extent,
                                            PaddedRows* padded) {
    const Input* data = Adder::data_row(block, row);
    const bool* mask = Adder::mask_row(block, row);
    const index_t size = extent.end;
    const auto* first =
        mask == nullptr ? nullptr : static_cast<const bool*>(std::memchr(mask + extent.begin, 1, extent.size()));
    if (mask != nullptr && first == nullptr) return {};
    const index_t steps = size / stride;
    const index_t whole = steps * stride;
    const Run start = RowRuns<Aggregator>::start(data[first - mask]);
    Run runs[runs_in_row] = {start, start};
    for (index_t begin = extent.begin; begin < whole; begin += span) {
      const index_t end = begin + span < whole ? begin + span : whole;
      if (padded != nullptr) padded->fetch(end - begin);
      for (index_t i = begin; mask != nullptr && i < end; i += cache_line / 2) prefetch(block.next_mask, row, i);
      const Coverage covered =
          mask == nullptr ? Coverage::all : (end - begin < span ? Coverage::mixed : coverage_of(mask + begin, span));
      // Where gaps come in long stretches, the next row's data is likely to be needed only where this one's is.
      const index_t fetched = mask == nullptr || covered == Coverage::mixed ? span_to_fetch(begin, whole) : begin;
      if (covered == Coverage::all) add_span<false>(runs, block, row, begin, end, fetched);
      if (covered == Coverage::mixed) add_span<true>(runs, block, row, begin, end, fetched);
      if constexpr (requires { start.is_decided(); }) {
        if (runs[0].is_decided() || runs[1].is_decided()) break;
      }
    }
    if (has_free_lanes && size >= width) {
      if (whole < size) Adder::add_overlap(runs[0], data, mask, Adder::extras_row(block, row), whole, size);
      if (whole + width < size) {
        Adder::add_overlap(runs[1], data, mask, Adder::extras_row(block, row), whole + width, size);
      }
      return RowRuns<Aggregator>::close({runs[0], runs[1]}, position);
    }
    // A copy whose address is taken, so that the originals can stay in registers.
    Run last[runs_in_row] = {runs[0], runs[1]};
#pragma GCC unroll 1
    for (index_t i = whole; i < size; i += width) {
      Adder::add_tail(last[(i - whole) / width], data, mask, Adder::extras_row(block, row), i, size,
                      V(static_cast<Lane>(steps)));
    }
    return RowRuns<Aggregator>::close(last, position);
  }

  /// For rows that take less time to add than `reduce_row` takes to look them over. They fill one run, not two: the
  /// processor overlaps it with the next row's.
  template <bool Masked>
  static void add_short_rows(State* states, const Block& shared_block) {
    const Block block = shared_block;
    for (index_t row = 0; row < block.rows; ++row) {
      const Input* data = Adder::data_row(block, row);
      const bool* mask = Masked ? block.mask + row * block.mask_step : nullptr;
      const auto extras = Adder::extras_row(block, row);
      Run run;
      index_t i = 0;
      for (; i + width <= block.columns; i += width) {
        prefetch_next_page(data + i);
        Adder::template add<Form::whole, Masked>(run, data, mask, extras, i, V(0));
      }
      if (i < block.columns) Adder::add_overlap(run, data, mask, extras, i, block.columns);
      states[row].merge(RowRuns<Aggregator>::close({run, Run{}}, 0));
    }
  }

  static void add_rows(std::byte* states, const Block& block, index_t position) {
    auto* const state = reinterpret_cast<State*>(states);
    if constexpr (takes_short_rows) {
      if (block.columns >= width && block.columns <= longest_short_row) {
        return block.mask == nullptr ? add_short_rows<false>(state, block) : add_short_rows<true>(state, block);
      }
    }
    // An element must have the same lane whether or not its row is taken for padded.
    if (extent_unit % stride != 0 || !is_padded(block, sizeof(Input))) {
      for (index_t row = 0; row < block.rows; ++row) {
        state[row].merge(reduce_row(block, row, position, {0, block.columns}, nullptr));
      }
      return;
    }
    Block plain = block;
    plain.next_data = plain.next_mask = {reinterpret_cast<std::uintptr_t>(&plain)};
    for (index_t first = 0; first < block.rows; first += PaddedRows::most_rows) {
      const index_t count = block.rows - first < PaddedRows::most_rows ? block.rows - first : PaddedRows::most_rows;
      PaddedRows padded(block, first, count, sizeof(Input));
      for (index_t i = 0; i < count; ++i) {
        state[first + i].merge(reduce_row(plain, first + i, position, padded.extent(i), &padded));
      }
    }
  }

  [[gnu::flatten]] static void start_columns(std::byte* runs, index_t columns) {
    for (index_t i = 0; i * width < columns; ++i) new (runs + i * sizeof(Run)) Run;
  }

  /// Adds `Rows` rows to the columns' runs, except for any columns after the last whole batch.
  template <bool Masked, index_t Rows>
  MT_INLINE static void sweep(Run* runs, const Block& block, index_t first_row, index_t first_step) {
    const Input* data = Adder::data_row(block, first_row);
    const bool* mask = Adder::mask_row(block, first_row);
    V steps[Rows];
    for (index_t row = 0; row < Rows; ++row) steps[row] = V(static_cast<Lane>(first_step + first_row + row));
    for (index_t i = 0; i + width <= block.columns; i += width, ++runs) {
      Run run = *runs;
      const auto add_all = [&]<Form How>() __attribute__((always_inline)) {
#pragma GCC unroll 8
        for (index_t row = 0; row < Rows; ++row) {
          look_ahead<Masked, has_second>(block, first_row + row, i);
          Adder::template add<How, Masked>(run, data + row * block.data_step,
                                           Masked ? mask + row * block.mask_step : nullptr,
                                           Adder::extras_row(block, first_row + row), i, steps[row]);
        }
      };
      if constexpr (Adder::has_origin && Rows > 1) {
        if (first_row % steps_between_centring == 0) run.recentre();
      }
      Rows == 1 ? add_all.template operator()<Form::whole>() : Adder::template with_form<false>(add_all, run);
      *runs = run;
    }
  }

  template <bool Masked>
  static void sweep_all(Run* runs, const Block& shared_block, index_t first_step) {
    const Block block = shared_block;  // a local copy, which the compiler knows that no store can alias
    index_t row = 0;
    for (; row + rows_at_once <= block.rows; row += rows_at_once)
      sweep<Masked, rows_at_once>(runs, block, row, first_step);
    for (; row < block.rows; ++row) sweep<Masked, 1>(runs, block, row, first_step);
  }

  /// Row by row, so that no data is read for a span of gaps.
  static void sweep_spans(Run* runs, const Block& shared_block, index_t first_step) {
    const Block block = shared_block;
    const index_t whole = block.columns / width * width;
    for (index_t row = 0; row < block.rows; ++row) {
      const bool* mask = Adder::mask_row(block, row);
      const V step(static_cast<Lane>(first_step + row));
      for (index_t begin = 0; begin < whole; begin += span) {
        const index_t end = begin + span < whole ? begin + span : whole;
        for (index_t i = begin; i < end; i += cache_line) prefetch(block.next_mask, row, i);
        if (coverage_of(mask + begin, end - begin) == Coverage::none) continue;
        for (index_t i = begin; i < end; i += width) {
          Adder::template add<Form::whole, true>(runs[i / width], Adder::data_row(block, row), mask,
                                                 Adder::extras_row(block, row), i, step);
        }
      }
    }
  }

  static void add_columns(std::byte* run_bytes, const Block& block, index_t first_step) {
    auto* runs = reinterpret_cast<Run*>(run_bytes);
    const auto sweep_block = block.mask == nullptr        ? sweep_all<false>
                             : is_mostly_long_gaps(block) ? sweep_spans
                                                          : sweep_all<true>;
    sweep_block(runs, block, first_step);
    const index_t whole = block.columns / width * width;
    for (index_t row = 0; whole < block.columns && row < block.rows; ++row) {
      Adder::add_tail(runs[whole / width], Adder::data_row(block, row), Adder::mask_row(block, row),
                      Adder::extras_row(block, row), whole, block.columns, V(static_cast<Lane>(first_step + row)));
    }
  }

  static void close_columns(std::byte* states, const std::byte* runs, index_t columns, index_t interleaved,
                            index_t position) {
    for (index_t row = 0, i = 0; row < interleaved; ++row) {
      for (index_t column = 0; column < columns; ++column, ++i) {
        const Run& run = reinterpret_cast<const Run*>(runs)[i / width];
        reinterpret_cast<State*>(states)[column].merge(
            close_lane<Aggregator>(run, i % width, position + row, interleaved));
      }
    }
  }

  static void clear(std::byte* states, index_t count) {
    for (index_t i = 0; i < count; ++i) new (states + i * sizeof(State)) State{};
  }

  static void merge(std::byte* states, const std::byte* others, index_t count) {
    for (index_t i = 0; i < count; ++i)
      reinterpret_cast<State*>(states)[i].merge(reinterpret_cast<const State*>(others)[i]);
  }
};

template <class Reduction>
ReduceKernels kernels_of() {
  using R = Reducer<typename Reduction::Aggregator>;
  static_assert(R::output_bytes <= 2 * largest_state);
  return {.input = detail::dtype_of<typename R::Input>,
          .result = detail::dtype_of<math::result_t<Reduction>>,
          .state_bytes = sizeof(typename R::State),
          .most_outputs = R::output_bytes > largest_state ? most_outputs / 2 : most_outputs,
          .takes_short_rows = R::takes_short_rows,
          .has_second = R::has_second,
          .second_input = detail::dtype_of<typename R::Lane>,
          .clear = R::clear,
          .merge = R::merge,
          .finish = finish<Reduction>,
          .add_rows = R::add_rows,
          .start_columns = R::start_columns,
          .add_columns = R::add_columns,
          .close_columns = R::close_columns,
          .finish_columns = finish_columns<Reduction>};
}

template <class Reduction>
ReduceKernels kernels_of(Care care) {
  return care == Care::plain ? kernels_of<math::plain_t<Reduction>>() : kernels_of<Reduction>();
}

}  // namespace
}  // namespace mt::cpu::MT_ISA
