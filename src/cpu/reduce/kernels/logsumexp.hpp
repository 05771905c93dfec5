// Faster kernels for log-sum-exp than `Reducer` would give. They produce the same states, those of
// `math::RelativeTotal`: an *origin* near the largest value, and the total of `exp(x - origin)` less 1.
//
// They add several batches in one step, which share one test of whether the origin must move and one widening to
// double. As in softmax, a gap is read as minus infinity, whose exponential is zero.
#pragma once

#include "cpu/reduce/kernels/reducer.hpp"
#include "cpu/scan/kernels/weights.hpp"
#include "math/norms.hpp"

namespace mt::cpu::MT_ISA {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in reducer.hpp

template <class T>
struct LogSumExpReducer {
  using Aggregator = typename math::LogSumExp<T>::Aggregator;
  using Adder = BatchAdder<Aggregator>;
  using State = typename Aggregator::State;
  using V = Batch<T>;
  using Wide = Widened<T, double>;

  static constexpr index_t width = lanes<T>;

  struct Run {
    V origin = V(math::least_finite<T>);
    V count = V(0);
    V peaks = V(0);               ///< values that are the origin, and whose weights are kept out of `total`
    Wide total = Wide::of(V(0));  ///< of `math::softmax_weight(x - origin)`

    /// Clamps +infinity to the largest finite value. An infinite origin is itself the result unless there is a NaN, so
    /// all that matters is that infinity minus infinity does not make the total NaN.
    MT_INLINE static V bounded(V x) { return math::at_most(x, V(-math::least_finite<T>)); }

    MT_INLINE void move_origin(V largest) {
      const V before = bounded(origin);
      const BatchMask<T> moves = largest > origin;
      add_to(total, Wide::of(keep(moves, peaks) * V(1 / math::weight_unit)));
      peaks = keep(!moves, peaks);
      origin = math::at_least(origin, largest);
      reweigh(total, before, bounded(origin));
    }

    /// Adds the batches `read(0)` to `read(Size - 1)`. Along a row, all lanes keep the same origin.
    template <bool IsRow, index_t Size, class Read>
    MT_INLINE void add(const Read& read) {
      V logits[Size];
      V largest(math::lowest<T>);
#pragma GCC unroll 8
      for (index_t i = 0; i < Size; ++i) {
        const Elements<T> elements = read(i);
        logits[i] = math::logit(elements.values, elements.specified);
        largest = math::at_least(largest, logits[i]);
        count = math::counted(count, elements.specified);
      }
      // An infinity always passes this test, even at an infinite origin.
      if (xsimd::any(largest >= origin + V(Aggregator::margin))) [[unlikely]] {
        move_origin(IsRow ? V(xsimd::reduce_max(largest)) : largest);
#pragma GCC unroll 8
        for (index_t i = 0; i < Size; ++i) {
          peaks = math::counted(peaks, logits[i] == origin);
          logits[i] = math::logit(logits[i], logits[i] != origin);
        }
      }
      const V base = bounded(origin);
      V sum(0);
#pragma GCC unroll 8
      for (index_t i = 0; i < Size; ++i) sum += math::softmax_weight(logits[i] - base);
      add_to(total, Wide::of(sum));
    }
  };

  static_assert(sizeof(Run) / width <= largest_state);

  struct Row {
    const T* data;
    const bool* mask;  ///< null if all are specified

    MT_INLINE Row(const Block& block, index_t row)
        : data(Adder::data_row(block, row)), mask(Adder::mask_row(block, row)) {}

    template <bool Masked>
    [[nodiscard]] MT_INLINE Elements<T> whole(index_t i) const {
      return {load(data + i), Masked ? load_mask<T>(mask + i) : BatchMask<T>(true)};
    }

    /// Lanes from `end` on are gaps.
    [[nodiscard]] MT_INLINE Elements<T> up_to(index_t i, index_t end) const {
      if (i + width <= end) return mask == nullptr ? whole<false>(i) : whole<true>(i);
      const Tail<T, width> tail(data + i, mask == nullptr ? nullptr : mask + i, (end - i) % width);
      return {load(tail.values), load_mask<T>(tail.flags)};
    }
  };

