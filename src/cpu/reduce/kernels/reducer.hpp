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

/// Rows that are added between loading a column's run and storing it. More would evict each other from the first-level
/// cache when their stride is a power of two.
constexpr index_t rows_at_once = 4;

/// Where to prefetch in the next row while adding the span at `begin`, in rows of `size` elements. Each sixteen spans
/// are fetched as four interleaved streams, a page of floats apart: an Ice Lake Xeon reads those a fifth faster than
/// one.
MT_INLINE index_t span_to_fetch(index_t begin, index_t size) {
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
  using State = typename Aggregator::State;
  using V = Batch<Lane>;
  using Run = RunOf<Aggregator>;

  static constexpr index_t width = lanes<Lane>;
  /// Independent runs hide the latency of an addition; more would not fit in sixteen registers.
  static constexpr index_t runs_in_row = 2;
  static constexpr index_t stride = runs_in_row * width;

  static_assert(sizeof(State) <= largest_state && sizeof(Run) / width <= largest_state);

  static constexpr bool has_second = math::extra_of<Aggregator> == math::Extra::second;

  /// What an aggregator needs beside values, flags and steps.
  struct Extras {
    const Input* second;
    Lane power;
  };

  /// Whether the aggregator has `add_later`, a cheaper `add` that is valid once every lane has had a value.
  static constexpr bool has_later_form = requires(Run run, V x) { run.add_later(x, x == x); };
  /// Whether a row can use `add_later` from the start, because `RowRuns::start` gives every lane a value.
  static constexpr bool rows_start_later = std::is_same_v<Aggregator, math::Moments<float>>;

  template <bool Masked, bool Later = false>
  MT_INLINE static void add(Run& run, const Input* data, const bool* mask, Extras extras, index_t i, V step) {
    V extra = step;
    if constexpr (math::extra_of<Aggregator> == math::Extra::power) extra = V(extras.power);
    if constexpr (has_second) extra = load(extras.second + i);
    V x;
    if constexpr (std::is_same_v<Input, bool>) {
      x = load_bytes<Lane>(data + i);
    } else {
      x = load(data + i);
    }
    BatchMask<Lane> specified(true);
    if constexpr (Masked) {
      specified = load_mask<Lane>(mask + i);
      x = keep(specified, x);
      if constexpr (has_second) extra = keep(specified, extra);
    }
    if constexpr (Later) {
      run.add_later(x, specified);
    } else {
      run.add(x, specified, extra);
    }
  }

  /// Up to one batch, from `i` to `end`.
  [[gnu::noinline]] static void add_tail(Run& run, const Input* data, const bool* mask, Extras extras, index_t i,
                                         index_t end, V step) {
    const index_t size = end - i < width ? end - i : width;
    const Tail<Input, width> tail(data + i, mask == nullptr ? nullptr : mask + i, size);
    Input second[width] = {};
    if constexpr (has_second) std::memcpy(second, extras.second + i, size * sizeof(Input));
    add<true>(run, tail.values, tail.flags, {second, extras.power}, 0, step);
  }

  static const Input* data_row(const Block& block, index_t row) {
    return reinterpret_cast<const Input*>(block.data) + row * block.data_step;
  }

  static const bool* mask_row(const Block& block, index_t row) {
    return block.mask == nullptr ? nullptr : block.mask + row * block.mask_step;
  }

  MT_INLINE static Extras extras_row(const Block& block, index_t row) {
    if constexpr (has_second) return {reinterpret_cast<const Input*>(block.second) + row * block.second_step, 0};
    return {nullptr, math::extra_of<Aggregator> == math::Extra::power ? static_cast<Lane>(block.power) : 0};
  }

  /// Adds columns `begin` to `end` of a row. Meanwhile it prefetches the next row's data from column `fetched` on.
  template <bool Masked>
  MT_INLINE static void add_span(Run (&runs)[runs_in_row], const Block& block, index_t row, index_t begin, index_t end,
                                 index_t fetched) {
    const Input* data = data_row(block, row);
    const bool* mask = mask_row(block, row);
    const Extras extras = extras_row(block, row);
    const index_t first_step = begin / stride;
    V step(static_cast<Lane>(first_step));
    for (index_t i = begin; i < end; i += stride, step += V(1)) {
      for (index_t run = 0; run < runs_in_row; ++run) {
        look_ahead<false, has_second>(block, row, fetched - begin + i + run * width);
        add<Masked, rows_start_later>(runs[run], data, mask, extras, i + run * width, step);
      }
    }
  }

  /// The row has only gaps outside `extent`. If `padded` is not null, it does the prefetching.
  [[gnu::noinline]] static State reduce_row(const Block& block, index_t row, index_t position, math::Interval extent,
                                            PaddedRows* padded) {
    const Input* data = data_row(block, row);
    const bool* mask = mask_row(block, row);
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
    }
    // A copy whose address is taken, so that the originals can stay in registers.
    Run last[runs_in_row] = {runs[0], runs[1]};
#pragma GCC unroll 1
    for (index_t i = whole; i < size; i += width) {
      add_tail(last[(i - whole) / width], data, mask, extras_row(block, row), i, size, V(static_cast<Lane>(steps)));
    }
    return RowRuns<Aggregator>::close(last, position);
  }

  static void add_rows(std::byte* states, const Block& block, index_t position) {
    auto* const state = reinterpret_cast<State*>(states);
    if (!is_padded(block, sizeof(Input))) {
      for (index_t row = 0; row < block.rows; ++row) {
        state[row].merge(reduce_row(block, row, position, {0, block.columns}, nullptr));
      }
      return;
    }
    static_assert(extent_unit % stride == 0, "an element must have the same lane as in a row that is not padded");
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
    const Input* data = data_row(block, first_row);
    const bool* mask = mask_row(block, first_row);
    V steps[Rows];
    for (index_t row = 0; row < Rows; ++row) steps[row] = V(static_cast<Lane>(first_step + first_row + row));
    for (index_t i = 0; i + width <= block.columns; i += width, ++runs) {
      Run run = *runs;
      const auto add_all = [&]<bool Later>() __attribute__((always_inline)) {
#pragma GCC unroll 8
        for (index_t row = 0; row < Rows; ++row) {
          look_ahead<Masked, has_second>(block, first_row + row, i);
          add<Masked, Later>(run, data + row * block.data_step, Masked ? mask + row * block.mask_step : nullptr,
                             extras_row(block, first_row + row), i, steps[row]);
        }
      };
      if (has_later_form && Rows > 1 && xsimd::all(run.count != V(0))) {
        add_all.template operator()<has_later_form>();
      } else {
        add_all.template operator()<false>();
      }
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
      const bool* mask = mask_row(block, row);
      const V step(static_cast<Lane>(first_step + row));
      for (index_t begin = 0; begin < whole; begin += span) {
        const index_t end = begin + span < whole ? begin + span : whole;
        for (index_t i = begin; i < end; i += cache_line) prefetch(block.next_mask, row, i);
        if (coverage_of(mask + begin, end - begin) == Coverage::none) continue;
        for (index_t i = begin; i < end; i += width) {
          add<true>(runs[i / width], data_row(block, row), mask, extras_row(block, row), i, step);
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
      add_tail(runs[whole / width], data_row(block, row), mask_row(block, row), extras_row(block, row), whole,
               block.columns, V(static_cast<Lane>(first_step + row)));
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
  return {.input = detail::dtype_of<typename R::Input>,
          .result = detail::dtype_of<math::result_t<Reduction>>,
          .state_bytes = sizeof(typename R::State),
          .has_second = R::has_second,
          .clear = R::clear,
          .merge = R::merge,
          .finish = finish<Reduction>,
          .add_rows = R::add_rows,
          .start_columns = R::start_columns,
          .add_columns = R::add_columns,
          .close_columns = R::close_columns,
          .finish_columns = finish_columns<Reduction>};
}

}  // namespace
}  // namespace mt::cpu::MT_ISA