  MT_INLINE static State state_of(T origin, double total, T peaks, T count) {
    return {origin, total * math::weight_unit + (peaks - 1), 0, static_cast<index_t>(count)};
  }

  template <bool Masked>
  [[gnu::flatten]] static State reduce_row(const Block& block, index_t index) {
    const Row row(block, index);
    const index_t size = block.columns;
    constexpr index_t step = weights_in_sum * width;
    Run run;
    index_t first = 0;
    for (; first + step <= size; first += step) {
      run.template add<true, weights_in_sum>([&](index_t i) {
        look_ahead<Masked, false>(block, index, first + i * width);
        return row.template whole<Masked>(first + i * width);
      });
    }
    for (; first < size; first += width) run.template add<true, 1>([&](index_t) { return row.up_to(first, size); });
    return state_of(run.origin.get(0), run.total.sum(), xsimd::reduce_add(run.peaks), xsimd::reduce_add(run.count));
  }

  static void add_rows(std::byte* states, const Block& block, index_t /*position*/) {
    const auto reduce = block.mask == nullptr ? reduce_row<false> : reduce_row<true>;
    for (index_t row = 0; row < block.rows; ++row) {
      reinterpret_cast<State*>(states)[row].merge(reduce(block, row));
    }
  }

  static void start_columns(std::byte* runs, index_t columns) {
    for (index_t i = 0; i * width < columns; ++i) new (runs + i * sizeof(Run)) Run;
  }

  /// Adds `rows_at_once` rows to the runs, except for any columns after the last whole batch.
  template <bool Masked>
  [[gnu::flatten]] static void sweep(Run* runs, const Block block, index_t first_row) {
    const Row first(block, first_row);
    for (index_t i = 0; i + width <= block.columns; i += width, ++runs) {
      runs->template add<false, rows_at_once>([&](index_t row) {
        look_ahead<Masked, false>(block, first_row + row, i);
        return Elements<T>{load(first.data + row * block.data_step + i),
                           Masked ? load_mask<T>(first.mask + row * block.mask_step + i) : BatchMask<T>(true)};
      });
    }
  }

  [[gnu::flatten]] static void add_columns(std::byte* run_bytes, const Block& block, index_t /*first_step*/) {
    auto* runs = reinterpret_cast<Run*>(run_bytes);
    const index_t swept = block.rows / rows_at_once * rows_at_once;
    for (index_t row = 0; row < swept; row += rows_at_once) {
      block.mask == nullptr ? sweep<false>(runs, block, row) : sweep<true>(runs, block, row);
    }
    for (index_t row = 0; row < block.rows; ++row) {
      for (index_t i = row < swept ? block.columns / width * width : 0; i < block.columns; i += width) {
        runs[i / width].template add<false, 1>([&](index_t) { return Row(block, row).up_to(i, block.columns); });
      }
    }
  }

  static void close_columns(std::byte* states, const std::byte* runs, index_t columns, index_t interleaved,
                            index_t /*position*/) {
    for (index_t i = 0; i < columns * interleaved; ++i) {
      const Run& run = reinterpret_cast<const Run*>(runs)[i / width];
      const index_t lane = i % width;
      reinterpret_cast<State*>(states)[i % columns].merge(
          state_of(lane_of<T>(run.origin, lane), lane_of<double>(run.total, lane), lane_of<T>(run.peaks, lane),
                   lane_of<T>(run.count, lane)));
    }
  }

  static ReduceKernels kernels() {
    ReduceKernels result = kernels_of<math::LogSumExp<T>>();
    result.add_rows = add_rows;
    result.start_columns = start_columns;
    result.add_columns = add_columns;
    result.close_columns = close_columns;
    result.finish_columns = nullptr;
    return result;
  }
};

}  // namespace
}  // namespace mt::cpu::MT_ISA
